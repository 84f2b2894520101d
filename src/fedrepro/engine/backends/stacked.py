"""A fast path for the MLP on a CPU: a cohort trains in step, with gradients written by hand.

Autograd's bookkeeping costs more than this model's arithmetic.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import groupby
from math import prod

import torch
from torch import Tensor

from fedrepro.engine.affine import AffineOptimiser, allows_stacking
from fedrepro.engine.algorithm import Optimiser
from fedrepro.engine.backends.general import Backend
from fedrepro.engine.backends.stacked_layers import DualFirstLayer, FirstLayer, Linear, Stacked
from fedrepro.engine.backends.stacked_steps import Batch, Steps, padded
from fedrepro.engine.client import Turn
from fedrepro.engine.dropout import HIDDEN
from fedrepro.engine.images import KEPT_BYTES
from fedrepro.engine.matmul import fastest_library, is_amd
from fedrepro.engine.training import Training
from fedrepro.engine.weights import Weights, copy_of
from fedrepro.engine.working_copies import WorkingCopies

NAMES = ["1.weight", "1.bias", "4.weight", "4.bias", "7.weight", "7.bias"]
STACKED_IMAGES = 20_000  # bounds memory, whatever the cohort
HANDLED = {
    *("rounds", "clients_per_round", "averaging", "lr", "lr_halved_after", "local_epochs"),
    *("unlabelled_lr", "unlabelled_epochs", "warmup_epochs", "warmup_round_epochs", "batch_size"),
    *("weight_decay", "image_size", "mean", "std", "evaluate_every", "threads", "deterministic"),
    *("reset_momentum", "margin_by"),
}
"""These settings may have any value. All others must have the one in PLAIN."""
PLAIN = {"model": "mlp", "pretrained": False, "precision": "float32", "fast_paths": True}
PLAIN |= {"client_optimiser": "sgd", "momentum": 0, "clip_norm": None}
PLAIN |= {"crop_margin": 0, "flip": False}


def applies(training: Training, optimiser: Optimiser, device: torch.device) -> bool:
    is_plain = training.model_dump(exclude=HANDLED) == PLAIN
    return is_plain and device.type == "cpu" and allows_stacking(optimiser)


class StackedMlp(Backend):
    def __init__(self, copies: WorkingCopies) -> None:
        super().__init__(copies)
        self.grams: dict[int, Tensor] = {}  # by client

    def evaluate(self, weights: Weights, chunks: Iterable[Tensor]) -> Tensor:
        w1, b1, w2, b2, w3, b3 = (weights[name] for name in NAMES)
        with fastest_library():
            hidden1 = torch.cat([chunk.flatten(1) @ w1.T for chunk in chunks]).add_(b1).relu_()
            hidden2 = (hidden1 @ w2.T).add_(b2).relu_()
            return (w3 @ hidden2.T).add_(b3[:, None]).T  # by class, as scoring wants them

    def train(self, turns: Sequence[Turn]) -> list[Weights]:
        trained: dict[int, Weights] = {}
        for stack in stacks_of(turns):
            trained |= zip(map(id, stack), self.train_stack(stack), strict=True)
        return [copy_of(trained[id(turn)]) for turn in turns]  # which a method may change

    def train_stack(self, turns: Sequence[Turn]) -> list[Weights]:
        with torch.inference_mode():
            steps = Steps(turns)
            parameters = {name: stacked(turns, name) for name in NAMES}
            add_corrections(turns, parameters)
            w1, b1, w2, b2, w3, b3 = parameters.values()
            first = self.first_layer(turns, w1, b1)
            second, third = Linear(w2, b2), Linear(w3, b3)
            logits = [descend(first, second, third, batch) for batch in steps.batches()]
            first.finish(steps.counts)
            losses = steps.summed_losses(logits)
        models = []
        for place, turn in enumerate(turns):
            models.append({name: each.value[place] for name, each in parameters.items()})
            turn.trace.weights = models[place]
            turn.trace.lr, turn.trace.steps = turn.lr, steps.counts[place]
            turn.trace.loss = losses[place]
            turn.trace.loss_count = steps.counts[place]
            turn.trace.first_epoch = partial(first_epoch, turn, steps.batch_size, logits, place)
            report_gradients(turn, parameters, place)
        return models

    def first_layer(self, turns: Sequence[Turn], weight: Stacked, bias: Stacked) -> FirstLayer:
        rows = padded([turn.rows for turn in turns])
        pixels = turns[0].images.plain(rows.flatten()).reshape(*rows.shape, -1)
        if weight.decay > 0 and suits_dual_form(turns):  # or else its powers could overflow
            grams = padded([self.gram(turn) for turn in turns])
            return DualFirstLayer(weight, bias, pixels, grams)
        return FirstLayer(weight, bias, pixels)

    def gram(self, turn: Turn) -> Tensor:
        """A client's images are the same in every round, and so is their Gram matrix."""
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
    """Whether it takes fewer products, and the Gram matrices of all clients could be kept."""
    images, longest = turns[0].images, turns[0].size
    pixels = prod(images.shape)
    trained = sum(turn.size * len(turn.epochs) for turn in turns)
    primal_products = 2 * trained * pixels
    dual_products = trained * longest + 2 * len(turns) * longest * pixels
    gram_bytes = 4 * len(images.pixels) * longest
    return is_amd() and dual_products < primal_products and gram_bytes <= KEPT_BYTES


def stacked(turns: Sequence[Turn], name: str) -> Stacked:
    received = torch.stack([turn.received[name] for turn in turns])
    return Stacked(received, decay=1 - turns[0].lr * turns[0].images.training.weight_decay)


def add_corrections(turns: Sequence[Turn], parameters: dict[str, Stacked]) -> None:
    """Of −lr · (slope · (y − x) + offset), the part in y is more decay, and the rest is a push."""
    optimiser, lr = turns[0].optimiser, turns[0].lr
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


def report_gradients(turn: Turn, parameters: dict[str, Stacked], place: int) -> None:
    if not isinstance(turn.optimiser, AffineOptimiser):
        return
    sums = {}
    for name, parameter in parameters.items():
        if parameter.changes is not None:
            sums[name] = parameter.changes[place] / -turn.lr
    turn.optimiser.note_gradients(turn.id, sums, turn.trace.steps)


def first_epoch(
    turn: Turn, batch_size: int, logits: list[Tensor], place: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """One client's batches and their logits. Few selectors ask, so they are cut out only then."""
    batches = turn.order(0, turn.size).split(batch_size)
    for batch, of_step in zip(batches, logits, strict=False):
        yield batch, of_step[place, : len(batch)]


def descend(first: FirstLayer, second: Linear, third: Linear, batch: Batch) -> Tensor:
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
    """A unit that neither dropout nor the ReLU has silenced was doubled."""
    return deltas.mul_(hidden.sign()).mul_(2)
