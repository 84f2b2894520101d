"""The MLP's dropout takes its masks from a turn's own stream, so every path draws the same."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from fedrepro.engine.transfer import sent_to

HIDDEN = [64, 30]
RATE = 0.5

Streams = Callable[[str, int], np.random.Generator]
"""A turn's streams give a generator for each purpose and epoch."""


def dropout_masks(streams: Streams, epoch: int, count: int) -> Tensor:
    """Return 0 or 2 for each hidden unit, for `count` images in the order they are trained on."""
    units = sum(HIDDEN)
    random_bytes = streams("dropout", epoch).bytes(count * units // 8 + 1)
    bits = np.unpackbits(np.frombuffer(random_bytes, np.uint8), count=count * units)
    return torch.from_numpy(bits * 2).view(count, units)


class DrawnDropout(nn.Dropout):
    """This dropout layer gives each image that passes through it the epoch's next mask."""

    def __init__(self, layer: int) -> None:
        super().__init__(RATE)
        self.layer = layer

    def begin(self, streams: Streams, epoch: int) -> None:
        """Start on an epoch's masks."""
        self.streams = streams
        self.epoch = epoch
        self.used = 0
        self.masks = torch.empty(0)

    def forward(self, input: Tensor) -> Tensor:
        if not self.training:
            return input
        if self.p != RATE:  # a method has changed it
            return super().forward(input)
        start = self.used
        self.used += len(input)
        if self.used > len(self.masks):  # a longer draw begins as a shorter one does
            masks = dropout_masks(self.streams, self.epoch, 8 * self.used)
            self.masks = sent_to(input.device, masks).split(HIDDEN, 1)[self.layer]
        return input * self.masks[start : self.used]


def draw_dropout(mlp: nn.Module) -> None:
    """Replace each of the MLP's dropout layers with a `DrawnDropout`."""
    names = [name for name, child in mlp.named_children() if isinstance(child, nn.Dropout)]
    for layer, name in enumerate(names):
        mlp.set_submodule(name, DrawnDropout(layer))
