"""One sitting of a training job: resume, train, save as it goes, and store the result."""

import csv
import sys
import time
from typing import Any

import numpy as np
import safetensors.torch

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine import checkpoint, hardware
from fedrepro.engine.ledger import COLUMNS
from fedrepro.engine.loop import Run, State
from fedrepro.files import write_json, written_whole
from fedrepro.plan.job import Job
from fedrepro.plan.provenance import provenance
from fedrepro.steps.harness import say
from fedrepro.steps.recipe import recipe_of

SLOW_ROUND_SECONDS = 10  # saved at once, as a SIGKILL might not wait for the end of the next
NEWS_SECONDS = 30
PROGRESS_SECONDS = 2


class Session:
    def __init__(self, job: Job) -> None:
        self.job, self.artifact = job, job.artifact
        self.started = time.monotonic()
        self.unsaved = self.stopping = False
        recipe = recipe_of(job)
        self.device = hardware.set_up(job.local["device"], recipe.training)
        data = Prepared.load(job.input("data").folder)
        self.run = Run(recipe, data, Partition.load(job.input("partition").folder), self.device)
        job.check_code()  # again, now that all of it is loaded
        self.earlier_seconds, self.machines = 0.0, [hardware.describe(self.device)]

    def complete(self) -> dict[str, Any]:
        self.open()
        run, saved, told, noted = self.run, time.monotonic(), time.monotonic(), 0.0
        while not run.done:
            before = time.monotonic()
            run.advance()
            self.unsaved, now = True, time.monotonic()
            if run.server.round == 1:
                checkpoint.check_storable(run.method)
                checkpoint.check_storable(run.selector)
            due = now - saved >= self.job.local["checkpoint_seconds"]
            if due or now - before >= SLOW_ROUND_SECONDS or self.stopping:
                checkpoint.save(self.artifact.checkpoint, self.state())
                hardware.return_freed_memory()
                self.unsaved, saved = False, time.monotonic()
            if now - noted >= PROGRESS_SECONDS or not self.unsaved:
                position = {"round": run.schedule[run.server.round], "rounds": run.schedule[-1]}
                write_json(self.artifact.progress, position)
                noted = now
            if self.stopping and not self.unsaved:
                self.stop()
            if now - told >= NEWS_SECONDS:
                say(self.job, self.position())
                told = now
        return self.close()

    def interrupt(self, *_: object) -> None:
        """Stop now if all finished rounds are saved, and else after the current one."""
        self.stopping = True
        if not self.unsaved:
            self.stop()

    def stop(self) -> None:
        say(self.job, "stopped. The same command carries on from its last checkpoint.")
        sys.exit(1)

    def open(self) -> None:
        if state := checkpoint.load(self.artifact.checkpoint, self.device):
            self.run.restore(state)
            say(self.job, f"resumed after {self.position()}")
        else:
            if "warmup" in self.job.inputs:
                state = checkpoint.load(self.job.input("warmup").checkpoint, self.device)
                assert state, "a finished warm-up keeps its checkpoint"
            self.run.begin(state)
        if state:
            self.earlier_seconds = state["seconds"]
            self.machines = list(dict.fromkeys(state["machines"] + self.machines))

    def state(self) -> State:
        return self.run.state() | {"seconds": self.seconds(), "machines": self.machines}

    def seconds(self) -> float:
        """Over all sittings, and with its warm-up's."""
        return self.earlier_seconds + time.monotonic() - self.started

    def position(self) -> str:
        last = self.run.ledger.rows[-1]
        unit = "epoch" if last["phase"] == "warmup" else "round"
        end = f" of {self.run.schedule[-1]}" if not self.run.done else ""
        tested = f", accuracy {last['accuracy']:.1%}" if "accuracy" in last else ""
        return f"{unit} {last['round']}{end}{tested}"

    def close(self) -> dict[str, Any]:
        run, artifact = self.run, self.artifact
        if self.job.kind == "run":
            self.export()
        else:
            checkpoint.save(artifact.checkpoint, self.state())
        ending = f"diverged in round {run.diverged_round}" if run.diverged_round else "finished"
        say(self.job, f"{ending}: {self.position()}")
        images, training = run.test.images, run.server.training
        return {
            "seconds": self.seconds(),
            "diverged_round": run.diverged_round,
            "partition": self.job.input("partition").read_record()["settings"],
            "input": {"shape": images.shape, "mean": images.mean, "std": images.std},
            "provenance": provenance(self.job)
            | {
                "data_checksum": run.data.checksum,
                "hardware": "; ".join(self.machines),
                "device": self.device.type,
                "precision": training.precision,
                "threads": training.threads,
            },
        }

    def export(self) -> None:
        run, artifact = self.run, self.artifact
        details: dict[str, Any] = run.details()
        with written_whole(artifact.rounds) as scratch, scratch.open("w", newline="") as file:
            writer = csv.DictWriter(file, COLUMNS, lineterminator="\n")
            writer.writeheader()
            writer.writerows(run.ledger.rows)
        with written_whole(artifact.details) as scratch:
            np.savez_compressed(scratch, allow_pickle=False, **details)
        with written_whole(artifact.weights) as scratch:
            weights = {name: each.contiguous().clone() for name, each in run.server.weights.items()}
            scratch.write_bytes(safetensors.torch.save(weights))
