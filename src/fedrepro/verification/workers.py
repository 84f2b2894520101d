"""Carries out checks side by side, in as many processes as the cores and the memory allow."""

import os
import signal
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from io import StringIO
from multiprocessing import Pipe, get_context
from multiprocessing.connection import Connection
from threading import Thread
from typing import NamedTuple
from unittest.mock import patch

from fedrepro.engine.hardware import keep_freed_memory
from fedrepro.errors import InputError
from fedrepro.verification.check import Check
from fedrepro.verification.judging import CheckOutcome
from fedrepro.verification.machines import device_for
from fedrepro.verification.retraining import WarmupTrainers


class FinishedCheck(NamedTuple):
    """A finished check has its outcome, and what its training printed."""

    outcome: CheckOutcome
    printed: str


CheckGroup = tuple[Check, ...]
"""A group's checks share a warm-up. One process takes them all, and so trains it only once."""
GroupFutures = dict[CheckGroup, Future[list[FinishedCheck]]]


@dataclass(frozen=True)
class Capacity:
    """These are the cores and the memory that the checks may use."""

    cores: int
    memory_mb: int

    def workers_for(self, checks: list[Check]) -> int:
        """Return how many workers fit beside this process, if each had the most demanding check."""
        most_threads = max(check.threads for check in checks)
        most_memory_mb = max(check.memory_mb for check in checks)
        return min(self.cores // most_threads, self.memory_mb // most_memory_mb - 1)


@contextmanager
def carrying_out(checks: list[Check], capacity: Capacity) -> Iterator[Iterator[CheckOutcome]]:
    """Give the checks' outcomes in order. Checks on a GPU run in this process, one at a time."""
    groups = grouped_by_warmup(checks)
    cpu_groups = [group for group in groups if device_for(group[0].run) == "cpu"]
    workers = 0
    if cpu_groups:
        workers = min(capacity.workers_for(checks), len(cpu_groups))
    if workers < 2:
        yield outcomes_in_order(checks, groups, futures={})
        return
    with submitted_to_workers(cpu_groups, workers) as futures:
        yield outcomes_in_order(checks, groups, futures)


def grouped_by_warmup(checks: list[Check]) -> list[CheckGroup]:
    """Group the checks that share a warm-up. One that has none is a group by itself."""
    groups = defaultdict(list)
    for check in checks:
        groups[check.warmup_digest or check].append(check)
    return [tuple(group) for group in groups.values()]


def outcomes_in_order(
    checks: list[Check], groups: list[CheckGroup], futures: GroupFutures
) -> Iterator[CheckOutcome]:
    """Print what each check printed, and yield its outcome. A group with no future is done here."""
    groups_by_first_check = {group[0]: group for group in groups}
    finished: dict[Check, FinishedCheck] = {}
    for check in checks:
        if check not in finished:
            group = groups_by_first_check[check]
            results = futures[group].result() if group in futures else carry_out(group)
            finished.update(zip(group, results, strict=True))
        print(finished[check].printed, end="")
        yield finished[check].outcome


def carry_out(group: CheckGroup) -> list[FinishedCheck]:
    warmup_trainers: WarmupTrainers = {}
    finished = []
    for check in group:
        with redirect_stdout(StringIO()) as printed:
            outcome = check.carry_out(warmup_trainers)
        finished.append(FinishedCheck(outcome, printed.getvalue()))
    return finished


@contextmanager
def submitted_to_workers(groups: list[CheckGroup], workers: int) -> Iterator[GroupFutures]:
    """Start workers on the groups.

    The workers end when the block does, or this process, even in the midst of a check.
    """
    workers_end, our_end = Pipe(duplex=False)
    # With a safe path, no file in the current folder shadows a module that a worker starts with.
    with patch.dict(os.environ, PYTHONSAFEPATH="1"):
        pool = ProcessPoolExecutor(
            workers, get_context("spawn"), initializer=start_worker, initargs=(workers_end,)
        )
        with pool, workers_end, our_end:
            with ctrl_c_blocked():
                futures = {group: pool.submit(carry_out, group) for group in groups}
            try:
                yield futures
            except BrokenProcessPool as error:
                cause = "A process that trains was killed, perhaps for lack of memory."
                raise InputError(f"{cause} Try fewer --cores.") from error


@contextmanager
def ctrl_c_blocked() -> Iterator[None]:
    """Block Ctrl-C. A process that starts meanwhile never hears it, so we can end it quietly."""
    mask_before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask_before)


def start_worker(pipe: Connection) -> None:
    """Set up a worker, which exits as soon as the other end of the pipe is closed."""

    def exit_when_closed() -> None:
        pipe.poll(timeout=None)
        os._exit(0)

    Thread(target=exit_when_closed, daemon=True).start()
    keep_freed_memory()
