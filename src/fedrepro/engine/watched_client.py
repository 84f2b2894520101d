"""Watches a client in the hands of users' code, which may step in any way that torch allows."""

from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from fedrepro.engine.client import Client, Turn
from fedrepro.engine.correction import Corrector, bypass_problem
from fedrepro.engine.feedback import Trace
from fedrepro.engine.gradients import tensors_outside, untrained_leaves
from fedrepro.engine.users_code import error_at_running_line
from fedrepro.engine.weights import Weights, copy_of
from fedrepro.engine.working_copies import WorkingCopies, WorkingCopy

WATCHERS = WeakIdKeyDictionary()
"""Each parameter that is lent to a client has a watcher."""
UNTRAINED_VERSIONS = WeakIdKeyDictionary()
"""If a step gives a tensor a gradient but does not train it, the tensor's version is kept here."""


@dataclass(eq=False)
class TurnWatcher:
    """A watcher notices when a turn's model is trained other than by `Client.step`."""

    optimiser: Corrector
    trace: Trace

    def note_gradient(self, gradient: Tensor) -> None:
        self.trace.has_gradients = True

    def note_step(self) -> None:
        if self.optimiser.overrides("correction"):
            raise error_at_running_line(f"the method {bypass_problem(self.optimiser)}")
        self.trace.steps += 1


def tell_watchers(torch_optimiser: Optimizer, *arguments: object) -> None:
    """Report a torch optimiser's step to the watcher of each model that it trains."""
    watchers: set[TurnWatcher] = set()
    for group in torch_optimiser.param_groups:
        for parameter in group["params"]:
            if parameter in WATCHERS:
                watchers.add(WATCHERS[parameter])
    for watcher in watchers:
        watcher.note_step()


@cache  # so that the hook is registered once
def listen_to_torch_optimisers() -> None:
    register_optimizer_step_pre_hook(tell_watchers)


def version_of(tensor: Tensor) -> int:
    """Return torch's count of the changes that were made to a tensor in place."""
    return int(tensor._version)  # noqa: SLF001


def is_neglected(tensor: Tensor) -> bool:
    """Return whether nobody has changed a tensor, or cleared its gradient, since the last step."""
    is_unchanged = UNTRAINED_VERSIONS.get(tensor) == version_of(tensor)
    return is_unchanged and tensor.grad is not None and bool(tensor.grad.any())


def check_trained_elsewhere(tensors: list[Tensor]) -> None:
    """Refuse a tensor that gets gradients, if neither `Client.step` nor anyone else trains it."""
    for tensor in tensors:
        if is_neglected(tensor):
            raise error_at_running_line(
                f"the loss depends on a tensor of shape {tuple(tensor.shape)} that nothing "
                "trains, as `client.step` trains only what was trainable when the model was "
                "built. To train it, step it with a torch optimiser after each `client.step`. "
                "To keep it fixed, as a teacher is, call `requires_grad_(False)` on it"
            )
        UNTRAINED_VERSIONS[tensor] = version_of(tensor)


def laid_out_like(original: Tensor, tensor: Tensor) -> Tensor:
    """Return the tensor's values, lying in memory as those of `original` do."""
    if tensor.stride() == original.stride():
        return tensor
    return torch.empty_like(original).copy_(tensor.detach())


class WatchedClient(Client):
    """This client checks each step, and notices those that are taken without it."""

    def __init__(self, turn: Turn, copies: WorkingCopies) -> None:
        super().__init__(turn, copies)
        self._watcher = TurnWatcher(turn.optimiser, turn.trace)
        listen_to_torch_optimisers()

    @cached_property
    def _copy(self) -> WorkingCopy:
        copy = self._borrow()
        self._turn.trace.weights = copy.model.state_dict()  # in case `weights` is never called
        for parameter in copy.parameters:
            WATCHERS[parameter] = self._watcher
            if self._is_corrected:
                parameter.register_hook(self._watcher.note_gradient)
        return copy

    def weights(self) -> Weights:
        return copy_of(super().weights())  # the selector's feedback reads the original

    def _find_gradients(self, loss: Tensor | None) -> None:
        parameters = self._copy.parameters
        if loss is None:
            check_trained_elsewhere(tensors_outside(self.model.parameters(), parameters))
        else:
            check_trained_elsewhere(untrained_leaves(loss, parameters))
            for parameter in parameters:
                parameter.grad = None
            super()._find_gradients(loss)
        if all(parameter.grad is None for parameter in parameters):
            problem = "this step has no gradient for any parameter of `client.model`"
            raise error_at_running_line(problem)
        self._restore_layout()

    def _restore_layout(self) -> None:
        """Restore the layout of tensors that users' code replaced, as a step reads raw memory."""
        for parameter, original in zip(self._copy.parameters, self._copies.parameters, strict=True):
            parameter.data = laid_out_like(original, parameter.data)
            if parameter.grad is not None:
                parameter.grad = laid_out_like(original, parameter.grad)
