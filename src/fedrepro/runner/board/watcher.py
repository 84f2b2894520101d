"""Copies the rounds that jobs have written, or that are stored, to event files."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from itertools import chain
from pathlib import Path
from threading import Event, Thread

from fedrepro.errors import Damaged
from fedrepro.files import locked, stamp_of
from fedrepro.jobs.job import Job
from fedrepro.plan.planner import Plan
from fedrepro.runner.board.events import RunFolder, delete_unlisted
from fedrepro.runner.board.folders import folders_by_key
from fedrepro.store.cache import Artifact
from fedrepro.store.unfinished import rounds_so_far

SHORTEST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 30
PAUSE_FOR_A_SECOND_OF_WORK = 20
"""With many runs the watcher looks less often, to go easy on the driver and the file system."""


class RoundsWatcher:
    """A rounds watcher keeps the event files of a plan's runs up to date, once or from a thread."""

    def __init__(self, plan: Plan, keeps_unlisted: bool = False) -> None:
        self.plan = plan
        self.workdir = Path.cwd()
        self.root = self.workdir / plan.config.folder / "tensorboard"
        self.folders = folders_by_key(plan.manifest)
        self.watched = [run for run in plan.unfinished(plan.runs) if run.kind == "run"]
        self.stamps: dict[str, list[str | None]] = {}
        """The stamps show how each watched run's files stood when they were last looked at."""
        self.due = {run.key: run for run in (*self.watched, *plan.runs)}
        """A run is due if its event files may be out of date."""
        self.must_delete_unlisted = not keeps_unlisted
        self.logged_faults: set[type[Exception]] = set()

    @contextmanager
    def watching(self) -> Iterator[None]:
        """Update during the block, and once more at its end."""
        has_ended = Event()

        def watch() -> None:
            while not has_ended.is_set():
                started = time.monotonic()
                self.update()
                has_ended.wait(pause_after(time.monotonic() - started))

        thread = Thread(target=watch, daemon=True)
        thread.start()
        try:
            yield
        finally:
            has_ended.set()
            thread.join()
            self.update()

    def update(self) -> None:
        """Copy whatever is new to the event files."""
        with self.logging_faults():
            self.find_due()
            if self.due:
                self.root.mkdir(parents=True, exist_ok=True)
                with locked(self.root / ".lock"):  # `report` may be typed while `run` is at work
                    self.delete_unlisted_once()
                    self.copy_due()

    def find_due(self) -> None:
        """Find the runs that have written something since the last look."""
        stamp = cache(stamp_if_there)  # many runs share a warm-up
        for run in self.watched:
            stamps = [stamp(folder.rounds_so_far) for folder in self.training_folders(run)]
            stamps.append(stamp(run.artifact.record))
            if stamps != self.stamps.get(run.key):
                self.stamps[run.key] = stamps
                self.due[run.key] = run

    def delete_unlisted_once(self) -> None:
        if self.must_delete_unlisted:
            self.must_delete_unlisted = False
            with self.logging_faults():
                listed = set(chain.from_iterable(self.folders.values()))
                delete_unlisted(self.root, listed)

    def copy_due(self) -> None:
        """Copy the rounds of each run that is due. If that fails, it stays due for another try."""
        for key, run in list(self.due.items()):
            if self.has_left_workdir:
                return
            with self.logging_faults():
                rounds = self.rounds_of(run)
                for folder in self.folders[key]:
                    RunFolder(self.root, folder).show(key, rounds)
                if not self.has_left_workdir:
                    del self.due[key]

    @property
    def has_left_workdir(self) -> bool:
        """`snakemake -d` ends back in its first folder, where the cache's path is wrong."""
        return Path.cwd() != self.workdir

    def rounds_of(self, run: Job) -> bytes:
        """Return the rounds of the training that is under way, or else those that are stored."""
        if not (run.done or self.plan.has_stand_in(run)):
            for artifact in self.training_folders(run):
                rounds = rounds_so_far(artifact)
                if rounds:
                    return rounds
        ended = self.plan.finder.ended_run(run)
        if ended:
            return ended.rounds
        with suppress(Damaged):  # the report names it
            unfinished = self.plan.finder.folder.unfinished(run.key)
            return unfinished.rounds if unfinished else b""
        return b""

    def training_folders(self, run: Job) -> list[Artifact]:
        """Return where the run trains, and then its warm-up, whose rows are the run's first."""
        warmup = self.plan.jobs.get(run.input_folders.get("warmup", ""))
        return [job.working_artifact for job in (run, warmup) if job]

    @contextmanager
    def logging_faults(self) -> Iterator[None]:
        """Print any error of the block and go on, as no fault here may cost a run.

        Each kind of error is printed once, as it may concern thousands of runs.
        """
        try:
            yield
        except Exception as error:
            if type(error) not in self.logged_faults:
                self.logged_faults.add(type(error))
                cause = f"{type(error).__name__}: {error}"
                warning = f"{self.root} is not up to date, which affects no run. {cause}"
                with suppress(OSError):  # the log may be on the disk that is full
                    print(f"{warning}\n", end="", file=sys.stderr, flush=True)


def pause_after(work_seconds: float) -> float:
    pause = max(SHORTEST_PAUSE_SECONDS, PAUSE_FOR_A_SECOND_OF_WORK * work_seconds)
    return min(pause, LONGEST_PAUSE_SECONDS)


def stamp_if_there(path: Path) -> str | None:
    with suppress(OSError):
        return stamp_of(path)
    return None
