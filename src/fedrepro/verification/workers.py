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
from unittest.mock import patch

from fedrepro.engine.hardware import keep_freed_memory
from fedrepro.errors import InputError
from fedrepro.verification.afresh import Warmups
from fedrepro.verification.check import Check, device_for
from fedrepro.verification.verdicts import Verdict

Batch = list[Check]
"""The checks that share a warm-up. One process takes them all, and so trains that once."""
Outcome = tuple[Verdict, str]
"""A check's verdict, and what its training printed."""


@dataclass(frozen=True)
class Room:
    cores: int
    memory_mb: int

    def workers_for(self, checks: list[Check]) -> int:
        """Return how many fit beside this process, if each had the most demanding check."""
        by_cores = self.cores // max(check.threads for check in checks)
        by_memory = self.memory_mb // max(check.memory_mb for check in checks) - 1
        return min(by_cores, by_memory)


@contextmanager
def verdicts_on(checks: list[Check], room: Room) -> Iterator[Iterator[Verdict]]:
    """Give their verdicts in order. This process does a GPU's checks, so none compete for it."""
    batches = batches_of(checks)
    on_cpu = [batch for batch in batches if device_for(batch[0].run) == "cpu"]
    workers = min(room.workers_for(checks), len(on_cpu)) if on_cpu else 0
    if workers < 2:
        yield in_order(checks, {})
        return
    with handed_out(on_cpu, workers) as futures:
        yield in_order(checks, futures)


def batches_of(checks: list[Check]) -> list[Batch]:
    batches = defaultdict(list)
    for check in checks:
        batches[check.warmup or check].append(check)
    return list(batches.values())


def in_order(checks: list[Check], futures: dict[Check, Future[list[Outcome]]]) -> Iterator[Verdict]:
    """A batch is known by its first check. One that has no future is carried out here."""
    batches = {batch[0]: batch for batch in batches_of(checks)}
    outcomes: dict[Check, Outcome] = {}
    for check in checks:
        if batch := batches.get(check):
            results = futures[check].result() if check in futures else outcomes_of(batch)
            outcomes.update(zip(batch, results, strict=True))
        verdict, printed = outcomes[check]
        print(printed, end="")
        yield verdict


def outcomes_of(batch: Batch) -> list[Outcome]:
    warmups: Warmups = {}
    outcomes = []
    for check in batch:
        with redirect_stdout(StringIO()) as printed:
            verdict = check.verdict(warmups)
        outcomes.append((verdict, printed.getvalue()))
    return outcomes


@contextmanager
def handed_out(batches: list[Batch], workers: int) -> Iterator[dict[Check, Future[list[Outcome]]]]:
    """The workers end when this block does, or this process, even in the midst of a check."""
    their_end, our_end = Pipe(duplex=False)
    # With a safe path, no file in the current folder shadows a module that a worker starts with.
    with patch.dict(os.environ, PYTHONSAFEPATH="1"):
        pool = ProcessPoolExecutor(workers, get_context("spawn"), start_worker, (their_end,))
        with pool, their_end, our_end:
            with deaf_to_ctrl_c():
                futures = {batch[0]: pool.submit(outcomes_of, batch) for batch in batches}
            try:
                yield futures
            except BrokenProcessPool as error:
                cause = "A process that trains was killed, perhaps for lack of memory."
                raise InputError(f"{cause} Try fewer --cores.") from error


@contextmanager
def deaf_to_ctrl_c() -> Iterator[None]:
    """A process that starts in here stays deaf, and so leaves it to us to end it quietly."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def start_worker(lifeline: Connection) -> None:
    def end_when_cut() -> None:
        lifeline.poll(timeout=None)
        os._exit(0)

    Thread(target=end_when_cut, daemon=True).start()
    keep_freed_memory()
