"""Faster equals of three stock layers, for a CPU and maps that lie channels-last."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def channels_last(maps: Tensor) -> Tensor:
    return maps.to(memory_format=torch.channels_last)


class EqualConv(nn.Module):
    """It takes over a convolution's parameters, under their names, and gives the same outputs."""

    def __init__(self, convolution: nn.Conv2d) -> None:
        super().__init__()
        self.weight = convolution.weight
        self.bias = convolution.bias
        self.stride = convolution.stride
        self.padding = convolution.padding

    def convolve(self, maps: Tensor, taps: Tensor) -> Tensor:
        return F.conv2d(maps, taps, self.bias, self.stride, self.padding)


class GreyConv(EqualConv):
    """Where all channels are the same, it convolves one of them with the sum of the taps."""

    def forward(self, maps: Tensor) -> Tensor:
        # With one channel, only the strides of the taps tell torch how to lay the output out.
        taps = channels_last(self.weight.sum(1, keepdim=True))
        return self.convolve(maps[:, :1], taps)


class HalvingPool(nn.Module):
    """torch's pooling notes where each maximum was, even if no gradient will need that."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.requires_grad:
            return F.max_pool2d(maps, 2)
        rows = torch.maximum(maps[:, :, :-1:2], maps[:, :, 1::2])
        return torch.maximum(rows[..., :-1:2], rows[..., 1::2])


class ChannelsLastFlatten(nn.Module):
    """It hands the gradient back as the maps lie, as torch's kernels crawl on mixed layouts."""

    def forward(self, maps: Tensor) -> Tensor:
        if maps.requires_grad:
            maps.register_hook(channels_last)
        return maps.flatten(1)
