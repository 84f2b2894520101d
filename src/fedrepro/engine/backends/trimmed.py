"""A fast path for ResNet-18 on small images.

At 32 px its last two stages have maps of 2 × 2 and 1 × 1, so most products are with padding.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedrepro.engine.algorithm import Method, Optimiser, allows_trimming
from fedrepro.engine.training import Training


def applies(training: Training, method: Method, optimiser: Optimiser) -> bool:
    """Adam would not merely rescale the idle taps."""
    is_suited = (training.model, training.client_optimiser) == ("resnet18", "sgd")
    return training.fast_paths and is_suited and allows_trimming(method, optimiser)


class TrimmedConv(nn.Module):
    """A convolution with one output pixel, as a product with the taps that touch the image.

    The other taps get no gradient, so weight decay, momentum and averaging only rescale them.
    One number, their norm, follows that. The state dict is the stock convolution's.
    """

    def __init__(self, convolution: nn.Conv2d, side: int) -> None:
        super().__init__()
        first = int(convolution.padding[0])
        self.taps = slice(first, min(first + side, convolution.kernel_size[0]))
        weight = convolution.weight.detach()
        self.weight = nn.Parameter(self.live(weight).flatten(1).clone())
        self.idle_norm = nn.Parameter(weight.new_zeros(()))
        self.idle_direction = torch.empty_like(weight)
        self.take(weight)

    def live(self, weight: Tensor) -> Tensor:
        return weight[:, :, self.taps, self.taps].permute(0, 2, 3, 1)

    @torch.no_grad()
    def take(self, weight: Tensor) -> None:
        self.weight.copy_(self.live(weight).flatten(1))
        idle = self.idle_direction.copy_(weight)
        self.live(idle).zero_()
        self.idle_norm.copy_(torch.linalg.vector_norm(idle, dim=(1, 2, 3)).norm())
        idle.div_(self.idle_norm.clamp_min(1e-30))

    def forward(self, maps: Tensor) -> Tensor:
        side = self.taps.stop - self.taps.start
        pixels = maps[:, :, :side, :side].permute(0, 2, 3, 1).flatten(1)
        # Adding zero times the norm gives it a gradient, without which SGD would not decay it.
        return (F.linear(pixels, self.weight) + 0 * self.idle_norm)[:, :, None, None]

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        weight = self.idle_direction * self.idle_norm.detach()
        live = self.live(weight)
        live.copy_(self.weight.detach().view(live.shape))
        destination[prefix + "weight"] = weight

    def _load_from_state_dict(self, state_dict: Any, prefix: str, *_: Any, **__: Any) -> None:
        self.take(state_dict[prefix + "weight"])


def dense_product(maps: Tensor, weight: Tensor) -> Tensor:
    """As one product, in which each output sees all four pixels."""
    taps = weight.permute(0, 2, 3, 1)  # as it lies in memory, so no copy transposes it
    seen = [taps[:, 1 - i : 3 - i, 1 - j : 3 - j] for i in (0, 1) for j in (0, 1)]
    matrix = torch.stack(seen).view(4 * len(taps), -1)
    outputs = F.linear(maps.permute(0, 2, 3, 1).flatten(1), matrix)
    return outputs.view(len(maps), 2, 2, -1).permute(0, 3, 1, 2)


# Along a row, taps u, v, w and pixels a, b give va + wb and ua + vb. That takes three products:
# v(a + b), (w − v)b and (u − v)a. These matrices make the two factors, and add the products up.
KARATSUBA = [[0, 1, 0], [0, -1, 1], [1, -1, 0]], [[1, 1], [0, 1], [1, 0]], [[1, 1, 0], [1, 0, 1]]
ON_BOTH_AXES = [torch.kron(row, row) for row in map(torch.tensor, KARATSUBA)]


def karatsuba_product(maps: Tensor, weight: Tensor) -> Tensor:
    """In 9 products for each pair of channels, where the dense way takes 16."""
    (count, channels), (of_taps, of_pixels, sums) = maps.shape[:2], ON_BOTH_AXES
    taps = of_taps.to(maps) @ weight.permute(2, 3, 0, 1).reshape(9, -1)
    pixels = of_pixels.to(maps) @ maps.permute(2, 3, 1, 0).reshape(4, -1)
    products = taps.view(9, -1, channels) @ pixels.view(9, channels, count)
    outputs = (sums.to(maps) @ products.flatten(1)).view(2, 2, -1, count).permute(3, 2, 0, 1)
    return outputs.contiguous(memory_format=torch.channels_last)


class DenseConv(nn.Module):
    """A 3 × 3 convolution of a 2 × 2 map, with no product with padding."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.weight = convolution.weight

    def forward(self, maps: Tensor) -> Tensor:
        if torch.is_autocast_enabled(maps.device.type):  # differences would double the rounding
            return dense_product(maps, self.weight.bfloat16())
        return karatsuba_product(maps, self.weight)


def trim(model: nn.Module, example: Tensor) -> None:
    """Replace the convolutions that would mostly multiply padding on images like `example`."""
    faster: dict[nn.Module, nn.Module] = {}

    def note(convolution: nn.Conv2d, inputs: tuple[Tensor], output: Tensor) -> None:
        side = inputs[0].shape[-1]
        if output.shape[-1] == 1:
            faster[convolution] = TrimmedConv(convolution, side)
        elif side == 2 and convolution.kernel_size == (3, 3) and output.is_cpu:
            faster[convolution] = DenseConv(convolution)

    hooks = [m.register_forward_hook(note) for m in model.modules() if isinstance(m, nn.Conv2d)]
    with torch.no_grad():
        model.eval()(example)
    for hook in hooks:
        hook.remove()
    for name, module in list(model.named_modules()):
        if module in faster:
            model.set_submodule(name, faster[module])
