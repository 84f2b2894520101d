"""The working copies of the model, which clients borrow."""

import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from copy import deepcopy

import torch
from torch import Tensor, nn

from fedrepro.engine.draws import globals_as_found
from fedrepro.engine.dropout import DrawnDropout
from fedrepro.engine.logits import logits_in
from fedrepro.engine.training import Training
from fedrepro.engine.weights import Weights, masks_of


class WorkingCopy:
    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.named = {name: each for name, each in model.named_parameters() if each.requires_grad}
        self.parameters = list(self.named.values())
        self.dropouts = [layer for layer in model.modules() if isinstance(layer, DrawnDropout)]
        self.borrower: Callable[[], object] = lambda: None


class WorkingCopies:
    """Our own code leaves a model as it found it, so one copy serves client after client."""

    def __init__(
        self, build: Callable[[], nn.Module], training: Training, device: torch.device, classes: int
    ) -> None:
        self.build = build
        self.device = device
        self.classes = classes
        self.copies = [WorkingCopy(build())]
        self.model = self.copies[0].model
        self.parameters = self.copies[0].parameters
        stored = self.model.state_dict()
        every = self.model.named_parameters(remove_duplicate=False)
        self.trainable = [name for name, each in every if each.requires_grad and name in stored]
        self.masks = masks_of(self.model)
        self.mixed = training.precision == "bfloat16"
        self.library: Callable[[], AbstractContextManager[None]] = nullcontext
        """It gives the context in which the model's passes run."""
        norm = nn.modules.batchnorm._BatchNorm
        self.smallest_batch = 2 if any(isinstance(m, norm) for m in self.model.modules()) else 1

    def new_model(self) -> nn.Module:
        with globals_as_found(self.device):
            return self.build()

    def spare(self) -> WorkingCopy:
        """Return a copy that no client has. A second is built only if a client is in mid-turn."""
        if all(copy.borrower() for copy in self.copies):
            self.copies.append(WorkingCopy(self.new_model()))
        return next(copy for copy in self.copies if not copy.borrower())

    def holding(self, weights: Weights) -> WorkingCopy:
        copy = self.spare()
        copy.model.load_state_dict(weights)
        return copy

    def lend(self, weights: Weights, client: object) -> WorkingCopy:
        """The copy is the client's for as long as the client exists."""
        copy = self.holding(weights)
        copy.borrower = weakref.ref(client)
        copy.model.train()
        return copy

    def twin_of(self, model: nn.Module) -> nn.Module:
        return deepcopy(model)

    def logits(self, images: Tensor, model: nn.Module) -> Tensor:
        with self.library(), torch.autocast(self.device.type, torch.bfloat16, enabled=self.mixed):
            output = model(images)
        return logits_in(output, self.classes).float()

    @torch.no_grad()
    def predict(self, chunks: Iterable[Tensor], model: nn.Module) -> Tensor:
        """Return the logits in evaluation mode. Each layer then gets its own mode back."""
        modes = {layer: layer.training for layer in model.modules()}
        model.eval()
        try:
            return torch.cat([self.logits(chunk, model) for chunk in chunks])
        finally:
            model.train(modes[model])
            for layer, was_training in modes.items():
                if layer.training != was_training:  # a method may have frozen batch norm
                    layer.training = was_training


class FreshCopies(WorkingCopies):
    """Users' code may do anything to a model or a batch, so it never gets one twice."""

    def __init__(
        self,
        build: Callable[[], nn.Module],
        training: Training,
        device: torch.device,
        classes: int,
        is_copyable: bool,
    ) -> None:
        super().__init__(build, training, device, classes)
        self.is_copyable = is_copyable

    def new_model(self) -> nn.Module:
        return deepcopy(self.model) if self.is_copyable else super().new_model()

    def spare(self) -> WorkingCopy:
        return WorkingCopy(self.new_model())

    def twin_of(self, model: nn.Module) -> nn.Module:
        return self.holding(model.state_dict()).model

    def logits(self, images: Tensor, model: nn.Module) -> Tensor:
        return super().logits(images.clone(), model)
