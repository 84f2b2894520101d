"""A client in the hands of users' code, which may take its steps in any way that torch allows."""

from dataclasses import dataclass
from functools import cache, cached_property

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, register_optimizer_step_pre_hook
from torch.utils.weak import WeakIdKeyDictionary

from fedrepro.engine.algorithm import Optimiser
from fedrepro.engine.client import Client, Turn
from fedrepro.engine.feedback import Trace
from fedrepro.engine.gradients import others_among, strays_of
from fedrepro.engine.guard import refusal_here, uncorrected
from fedrepro.engine.weights import Weights, copy_of
from fedrepro.engine.working_copies import WorkingCopies, WorkingCopy

WITNESSES = WeakIdKeyDictionary()
"""The witness of each lent parameter."""
STRAYS = WeakIdKeyDictionary()
"""Each tensor that a step gave a gradient but did not train, with its version at the time."""


@dataclass(eq=False)
class Witness:
    """Notices when a turn's model is trained other than by `Client.step`."""

    optimiser: Optimiser
    trace: Trace

    def note_gradient(self, gradient: Tensor) -> None:
        self.trace.has_gradients = True

    def note_step(self) -> None:
        if self.optimiser.overrides("correction"):
            raise refusal_here(f"the method {uncorrected(self.optimiser)}")
        self.trace.steps += 1


def tell_witnesses(optimiser: Optimizer, *arguments: object) -> None:
    stepped = (parameter for group in optimiser.param_groups for parameter in group["params"])
    for witness in {WITNESSES[parameter] for parameter in stepped if parameter in WITNESSES}:
        witness.note_step()


@cache
def listen_to_torch_optimisers() -> None:
    register_optimizer_step_pre_hook(tell_witnesses)


def version_of(tensor: Tensor) -> int:
    """Return torch's count of the changes that were made to it in place."""
    return int(tensor._version)  # noqa: SLF001


def is_neglected(stray: Tensor) -> bool:
    """Whoever trains a tensor changes it, or at least clears its gradient."""
    is_unchanged = STRAYS.get(stray) == version_of(stray)
    return is_unchanged and stray.grad is not None and bool(stray.grad.any())


def laid_out_like(original: Tensor, tensor: Tensor) -> Tensor:
    if tensor.stride() == original.stride():
        return tensor
    return torch.empty_like(original).copy_(tensor.detach())


class WatchedClient(Client):
    def __init__(self, turn: Turn, copies: WorkingCopies) -> None:
        super().__init__(turn, copies)
        self._witness = Witness(turn.optimiser, turn.trace)
        listen_to_torch_optimisers()

    @cached_property
    def _copy(self) -> WorkingCopy:
        copy = self._borrow()
        self._turn.trace.weights = copy.model.state_dict()  # in case `weights` is never called
        for parameter in copy.parameters:
            WITNESSES[parameter] = self._witness
            if self._corrected:
                parameter.register_hook(self._witness.note_gradient)
        return copy

    def weights(self) -> Weights:
        return copy_of(super().weights())  # the selector's feedback reads the original

    def _find_gradients(self, loss: Tensor | None) -> None:
        parameters = self._copy.parameters
        if loss is None:
            self._check_strays(others_among(self.model.parameters(), parameters))
        else:
            self._check_strays(strays_of(loss, parameters))
            for parameter in parameters:
                parameter.grad = None
            super()._find_gradients(loss)
        if all(parameter.grad is None for parameter in parameters):
            raise refusal_here("this step has no gradient for any parameter of `client.model`")
        self._restore_layout()

    def _check_strays(self, strays: list[Tensor]) -> None:
        for stray in strays:
            if is_neglected(stray):
                raise refusal_here(
                    f"the loss depends on a tensor of shape {tuple(stray.shape)} that nothing "
                    "trains, as `client.step` trains only what was trainable when the model was "
                    "built. To train it, step it with a torch optimiser after each `client.step`. "
                    "To keep it fixed, as a teacher is, call `requires_grad_(False)` on it"
                )
            STRAYS[stray] = version_of(stray)

    def _restore_layout(self) -> None:
        """A step reads memory as it lies, and users' code may have put other tensors in place."""
        for parameter, original in zip(self._copy.parameters, self._copies.parameters, strict=True):
            parameter.data = laid_out_like(original, parameter.data)
            if parameter.grad is not None:
                parameter.grad = laid_out_like(original, parameter.grad)
