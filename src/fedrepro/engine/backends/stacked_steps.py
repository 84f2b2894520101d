"""Lays out all steps of a cohort's turns beforehand, for the MLP's fast path."""

from collections.abc import Iterator, Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fedrepro.engine.client import Turn
from fedrepro.engine.dropout import HIDDEN, dropout_masks


class StackedBatch(NamedTuple):
    """A stacked batch holds many batches. Its axes are clients, steps or both, and then images."""

    positions: Tensor
    """Positions count through all clients' images, as if each client had as many as the first."""
    labels: Tensor
    masks: Tensor
    """Dropout multiplies each hidden unit by its mask, which is 0 or 2."""
    weights: Tensor
    """An image has this weight in its client's loss. The padding of a short batch has weight 0."""


class CohortSteps:
    """Holds the batches of all steps of some turns. The longest turn must come first."""

    def __init__(self, turns: Sequence[Turn]) -> None:
        longest = turns[0].size
        self.lr = turns[0].lr
        self.batch_size = min(turns[0].images.training.batch_size, longest)
        by_client = [batches_of(turn, self.batch_size) for turn in turns]
        self.counts = [len(batches.weights) for batches in by_client]
        """Each client takes this many steps."""
        self.stacked = StackedBatch(
            positions=padded([batches.positions for batches in by_client]),
            labels=padded([batches.labels for batches in by_client]),
            masks=padded([batches.masks for batches in by_client]),
            weights=padded([batches.weights for batches in by_client]),
        )
        first_positions = longest * torch.arange(len(turns))
        self.stacked.positions.add_(first_positions[:, None, None])

    def batches(self) -> Iterator[StackedBatch]:
        """Yield each step's batches, without what would be padding for every client.

        Their weights are multiplied by −lr, so that gradients come out as changes.
        """
        positions, labels, masks, weights = self.stacked
        rates = -self.lr * weights
        is_real = weights.numpy() > 0
        clients_by_step = is_real.any(2).sum(0).tolist()
        images_by_step = is_real.any(0).sum(1).tolist()
        for step, (clients, images) in enumerate(zip(clients_by_step, images_by_step, strict=True)):
            part = np.s_[:clients, step, :images]
            rows = positions[part].contiguous()
            yield StackedBatch(rows, labels[part], masks[part].float(), rates[part])

    def summed_losses(self, logits: Sequence[Tensor]) -> list[float]:
        """Return the sum of each client's losses, given the logits of each step."""
        by_class = padded([of_step.mT for of_step in logits])  # a short last axis is slow
        scores = by_class.log_softmax(2).transpose(0, 1)
        of_labels = scores.gather(2, self.stacked.labels[:, :, None]).squeeze(2)
        return (-of_labels * self.stacked.weights).sum((1, 2)).tolist()


def batches_of(turn: Turn, batch_size: int) -> StackedBatch:
    """Return one client's batches, with its steps on the first axis."""
    slots = ceil(turn.size / batch_size) * batch_size
    positions = torch.zeros(len(turn.epochs), slots, dtype=torch.int64)
    for epoch in turn.epochs:
        positions[epoch, : turn.size] = turn.order(epoch, turn.size)
    positions = positions.view(-1, batch_size)
    masks = torch.cat([dropout_masks(turn.rng, epoch, slots) for epoch in turn.epochs])
    is_real = np.arange(slots).reshape(-1, batch_size) < turn.size
    weights = is_real / is_real.sum(1, keepdims=True)
    return StackedBatch(
        positions,
        turn.true_labels.take(positions),
        masks.view(-1, batch_size, sum(HIDDEN)),
        torch.tensor(np.tile(weights, (len(turn.epochs), 1)), dtype=torch.float32),
    )


def padded(tensors: Sequence[Tensor]) -> Tensor:
    """Stack the tensors, with zeros where one is smaller than the first."""
    if all(tensor.shape == tensors[0].shape for tensor in tensors):
        return torch.stack(list(tensors))
    stack = tensors[0].new_zeros(len(tensors), *tensors[0].shape)
    for slot, tensor in zip(stack, tensors, strict=True):
        corner = tuple(map(slice, tensor.shape))
        slot[corner] = tensor
    return stack
