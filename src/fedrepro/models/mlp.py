"""Builds FedCor's model for Fashion-MNIST."""

from math import prod

from torch import nn


def mlp(shape: tuple[int, int, int], classes: int) -> nn.Module:
    return nn.Sequential(
        nn.Flatten(),
        nn.Linear(prod(shape), 64),
        nn.Dropout(0.5),
        nn.ReLU(),
        nn.Linear(64, 30),
        nn.Dropout(0.5),
        nn.ReLU(),
        nn.Linear(30, classes),
    )
