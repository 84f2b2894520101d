"""Records a step as a CUDA graph, which launches all of the step's kernels with one call."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor

from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.images import View
from fedrepro.engine.transfer import copy_all

Outputs = tuple[Tensor, Tensor]
"""These are what a step returns, and the logits that it trained on."""
REHEARSALS = 3
"""Libraries set themselves up on first use, which they cannot do while a graph is recorded."""


def as_table(per_image: Sequence[View | Tensor]) -> Tensor:
    """Give each image a column of integers, so that one operation can fetch a whole batch."""
    lines = []
    for whole in per_image:
        if isinstance(whole, View):
            lines += [whole.rows, *whole.draws.T]
        else:
            lines.append(whole)
    return torch.stack(lines)


def from_table(table: Tensor, like: Sequence[View | Tensor]) -> Iterator[View | Tensor]:
    """Undo `as_table`, in the table's own memory."""
    for whole in like:
        if isinstance(whole, View):
            yield View(whole.images, rows=table[0], draws=table[1:4].T)
            table = table[4:]
        else:
            yield table[0]
            table = table[1:]


@contextmanager
def undone(state: Sequence[Tensor]) -> Iterator[None]:
    """Give these tensors their present values again after the block."""
    before = [tensor.clone() for tensor in state]
    try:
        yield
    finally:
        torch.cuda.synchronize()
        copy_all(state, before)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """A collection might free an abandoned run's graph, which CUDA forbids during a recording."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Recording:
    """One step at one batch size. All that it reads and writes lies at fixed addresses."""

    def __init__(self, step: BatchStep, batch_size: int) -> None:
        table = as_table(step.per_image)
        self.batch = table.new_zeros(len(table), batch_size)
        self.shared = {
            name: torch.zeros_like(value)
            for name, value in step.shared.items()
            if torch.is_tensor(value)
        }
        per_image = from_table(self.batch, step.per_image)
        self.step = BatchStep(step.function, *per_image, **step.shared | self.shared)
        self.graph = torch.cuda.CUDAGraph()

    def record(
        self,
        take: Callable[[BatchStep, slice], Outputs],
        stream: torch.cuda.Stream,
        sibling: "Recording | None",
    ) -> None:
        """Record `take`. The graph shares memory with `sibling`, which never runs beside it."""
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(REHEARSALS):
                take(self.step, slice(None))
        pool = sibling.graph.pool() if sibling else None
        with no_garbage_collection(), torch.cuda.graph(self.graph, pool, stream):
            self.outputs = take(self.step, slice(None))

    def load(self, step: BatchStep) -> Tensor:
        """Take in an epoch's shared tensors, and return the table that `replay` needs."""
        for name, fixed in self.shared.items():
            fixed.copy_(step.shared[name])
        return as_table(step.per_image)

    def replay(self, table: Tensor, batch: Tensor) -> Outputs:
        """Take the step on a batch. The next replay overwrites what this returns."""
        torch.index_select(table, 1, batch, out=self.batch)
        self.graph.replay()
        return self.outputs


def outcome(take: Callable[[], Outputs], state: Sequence[Tensor]) -> list[Tensor]:
    """Return a step's outputs and the state after it, and leave the state as it was."""
    with undone(state):
        return [tensor.clone() for tensor in (*take(), *state)]


def are_identical(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    pairs = zip(first, second, strict=True)
    return all(a.allclose(b, rtol=0, atol=0, equal_nan=True) for a, b in pairs)
