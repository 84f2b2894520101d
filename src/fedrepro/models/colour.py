"""Lets a model made for colour images take grey ones, without changing its weights' names."""

from torch import Tensor, nn


def accepting_grey(model: nn.Module) -> nn.Module:
    """Make a model repeat a grey image's one channel three times, and return the model."""
    model.register_forward_pre_hook(three_channels)
    return model


def three_channels(_: nn.Module, inputs: tuple[Tensor]) -> tuple[Tensor]:
    """Expand a model's images to three channels, as a hook before its forward pass."""
    return (inputs[0].expand(-1, 3, -1, -1),)
