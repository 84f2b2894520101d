"""What a loss would train."""

from collections.abc import Iterable

from torch import Tensor


def leaves_of(loss: Tensor) -> list[Tensor]:
    """Return each tensor that `loss.backward()` would give a gradient."""
    leaves, seen, waiting = [], set(), [loss.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        if hasattr(node, "variable"):
            leaves.append(node.variable)
    return leaves


def others_among(tensors: Iterable[Tensor], parameters: Iterable[Tensor]) -> list[Tensor]:
    known = {id(parameter) for parameter in parameters}
    return [tensor for tensor in tensors if id(tensor) not in known]


def strays_of(loss: Tensor, parameters: Iterable[Tensor]) -> list[Tensor]:
    """Return the leaves of a loss that a step on these parameters would leave untrained."""
    return others_among(leaves_of(loss), parameters)
