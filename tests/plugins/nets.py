"""Models as users write them. Studies in test_own_models.py name this file."""

import torch
import torchvision
from torch import nn


class Plain(nn.Module):
    def __init__(self, shape, classes):
        super().__init__()
        self.conv = nn.Conv2d(shape[0], 8, 5, stride=3)
        self.head = nn.LazyLinear(classes)

    def features(self, images):
        return self.conv(images).relu().flatten(1)

    def forward(self, images):
        return self.head(self.features(images))


class Copying(Plain):
    def forward(self, images):
        return super().forward(images - 0.5)


class InPlace(Plain):
    def forward(self, images):
        images -= 0.5
        return super().forward(images)


class Viewing(Plain):
    def features(self, images):
        return self.conv(images).relu().view(len(images), -1)


class Squeezing(Plain):
    def forward(self, images):
        return super().forward(images).squeeze()


class WithFeatures(Plain):
    def forward(self, images):
        features = self.features(images)
        return features, self.head(features)


class Named(Plain):
    def forward(self, images):
        logits = super().forward(images)
        return {"doubled": 2 * logits, "logits": logits}


class Closure(Plain):
    """A deep copy of it would still use the original's layer."""

    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.features = lambda images: self.conv(images).relu().flatten(1)


class Hooked(Plain):
    """The hook of a deep copy would write to the original."""

    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.conv.register_forward_hook(lambda layer, inputs, maps: setattr(self, "maps", maps))


class WithTemporary(Plain):
    def forward(self, images):
        return super().forward(images + torch.zeros(1, requires_grad=True))


class Counting(Plain):
    """It tires after more passes than one turn has."""

    passes = 0

    def forward(self, images):
        self.passes += 1
        return super().forward(images) * (self.passes < 12)


class LogSoftmax(Plain):
    def forward(self, images):
        return super().forward(images).log_softmax(1)


class Normed(nn.Sequential):
    def __init__(self, shape, classes):
        head = nn.utils.weight_norm(nn.Linear(shape[0] * shape[1] * shape[2], classes))
        super().__init__(nn.Flatten(), head)


class Masked(Plain):
    lowest = float("-inf")
    is_stored = True

    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        mask = torch.zeros(8, 1, 1)
        mask[:3] = self.lowest
        self.register_buffer("mask", mask, self.is_stored)
        self.register_buffer("scale", torch.tensor(0.7), self.is_stored)

    def features(self, images):
        return (self.scale * self.conv(images) + self.mask).softmax(1).flatten(1)


class Least(Masked):
    lowest = torch.finfo().min


class Unstored(Masked):
    is_stored = False


class Softmax(Plain):
    def forward(self, images):  # Softmax
        return super().forward(images).softmax(1)


class SoftmaxInTests(Plain):
    def forward(self, images):  # SoftmaxInTests
        logits = super().forward(images)
        return logits if self.training else logits.softmax(1)


class Sigmoid(Plain):
    def forward(self, images):  # Sigmoid
        return super().forward(images).sigmoid().squeeze()


class TwoHeads(Plain):
    def forward(self, images):  # TwoHeads
        logits = super().forward(images)
        return (logits, logits) if self.training else logits


class ExtraState(Plain):
    def forward(self, images):  # ExtraState
        return super().forward(images)

    def get_extra_state(self):
        return {"version": 1}


class Unlisted(Plain):
    def __init__(self, shape, classes):
        super().__init__(shape, classes)
        self.more = [nn.Linear(classes, classes)]

    def forward(self, images):  # Unlisted
        return self.more[0](super().forward(images))


class NoBackward(Plain):
    def forward(self, images):  # NoBackward
        return super().forward(images).exp().add_(1)


class BrokenInTraining(Plain):
    def forward(self, images):
        if self.training:
            return self.dropout(images)  # BrokenInTraining
        return super().forward(images)


SHARED = nn.Sequential(nn.Flatten(), nn.Linear(784, 10))


def shared(shape, classes):  # shared
    return SHARED


def colour_only(shape, classes):  # colour_only
    return torchvision.models.squeezenet1_1(num_classes=classes)
