"""Records a step as a CUDA graph, which launches all of the step's kernels with one call."""

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

import torch
from torch import Tensor

from fedrepro.engine.batch_step import BatchStep
from fedrepro.engine.images import View
from fedrepro.engine.transfer import copy_all

WARM_UP_STEPS = 3
"""Libraries set themselves up on first use, which they cannot do while a graph is recorded."""
TABLE_ROWS_PER_VIEW = 4
"""A view takes one row for the images' indices in the data, and three for their crops and flips."""


class StepOutputs(NamedTuple):
    """A step gives what its function returns, and the logits that it trained on."""

    result: Tensor
    logits: Tensor


def as_table(per_image: Sequence[View | Tensor]) -> Tensor:
    """Give each image a column of integers, so that one operation can fetch a whole batch."""
    table_rows = []
    for argument in per_image:
        if isinstance(argument, View):
            table_rows += [argument.rows, *argument.draws.T]
        else:
            table_rows.append(argument)
    return torch.stack(table_rows)


def from_table(table: Tensor, like: Sequence[View | Tensor]) -> Iterator[View | Tensor]:
    """Undo `as_table`, and yield views and tensors that lie in the table's own memory."""
    for argument in like:
        if isinstance(argument, View):
            yield View(argument.images, rows=table[0], draws=table[1:TABLE_ROWS_PER_VIEW].T)
            table = table[TABLE_ROWS_PER_VIEW:]
        else:
            yield table[0]
            table = table[1:]


@contextmanager
def restoring(state: Sequence[Tensor]) -> Iterator[None]:
    """Give these tensors their present values again after the block."""
    before = [tensor.clone() for tensor in state]
    try:
        yield
    finally:
        torch.cuda.synchronize()
        copy_all(state, before)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """Collect no garbage within the block.

    A collection might free an abandoned run's graph, which CUDA forbids during a recording.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Recording:
    """A recording is one step's graph at one batch size. All that it uses has a fixed address."""

    def __init__(self, step: BatchStep, batch_size: int) -> None:
        table = as_table(step.per_image)
        self.batch = table.new_zeros(len(table), batch_size)
        self.shared = {
            name: torch.zeros_like(value)
            for name, value in step.shared.items()
            if torch.is_tensor(value)
        }
        per_image = from_table(self.batch, step.per_image)
        all_shared = step.shared | self.shared
        self.step = BatchStep(step.function, *per_image, **all_shared)
        self.graph = torch.cuda.CUDAGraph()

    def record(
        self,
        take_step: Callable[[BatchStep, slice], StepOutputs],
        stream: torch.cuda.Stream,
        sibling: "Recording | None",
    ) -> None:
        """Record `take_step`. Its graph shares memory with `sibling`, which never runs with it."""
        torch.cuda.synchronize()
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                take_step(self.step, slice(None))
        pool = sibling.graph.pool() if sibling else None
        with no_garbage_collection(), torch.cuda.graph(self.graph, pool, stream):
            self.outputs = take_step(self.step, slice(None))

    def load(self, step: BatchStep) -> Tensor:
        """Take in an epoch's shared tensors, and return the table that `replay` needs."""
        for name, fixed in self.shared.items():
            fixed.copy_(step.shared[name])
        return as_table(step.per_image)

    def replay(self, table: Tensor, batch: Tensor) -> StepOutputs:
        """Take the step on a batch. The next replay overwrites what this returns."""
        torch.index_select(table, 1, batch, out=self.batch)
        self.graph.replay()
        return self.outputs


def dry_run(take_step: Callable[[], StepOutputs], state: Sequence[Tensor]) -> list[Tensor]:
    """Return a step's outputs and the state after it, and leave the state as it was."""
    with restoring(state):
        return [tensor.clone() for tensor in (*take_step(), *state)]


def are_identical(first: Sequence[Tensor], second: Sequence[Tensor]) -> bool:
    """Return whether two lists of tensors have exactly the same values, and NaNs alike."""
    pairs = zip(first, second, strict=True)
    return all(a.allclose(b, rtol=0, atol=0, equal_nan=True) for a, b in pairs)
