"""A training job: resume, train, save as it goes, and store the result."""

import time
from typing import Any

import safetensors.torch

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine import checkpoint, hardware
from fedrepro.engine.loop import Run
from fedrepro.files import write_arrays, write_json, write_text, written_whole
from fedrepro.jobs.execution import Stopped, say
from fedrepro.jobs.global_state import GlobalState
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.job import Job
from fedrepro.jobs.provenance import provenance
from fedrepro.jobs.reads import Recorder
from fedrepro.jobs.recipe import recipe_of
from fedrepro.store.integrity import first_difference, place, read_rows, rows_as_csv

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
        self.unsaved = self.stopping = False
        recipe = recipe_of(job)
        self.device = hardware.set_up(wanted_device(job.local["device"]), recipe.training)
        data = Prepared.load(job.input("data").folder)
        self.run = Run(recipe, data, Partition.load(job.input("partition").folder), self.device)
        self.global_state = GlobalState(*recipe.components.values())
        job.check_code()  # again, now that all of it is loaded

    @hardware.explaining_determinism()
    def complete(self) -> dict[str, Any]:
        self.open()
        run, saved, told, noted = self.run, time.monotonic(), time.monotonic(), 0.0
        stated = self.job.local["checkpoint_seconds"]
        interval = seconds_between_checkpoints(stated, saving_seconds=0)
        while not run.done:
            run.advance()
            self.unsaved, now = True, time.monotonic()
            if run.state.round == 1:
                self.check_state()
            if now - saved >= interval or self.stopping:
                self.save()
                hardware.return_freed_memory()
                self.unsaved, saved = False, time.monotonic()
                interval = seconds_between_checkpoints(stated, saving_seconds=saved - now)
            if now - noted >= PROGRESS_SECONDS or not self.unsaved:
                position = {"round": run.schedule[run.state.round], "rounds": run.schedule[-1]}
                write_text(self.job.artifact.rounds_so_far, self.rounds_csv())
                write_json(self.job.artifact.progress, position)
                noted = now
            if self.stopping and not self.unsaved:
                self.stop()
            if now - told >= NEWS_SECONDS:
                say(self.job, self.position())
                told = now
        return self.close()

    def interrupt(self, *_: object) -> None:
        """Stop now if all finished rounds are saved, and else after the current one."""
        is_first, self.stopping = not self.stopping, True
        if is_first and not self.unsaved:
            self.stop()

    def stop(self) -> None:
        say(self.job, "stopped. The same command carries on from its last checkpoint.")
        raise Stopped

    def open(self) -> None:
        job, start = self.job, self.artifact
        if state := checkpoint.load(start.checkpoint, self.device):
            self.run.restore(state)
            say(job, f"resumed after {self.position()}")
        elif "state" in job.needs:
            state = checkpoint.read((start := job.input("state")).checkpoint, self.device)
            self.run.extend(state)
            say(job, f"continued after {self.position()}")
        elif "warmup" in job.needs:
            state = checkpoint.read((start := job.input("warmup")).checkpoint, self.device)
            self.run.begin(state)
        else:
            self.run.begin()
        own = self.run.state
        if state:
            self.recorder.inherit(start.read_reads())
            self.started -= state.seconds
            own.machines = state.machines
            own.sources = [*state.sources, *filter(None, [start.source])]
        own.machines = list(dict.fromkeys([*own.machines, hardware.describe(self.device)]))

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

    def seconds(self) -> float:
        """With those before any interruption, and its warm-up's."""
        return time.monotonic() - self.started

    def rounds_csv(self) -> str:
        return rows_as_csv(self.run.state.history.table())

    def position(self) -> str:
        last = self.run.state.history.rows[-1]
        end = f" of {self.run.schedule[-1]}" if not self.run.done else ""
        tested = f", accuracy {last['accuracy']:.1%}" if "accuracy" in last else ""
        return f"{place(last)}{end}{tested}"

    def close(self) -> dict[str, Any]:
        run, job = self.run, self.job
        # Before the details, which may draw numbers and put clients to work.
        if job.kind != "run" or job.local["last_state_mb"]:
            self.save()
        if job.kind == "run":
            self.export()
        seldom = {
            "reads": self.recorder.checked(),
            "started_from": list(dict.fromkeys(run.state.sources)),
        }
        diverged = run.state.diverged_round
        ending = f"diverged in round {diverged}" if diverged else "finished"
        say(job, f"{ending}: {self.position()}{self.comparison()}")
        images, training = run.test.images, run.server.training
        return {
            **{name: value for name, value in seldom.items() if value},
            "rows": len(run.state.history.rows),
            "seconds": self.seconds(),
            "diverged_round": diverged,
            "partition": job.input("partition").read_record()["settings"],
            "input": {"shape": images.shape, "mean": images.mean, "std": images.std},
            "decoding": run.data.decoding if run.data.rendering else None,
            "provenance": provenance(self.job, hardware.builds(self.device))
            | {
                "data_checksum": run.data.checksum,
                "hardware": "; ".join(run.state.machines),
                "device": self.device.type,
                "precision": training.precision,
                "threads": training.threads,
            },
        }

    def comparison(self) -> str:
        """With the run that this one replaces, if any."""
        if not (before := self.job.artifact.rounds_before).exists():
            return ""
        row = first_difference(read_rows(self.artifact.rounds), read_rows(before))
        if row is None:
            return ". The numbers are the same as before"
        return f". The numbers differ from those before, first in {place(row)}"

    def export(self) -> None:
        run, artifact = self.run, self.artifact
        if run.state.diverged_round is None:
            logits = run.logits(run.test).cpu().numpy()
            write_arrays(artifact.logits, {"logits": logits, "labels": run.test.labels})
        details: dict[str, Any] = run.details()
        write_text(artifact.rounds, self.rounds_csv())
        write_arrays(artifact.details, details)
        with written_whole(artifact.weights) as scratch:
            weights = {name: each.contiguous().clone() for name, each in run.state.weights.items()}
            scratch.write_bytes(safetensors.torch.save(weights))
