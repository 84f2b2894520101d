"""Builds CBAFed's model: torchvision's ResNet-18 with its ImageNet stem."""

import torchvision
from torch import nn

from fedrepro.models.colour import accepting_grey


def resnet18(shape: tuple[int, int, int], classes: int) -> nn.Module:
    return accepting_grey(torchvision.models.resnet18(num_classes=classes))
