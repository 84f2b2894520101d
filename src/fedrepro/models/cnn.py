"""Builds FedCor's model for CIFAR-10."""

from functools import partial

from torch import Tensor, nn


def cnn(shape: tuple[int, int, int], classes: int) -> nn.Module:
    channels, side, _ = shape
    last_side = ((side - 2) // 2 - 2) // 2 - 2
    # Pooling before the ReLU gives the same values as after it, from a quarter of the pixels.
    model = nn.Sequential(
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
    # Pooling drops the last row and column of an odd map, so some pixels never reach the output.
    used_side = ((last_side + 2) * 2 + 2) * 2 + 2
    model.register_forward_pre_hook(partial(top_left, used_side))
    return model


def top_left(side: int, _: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    """Crop a model's images to their top left corner, as a hook before its forward pass."""
    return (inputs[0][:, :, :side, :side],)
