"""A fast path for ResNet-18 on a GPU, which would otherwise mostly wait for Python.

The kernels of one forward and backward pass are recorded as a CUDA graph, and launched together.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from fedrepro.engine.training import Training

BUSY_PIXELS = 2**18
"""A larger batch keeps a GPU busy by itself, and a recording would hold its maps a second time."""


def pays(training: Training, device: torch.device) -> bool:
    return device.type == "cuda" and training.batch_size * training.image_size**2 <= BUSY_PIXELS


class Replay:
    """Stands in for `backward`, which leaves a batch's gradients and returns its logits."""

    def __init__(
        self,
        backward: Callable[[Tensor, Tensor], Tensor],
        model: nn.Module,
        images: Tensor,
        labels: Tensor,
    ) -> None:
        self.images, self.labels = images.clone(), labels.clone()
        statistics = [each.clone() for each in model.buffers()]
        backward(self.images, self.labels)  # libraries cannot set themselves up in a recording
        for buffer, earlier in zip(model.buffers(), statistics, strict=True):
            buffer.copy_(earlier)
        model.zero_grad()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.logits = backward(self.images, self.labels)
        self.gradients = {each: each.grad for each in model.parameters()}

    def __call__(self, images: Tensor, labels: Tensor) -> Tensor:
        self.images.copy_(images)
        self.labels.copy_(labels)
        self.graph.replay()
        for parameter, gradient in self.gradients.items():
            parameter.grad = gradient
        return self.logits.clone()
