"""A model is a function from an image's shape and the number of classes to a module."""

from torch import nn


def lenet(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels, side, _ = shape
    return nn.Sequential(
        nn.Conv2d(channels, 6, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(6, 16, 5),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Linear(16 * ((side - 12) // 4) ** 2, classes),
    )
