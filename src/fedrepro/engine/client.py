"""Defines a client's turn at training, and the `Client` through which a method takes it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedrepro.data.schemes import Ids
from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.buffers import restore_buffers_if, saved_buffers
from fedrepro.engine.correction import Corrector, Step
from fedrepro.engine.draws import seed_torch
from fedrepro.engine.dropout import Streams
from fedrepro.engine.feedback import Trace
from fedrepro.engine.images import Images, View
from fedrepro.engine.layers import pass_with_head
from fedrepro.engine.sgd import Velocities, descend
from fedrepro.engine.transfer import sent_to
from fedrepro.engine.users_code import check_tensors, is_built_in
from fedrepro.engine.weights import Weights, copy_of, weights_of
from fedrepro.engine.working_copies import WorkingCopies, WorkingCopy


@dataclass(frozen=True)
class Turn:
    """A turn is all that the server hands to a client. Methods see it only through `Client`."""

    id: int
    lr: float
    epochs: range
    images: Images
    rows: Tensor
    """The rows are the positions of the client's images in the data set, on the run's device."""
    rows_on_host: Ids
    labelled: bool
    labels: Tensor
    """An image's label is -1 where it is hidden."""
    received: Weights
    velocities: Velocities
    rng: Streams
    report: Callable[[Tensor], None]
    """Calling `report` has the client's pseudo labels scored."""
    optimiser: Corrector
    trace: Trace

    @property
    def size(self) -> int:
        return len(self.rows)

    @property
    def true_labels(self) -> Tensor:
        if not self.labelled:
            raise ValueError(f"client {self.id} is unlabelled, so it has no labels to read")
        return self.labels

    def order(self, epoch: int, count: int) -> Tensor:
        """Return the order in which an epoch takes `count` images."""
        return sent_to(self.rows.device, self.rng("order", epoch).permutation(count))


class Client:
    """A client in its turn trains a local model. A batch is a tensor of positions of its images."""

    def __init__(self, turn: Turn, copies: WorkingCopies) -> None:
        self.id = turn.id
        self.size = turn.size
        self.labelled = turn.labelled
        self.lr = turn.lr
        self.epochs = turn.epochs

        self._turn = turn
        self._copies = copies
        self._training = turn.images.training
        self._is_corrected = turn.optimiser.overrides("correction")
        self._is_corrected_by_user = self._is_corrected and not is_built_in(turn.optimiser)
        self._received: Weights = {}
        self._unscored: Tensor | None = None
        """A batch of the first epoch is unscored until the model has given its logits."""
        self._first_epoch: list[tuple[Tensor, Tensor]] = []
        """Feedback is made from the first epoch's batches, each with its logits."""
        self._buffers_before_joint_pass: list[Tensor] = []
        turn.trace.first_epoch = self._first_epoch.copy

    @property
    def labels(self) -> Tensor:
        """Only a labelled client may read its images' true labels."""
        return self._turn.true_labels

    @property
    def known_labels(self) -> Tensor:
        """Any client may read its known labels, which are -1 for an image that has none."""
        return self._turn.labels.clone()

    @cached_property
    def _copy(self) -> WorkingCopy:
        return self._borrow()

    def _borrow(self) -> WorkingCopy:
        """Return a working copy that holds the received weights."""
        copy = self._copies.lend(self._turn.received, self)
        for dropout in copy.dropouts:
            dropout.begin(self._turn.rng, 0)
        if self._is_corrected:  # in the parameters' shapes, which a fast path may have changed
            self._received = copy_of(copy.named_parameters)
        return copy

    @property
    def model(self) -> nn.Module:
        """The local model starts with the received weights, in training mode."""
        return self._copy.model

    def weights(self) -> Weights:
        """Return a copy of the local model's weights."""
        self._turn.trace.weights = weights_of(self.model)
        return self._turn.trace.weights

    def twin(self, weights: Weights | None = None) -> nn.Module:
        """Return a copy of the local model for evaluation, with `weights` if they are given."""
        twin = self._copies.twin_of(self.model).eval()
        if weights:
            twin.load_state_dict(weights)
        return twin

    def floats_of(self, model: nn.Module) -> list[Tensor]:
        """Return the tensors of the local model, or of a twin, that arithmetic can mix."""
        named = [*model.named_parameters(), *model.named_buffers()]
        tensors = [tensor for name, tensor in named if name not in self._copies.masks]
        return [tensor for tensor in tensors if tensor.is_floating_point()]

    def rng(self, purpose: str, epoch: int = 0) -> np.random.Generator:
        """Return a generator that is this turn's own, and the same for every method."""
        return self._turn.rng(purpose, epoch)

    def view(self, epoch: int, which: int = 0, among: Tensor | None = None) -> View:
        """Return a training view of all images, or of `among`. Another `which` is independent."""
        rows = self._turn.rows if among is None else self._turn.rows[among]
        return self._turn.images.view(rows, self.rng(f"view {which}", epoch))

    def strong_view(self, epoch: int, which: int = 0) -> View:
        """Return an independent training view of each image, with RandAugment and cutout."""
        rng = self.rng(f"strong {which}", epoch)
        return self._turn.images.strong_view(self._turn.rows_on_host, rng)

    def batches(
        self, epoch: int, among: Tensor | None = None, size: int | None = None
    ) -> Iterator[Tensor]:
        """Yield an epoch's shuffled batches, of all images or of the positions in `among`."""
        self._seed_dropout(epoch)
        if among is None:
            positions = self._turn.order(epoch, self.size)
        else:
            positions = among[self._turn.order(epoch, len(among))]
        for batch in positions.split(size or self._training.batch_size):
            if len(batch) >= self._copies.smallest_batch:
                self._unscored = batch if epoch == 0 else None
                yield batch
        self._unscored = None

    def _seed_dropout(self, epoch: int) -> None:
        seed = int(self.rng("dropout", epoch).integers(2**63))
        seed_torch(seed, self._copies.device)
        for dropout in self._copy.dropouts:
            dropout.begin(self._turn.rng, epoch)

    def labelled_batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield the images and the true labels of each batch, through all of the turn's epochs."""
        for epoch in self.epochs:
            view = self.view(epoch)
            for batch in self.batches(epoch):
                yield view[batch], self.labels[batch]

    def logits(self, images: Tensor) -> Tensor:
        """Return the local model's output in training mode, with gradients."""
        return self._noted(self._copies.logits(images, self.model))

    def features(self, images: Tensor, model: nn.Module | None = None) -> tuple[Tensor, Tensor]:
        """Return the input of the last dense layer and the logits, from one pass.

        The local model runs as in `logits`, and a `model` that is given runs as in `predict`.
        """
        if model is None:
            model = self.model
            forward = partial(self.logits, images)
        else:
            forward = partial(self._copies.predict, [images], model)
        head, logits = pass_with_head(model, self._copies.classes, forward)
        return head.input.reshape(len(logits), -1).float(), logits

    def joint_logits(self, *images: Tensor) -> tuple[Tensor, ...]:
        """Return several batches' logits from one pass, so that batch norm sees them together."""
        self._buffers_before_joint_pass = saved_buffers(self.model)
        joined = torch.cat(images).contiguous(memory_format=self._turn.images.layout)
        logits = self._copies.logits(joined, self.model)
        sizes = [len(batch) for batch in images]
        first, *others = logits.split(sizes)
        return self._noted(first), *others

    def _noted(self, logits: Tensor) -> Tensor:
        """Return the logits, and keep them if they are the first for a batch of the first epoch."""
        if self._unscored is not None and len(self._unscored) == len(logits):
            self._first_epoch.append((self._unscored, logits.detach()))
            self._unscored = None
        return logits

    def predict(self, images: Tensor | View, model: nn.Module | None = None) -> Tensor:
        """Return class probabilities in evaluation mode, from the local model or from `model`."""
        chunks = images.chunks() if isinstance(images, View) else [images]
        if model is None:
            model = self.model
        return self._copies.predict(chunks, model).softmax(1)

    def step(self, loss: Tensor | None = None) -> None:
        """Take one step on this loss alone, or else along the gradients as they stand."""
        self._step(loss, skip=None)

    def step_if(self, useful: Tensor, loss: Tensor) -> None:
        """Step, or else undo what the last `joint_logits` did to batch norm's statistics."""
        skip = ~useful.reshape(())
        self._step(loss, skip)
        restore_buffers_if(skip, self.model, self._buffers_before_joint_pass)

    def step_on(self, images: Tensor, labels: Tensor) -> None:
        """Step on the images whose label is not -1. If there are none, nothing changes."""
        [logits] = self.joint_logits(images)
        kept = (labels >= 0).sum()
        loss = F.cross_entropy(logits, labels, ignore_index=-1, reduction="sum")
        self.step_if(kept > 0, loss / kept.clamp_min(1))

    def _step(self, loss: Tensor | None, skip: Tensor | None) -> None:
        """Take a step unless `skip` is true. That stays a tensor, so that no GPU is waited for."""
        if self._is_corrected_by_user and skip is not None and skip:
            return  # users' code must not count a step that is skipped
        is_taken = True if skip is None else ~skip
        self._find_gradients(loss)
        if self._is_corrected:
            self._correct(is_taken)
        descend(self._copy.parameters, self._turn.velocities, self.lr, self._training, skip)

        trace = self._turn.trace
        trace.lr = self.lr
        # Once the trace's totals are tensors, they grow in place, which a replayed step needs.
        trace.steps += is_taken
        if loss is None:
            return
        if skip is not None:
            loss = loss.masked_fill(skip, 0)
        self._add_loss(loss, is_taken)

    def note_loss(self, loss: Tensor | float) -> None:
        """Count a loss toward `train_loss`, for a step that is not given one."""
        self._add_loss(torch.as_tensor(loss, device=self._copies.device), is_taken=True)

    def _add_loss(self, loss: Tensor, is_taken: bool | Tensor) -> None:
        trace = self._turn.trace
        trace.loss += loss.detach().float().reshape(())
        trace.loss_count += is_taken

    def _find_gradients(self, loss: Tensor | None) -> None:
        if loss is not None:
            with self._copies.library():
                loss.backward()

    @torch.no_grad()
    def _correct(self, is_taken: bool | Tensor) -> None:
        """Add the optimiser's correction to the parameters' gradients."""
        optimiser = self._turn.optimiser
        local = {}
        gradients = {}
        for name, parameter in self._copy.named_parameters.items():
            local[name] = parameter.detach()
            if parameter.grad is not None:
                gradients[name] = parameter.grad
        step = Step(self.id, dict(gradients), local, self._received, is_taken)
        correction = optimiser.correction(step)
        if self._is_corrected_by_user:
            check_tensors(optimiser, "correction", correction, gradients, may_omit=True)
        for name, extra in correction.items():
            gradients[name].add_(extra)

    def train_epoch(
        self, epoch: int, labels: Tensor | None = None, view: View | None = None
    ) -> None:
        """Train for an epoch with cross-entropy, on the true labels or where `labels` is not -1."""
        among = None
        if labels is None:
            labels = self.labels
        else:
            among = (labels >= 0).nonzero().flatten()
        step = BatchStep(cross_entropy_step, view or self.view(epoch), labels)
        for _ in self.steps(step, epoch, among):
            pass

    def steps(
        self, step: BatchStep, epoch: int, among: Tensor | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Take an epoch's steps. Yield each batch and its result, which lasts until the next."""
        for batch in self.batches(epoch, among):
            yield batch, step(self, batch)

    def report(self, labels: Tensor) -> None:
        """Have a pseudo label for each image (-1 for none) scored, out of the method's sight."""
        if labels.shape != (self.size,):
            raise ValueError(f"report needs one label for each of {self.size} images")
        self._turn.report(labels)


def cross_entropy_step(client: Client, images: Tensor, labels: Tensor) -> Tensor:
    """Take a supervised step, and return the logits that it was taken on."""
    logits = client.logits(images)
    client.step(F.cross_entropy(logits, labels))
    return logits.detach()
