"""Keeps the working copies of the model, which clients borrow."""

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
    """A working copy is a model that one client at a time trains."""

    def __init__(self, model: nn.Module) -> None:
        self.model = model
        self.named_parameters = trainable_parameters(model)
        self.parameters = list(self.named_parameters.values())
        self.dropouts = [layer for layer in model.modules() if isinstance(layer, DrawnDropout)]
        self.borrower: weakref.ref[object] | None = None

    @property
    def is_lent(self) -> bool:
        """A copy is lent for as long as the client that borrowed it exists."""
        return self.borrower is not None and self.borrower() is not None


def trainable_parameters(model: nn.Module, remove_duplicate: bool = True) -> Weights:
    """Return the parameters that need gradients, by name."""
    parameters = model.named_parameters(remove_duplicate=remove_duplicate)
    return {name: parameter for name, parameter in parameters if parameter.requires_grad}


def has_batch_norm(model: nn.Module) -> bool:
    return any(isinstance(layer, nn.modules.batchnorm._BatchNorm) for layer in model.modules())


class WorkingCopies:
    """These copies serve client after client, as our own code leaves a model as it found it."""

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
        trainable = trainable_parameters(self.model, remove_duplicate=False)
        self.trainable = [name for name in trainable if name in stored]
        """The trainable parameters have these names in the state dict. A tied one has several."""
        self.masks = masks_of(self.model)
        self.is_bfloat16 = training.precision == "bfloat16"
        self.library: Callable[[], AbstractContextManager[None]] = nullcontext
        """Calling `library` gives the context in which the model's passes run."""
        self.smallest_batch = 2 if has_batch_norm(self.model) else 1

    def new_model(self) -> nn.Module:
        """Return another model, without moving the global generators on."""
        with globals_as_found(self.device):
            return self.build()

    def free_copy(self) -> WorkingCopy:
        """Return a copy that no client has. A second is built only if a client is in mid-turn."""
        for copy in self.copies:
            if not copy.is_lent:
                return copy
        self.copies.append(WorkingCopy(self.new_model()))
        return self.copies[-1]

    def holding(self, weights: Weights) -> WorkingCopy:
        """Return a copy that no client has, with these weights loaded into it."""
        copy = self.free_copy()
        copy.model.load_state_dict(weights)
        return copy

    def lend(self, weights: Weights, client: object) -> WorkingCopy:
        """Return a copy with these weights, which is the client's as long as the client exists."""
        copy = self.holding(weights)
        copy.borrower = weakref.ref(client)
        copy.model.train()
        return copy

    def twin_of(self, model: nn.Module) -> nn.Module:
        """Return a separate model with the same weights."""
        return deepcopy(model)

    def logits(self, images: Tensor, model: nn.Module) -> Tensor:
        """Return the model's logits in float32, computed at the run's precision."""
        precision = torch.autocast(self.device.type, torch.bfloat16, enabled=self.is_bfloat16)
        with self.library(), precision:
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
    """These copies are each used once, as users' code may do anything to a model or a batch."""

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
        if self.is_copyable:
            return deepcopy(self.model)
        return super().new_model()

    def free_copy(self) -> WorkingCopy:
        return WorkingCopy(self.new_model())

    def twin_of(self, model: nn.Module) -> nn.Module:
        return self.holding(model.state_dict()).model

    def logits(self, images: Tensor, model: nn.Module) -> Tensor:
        return super().logits(images.clone(), model)
