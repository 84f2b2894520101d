"""A client whose steps on whole batches are replayed from a recording."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from fedrepro.engine.backends.recording import Outputs, Recording, are_identical, outcome, undone
from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.client import Client, Turn
from fedrepro.engine.feedback import Trace
from fedrepro.engine.images import StrongView
from fedrepro.engine.sgd import Velocities, at_rest
from fedrepro.engine.transfer import copy_all
from fedrepro.engine.weights import Weights
from fedrepro.engine.working_copies import WorkingCopies, WorkingCopy


@dataclass
class Graphs:
    """What one working copy has recorded, and the state that those graphs read and write."""

    stream: torch.cuda.Stream
    """They are recorded on it. cuBLAS has a workspace for each stream, which they then keep."""
    velocities: Velocities
    steps: Tensor
    loss: Tensor
    loss_count: Tensor
    twin: nn.Module | None = None
    recordings: dict[object, Recording] = field(default_factory=dict)
    constants: dict[object, object] = field(default_factory=dict)
    """The Python values, such as the rate, that each recording has built in."""

    def forget(self) -> None:
        """Drop all of them, because torch frees their workspace as soon as any one goes."""
        torch.cuda.synchronize()
        self.recordings.clear()
        self.constants.clear()


@dataclass
class Replays:
    """All of a run's graphs. Nothing in here refers to the run, so they are freed with it."""

    graphs: dict[WorkingCopy, Graphs] = field(default_factory=dict)
    is_given_up: bool = False

    def give_up(self, reason: str) -> None:
        print(f"This run goes on without replaying, and so more slowly: {reason}.", flush=True)
        self.is_given_up = True
        torch.cuda.synchronize()
        self.graphs.clear()


def momentum_buffers(velocities: Velocities) -> list[Tensor]:
    return [velocity for velocity in velocities if velocity is not None]


class ReplayingClient(Client):
    """It launches the same kernels as any client does, so it gives the same bits."""

    def __init__(
        self, turn: Turn, copies: WorkingCopies, replays: Replays, pause: Callable[[], object]
    ) -> None:
        super().__init__(turn, copies)
        self._replays = replays
        self._pause = pause  # which lets other clients take a step
        self._logits = torch.empty(0)  # of the latest training pass, for a recording to keep

    def twin(self, weights: Weights | None = None) -> nn.Module:
        """Graphs need it at a fixed address. Our methods ask for it before they train."""
        graphs = self._graphs()
        if graphs.twin is None:
            graphs.twin = super().twin()
        # Another stream may have made them, and must not reuse their memory until they are read.
        for tensor in (weights or {}).values():
            tensor.record_stream(torch.cuda.current_stream())
        graphs.twin.load_state_dict(weights or self._turn.received)
        return graphs.twin

    def steps(
        self, step: BatchStep, epoch: int, among: Tensor | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        size = self._training.batch_size
        positions = torch.arange(self.size, device=self._copies.device) if among is None else among
        is_strong = any(isinstance(whole, StrongView) for whole in step.per_image)
        if len(positions) < size or is_strong or self._replays.is_given_up:
            yield from super().steps(step, epoch, among)
            return
        with self._at_fixed_addresses() as graphs:
            if recording := self._recording(graphs, step, positions[:size]):
                yield from self._replayed(recording, step, self.batches(epoch, among))
            else:
                yield from super().steps(step, epoch, among)

    def _replayed(
        self, recording: Recording, step: BatchStep, batches: Iterator[Tensor]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        table = recording.load(step)
        for batch in batches:
            if len(batch) < self._training.batch_size:
                yield batch, step(self, batch)
                continue
            result, logits = recording.replay(table, batch)
            if self._unscored is not None:
                self._noted(logits.clone())
            yield batch, result
            self._pause()

    @contextmanager
    def _at_fixed_addresses(self) -> Iterator[Graphs]:
        """For one epoch, the turn's momentum and totals lie where the graphs expect them."""
        own, graphs = self._turn, self._graphs()
        copy_all(momentum_buffers(graphs.velocities), momentum_buffers(own.velocities))
        graphs.steps.fill_(own.trace.steps)
        graphs.loss.fill_(own.trace.loss)
        graphs.loss_count.fill_(own.trace.loss_count)
        trace = Trace(self.lr, graphs.steps, graphs.loss, graphs.loss_count)
        self._turn = replace(own, velocities=graphs.velocities, trace=trace)
        try:
            yield graphs
        finally:
            self._turn = own
            copy_all(momentum_buffers(own.velocities), momentum_buffers(graphs.velocities))
            own.trace.lr = self.lr
            own.trace.steps = graphs.steps.clone()
            own.trace.loss = graphs.loss.clone()
            own.trace.loss_count = graphs.loss_count.clone()

    def _graphs(self) -> Graphs:
        copy, device = self._copy, self._copies.device
        if copy not in self._replays.graphs:
            self._replays.graphs[copy] = Graphs(
                stream=torch.cuda.Stream(),
                velocities=at_rest(list(copy.parameters), self._training),
                steps=torch.zeros((), dtype=torch.int64, device=device),
                loss=torch.zeros((), device=device),
                loss_count=torch.zeros((), dtype=torch.int64, device=device),
            )
        return self._replays.graphs[copy]

    def _recording(self, graphs: Graphs, step: BatchStep, batch: Tensor) -> Recording | None:
        """Find or make the step's recording. Labelled clients have a rate of their own."""
        kind = step.function, self.labelled
        constants = [self.lr, *(v for v in step.shared.values() if not torch.is_tensor(v))]
        if graphs.constants.get(kind, constants) != constants:
            graphs.forget()  # the rate has been halved
        if kind not in graphs.recordings:
            try:
                recording, is_faithful = self._record(graphs, step, batch)
            except torch.OutOfMemoryError:
                self._replays.give_up("the GPU has too little memory to keep a recorded step")
                self.model.zero_grad()
                return None
            if not is_faithful:
                self._replays.give_up("a replayed step differed from an ordinary one")
                return None
            graphs.recordings[kind] = recording
            graphs.constants[kind] = constants
        return graphs.recordings[kind]

    def _record(self, graphs: Graphs, step: BatchStep, batch: Tensor) -> tuple[Recording, bool]:
        """It is recorded on made-up inputs and checked on real ones, so a stale value shows."""
        model = [tensor.detach() for tensor in (*self.model.parameters(), *self.model.buffers())]
        totals = [graphs.steps, graphs.loss, graphs.loss_count]
        state = [*model, *momentum_buffers(graphs.velocities), *totals]
        recording = Recording(step, len(batch))
        sibling = next(iter(graphs.recordings.values()), None)
        with undone(state):
            recording.record(self._take, graphs.stream, sibling)
        ordinary = outcome(lambda: self._take(step, batch), state)
        replayed = outcome(lambda: recording.replay(recording.load(step), batch), state)
        return recording, not self._training.deterministic or are_identical(ordinary, replayed)

    def _take(self, step: BatchStep, batch: Tensor | slice) -> Outputs:
        result = step(self, batch)
        return result, self._logits

    def _noted(self, logits: Tensor) -> Tensor:
        self._logits = logits.detach()
        return super()._noted(logits)
