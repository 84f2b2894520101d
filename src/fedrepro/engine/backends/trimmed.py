"""This fast path leaves out the weights of ResNet-18 that small images never reach.

At 32 px its last stage has maps of one pixel, so most of its weights only ever meet padding.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


class TrimmedConv(nn.Module):
    """This layer computes a convolution's one output pixel from the live taps, which meet the map.

    The idle taps get no gradient, so weight decay, momentum and averaging only rescale them.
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
        self.load_weight(weight)

    def live(self, weight: Tensor) -> Tensor:
        """Return a view of the live taps in a stock weight, with the input channels last."""
        return weight[:, :, self.taps, self.taps].permute(0, 2, 3, 1)

    @torch.no_grad()
    def load_weight(self, weight: Tensor) -> None:
        """Split a stock weight into the live taps, and the norm and direction of the idle ones."""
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
        self.load_weight(state_dict[prefix + "weight"])


def trimmed(convolution: nn.Conv2d, maps: Tensor) -> nn.Module | None:
    """Return a trimmed layer if the convolution makes one pixel of these maps, or else None."""
    has_one_pixel = convolution.forward(maps).shape[-1] == 1
    return TrimmedConv(convolution, maps.shape[-1]) if has_one_pixel else None
