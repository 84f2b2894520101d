"""Finds layers of any model, such as the dense one that gives the logits."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from typing import NamedTuple

import torch
from torch import Tensor, nn

from fedrepro.engine.users_code import error_at_running_line


class DenseCall(NamedTuple):
    """A dense call is one use of a dense layer in a forward pass."""

    layer: nn.Module
    input: Tensor
    output: Tensor


def pass_with_head(
    model: nn.Module, classes: int, forward: Callable[[], Tensor]
) -> tuple[DenseCall, Tensor]:
    """Run `forward`, which gives the model's logits. Return the head's call, and the logits."""
    calls: list[DenseCall] = []

    def note_call(
        layer: nn.Module, inputs: tuple[Tensor, ...], named: dict[str, Tensor], output: Tensor
    ) -> None:
        arguments = [*inputs, *named.values()]
        calls.append(DenseCall(layer, arguments[0], output))

    with ExitStack() as hooks:
        for layer in model.modules():
            if isinstance(layer, nn.Linear) and layer.out_features == classes:
                hooks.enter_context(layer.register_forward_hook(note_call, with_kwargs=True))
        logits = forward()
    return head_among(calls, logits), logits


def head_among(calls: list[DenseCall], logits: Tensor) -> DenseCall:
    """Return the last call whose output is the logits, or else the last that has their size."""
    fitting = [call for call in calls if call.output.numel() == logits.numel()]
    if not fitting:
        raise error_at_running_line(
            "this needs the model's last dense layer, but its logits do not come from a "
            "torch.nn.Linear. Choose a model that ends in one"
        )
    if len(fitting) > 1:  # a comparison makes the host wait for a GPU
        for call in reversed(fitting):
            if torch.equal(call.output.float().reshape_as(logits), logits):
                return call
    return fitting[-1]  # the model goes on to scale its output, say


def names_in(layers: Iterable[nn.Module], model: nn.Module) -> list[str]:
    """Return all names that these layers' tensors have in the model's state dict."""
    owned: set[int] = set()
    for layer in layers:
        owned.update(map(id, layer.parameters()))
        owned.update(map(id, layer.buffers()))
    stored = model.state_dict(keep_vars=True)
    return [name for name, tensor in stored.items() if id(tensor) in owned]
