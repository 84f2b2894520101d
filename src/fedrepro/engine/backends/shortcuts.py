"""Finds the convolutions of a built-in model that have a faster equal, and swaps that in."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fedrepro.engine.backends import bilinear
from fedrepro.engine.backends.small_maps import SmallMapConv, Tiling
from fedrepro.engine.matmul import has_avx512, is_amd

Shortcut = Callable[[nn.Conv2d, Tensor], nn.Module | None]
"""A shortcut takes a convolution and maps that it gets, and returns a faster layer or None."""

LARGEST_SIDE = 16
FEWEST_CHANNELS = 32
FEWEST_TILES = 48
"""Past these limits, Winograd's method spends more on moving tiles about than it saves."""
FEWEST_TWO_BY_TWO_TILES = 8
"""A map of 2 × 2 pixels is a single tile, and tiling pays in batches of at least this many."""


def take_shortcut(shortcut: Shortcut, model: nn.Module, example: Tensor) -> None:
    """Replace each convolution for which there is a faster layer on images like `example`."""
    faster: dict[nn.Module, nn.Module | None] = {}

    def note(convolution: nn.Conv2d, inputs: tuple[Tensor]) -> None:
        faster[convolution] = shortcut(convolution, inputs[0])

    convolutions = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d)]
    hooks = [convolution.register_forward_pre_hook(note) for convolution in convolutions]
    with torch.no_grad():
        model.eval()(example)
    for hook in hooks:
        hook.remove()
    for name, layer in list(model.named_modules()):
        replacement = faster.get(layer)
        if replacement:
            model.set_submodule(name, replacement)


def tiled(convolution: nn.Conv2d, maps: Tensor, is_bfloat16: bool = False) -> nn.Module | None:
    """Return a layer that convolves these maps tile by tile, or None if that is no faster.

    Karatsuba's and Winograd's differences would magnify the rounding of bfloat16, so that uses
    neither.
    """
    if convolution.kernel_size != (3, 3) or convolution.stride != (1, 1):
        return None
    side = maps.shape[-1]
    padding = int(convolution.padding[0])
    if side == 2 and padding == 1:
        if is_bfloat16:
            tiling = Tiling(bilinear.direct(), torch.bfloat16)
        else:
            tiling = Tiling(bilinear.karatsuba(), maps.dtype)
        return SmallMapConv(convolution, tiling, FEWEST_TWO_BY_TWO_TILES)
    winograd = bilinear.winograd()
    output_side = side + 2 * padding - 2
    tiles_per_side, left_over = divmod(output_side, winograd.outputs)
    if is_bfloat16 or left_over or not winograd_wins(side, padding, convolution.in_channels):
        return None
    tiling = Tiling(winograd, maps.dtype, tiles_per_side, padding)
    return SmallMapConv(convolution, tiling, FEWEST_TILES)


def winograd_wins(side: int, padding: int, channels: int) -> bool:
    """Return whether Winograd's method beats torch's own convolution on this CPU.

    With AVX-512, torch's is as fast unless it has padding to multiply.
    """
    is_suited = side <= LARGEST_SIDE and channels >= FEWEST_CHANNELS
    return is_suited and is_amd() and (padding > 0 or not has_avx512())
