"""FedCor's model for CIFAR-10."""

from torch import nn


def cnn(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels, side, _ = shape
    last_side = ((side - 2) // 2 - 2) // 2 - 2
    # Pooling before the ReLU gives the same values as after it, from a quarter of the pixels.
    return nn.Sequential(
        nn.Conv2d(channels, 32, 3),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(32, 64, 3),
        nn.MaxPool2d(2),
        nn.ReLU(),
        nn.Conv2d(64, 64, 3),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64 * last_side**2, 64),
        nn.ReLU(),
        nn.Linear(64, classes),
    )
