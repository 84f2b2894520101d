"""A fast path for the MLP on a CPU: a cohort trains in step, with gradients written by hand.

Autograd's bookkeeping costs more than this model's arithmetic.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from fedrepro.engine.algorithm import Optimiser
from fedrepro.engine.backends.general import Backend
from fedrepro.engine.backends.matmul import add_outer_products, linear, stacked_linear
from fedrepro.engine.client import Turn
from fedrepro.engine.dropout import HIDDEN, dropout_masks
from fedrepro.engine.training import Training
from fedrepro.engine.weights import Weights, copy_of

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
    return is_plain and device.type == "cpu" and not optimiser.overrides("correction")


def steps_of(turn: Turn, size: int) -> tuple[Tensor, Tensor, Tensor]:
    """Each step's positions, loss weights and dropout masks. Short batches are padded."""
    padded = -(-turn.size // size) * size
    positions = torch.zeros(len(turn.epochs), padded, dtype=torch.int64)
    for epoch in turn.epochs:
        positions[epoch, : turn.size] = turn.order(epoch, turn.size)
    real = (torch.arange(padded) < turn.size).view(-1, size)
    weights = (real / real.sum(1, keepdim=True)).repeat(len(turn.epochs), 1)
    masks = torch.cat([dropout_masks(turn.rng, epoch, padded) for epoch in turn.epochs])
    return positions.view(-1, size), weights, masks.view(-1, size, sum(HIDDEN))


class StackedMlp(Backend):
    def evaluate(self, weights: Weights, chunks: Iterable[Tensor]) -> Tensor:
        w1, b1, w2, b2, w3, b3 = (weights[name] for name in NAMES)
        hidden = torch.cat([linear(chunk.flatten(1), w1, b1) for chunk in chunks]).relu_()
        return linear(linear(hidden, w2, b2).relu_(), w3, b3)

    def train(self, turns: Sequence[Turn]) -> list[Weights]:
        longest_first = sorted(turns, key=lambda turn: -turn.size)
        width = max(STACKED_IMAGES // longest_first[0].size, 1)
        trained: dict[int, Weights] = {}
        for start in range(0, len(turns), width):
            stack = longest_first[start : start + width]
            trained |= dict(zip(map(id, stack), train_stack(stack), strict=True))
        for turn in turns:
            turn.trace.weights = trained[id(turn)]
        return [copy_of(trained[id(turn)]) for turn in turns]  # which a method may change


@torch.inference_mode()
def train_stack(turns: Sequence[Turn]) -> list[Weights]:
    """`turns` are longest first, so that those with steps left are always the first few."""
    images, lr = turns[0].images, turns[0].lr
    training = images.training
    pixels = images.plain(torch.cat([turn.rows for turn in turns])).flatten(1)
    size = min(training.batch_size, turns[0].size)
    plans = [steps_of(turn, size) for turn in turns]
    labels = [turn.true_labels[plan[0]] for turn, plan in zip(turns, plans, strict=True)]
    positions, shares, masks, targets = (
        torch.nn.utils.rnn.pad_sequence(list(each)) for each in (*zip(*plans, strict=True), labels)
    )
    stacked = [torch.stack([turn.received[name] for turn in turns]) for name in NAMES]
    positions += torch.tensor(np.cumsum([0, *(turn.size for turn in turns[:-1])]))[:, None]
    rates, real = -lr * shares, shares.numpy() > 0
    logits = []
    for step, (live, width) in enumerate(zip(real.any(2).sum(1), real.any(1).sum(1), strict=True)):
        batch = step, slice(int(live)), slice(int(width))  # without what is padding for all
        inputs = pixels.index_select(0, positions[batch].flatten()).view(live, width, -1)
        layers = stacked if live == len(turns) else [each[:live] for each in stacked]
        decay = 1 - lr * training.weight_decay
        logits.append(
            descend(layers, inputs, targets[batch], masks[batch].float(), rates[batch], decay)
        )
    for place, (turn, plan) in enumerate(zip(turns, plans, strict=True)):
        turn.trace.lr, turn.trace.steps = lr, len(plan[0])
        turn.trace.first_epoch = partial(first_epoch, turn.size, plan[0], logits, place)
    return [dict(zip(NAMES, layers, strict=True)) for layers in zip(*stacked, strict=True)]


def first_epoch(
    images: int, positions: Tensor, logits: list[Tensor], place: int
) -> Iterator[tuple[Tensor, Tensor]]:
    """One client's batches and their logits. Few selectors ask, so they are cut out only then."""
    batches = positions.flatten()[:images].split(positions.shape[1])
    for batch, stacked in zip(batches, logits, strict=False):
        yield batch, stacked[place, :, : len(batch)].T


def descend(
    layers: list[Tensor],
    inputs: Tensor,
    labels: Tensor,
    masks: Tensor,
    rates: Tensor,
    decay: float,
) -> Tensor:
    """A step of SGD for each client, in place. Returns the logits. `rates` is −lr ÷ batch size."""
    w1, b1, w2, b2, w3, b3 = layers
    mask1, mask2 = masks.split_with_sizes(HIDDEN, 2)
    hidden1 = stacked_linear(inputs, w1).add_(b1[:, None]).mul_(mask1).relu_()
    hidden2 = torch.baddbmm(b2[:, None], hidden1, w2.mT).mul_(mask2).relu_()
    # Classes come before images here, because softmax is slow over a short last axis.
    logits = torch.baddbmm(b3[:, :, None], w3, hidden2.mT)
    delta3 = logits.softmax(1)
    delta3.scatter_(1, labels[:, None], -1, reduce="add").mul_(rates[:, None])
    delta2 = (delta3.mT @ w3).mul_(hidden2.sign()).mul_(2)
    delta1 = (delta2 @ w2).mul_(hidden1.sign()).mul_(2)
    w3.baddbmm_(delta3, hidden2, beta=decay)
    w2.baddbmm_(delta2.mT, hidden1, beta=decay)
    add_outer_products(w1, delta1, inputs, decay)
    for bias, change in ((b1, delta1.sum(1)), (b2, delta2.sum(1)), (b3, delta3.sum(2))):
        torch.add(change, bias, alpha=decay, out=bias)
    return logits
