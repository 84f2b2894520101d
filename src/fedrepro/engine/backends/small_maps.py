"""Computes a 3 × 3 convolution of small maps as a few large matrix products.

A map is cut into tiles, and a bilinear algorithm is applied along both axes of each. Tiles lie as
(pixel of the tile, tile, image, channel), so that every stage is one product for the whole batch.
"""

from itertools import product
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedrepro.engine.backends.bilinear import Bilinear, Matrix
from fedrepro.engine.hardware import LARGEST_KEPT_BYTES


class Tiling:
    """A tiling applies an algorithm to both axes of maps that take `count` × `count` tiles."""

    def __init__(
        self, algorithm: Bilinear, dtype: torch.dtype, count: int = 1, padding: int = 0
    ) -> None:
        def on_both_axes(matrix: Matrix) -> Tensor:
            return torch.tensor(np.kron(matrix, matrix), dtype=dtype)

        if count == 1:  # the matrices can then leave the padding out, which saves a copy
            algorithm = algorithm.without_margin(padding)
            padding = 0
        self.of_taps = on_both_axes(algorithm.of_taps)
        self.of_pixels = on_both_axes(algorithm.of_pixels)
        self.sums = on_both_axes(algorithm.sums)
        self.span = algorithm.pixels
        """The span is the side of a tile of inputs."""
        self.step = algorithm.outputs
        """The step is the side of a tile of outputs, and so the distance between tiles."""
        self.count = count
        self.padding = padding

    def cut(self, maps: Tensor, span: int, padding: int = 0) -> Tensor:
        """Return the tiles of `span` × `span` pixels, which may overlap."""
        if padding:
            maps = F.pad(maps, [padding] * 4)
        tiles = maps.unfold(2, span, self.step).unfold(3, span, self.step)
        return tiles.permute(4, 5, 2, 3, 0, 1).reshape(span**2, -1, maps.shape[1])

    def join(self, tiles: Tensor, span: int, padding: int = 0) -> Tensor:
        """Return the maps that the tiles add up to. This is the transpose of `cut`."""
        tiles = tiles.unflatten(1, (self.count, self.count, -1)).unflatten(0, (span, span))
        images, channels = tiles.shape[-2:]
        side = (self.count - 1) * self.step + span
        tiles_overlap = side != self.count * span
        if not tiles_overlap:
            maps = tiles.permute(4, 2, 0, 3, 1, 5).reshape(images, side, side, channels)
            return maps.contiguous().permute(0, 3, 1, 2)
        maps = tiles.new_zeros(side, side, images, channels)
        for row, column in product(range(self.count), repeat=2):
            top = row * self.step
            left = column * self.step
            maps[top : top + span, left : left + span].add_(tiles[:, :, row, column])
        inner = slice(padding, side - padding)
        return maps[inner, inner].permute(2, 3, 0, 1).contiguous(memory_format=torch.channels_last)


def combined(matrix: Tensor, stack: Tensor) -> Tensor:
    """Return the combinations of a stack's matrices that the rows of `matrix` give."""
    return (matrix @ stack.flatten(1)).view(len(matrix), *stack.shape[1:])


class TiledProduct(torch.autograd.Function):
    """A tiled product convolves. Its backward pass transposes each stage of the forward one."""

    @staticmethod
    def forward(context: Any, maps: Tensor, weight: Tensor, tiling: Tiling) -> Tensor:
        pixels = combined(tiling.of_pixels, tiling.cut(maps, tiling.span, tiling.padding))
        taps = combined(tiling.of_taps, weight.permute(2, 3, 0, 1).flatten(0, 1))
        context.save_for_backward(pixels, taps)
        context.tiling = tiling
        return tiling.join(combined(tiling.sums, pixels @ taps.mT), tiling.step)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None]:
        pixels, taps = context.saved_tensors
        tiling = context.tiling
        of_products = combined(tiling.sums.T, tiling.cut(gradient, tiling.step))
        of_tiles = combined(tiling.of_pixels.T, of_products @ taps)
        of_maps = tiling.join(of_tiles, tiling.span, tiling.padding)
        of_weight = combined(tiling.of_taps.T, of_products.mT @ pixels)
        return of_maps, of_weight.unflatten(0, (3, 3)).permute(2, 3, 0, 1), None


class SmallMapConv(nn.Module):
    """This layer takes over the parameters of a convolution of stride 1, and gives its outputs."""

    def __init__(self, convolution: nn.Conv2d, tiling: Tiling, fewest_tiles: int) -> None:
        super().__init__()
        self.weight = convolution.weight
        self.bias = convolution.bias
        self.padding = convolution.padding
        self.tiling = tiling
        self.fewest_tiles = fewest_tiles

    def suits(self, images: int) -> bool:
        """Return whether tiling a batch of this size is faster than the usual convolution.

        Too few tiles would not repay the work on the taps, and too many are slow to hold.
        """
        tiles = images * self.tiling.count**2
        products = tiles * len(self.tiling.of_taps) * len(self.weight)
        product_bytes = 4 * products
        return tiles >= self.fewest_tiles and product_bytes < LARGEST_KEPT_BYTES

    def forward(self, maps: Tensor) -> Tensor:
        if not self.suits(len(maps)):
            return F.conv2d(maps, self.weight, self.bias, padding=self.padding)
        dtype = self.tiling.sums.dtype
        outputs: Tensor = TiledProduct.apply(maps.to(dtype), self.weight.to(dtype), self.tiling)
        outputs = outputs.to(maps.dtype)
        return outputs if self.bias is None else outputs + self.bias[:, None, None]
