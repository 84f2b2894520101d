"""Finds the tensors that a loss would give gradients to."""

from collections.abc import Iterable

from torch import Tensor


def leaves_of(loss: Tensor) -> list[Tensor]:
    """Return each tensor that `loss.backward()` would give a gradient."""
    leaves = []
    seen = set()
    waiting = [loss.grad_fn]
    while waiting:
        node = waiting.pop()
        if node is None or node in seen:
            continue
        seen.add(node)
        waiting += [earlier for earlier, _ in node.next_functions]
        if hasattr(node, "variable"):
            leaves.append(node.variable)
    return leaves


def tensors_outside(tensors: Iterable[Tensor], parameters: Iterable[Tensor]) -> list[Tensor]:
    """Return those of `tensors` that are not among `parameters`."""
    known = {id(parameter) for parameter in parameters}
    return [tensor for tensor in tensors if id(tensor) not in known]


def untrained_leaves(loss: Tensor, parameters: Iterable[Tensor]) -> list[Tensor]:
    """Return the leaves of a loss that a step on these parameters would leave untrained."""
    return tensors_outside(leaves_of(loss), parameters)
