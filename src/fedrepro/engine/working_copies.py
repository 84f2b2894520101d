"""The working copies of the model, which clients borrow."""

import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager

import torch
from torch import Tensor, nn

from fedrepro.engine.dropout import DrawnDropout
from fedrepro.engine.training import Training
from fedrepro.engine.weights import Weights


def seed_torch(seed: int, device: torch.device) -> None:
    torch.default_generator.manual_seed(seed)  # torch.manual_seed is 100 times slower
    if device.type == "cuda":
        torch.cuda.manual_seed(seed)


def unseen_draws(device: torch.device) -> AbstractContextManager[None]:
    """After the block, torch's global generators are as they were."""
    return torch.random.fork_rng([device] if device.type == "cuda" else [])


class WorkingCopy:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.named = {name: each for name, each in model.named_parameters() if each.requires_grad}
        self.parameters = list(self.named.values())
        self.dropouts = [each for each in model.modules() if isinstance(each, DrawnDropout)]
        self.borrower: Callable[[], object] = lambda: None


class WorkingCopies:
    def __init__(
        self, build: Callable[[], nn.Module], training: Training, device: torch.device
    ) -> None:
        self.build, self.device = build, device
        self.copies = [WorkingCopy(build())]
        self.model, self.parameters = self.copies[0].model, self.copies[0].parameters
        every, stored = self.model.named_parameters(remove_duplicate=False), self.model.state_dict()
        self.trainable = [name for name, each in every if each.requires_grad and name in stored]
        self.mixed = training.precision == "bfloat16"
        norm = nn.modules.batchnorm._BatchNorm
        self.smallest_batch = 2 if any(isinstance(m, norm) for m in self.model.modules()) else 1

    def holding(self, weights: Weights) -> WorkingCopy:
        """A copy that no client has. A second is built only if a client is in mid-turn."""
        if all(each.borrower() for each in self.copies):
            with unseen_draws(self.device):
                self.copies.append(WorkingCopy(self.build()))
        copy = next(each for each in self.copies if not each.borrower())
        copy.model.load_state_dict(weights)
        return copy

    def lend(self, weights: Weights, client: object) -> WorkingCopy:
        """It is the client's for as long as the client exists."""
        copy = self.holding(weights)
        copy.borrower = weakref.ref(client)
        copy.model.train()
        for each in copy.parameters:  # whatever the last borrower did
            each.requires_grad_().grad = None
        return copy

    def logits(self, images: Tensor, model: nn.Module) -> Tensor:
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
            logits: Tensor = model(images)
        return logits.float()

    @torch.no_grad()
    def predict(self, chunks: Iterable[Tensor], model: nn.Module) -> Tensor:
        """Logits in evaluation mode."""
        was_training = model.training
        model.eval()
        try:
            return torch.cat([self.logits(chunk, model) for chunk in chunks])
        finally:
            model.train(was_training)
