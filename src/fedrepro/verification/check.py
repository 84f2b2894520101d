"""The check of one run: it is trained afresh, on a device like its own, and judged."""

from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import torch

from fedrepro.data.prepared import Prepared
from fedrepro.engine import hardware
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.provenance import our_libraries, rounding
from fedrepro.store.record import TrainingRecord
from fedrepro.verification import inputs
from fedrepro.verification.afresh import Retraining, Stage, Warmups
from fedrepro.verification.stored import StoredRun
from fedrepro.verification.verdicts import Course, Verdict, judge


@dataclass(frozen=True, eq=False)
class Check:
    """It holds nothing that is large or loaded, so that it can be sent to another process."""

    run: StoredRun
    data_folder: Path
    rounds: int
    warmup: str | None
    """It is the same for all runs that start from one warm-up."""
    threads: int
    memory_mb: int

    def verdict(self, warmups: Warmups) -> Verdict:
        record = self.run.record
        recipe = inputs.recipe(record)
        data = Prepared.load(self.data_folder)
        device = hardware.set_up(device_for(self.run), recipe.training)
        stage = Stage(recipe, data, inputs.partition(self.run, data), device)
        afresh = Retraining(stage, self.rounds, warmups)
        ours = afresh.course()
        stored = Course(self.run.ended.rows(), record.diverged_round)
        return judge(ours, stored, rounds_alike(record, device), afresh.twins(ours))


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
