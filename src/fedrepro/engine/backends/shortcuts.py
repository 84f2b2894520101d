"""Finds the layers of a built-in model that have a faster equal, and puts that in their place."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fedrepro.engine.backends import bilinear
from fedrepro.engine.backends.layers import ChannelsLastFlatten, GreyConv, HalvingPool
from fedrepro.engine.backends.small_maps import SmallMapConv, Tiling
from fedrepro.engine.matmul import is_amd

Shortcut = Callable[[nn.Module, Tensor], nn.Module | None]
"""Given a layer and maps that it gets, it returns a faster layer, or None."""

LARGEST_TILED_SIDE = 16
FEWEST_TILED_CHANNELS = 32
"""Past either limit, moving the tiles about costs more than the products that they save."""
FEWEST_TILES = 48
FEWEST_TWO_BY_TWO_TILES = 8
"""A batch with fewer takes torch's own convolution, which wastes most on maps of 2 × 2."""
LARGEST_DIRECT_SIDE = 4
"""Up to this side, nearly a third of a convolution's products are with padding."""


def take_shortcut(shortcut: Shortcut, model: nn.Module, example: Tensor) -> None:
    """Replace each layer for which there is a faster one on images like `example`."""
    faster: dict[nn.Module, nn.Module | None] = {}

    def note(layer: nn.Module, inputs: tuple[Tensor]) -> None:
        faster[layer] = shortcut(layer, inputs[0])

    hooks = [layer.register_forward_pre_hook(note) for layer in model.modules()]
    with torch.no_grad():
        model.eval()(example)
    for hook in hooks:
        hook.remove()
    for name, layer in list(model.named_modules()):
        if replacement := faster.get(layer):
            model.set_submodule(name, replacement)


def keeps_two_by_two(convolution: nn.Conv2d, maps: Tensor) -> bool:
    geometry = convolution.kernel_size, convolution.stride, convolution.padding
    return maps.shape[-1] == 2 and geometry == ((3, 3), (1, 1), (1, 1))


def tuned_for_bfloat16(layer: nn.Module, maps: Tensor) -> nn.Module | None:
    """Karatsuba's and Winograd's differences would magnify its rounding."""
    if isinstance(layer, nn.Conv2d) and keeps_two_by_two(layer, maps):
        direct = bilinear.direct(side=2, kernel=3, stride=1, padding=1)
        return SmallMapConv(layer, Tiling(direct, maps.bfloat16()), FEWEST_TWO_BY_TWO_TILES)
    return None


def tuned_for_float32(layer: nn.Module, maps: Tensor) -> nn.Module | None:
    match layer:
        case nn.Conv2d() if keeps_two_by_two(layer, maps):
            return SmallMapConv(layer, Tiling(bilinear.karatsuba(), maps), FEWEST_TWO_BY_TWO_TILES)
        case _ if not is_amd():
            return None
        case nn.Conv2d() if maps.stride(1) == 0:  # one channel, repeated
            return GreyConv(layer)
        case nn.Conv2d(kernel_size=(3, 3)) if tiling := tiling_for(layer, maps):
            return SmallMapConv(layer, tiling, FEWEST_TILES)
        case nn.MaxPool2d(kernel_size=2, stride=2, padding=0):
            return HalvingPool()
        case nn.Flatten():
            return ChannelsLastFlatten()
    return None


def tiling_for(convolution: nn.Conv2d, maps: Tensor) -> Tiling | None:
    """Return a way to convolve such maps with 3 × 3 taps that is faster than torch's own."""
    side = maps.shape[-1]
    stride, padding = convolution.stride[0], int(convolution.padding[0])
    if side > LARGEST_TILED_SIDE or convolution.in_channels < FEWEST_TILED_CHANNELS:
        return None
    winograd = bilinear.winograd()
    count, left_over = divmod(side + 2 * padding - 2, winograd.outputs)
    if stride == 1 and not left_over:
        return Tiling(winograd, maps, count, padding)
    if stride > 1 and padding and side <= LARGEST_DIRECT_SIDE:
        return Tiling(bilinear.direct(side, 3, stride, padding), maps)
    return None
