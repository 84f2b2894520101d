"""The one working copy of the model, which every client borrows in turn."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn

from fedrepro.engine.training import Training
from fedrepro.engine.weights import Weights

if TYPE_CHECKING:
    from fedrepro.engine.client import Client


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)  # torch.manual_seed is 100 times slower
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


class Learner:
    """The general path, for any `nn.Module`."""

    def __init__(self, model: nn.Module, training: Training, device: torch.device) -> None:
        self.model = model
        self.device = device
        self.mixed = training.precision == "bfloat16"
        self.parameters = [each for each in model.parameters() if each.requires_grad]
        normalises = any(isinstance(m, nn.modules.batchnorm._BatchNorm) for m in model.modules())
        self.smallest_batch = 2 if normalises else 1

    def logits(self, images: Tensor, model: nn.Module | None = None) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
            logits: Tensor = (self.model if model is None else model)(images)
        return logits.float()

    @torch.no_grad()
    def predict(self, chunks: Iterable[Tensor], model: nn.Module | None = None) -> Tensor:
        """Logits in evaluation mode."""
        model = self.model if model is None else model
        was_training = model.training
        model.eval()
        logits = torch.cat([self.logits(chunk, model) for chunk in chunks])
        model.train(was_training)
        return logits

    def evaluate(self, weights: Weights, chunks: Iterable[Tensor]) -> Tensor:
        self.model.load_state_dict(weights)
        return self.predict(chunks)

    def train_together(self, clients: Sequence["Client"]) -> list[Weights]:
        """Each labelled client's model after its local epochs."""
        trained = []
        for client in clients:
            for epoch in client.epochs:
                client.train_epoch(epoch)
            trained.append(client.weights())
        return trained
