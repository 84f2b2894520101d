"""The check of one run: it is trained afresh, on a device like its own, and judged."""

from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version

import torch

from fedrepro.data.prepared import Prepared
from fedrepro.engine import hardware
from fedrepro.engine.history import COUNTABLE, TAKEN_COLUMNS
from fedrepro.engine.loop import Recipe
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.provenance import our_libraries, rounding
from fedrepro.store.record import TrainingRecord
from fedrepro.verification.afresh import Retraining, Stage, Warmups
from fedrepro.verification.inputs import Inputs, NotChecked
from fedrepro.verification.stored import StoredRun
from fedrepro.verification.verdicts import Course, Verdict, judge


@dataclass(frozen=True, eq=False)
class Check:
    """A run that is to be trained again, here or in another process."""

    inputs: Inputs
    rounds: int
    warmup: str | None
    """It is the same for all runs that start from one warm-up."""
    threads: int
    memory_mb: int

    @property
    def run(self) -> StoredRun:
        return self.inputs.run

    def verdict(self, warmups: Warmups) -> Verdict:
        try:
            with self.inputs.loaded() as recipe:
                return self.verdict_by(recipe, warmups)
        except NotChecked as reason:
            return Verdict("not checked", str(reason))

    def verdict_by(self, recipe: Recipe, warmups: Warmups) -> Verdict:
        record = self.run.record
        data = Prepared.load(self.inputs.data_folder)
        device = hardware.set_up(device_for(self.run), recipe.training)
        stage = Stage(recipe, data, self.inputs.partition(data), device)
        afresh = Retraining(stage, self.rounds, warmups)
        ours = afresh.course()
        stored = Course(self.run.ended.rows(), record.diverged_round)
        unsteady = unrepeatable(afresh, ours, stored) if self.run.own_parts else set()
        ours = ours.without(unsteady)
        verdict = judge(ours, stored, rounds_alike(record, device), afresh.twins(ours))
        if not unsteady:
            return verdict
        names = ", ".join(sorted(unsteady))
        remark = f"Left out, as two trainings here do not agree on it either: {names}"
        return Verdict(verdict.word, f"{verdict.reason}. {remark}")


def unrepeatable(afresh: Retraining, ours: Course, stored: Course) -> set[str]:
    """Return a plug-in's columns, such as seconds, that vary though the training repeats."""
    suspects = ours.columns_unlike(stored) - TAKEN_COLUMNS - COUNTABLE
    if not suspects:
        return set()
    varying = ours.columns_unlike(replace(afresh, warmups={}).course())
    return set() if "loss" in varying else suspects & varying


def rounds_alike(record: TrainingRecord, device: torch.device) -> bool:
    """Whether this machine has the run's processor, libraries and kernels, and so its bits."""
    there = record.provenance
    may_vary = device.type == "cuda" and not record.settings["training"].get("deterministic", True)
    of_own_code = there.libraries.keys() - our_libraries(device).keys()
    has_their_versions = all(installed(name) == there.libraries[name] for name in of_own_code)
    return there.rounding == rounding(device) and has_their_versions and not may_vary


def installed(package: str) -> str | None:
    with suppress(PackageNotFoundError):
        return version(package)
    return None


def was_on_a_gpu(run: StoredRun) -> bool:
    """A run that ends with its warm-up records the CPU as its device, wherever that was trained."""
    machines = run.record.provenance.hardware.split("; ")
    return not all(map(hardware.is_a_processor, machines))


def device_for(run: StoredRun) -> str:
    return wanted_device("auto" if was_on_a_gpu(run) else "cpu")
