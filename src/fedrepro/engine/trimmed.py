"""A fast path for ResNet-18 on small images.

At 32 px its last stage has maps of one pixel, so most of its weights only ever multiply padding.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn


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
        self.take(weight)

    def live(self, weight: Tensor) -> Tensor:
        return weight[:, :, self.taps, self.taps].permute(0, 2, 3, 1)

    @torch.no_grad()
    def take(self, weight: Tensor) -> None:
        self.weight.copy_(self.live(weight).flatten(1))
        idle = weight.clone()
        self.live(idle).zero_()
        self.idle_norm.copy_(idle.square().sum().sqrt())
        self.idle_direction = idle.div_(self.idle_norm.clamp_min(1e-30))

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


def trim(model: nn.Module, example: Tensor) -> None:
    """Replace each convolution that has one output pixel for `example`."""
    sides: dict[nn.Module, int] = {}

    def note(convolution: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        if output.shape[-1] == 1:
            sides[convolution] = inputs[0].shape[-1]

    hooks = [m.register_forward_hook(note) for m in model.modules() if isinstance(m, nn.Conv2d)]
    with torch.no_grad():
        model.eval()(example)
    for hook in hooks:
        hook.remove()
    for name, module in list(model.named_modules()):
        if isinstance(module, nn.Conv2d) and module in sides:
            model.set_submodule(name, TrimmedConv(module, sides[module]))
