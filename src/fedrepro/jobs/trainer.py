"""A training job: resume, train, save as it goes, and store the result."""

import time
from typing import Any

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine import checkpoint, hardware
from fedrepro.engine.loop import Run
from fedrepro.engine.personal import score_clients, try_personal_models
from fedrepro.engine.state import RunState
from fedrepro.engine.weights import as_file
from fedrepro.files import update_bytes, write_arrays, write_json, written_whole
from fedrepro.jobs.execution import Stopped, say
from fedrepro.jobs.global_state import GlobalState
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.job import Job
from fedrepro.jobs.provenance import provenance, rounding
from fedrepro.jobs.recipe import recipe_of
from fedrepro.jobs.recorder import Recorder
from fedrepro.store.cache import Artifact
from fedrepro.store.integrity import checksum_of
from fedrepro.store.record import Position
from fedrepro.store.rounds import first_difference, round_name, rows_as_csv, rows_of_csv

CHECKPOINT_SECONDS = 60
SAVING_SHARE = 1 / 20
"""The most of a job's time that checkpoints take, unless the user says how often to save."""
NEWS_SECONDS = 30
PROGRESS_SECONDS = 2


def seconds_between_checkpoints(stated: float | None, saving_seconds: float) -> float:
    """By default, a large state on a slow disk is saved less often than a small one."""
    if stated is not None:
        return stated
    return max(CHECKPOINT_SECONDS, saving_seconds / SAVING_SHARE)


class Trainer:
    def __init__(self, job: Job, recorder: Recorder) -> None:
        self.job, self.artifact, self.recorder = job, job.workplace, recorder
        self.started = time.monotonic()
        self.unsaved = self.stopping = self.is_save_due = False
        self.saved_round = 0
        """That of its own checkpoint."""
        recipe = recipe_of(job)
        self.device = hardware.set_up(wanted_device(job.device), recipe.training)
        data = Prepared.load(job.input("data").folder)
        self.run = Run(recipe, data, Partition.load(job.input("partition").folder), self.device)
        self.global_state = GlobalState(*recipe.components.values())
        job.check_code()  # again, now that all of it is loaded

    @hardware.explaining_determinism()
    def complete(self) -> dict[str, Any]:
        self.open()
        self.global_state.check_defaults()
        run, saved, told, noted = self.run, time.monotonic(), time.monotonic(), 0.0
        stated = self.job.checkpoint_seconds
        interval = seconds_between_checkpoints(stated, saving_seconds=0)
        while not run.done:
            run.advance()
            self.unsaved, now = True, time.monotonic()
            if run.state.round == 1:
                self.check_first_round()
            if now - saved >= interval or self.stopping or self.is_save_due:
                self.is_save_due = False
                self.save()
                hardware.return_freed_memory()
                self.unsaved, saved = False, time.monotonic()
                interval = seconds_between_checkpoints(stated, saving_seconds=saved - now)
            if now - noted >= PROGRESS_SECONDS or not self.unsaved:
                self.note_progress()
                noted = now
            if self.stopping and not self.unsaved:
                self.stop()
            if now - told >= NEWS_SECONDS:
                say(self.job, self.position())
                told = now
        return self.close()

    def save_soon(self, *_: object) -> None:
        """Save after the current round, and go on."""
        self.is_save_due = True

    def interrupt(self, *_: object) -> None:
        """Stop now if all finished rounds are saved, and else after the current one."""
        is_first, self.stopping = not self.stopping, True
        if is_first and not self.unsaved:
            self.stop()

    def stop(self) -> None:
        say(self.job, "stopped. The same command carries on from its last checkpoint.")
        raise Stopped

    def note_progress(self) -> None:
        schedule = self.run.schedule
        reached = schedule[self.run.state.round]
        unsaved = reached - schedule[self.saved_round]
        position = Position(round=reached, rounds=schedule[-1], unsaved=unsaved)
        update_bytes(self.job.artifact.rounds_so_far, self.rounds_csv())
        write_json(self.job.artifact.progress, position.model_dump())

    def open(self) -> None:
        state, start = self.take_start()
        own = self.run.state
        here = rounding(self.device)
        is_mixed = state and state.rounding != here  # so that no one machine gives its bits
        own.rounding = None if is_mixed else here
        if state:
            self.recorder.inherit(start.files_read)
            self.started -= state.seconds
            own.machines = state.machines
            own.sources = [*state.sources, *filter(None, [start.source])]
        own.machines = list(dict.fromkeys([*own.machines, hardware.describe(self.device)]))

    def take_start(self) -> tuple[RunState | None, Artifact]:
        """Put the run at the furthest state that there is. Return that, and where it lay."""
        job = self.job
        saved = checkpoint.load(self.artifact.checkpoint, self.device)
        self.saved_round = saved.round if saved else 0
        if "state" in job.needs:
            start = job.input("state")
            given = checkpoint.read(start.checkpoint, self.device)
            if not saved or given.round > saved.round:
                self.run.extend(given)
                say(job, f"continued after {self.position()}")
                return given, start
        if saved:
            self.run.restore(saved)
            say(job, f"resumed after {self.position()}")
            return saved, self.artifact
        if "warmup" in job.needs:
            start = job.input("warmup")
            warmed_up = checkpoint.read(start.checkpoint, self.device)
            self.run.begin(warmed_up)
            return warmed_up, start
        self.run.begin()
        return None, self.artifact

    def check_first_round(self) -> None:
        """Refuse now what would otherwise fail only after an interruption, or at the end."""
        self.check_state()
        try_personal_models(self.run)
        self.global_state.check()  # which that hook may have changed

    def check_state(self) -> None:
        """Refuse whatever a checkpoint would lose."""
        for component in self.run.components.values():
            checkpoint.check_storable(component)
        self.global_state.check()

    def save(self) -> None:
        self.check_state()
        if reads := self.recorder.checked():
            write_json(self.artifact.reads, reads)
        self.run.state.seconds = self.seconds()
        checkpoint.save(self.artifact.checkpoint, self.run.snapshot())
        self.saved_round = self.run.state.round

    def seconds(self) -> float:
        """With those before any interruption, and its warm-up's."""
        return time.monotonic() - self.started

    def rounds_csv(self) -> bytes:
        return rows_as_csv(self.run.state.history.table())

    def position(self) -> str:
        last = self.run.state.history.rows[-1]
        end = f" of {self.run.schedule[-1]}" if not self.run.done else ""
        tested = f", accuracy {last['accuracy']:.1%}" if "accuracy" in last else ""
        return f"{round_name(last)}{end}{tested}"

    def close(self) -> dict[str, Any]:
        run, job = self.run, self.job
        # Before the details, which may draw numbers and put clients to work.
        if job.kind != "run" or (job.extendable and job.last_state_mb != 0):
            self.save()
        if job.kind == "run":
            self.export()
        reads = self.recorder.checked()
        diverged = run.state.diverged_round
        ending = f"diverged in round {diverged}" if diverged else "finished"
        say(job, f"{ending}: {self.position()}{self.comparison()}")
        images = run.test.images
        return {
            "reads": reads,
            "started_from": list(dict.fromkeys(run.state.sources)),
            "rows": len(run.state.history.rows),
            "rounds_checksum": checksum_of(self.rounds_csv()),
            "seconds": self.seconds(),
            "diverged_round": diverged,
            "partition": job.input("partition").read_record().settings,
            "input": {"shape": images.shape, "mean": images.mean, "std": images.std},
            "decoding": run.data.decoding if run.data.rendering else None,
            "provenance": provenance(job, run),
        }

    def comparison(self) -> str:
        """With the run that this one replaces, if any."""
        if not (before := self.job.artifact.rounds_before).exists():
            return ""
        row = first_difference(rows_of_csv(self.rounds_csv()), rows_of_csv(before.read_bytes()))
        if row is None:
            return ". The numbers are the same as before"
        return f". The numbers differ from those before, first in {round_name(row)}"

    def export(self) -> None:
        run, artifact = self.run, self.artifact
        clients = score_clients(run)
        if run.state.diverged_round is None:
            tested = {"logits": run.logits(run.test).cpu().numpy(), "labels": run.test.labels}
            write_arrays(artifact.logits, tested | clients.logits)
        details: dict[str, Any] = {**run.details(), **clients.recalls}
        update_bytes(artifact.rounds, self.rounds_csv())
        write_arrays(artifact.details, details)
        with written_whole(artifact.weights) as scratch:
            scratch.write_bytes(as_file(run.state.weights))
