"""Records a client's step the first time that it is taken, and replays it on each whole batch."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from fedrepro.engine.backends.recording import (
    Recording,
    StepOutputs,
    are_identical,
    dry_run,
    restoring,
)
from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.client import Client, Turn
from fedrepro.engine.feedback import Trace
from fedrepro.engine.images import StrongView
from fedrepro.engine.sgd import Velocities, zero_velocities
from fedrepro.engine.transfer import copy_all
from fedrepro.engine.weights import Weights
from fedrepro.engine.working_copies import WorkingCopies, WorkingCopy

Pause = Callable[[], object]
"""A client calls this after each replayed step, to let the clients in other lanes take one."""


@dataclass
class Graphs:
    """A working copy's graphs are its recordings, with the state that they read and write."""

    stream: torch.cuda.Stream
    """The graphs are recorded on this stream. They keep the workspace that cuBLAS has for it."""
    velocities: Velocities
    steps: Tensor
    loss: Tensor
    loss_count: Tensor
    twin: nn.Module | None = None
    recordings: dict[object, Recording] = field(default_factory=dict)
    constants: dict[object, object] = field(default_factory=dict)
    """Each recording has these Python values, such as the learning rate, built in."""

    def forget(self) -> None:
        """Drop all recordings, because torch frees their workspace as soon as any one goes."""
        torch.cuda.synchronize()
        self.recordings.clear()
        self.constants.clear()


@dataclass
class Replays:
    """A run's replays hold all its graphs. They never refer to the run, so are freed with it."""

    graphs: dict[WorkingCopy, Graphs] = field(default_factory=dict)
    is_given_up: bool = False

    def give_up(self, reason: str) -> None:
        """Free the graphs, and have the rest of the run take ordinary steps."""
        print(f"This run goes on without replaying, and so more slowly: {reason}.", flush=True)
        self.is_given_up = True
        torch.cuda.synchronize()
        self.graphs.clear()


def momentum_buffers(velocities: Velocities) -> list[Tensor]:
    return [velocity for velocity in velocities if velocity is not None]


class ReplayingClient(Client):
    """This client replays the same kernels that any other launches, so it gives the same bits."""

    def __init__(self, turn: Turn, copies: WorkingCopies, replays: Replays, pause: Pause) -> None:
        super().__init__(turn, copies)
        self._replays = replays
        self._pause = pause
        self._latest_logits = torch.empty(0)
        """The latest training pass leaves its logits here, for a recording to keep."""

    def twin(self, weights: Weights | None = None) -> nn.Module:
        """Return the working copy's one twin, as graphs need it at a fixed address.

        Our methods ask for it before they train.
        """
        graphs = self._graphs()
        if graphs.twin is None:
            graphs.twin = super().twin()
        # Another stream may have made the weights, and must keep their memory until they are read.
        for tensor in (weights or {}).values():
            tensor.record_stream(torch.cuda.current_stream())
        graphs.twin.load_state_dict(weights or self._turn.received)
        return graphs.twin

    def steps(
        self, step: BatchStep, epoch: int, among: Tensor | None = None
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Take an epoch's steps, by replaying them where that is possible."""
        batch_size = self._training.batch_size
        positions = torch.arange(self.size, device=self._copies.device) if among is None else among
        is_strong = any(isinstance(argument, StrongView) for argument in step.per_image)
        if len(positions) < batch_size or is_strong or self._replays.is_given_up:
            yield from super().steps(step, epoch, among)
            return
        with self._at_fixed_addresses() as graphs:
            recording = self._recording(graphs, step, positions[:batch_size])
            if recording:
                yield from self._replayed(recording, step, self.batches(epoch, among))
            else:
                yield from super().steps(step, epoch, among)

    def _replayed(
        self, recording: Recording, step: BatchStep, batches: Iterator[Tensor]
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Replay the step on each whole batch, and take it as usual on a shorter one."""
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
        """Within the block, keep the turn's momentum and totals where the graphs expect them."""
        turn = self._turn
        graphs = self._graphs()
        copy_all(momentum_buffers(graphs.velocities), momentum_buffers(turn.velocities))
        graphs.steps.fill_(turn.trace.steps)
        graphs.loss.fill_(turn.trace.loss)
        graphs.loss_count.fill_(turn.trace.loss_count)
        trace = Trace(self.lr, graphs.steps, graphs.loss, graphs.loss_count)
        self._turn = replace(turn, velocities=graphs.velocities, trace=trace)
        try:
            yield graphs
        finally:
            self._turn = turn
            copy_all(momentum_buffers(turn.velocities), momentum_buffers(graphs.velocities))
            turn.trace.lr = self.lr
            turn.trace.steps = graphs.steps.clone()
            turn.trace.loss = graphs.loss.clone()
            turn.trace.loss_count = graphs.loss_count.clone()

    def _graphs(self) -> Graphs:
        """Return the graphs of the client's working copy, which has none at first."""
        copy = self._copy
        device = self._copies.device
        if copy not in self._replays.graphs:
            self._replays.graphs[copy] = Graphs(
                stream=torch.cuda.Stream(),
                velocities=zero_velocities(list(copy.parameters), self._training),
                steps=torch.zeros((), dtype=torch.int64, device=device),
                loss=torch.zeros((), device=device),
                loss_count=torch.zeros((), dtype=torch.int64, device=device),
            )
        return self._replays.graphs[copy]

    def _recording(self, graphs: Graphs, step: BatchStep, batch: Tensor) -> Recording | None:
        """Find or make the step's recording. Return None if the run has to give up replaying."""
        kind = (step.function, self.labelled)  # labelled clients have a rate of their own
        shared_constants = [value for value in step.shared.values() if not torch.is_tensor(value)]
        constants = [self.lr, *shared_constants]
        if kind in graphs.constants and graphs.constants[kind] != constants:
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
        """Record a step, and return the recording and whether it gives an ordinary step's bits.

        It is recorded on made-up inputs and checked on real ones, so that a stale value shows.
        """
        model = [tensor.detach() for tensor in (*self.model.parameters(), *self.model.buffers())]
        totals = [graphs.steps, graphs.loss, graphs.loss_count]
        state = [*model, *momentum_buffers(graphs.velocities), *totals]
        recording = Recording(step, len(batch))
        sibling = next(iter(graphs.recordings.values()), None)
        with restoring(state):
            recording.record(self._take_step, graphs.stream, sibling)
        ordinary = dry_run(lambda: self._take_step(step, batch), state)
        replayed = dry_run(lambda: recording.replay(recording.load(step), batch), state)
        if not self._training.deterministic:  # then even two ordinary steps may differ
            return recording, True
        return recording, are_identical(ordinary, replayed)

    def _take_step(self, step: BatchStep, batch: Tensor | slice) -> StepOutputs:
        result = step(self, batch)
        return StepOutputs(result, self._latest_logits)

    def _noted(self, logits: Tensor) -> Tensor:
        self._latest_logits = logits.detach()
        return super()._noted(logits)
