"""Defines the form that FedProx's and SCAFFOLD's corrections share, for both paths of training."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fedrepro.engine.algorithm import Optimiser
from fedrepro.engine.correction import Step

if TYPE_CHECKING:
    from torch import Tensor

    from fedrepro.engine.weights import Weights


class AffineOptimiser(Optimiser):
    """An affine correction is slope · (y − x) + offset, for the local model y and the global x.

    Both terms are fixed for a turn, so the MLP's fast path can fold them into its own steps.
    """

    is_linear = True

    @property
    def slope(self) -> float:
        return 0

    def offset(self, client: int) -> Weights:
        """Return a client's offset, for the parameters where it is not 0."""
        return {}

    def note_gradients(self, client: int, sums: Weights, steps: int | Tensor) -> None:
        """Take in the sum of a client's raw gradients over some more of its steps."""

    def correction(self, step: Step) -> Weights:
        if self.overrides("note_gradients"):  # as a step that may be skipped costs a copy
            self.note_gradients(step.client, taken_gradients(step), step.is_taken)
        offset = self.offset(step.client)
        terms = {name: offset[name] for name in step.gradients if name in offset}
        if self.slope:
            for name in step.gradients:
                pull = (step.local[name] - step.received[name]).mul_(self.slope)
                terms[name] = pull + terms[name] if name in terms else pull
        return terms


def taken_gradients(step: Step) -> Weights:
    """Return the step's gradients, or zeros if it is skipped."""
    if isinstance(step.is_taken, bool):
        return step.gradients
    return {name: gradient.where(step.is_taken, 0) for name, gradient in step.gradients.items()}
