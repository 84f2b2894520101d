"""Defines what a client knows of the run's optimiser, which may correct each local step."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Protocol

from fedrepro.engine.weights import Weights

if TYPE_CHECKING:  # so that planning does not wait for torch
    from torch import Tensor


@dataclass(frozen=True)
class Step:
    """A step shows an optimiser one local step of a client. Tensors go by parameter name."""

    client: int
    gradients: Weights
    """The gradients come from the method's loss on a batch. A parameter without one is left out."""
    local: Weights
    received: Weights
    is_taken: bool | Tensor = True
    """A built-in optimiser also sees steps that are skipped, so that no GPU is waited for."""


class Corrector(Protocol):
    """A corrector is the part of `Optimiser` that a turn needs, and is documented there."""

    label: ClassVar[str]
    extra_models: ClassVar[int]

    def overrides(self, hook: str) -> bool: ...

    def correction(self, step: Step) -> Weights: ...


def bypass_problem(optimiser: Corrector) -> str:
    """Return what to tell a method whose steps go past the optimiser's correction."""
    name = optimiser.label or type(optimiser).__name__
    return (
        f"trains a client's model by itself, so {name} cannot correct its steps. Train "
        "`client.model` with `client.step(loss)`, or `client.step()` for gradients that you made"
    )
