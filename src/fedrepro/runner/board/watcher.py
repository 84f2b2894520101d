"""Copies the rounds that jobs have written, or that are stored, to event files."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from threading import Event, Thread

from fedrepro.errors import Damaged
from fedrepro.files import locked, stamp_of
from fedrepro.jobs.job import Job
from fedrepro.plan.planner import Plan
from fedrepro.runner.board.events import RunFolder, delete_unlisted
from fedrepro.runner.board.places import places_by_key
from fedrepro.store.cache import CACHE, Artifact
from fedrepro.store.unfinished import rounds_so_far

SHORTEST_PAUSE_SECONDS = 2
LONGEST_PAUSE_SECONDS = 30
PAUSE_FOR_A_SECOND_OF_WORK = 20
"""With many runs it looks less often, which spares the driver and a cluster's file system."""


class Watcher:
    def __init__(self, plan: Plan, keeps_unlisted: bool = False) -> None:
        self.plan = plan
        self.workdir = Path.cwd()
        self.root = self.workdir / plan.config.folder / "tensorboard"
        self.places = places_by_key(plan.manifest)
        self.watched = [run for run in plan.unfinished(plan.runs) if run.kind == "run"]
        self.stamps: dict[str, list[str | None]] = {}
        self.due = {run.key: run for run in (*self.watched, *plan.runs)}
        """The runs whose event files may be behind."""
        self.must_tidy = not keeps_unlisted
        self.faults: set[type[Exception]] = set()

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
        with self.telling_faults():
            self.look()
            if self.due:
                self.root.mkdir(parents=True, exist_ok=True)
                with locked(self.root / ".lock"):  # `report` may be typed while `run` is at work
                    self.tidy()
                    self.copy_due()

    def look(self) -> None:
        """Find the runs that have written something since the last look."""
        stamp = cache(stamp_if_there)  # many runs share a warm-up
        for run in self.watched:
            stamps = [stamp(folder.rounds_so_far) for folder in training_folders(run)]
            stamps.append(stamp(run.artifact.record))
            if stamps != self.stamps.get(run.key):
                self.stamps[run.key] = stamps
                self.due[run.key] = run

    def tidy(self) -> None:
        if self.must_tidy:
            self.must_tidy = False
            with self.telling_faults():
                delete_unlisted(self.root, set[Path]().union(*self.places.values()))

    def copy_due(self) -> None:
        """A run that could not be copied stays due, so it is tried again."""
        for key, run in list(self.due.items()):
            if self.is_away:
                return
            with self.telling_faults():
                rounds = self.rounds_of(run)
                for place in self.places[key]:
                    RunFolder(self.root, place).show(key, rounds)
                if not self.is_away:
                    del self.due[key]

    @property
    def is_away(self) -> bool:
        """The cache's path is relative, and `snakemake -d` goes back to its first folder."""
        return Path.cwd() != self.workdir

    def rounds_of(self, run: Job) -> bytes:
        """Return those of the training that is under way, or else those that are stored."""
        if not (run.done or self.plan.is_elsewhere(run)):
            for artifact in training_folders(run):
                rounds = rounds_so_far(artifact)
                if rounds:
                    return rounds
        ended = self.plan.finder.ended(run)
        if ended:
            return ended.rounds
        with suppress(Damaged):  # the report names it
            unfinished = self.plan.finder.folder.unfinished(run.key)
            return unfinished.rounds if unfinished else b""
        return b""

    @contextmanager
    def telling_faults(self) -> Iterator[None]:
        """No fault here may cost a run. Each kind is told once, as it may concern thousands."""
        try:
            yield
        except Exception as error:
            if type(error) not in self.faults:
                self.faults.add(type(error))
                cause = f"{type(error).__name__}: {error}"
                news = f"{self.root} is not up to date, which affects no run. {cause}"
                with suppress(OSError):  # the log may be on the disk that is full
                    print(f"{news}\n", end="", file=sys.stderr, flush=True)


def pause_after(work_seconds: float) -> float:
    pause = max(SHORTEST_PAUSE_SECONDS, PAUSE_FOR_A_SECOND_OF_WORK * work_seconds)
    return min(pause, LONGEST_PAUSE_SECONDS)


def training_folders(run: Job) -> list[Artifact]:
    """Return the run's own folder, and then its warm-up's, whose rows are the run's first."""
    if "warmup" in run.needs:
        return [run.artifact, Artifact(CACHE / run.needs["warmup"])]
    return [run.artifact]


def stamp_if_there(path: Path) -> str | None:
    with suppress(OSError):
        return stamp_of(path)
    return None
