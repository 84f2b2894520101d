"""Builds the model in HiCS-FL's release that has the shape which its paper describes."""

from torch import nn


def hics_cnn(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels, side, _ = shape
    last_side = ((side - 4) // 2 - 4) // 2
    return nn.Sequential(
        nn.Conv2d(channels, 32, 5),
        nn.PReLU(),
        nn.BatchNorm2d(32),
        nn.MaxPool2d(2),
        nn.Conv2d(32, 32, 5),
        nn.PReLU(),
        nn.BatchNorm2d(32),
        nn.MaxPool2d(2),
        nn.Flatten(),
        nn.Dropout(0.2),
        nn.Linear(32 * last_side**2, classes),
    )
