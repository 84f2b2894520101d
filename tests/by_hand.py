"""Runs of a model with one weight, w, whose rounds can be worked out on paper.

An image is written as the odds that the model gives its classes at w = 0, such as (80, 20), and w
is added to class 0's logit. So a step of cross-entropy moves w by lr × (y − p), averaged over the
batch, where p is the probability of class 0 and y is 1 for that label and otherwise 0.
"""

import numpy as np
import tiny
import torch
from torch import nn

from fedrepro.engine.client import Client, Turn
from fedrepro.engine.images import View

# At the rate of 2 that labelled clients have here, an epoch adds 2 × (1 − 0.5) or 2 × (1 − 0.9).
ADDS_ONE = [(0, (50, 50))]
ADDS_A_FIFTH = [(0, (90, 10))] * 3


class OneWeight(nn.Module):
    def __init__(self, classes, learns):
        super().__init__()
        self.w, self.classes, self.learns = nn.Parameter(torch.zeros(1)), classes, learns

    def forward(self, images):
        shift = self.w if self.learns else self.w - self.w.detach()
        return images[:, 0, 0, : self.classes].log() + shift * torch.eye(self.classes)[0]


def options(*clients, learns=False, **settings):
    """For `tiny.run`. A client is a list of (label, odds), or of (label, odds, odds when mirrored).

    Unless the model `learns`, w has its gradient but changes no prediction, so steps just add up.
    """
    images = [image for client in clients for image in client]
    labels, classes = np.array([image[0] for image in images]), len(images[0][1])
    lines = np.array([[*image[1], *image[-1][::-1]] for image in images], np.uint8)
    pixels = lines[:, None, None].repeat(2 * classes, 2)
    fields = {"train_images": pixels, "test_images": pixels, "test_labels": labels}
    return {
        "prepared": tiny.data(classes=classes, labels=labels, mean=[0.0], std=[1.0], **fields),
        "sizes": [len(client) for client in clients],
        "model": "one-weight",
        "build": lambda shape, classes: OneWeight(classes, learns),
        "image_size": 2 * classes,
        "flip": any(len(image) == 3 for image in images),
        "labelled": [0],
        "lr": 2,
        "unlabelled_lr": 1,
    } | settings


def run(chosen, *clients, **settings):
    """A run at w = 0, with no warm-up. Only client 0 is labelled, unless `labelled` is given."""
    started = tiny.run(chosen, **options(*clients, **settings))
    started.begin()
    return started


def weight(started):
    return started.server.weights["w"].item()


def weights(started):
    """Finish a run, and return w after each round."""
    found = []
    while not started.done:
        started.advance()
        found.append(weight(started))
    return found


def remove_chance(monkeypatch):
    """Batches come in order. In even epochs the second view is mirrored, in odd ones the first."""

    def view(client, epoch, which=0):
        draws = torch.tensor([[0, 0, (epoch + which) % 2]] * client.size)
        return View(client._turn.images, client._turn.rows, draws)

    monkeypatch.setattr(Client, "view", view)
    monkeypatch.setattr(Turn, "order", lambda turn, epoch, count: torch.arange(count))
