"""One client's turn at training."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedrepro.engine.dropout import Streams
from fedrepro.engine.images import Images, View
from fedrepro.engine.learner import Learner, WorkingCopy, seed_torch
from fedrepro.engine.sgd import sgd_step
from fedrepro.engine.weights import Weights, weights_of


@dataclass
class Client:
    """A client that has just received the global model.

    A batch is a tensor of positions among this client's images.
    """

    id: int
    lr: float
    epochs: range
    _images: Images
    _rows: Tensor
    _labels: Tensor | None
    _received: Weights
    _learner: Learner
    _velocities: list[Tensor | None]
    _stream: Streams
    _audit: Callable[[Tensor], None]

    @property
    def size(self) -> int:
        return len(self._rows)

    @property
    def labelled(self) -> bool:
        return self._labels is not None

    @property
    def labels(self) -> Tensor:
        if self._labels is None:
            raise ValueError(f"client {self.id} is unlabelled, so it has no labels to read")
        return self._labels

    @cached_property
    def _copy(self) -> WorkingCopy:
        copy = self._learner.lend(self._received, self)
        for dropout in copy.dropouts:
            dropout.begin(self._stream, 0)
        return copy

    @property
    def model(self) -> nn.Module:
        """The local model, in training mode."""
        return self._copy.model

    def weights(self) -> Weights:
        """A copy of the local model's weights."""
        return weights_of(self.model)

    def rng(self, purpose: str, epoch: int = 0) -> np.random.Generator:
        """A stream of this turn's own, the same for every method."""
        return self._stream(purpose, epoch)

    def view(self, epoch: int, which: int = 0) -> View:
        """A training view of each image. Another `which` gives an independent one."""
        return self._images.view(self._rows, self.rng(f"view {which}", epoch))

    def batches(self, epoch: int, among: Tensor | None = None) -> Iterator[Tensor]:
        """An epoch's shuffled batches, of all images or of the positions in `among`."""
        seed_torch(int(self.rng("dropout", epoch).integers(2**63)), self._learner.device)
        for dropout in self._copy.dropouts:
            dropout.begin(self._stream, epoch)
        shuffled = (
            self._order(epoch, self.size)
            if among is None
            else among[self._order(epoch, len(among))]
        )
        for batch in shuffled.split(self._images.training.batch_size):
            if len(batch) >= self._learner.smallest_batch:
                yield batch

    def _order(self, epoch: int, count: int) -> Tensor:
        return torch.from_numpy(self.rng("order", epoch).permutation(count)).to(self._rows.device)

    def logits(self, images: Tensor) -> Tensor:
        """The local model's output in training mode, with gradients."""
        return self._learner.logits(images, self.model)

    def predict(self, images: Tensor | View, model: nn.Module | None = None) -> Tensor:
        """Class probabilities in evaluation mode, from the local model or from `model`."""
        chunks = images.chunks() if isinstance(images, View) else [images]
        return self._learner.predict(chunks, self.model if model is None else model).softmax(1)

    def step(self, loss: Tensor) -> None:
        """Take one step of the study's optimiser."""
        self._step(loss, None)

    def step_on(self, images: Tensor, labels: Tensor) -> None:
        """Step on the images whose label is not -1. If there are none, nothing changes."""
        # Masks stand in for branches, which would make a GPU wait.
        kept = (labels >= 0).sum()
        before = [buffer.clone() for buffer in self.model.buffers()]
        loss = F.cross_entropy(self.logits(images), labels, ignore_index=-1, reduction="sum")
        self._step(loss / kept.clamp_min(1), skip=kept == 0)
        for buffer, earlier in zip(self.model.buffers(), before, strict=True):
            torch.where(kept > 0, buffer, earlier, out=buffer)

    def _step(self, loss: Tensor, skip: Tensor | None) -> None:
        parameters: list[Tensor] = list(self._copy.parameters)
        sgd_step(loss, parameters, self._velocities, self.lr, self._images.training, skip)

    def train_epoch(
        self, epoch: int, labels: Tensor | None = None, view: View | None = None
    ) -> None:
        """An epoch of cross-entropy on the true labels, or on `labels` wherever they are not -1."""
        among = None if labels is None else (labels >= 0).nonzero().flatten()
        labels = self.labels if labels is None else labels
        view = view or self.view(epoch)
        for batch in self.batches(epoch, among):
            self.step(F.cross_entropy(self.logits(view[batch]), labels[batch]))

    def report(self, labels: Tensor) -> None:
        """Have one pseudo label an image (-1 for none) scored, out of the method's sight."""
        if labels.shape != (self.size,):
            raise ValueError(f"report needs one label for each of {self.size} images")
        self._audit(labels)
