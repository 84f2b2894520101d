"""On this fast path a CPU trains a cohort's MLPs in step, with gradients written by hand.

Autograd's bookkeeping costs more than this model's arithmetic.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from math import prod

import torch
from torch import Tensor

from fedrepro.engine.affine import AffineOptimiser
from fedrepro.engine.algorithm import Optimiser
from fedrepro.engine.backends.general import Backend
from fedrepro.engine.backends.rules import STACKED_MODEL, allows_stacking
from fedrepro.engine.backends.stacked_layers import (
    DualFirstLayer,
    FirstLayer,
    StackedLinear,
    StackedParameter,
)
from fedrepro.engine.backends.stacked_steps import CohortSteps, StackedBatch, padded
from fedrepro.engine.client import Turn
from fedrepro.engine.dropout import HIDDEN
from fedrepro.engine.images import KEPT_BYTES
from fedrepro.engine.matmul import fastest_library, is_amd
from fedrepro.engine.training import Training
from fedrepro.engine.weights import Weights, copy_of
from fedrepro.engine.working_copies import WorkingCopies

PARAMETER_NAMES = ["1.weight", "1.bias", "4.weight", "4.bias", "7.weight", "7.bias"]
STACKED_IMAGES = 20_000  # bounds memory, whatever the cohort
FREE_SETTINGS = {
    "averaging",
    "batch_size",
    "clients_per_round",
    "deterministic",
    "evaluate_every",
    "image_size",
    "local_epochs",
    "lr",
    "lr_halved_after",
    "margin_by",
    "mean",
    "reset_momentum",
    "rounds",
    "std",
    "threads",
    "unlabelled_epochs",
    "unlabelled_lr",
    "warmup_epochs",
    "warmup_round_epochs",
    "weight_decay",
}
"""These settings may have any value."""
REQUIRED_SETTINGS = {
    "client_optimiser": "sgd",
    "clip_norm": None,
    "crop_margin": 0,
    "fast_paths": True,
    "flip": False,
    "model": STACKED_MODEL,
    "momentum": 0,
    "precision": "float32",
    "pretrained": False,
}
"""All other settings must have these values. A new one rules this path out until it is listed."""


def applies(training: Training, optimiser: Optimiser, device: torch.device) -> bool:
    """Return whether this path can train a run."""
    is_plain = training.model_dump(exclude=FREE_SETTINGS) == REQUIRED_SETTINGS
    return is_plain and device.type == "cpu" and allows_stacking(optimiser)


class StackedMlp(Backend):
    """This backend trains clients in stacks, whose tensors have the clients on the first axis."""

    def __init__(self, copies: WorkingCopies) -> None:
        super().__init__(copies)
        self.grams: dict[int, Tensor] = {}
        """Each client's Gram matrix is kept under its id, once it has been computed."""

    def evaluate(self, weights: Weights, chunks: Iterable[Tensor]) -> Tensor:
        w1, b1, w2, b2, w3, b3 = (weights[name] for name in PARAMETER_NAMES)
        with fastest_library():
            hidden1 = torch.cat([chunk.flatten(1) @ w1.T for chunk in chunks])
            hidden1.add_(b1).relu_()
            hidden2 = (hidden1 @ w2.T).add_(b2).relu_()
            return (w3 @ hidden2.T).add_(b3[:, None]).T  # by class, as scoring wants them

    def train(self, turns: Sequence[Turn]) -> list[Weights]:
        models_by_turn: dict[int, Weights] = {}
        for stack in stacks_of(turns):
            for turn, model in zip(stack, self.train_stack(stack), strict=True):
                models_by_turn[id(turn)] = model
        # A method may change the models, so it gets copies.
        return [copy_of(models_by_turn[id(turn)]) for turn in turns]

    def train_stack(self, turns: Sequence[Turn]) -> list[Weights]:
        """Train some clients in step, fill in their traces, and return their models."""
        with torch.inference_mode():
            steps = CohortSteps(turns)
            parameters = {name: stacked_parameter(turns, name) for name in PARAMETER_NAMES}
            add_corrections(turns, parameters)
            w1, b1, w2, b2, w3, b3 = parameters.values()
            first = self.first_layer(turns, w1, b1)
            second = StackedLinear(w2, b2)
            third = StackedLinear(w3, b3)
            logits = [descend(first, second, third, batch) for batch in steps.batches()]
            first.finish(steps.counts)
            losses = steps.summed_losses(logits)
        models = []
        for index, turn in enumerate(turns):
            model = {name: parameter.value[index] for name, parameter in parameters.items()}
            models.append(model)
            turn.trace.weights = model
            turn.trace.lr = turn.lr
            turn.trace.steps = steps.counts[index]
            turn.trace.loss = losses[index]
            turn.trace.loss_count = steps.counts[index]
            turn.trace.first_epoch = partial(first_epoch, turn, steps.batch_size, logits, index)
            report_gradients(turn, parameters, index)
        return models

    def first_layer(
        self, turns: Sequence[Turn], weight: StackedParameter, bias: StackedParameter
    ) -> FirstLayer:
        """Return the first layer, with the clients' images, in whichever form is cheaper."""
        rows = padded([turn.rows for turn in turns])
        pixels = turns[0].images.plain(rows.flatten()).reshape(*rows.shape, -1)
        # The dual form takes powers of the decay, which could overflow unless that is positive.
        if weight.decay > 0 and suits_dual_form(turns):
            grams = padded([self.gram(turn) for turn in turns])
            return DualFirstLayer(weight, bias, pixels, grams)
        return FirstLayer(weight, bias, pixels)

    def gram(self, turn: Turn) -> Tensor:
        """Return the Gram matrix of a client's images, which is the same in every round."""
        if turn.id not in self.grams:
            pixels = turn.images.plain(turn.rows).flatten(1)
            with fastest_library():
                self.grams[turn.id] = pixels @ pixels.T
        return self.grams[turn.id]


def stacks_of(turns: Sequence[Turn]) -> Iterator[list[Turn]]:
    """Yield the turns that train together, which share their optimiser.

    The longest come first, so that those with steps left are always the first few.
    """
    longest_first = sorted(turns, key=lambda turn: -turn.size)
    for _, group in groupby(longest_first, lambda turn: type(turn.optimiser)):
        alike = list(group)
        width = max(STACKED_IMAGES // alike[0].size, 1)
        for start in range(0, len(alike), width):
            yield alike[start : start + width]


def suits_dual_form(turns: Sequence[Turn]) -> bool:
    """Return whether the dual form takes fewer products, and all Gram matrices could be kept."""
    images = turns[0].images
    longest = turns[0].size
    pixels = prod(images.shape)
    trained = sum(turn.size * len(turn.epochs) for turn in turns)
    primal_products = 2 * trained * pixels
    dual_products = trained * longest + 2 * len(turns) * longest * pixels
    gram_bytes = 4 * len(images.pixels) * longest
    return is_amd() and dual_products < primal_products and gram_bytes <= KEPT_BYTES


def stacked_parameter(turns: Sequence[Turn], name: str) -> StackedParameter:
    """Stack one parameter of the models that the clients have received."""
    received = torch.stack([turn.received[name] for turn in turns])
    return StackedParameter(received, decay=1 - turns[0].lr * turns[0].images.training.weight_decay)


def add_corrections(turns: Sequence[Turn], parameters: dict[str, StackedParameter]) -> None:
    """Build the optimiser's correction of the gradients into each parameter's steps.

    Of −lr · (slope · (y − x) + offset), the part in y is more decay, and the rest is a push.
    """
    optimiser = turns[0].optimiser
    lr = turns[0].lr
    if not isinstance(optimiser, AffineOptimiser):
        return
    offsets = [optimiser.offset(turn.id) for turn in turns]
    for name, parameter in parameters.items():
        parameter.decay -= lr * optimiser.slope
        parameter.push = lr * optimiser.slope * parameter.value
        for push, offset in zip(parameter.push, offsets, strict=True):
            push.sub_(offset.get(name, 0), alpha=lr)
        if optimiser.overrides("note_gradients"):
            parameter.changes = torch.zeros_like(parameter.value)


def report_gradients(turn: Turn, parameters: dict[str, StackedParameter], index: int) -> None:
    """Give the optimiser the sum of one client's gradients, as far as it has asked for them."""
    if not isinstance(turn.optimiser, AffineOptimiser):
        return
    sums = {}
    for name, parameter in parameters.items():
        if parameter.changes is not None:
            sums[name] = parameter.changes[index] / -turn.lr
    turn.optimiser.note_gradients(turn.id, sums, turn.trace.steps)


def first_epoch(
    turn: Turn, batch_size: int, logits: list[Tensor], index: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield one client's first batches with their logits, lazily, as few selectors ask for them."""
    batches = turn.order(0, turn.size).split(batch_size)
    for batch, of_step in zip(batches, logits, strict=False):
        yield batch, of_step[index, : len(batch)]


def descend(
    first: FirstLayer, second: StackedLinear, third: StackedLinear, batch: StackedBatch
) -> Tensor:
    """Take a step of SGD for each client, and return the logits."""
    mask1, mask2 = batch.masks.split_with_sizes(HIDDEN, 2)
    hidden1 = first.forward(batch.positions).mul_(mask1).relu_()
    hidden2 = second.forward(hidden1).mul_(mask2).relu_()
    logits = third.forward(hidden2)
    errors = logits.mT.softmax(1)  # softmax is slow over a short last axis
    errors.scatter_(1, batch.labels[:, None], -1, reduce="add")
    deltas3 = errors.mul_(batch.weights[:, None]).mT
    deltas2 = through_dropout(third.backward(deltas3), hidden2)
    deltas1 = through_dropout(second.backward(deltas2), hidden1)
    third.step(deltas3)
    second.step(deltas2)
    first.step(deltas1)
    return logits


def through_dropout(deltas: Tensor, hidden: Tensor) -> Tensor:
    """Take deltas back through dropout and the ReLU. A unit that neither silenced was doubled."""
    return deltas.mul_(hidden.sign()).mul_(2)
