"""Builds the small ResNet that SAGE trains."""

from torch import Tensor, nn


def normed_convolution(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Block(nn.Module):
    """A residual block adds two convolutions' output to its input, rescaled if need be."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.first = normed_convolution(inputs, outputs, 3, stride)
        self.second = normed_convolution(outputs, outputs, 3, 1)
        self.shortcut: nn.Module = nn.Identity()
        if stride != 1:
            self.shortcut = normed_convolution(inputs, outputs, 1, stride)

    def forward(self, maps: Tensor) -> Tensor:
        total: Tensor = self.second(self.first(maps).relu()) + self.shortcut(maps)
        return total.relu()


def resnet8(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels = shape[0]
    return nn.Sequential(
        normed_convolution(channels, 64, 3, 1),
        nn.ReLU(),
        Block(64, 64, stride=1),
        Block(64, 128, stride=2),
        Block(128, 256, stride=2),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(256, classes),
    )
