"""Builds a stand-in for ResNet-18 that a CPU trains quickly. It is in neither paper."""

from math import ceil

from torch import nn


def small_cnn(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels, side, _ = shape
    layers: list[nn.Module] = []
    for width, kernel in ((16, 5), (32, 3), (64, 3)):
        convolution = nn.Conv2d(channels, width, kernel, 2, kernel // 2, bias=False)
        layers += [convolution, nn.BatchNorm2d(width), nn.ReLU(inplace=True)]
        channels = width
        side = ceil(side / 2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(channels * side**2, classes))
