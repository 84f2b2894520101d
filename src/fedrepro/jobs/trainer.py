"""Carries out a training job: resumes it, trains, saves as it goes, and stores the result."""

import time
from dataclasses import dataclass
from typing import Any

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine import checkpoint, hardware
from fedrepro.engine.loop import Run
from fedrepro.engine.personal import score_clients, try_personal_models
from fedrepro.engine.state import RunState
from fedrepro.engine.weights import as_file
from fedrepro.files import update_bytes, write_arrays, write_json, written_whole
from fedrepro.jobs.global_state import GlobalState
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import Stopped, say
from fedrepro.jobs.provenance import provenance, rounding
from fedrepro.jobs.recipe import recipe_of
from fedrepro.jobs.recorder import Recorder
from fedrepro.store.cache import Artifact
from fedrepro.store.copies import public_source
from fedrepro.store.integrity import checksum_of
from fedrepro.store.record import Position
from fedrepro.store.rounds import first_difference, round_name, rows_as_csv, rows_of_csv

CHECKPOINT_SECONDS = 60
SAVING_SHARE = 1 / 20
"""Checkpoints take at most this share of a job's time, unless the user says how often to save."""
NEWS_SECONDS = 30
"""A job prints how far it is at this interval."""
PROGRESS_SECONDS = 2
"""A job updates the files that show its progress at this interval."""


def seconds_between_checkpoints(stated: float | None, saving_seconds: float) -> float:
    """Return the stated time, or else one that is longer for a large state on a slow disk."""
    if stated is not None:
        return stated
    return max(CHECKPOINT_SECONDS, saving_seconds / SAVING_SHARE)


class Timer:
    """A timer is due once some seconds have passed since it was started."""

    def __init__(self, seconds: float) -> None:
        self.due_at = time.monotonic() + seconds

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.due_at


@dataclass(frozen=True)
class EarlierState:
    """An earlier state is one that a run goes on from, with the artifact that it was read from."""

    state: RunState
    artifact: Artifact


class Trainer:
    """A trainer carries out one job that trains, be it a warm-up or a run. Call `complete`."""

    def __init__(self, job: Job, recorder: Recorder) -> None:
        self.job = job
        self.artifact = job.working_artifact
        self.recorder = recorder
        self.started_at = time.monotonic()
        self.saved_round = 0
        """The job's own checkpoint was saved after this round."""
        self.has_unsaved_rounds = False
        self.is_asked_to_save = False
        self.is_asked_to_stop = False

        recipe = recipe_of(job)
        self.device = hardware.set_up(wanted_device(job.device), recipe.training)
        data = Prepared.load(job.input("data").folder)
        partition = Partition.load(job.input("partition").folder)
        self.run = Run(recipe, data, partition, self.device)
        self.global_state = GlobalState(*recipe.components.values())
        job.check_code()  # again, now that all of it is loaded

    @hardware.explaining_determinism()
    def complete(self) -> dict[str, Any]:
        """Train to the end, store the result, and return the fields of the job's record."""
        self.open()
        self.global_state.check_defaults()
        self.train()
        return self.close()

    # Starting

    def open(self) -> None:
        """Put the run at the furthest state that there is, and note the machine that trains it."""
        earlier = self.start_run()
        state = self.run.state
        state.rounding = rounding(self.device)
        if earlier:
            self.inherit(earlier)
        machine = hardware.describe(self.device)
        if machine not in state.machines:
            state.machines = [*state.machines, machine]

    def start_run(self) -> EarlierState | None:
        """Continue a shorter run, resume, or begin. Return the state that was used, if any."""
        saved = checkpoint.load(self.artifact.checkpoint, self.device)
        if saved:
            self.saved_round = saved.round
        if "state" in self.job.input_folders and not self.job.forced_by:
            shorter_run = self.last_state_of("state")
            if not saved or shorter_run.state.round > saved.round:
                self.run.extend(shorter_run.state)
                say(self.job, f"continued after {self.position()}")
                return shorter_run
        if saved:
            self.run.restore(saved)
            say(self.job, f"resumed after {self.position()}")
            return EarlierState(saved, self.artifact)
        if "warmup" in self.job.input_folders:
            warmup = self.last_state_of("warmup")
            self.run.begin(warmup.state)
            return warmup
        self.run.begin()
        return None

    def last_state_of(self, input_name: str) -> EarlierState:
        artifact = self.job.input(input_name)
        return EarlierState(checkpoint.read(artifact.checkpoint, self.device), artifact)

    def inherit(self, earlier: EarlierState) -> None:
        """Take over an earlier state's time, machines and sources, and the files that it read."""
        state = self.run.state
        if earlier.state.rounding != state.rounding:
            state.rounding = None  # as no one machine gives this run's bits
        self.recorder.inherit(earlier.artifact.files_read)
        self.started_at -= earlier.state.seconds
        state.machines = earlier.state.machines
        state.sources = list(earlier.state.sources)
        source = earlier.artifact.source
        if source:
            state.sources.append(public_source(source))  # as a checkpoint may be published

    # Training

    def train(self) -> None:
        """Play the remaining rounds. After each, save, report or stop if that is due."""
        saving = self.checkpoint_timer(saving_seconds=0)
        progress = Timer(0)
        news = Timer(NEWS_SECONDS)
        while not self.run.done:
            self.run.advance()
            self.has_unsaved_rounds = True
            if self.run.state.round == 1:
                self.check_first_round()
            if saving.is_due or self.is_asked_to_save or self.is_asked_to_stop:
                saving = self.checkpoint_timer(self.save_between_rounds())
            if progress.is_due or not self.has_unsaved_rounds:
                progress = Timer(PROGRESS_SECONDS)
                self.note_progress()
            if self.is_asked_to_stop and not self.has_unsaved_rounds:
                raise Stopped
            if news.is_due:
                news = Timer(NEWS_SECONDS)
                say(self.job, self.position())

    def checkpoint_timer(self, saving_seconds: float) -> Timer:
        return Timer(seconds_between_checkpoints(self.job.checkpoint_seconds, saving_seconds))

    def check_first_round(self) -> None:
        """Refuse now what would otherwise fail only after an interruption, or at the end."""
        self.check_state()
        try_personal_models(self.run)
        self.global_state.check()  # which the hook `personal` may have changed

    def check_state(self) -> None:
        """Refuse whatever a checkpoint would lose."""
        for component in self.run.components.values():
            checkpoint.check_storable(component)
        self.global_state.check()

    def save_between_rounds(self) -> float:
        """Save a checkpoint, give freed memory back, and return the seconds that this took."""
        began_at = time.monotonic()
        self.is_asked_to_save = False
        self.save()
        hardware.return_freed_memory()
        self.has_unsaved_rounds = False
        return time.monotonic() - began_at

    def save(self) -> None:
        """Write a checkpoint, and the list of what users' code has read so far."""
        self.check_state()
        reads = self.recorder.checked_reads()
        if reads:
            write_json(self.artifact.reads, reads)
        self.run.state.seconds = self.seconds()
        checkpoint.save(self.artifact.checkpoint, self.run.snapshot())
        self.saved_round = self.run.state.round

    # Signals. A handler may interrupt a print, so it prints nothing itself.

    def save_soon(self, *_: object) -> None:
        """Save after the current round, and go on."""
        self.is_asked_to_save = True

    def interrupt(self, *_: object) -> None:
        """Stop now if all finished rounds are saved, and else after the current one."""
        if self.is_asked_to_stop:
            return
        self.is_asked_to_stop = True
        if not self.has_unsaved_rounds:
            raise Stopped

    # Progress

    def note_progress(self) -> None:
        """Write the rounds so far, and how far the run is, beside its checkpoint."""
        schedule = self.run.schedule
        reached = schedule[self.run.state.round]
        unsaved = reached - schedule[self.saved_round]
        position = Position(round=reached, rounds=schedule[-1], unsaved=unsaved)
        update_bytes(self.artifact.rounds_so_far, self.rounds_csv())
        write_json(self.artifact.progress, position.model_dump())

    def seconds(self) -> float:
        """Return the time spent so far, with that before any interruption and in the warm-up."""
        return time.monotonic() - self.started_at

    def rounds_csv(self) -> bytes:
        return rows_as_csv(self.run.state.history.table())

    def position(self) -> str:
        """Return words such as "round 3 of 100, accuracy 61.2%"."""
        last_row = self.run.state.history.rows[-1]
        words = round_name(last_row)
        if not self.run.done:
            words += f" of {self.run.schedule[-1]}"
        if "accuracy" in last_row:
            words += f", accuracy {last_row['accuracy']:.1%}"
        return words

    # The end

    def close(self) -> dict[str, Any]:
        """Store the result, say how the run ended, and return the fields of the job's record."""
        if self.keeps_last_state():
            self.save()  # before the details, which may draw numbers and put clients to work
        if self.job.kind == "run":
            self.store_result()
        reads = self.recorder.checked_reads()
        diverged_round = self.run.state.diverged_round
        ending = f"diverged in round {diverged_round}" if diverged_round else "finished"
        say(self.job, f"{ending}: {self.position()}{self.comparison_with_replaced_run()}")
        return {"reads": reads, **self.record_fields()}

    def keeps_last_state(self) -> bool:
        """Return whether a later job may go on from this one's end, as from any warm-up's."""
        job = self.job
        if job.kind != "run":
            return True
        return job.extendable and job.last_state_mb != 0

    def store_result(self) -> None:
        """Write a finished run's test logits, rounds, details and weights."""
        run = self.run
        client_scores = score_clients(run)
        if not run.has_diverged:
            tested = {"logits": run.logits(run.test).cpu().numpy(), "labels": run.test.labels}
            write_arrays(self.artifact.logits, tested | client_scores.logits)
        details: dict[str, Any] = {**run.details(), **client_scores.recalls}
        update_bytes(self.artifact.rounds, self.rounds_csv())
        write_arrays(self.artifact.details, details)
        with written_whole(self.artifact.weights) as scratch:
            scratch.write_bytes(as_file(run.state.weights))

    def comparison_with_replaced_run(self) -> str:
        """Return a sentence on how the numbers differ from those of a run that this replaces."""
        rounds_before = self.job.artifact.rounds_before
        if not rounds_before.exists():
            return ""
        rows_before = rows_of_csv(rounds_before.read_bytes())
        row = first_difference(rows_of_csv(self.rounds_csv()), rows_before)
        if row is None:
            return ". The numbers are the same as before"
        return f". The numbers differ from those before, first in {round_name(row)}"

    def record_fields(self) -> dict[str, Any]:
        run = self.run
        images = run.test.images
        return {
            "started_from": list(dict.fromkeys(run.state.sources)),
            "rows": len(run.state.history.rows),
            "rounds_checksum": checksum_of(self.rounds_csv()),
            "seconds": self.seconds(),
            "diverged_round": run.state.diverged_round,
            "partition": self.job.input("partition").read_record().settings,
            "input": {"shape": images.shape, "mean": images.mean, "std": images.std},
            "decoding": run.data.decoding if run.data.rendering else None,
            "provenance": provenance(self.job, run),
        }
