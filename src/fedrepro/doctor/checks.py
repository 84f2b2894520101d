"""Checks what a machine needs for a plan. Each check yields its findings, or raises its problem."""

import os
import platform
import shutil
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from fedrepro.data.download.pretrained import users_weights
from fedrepro.data.download.search import find_without_download
from fedrepro.data.spec import SAMPLE, DataSpec
from fedrepro.doctor.cluster import VISITING
from fedrepro.engine import hardware
from fedrepro.errors import InputError
from fedrepro.jobs.gpus import gpus
from fedrepro.plan.destination import check_destination
from fedrepro.plan.planner import Plan
from fedrepro.plan.status import check_memory
from fedrepro.runner import machine
from fedrepro.runner.board import check_tensorboard
from fedrepro.runner.resources import CLUSTER_FILE
from fedrepro.store.cache import CACHE, TRAINING_KINDS

TRAINING_LIBRARIES = ("torch", "torchvision", "timm", "numpy", "scipy", "pandas", "snakemake")
DRAWING_LIBRARIES = ("matplotlib", "seaborn", "sklearn")


class Advice(str):
    """Advice is a finding that stops nothing, but that the user may want to act on."""


def libraries(plan: Plan) -> Iterator[str]:
    """Check that each library loads, and list their versions."""
    check_tensorboard(plan.config)
    versions = [f"Python {platform.python_version()}"]
    for name in (*TRAINING_LIBRARIES, *DRAWING_LIBRARIES):
        if name in DRAWING_LIBRARIES and not find_spec(name):
            yield Advice(f"{name} is not installed, so no report can be drawn here")
            continue
        try:
            versions.append(f"{name} {import_module(name).__version__}")
        except Exception as error:  # a build for another torch or NumPy fails in many ways
            raise InputError(f"{name} does not load, so install it again: {error}") from error
    yield ", ".join(versions)


def processor(plan: Plan) -> Iterator[str]:
    """Describe the processor and the memory."""
    name = hardware.describe(hardware.chosen_device("cpu"))
    yield f"{name}, {machine.cores()} cores, {machine.memory_mb() / 1000:.1f} GB of memory"


def memory(plan: Plan) -> Iterator[str]:
    """Refuse a job that cannot fit, as `run` does, and name the largest if it may not."""
    memory_mb = machine.memory_mb()
    is_for_a_cluster = CLUSTER_FILE.exists() or VISITING in os.environ
    if not is_for_a_cluster:  # there, each job asks for its own memory
        check_memory(plan.unfinished(), memory_mb)
    largest = max(plan.unfinished(), key=lambda job: job.cost.memory_mb, default=None)
    if largest and largest.cost.memory_mb > memory_mb:
        yield Advice(f"{largest.title} may need {largest.cost.memory_mb / 1000:.1f} GB")


def gpu(plan: Plan) -> Iterator[str]:
    """Check that a GPU computes, if a run would use one."""
    devices = {job.device for job in plan.jobs.values() if job.kind in TRAINING_KINDS}
    if devices == {"cpu"}:
        yield "no run would use one"
    elif gpus() or "cuda" in devices:
        name = hardware.describe(hardware.chosen_device("cuda"))
        yield f"{name} computes. In all: {len(gpus())}"
    else:
        yield "none is here, so runs train on the CPU"


def data(plan: Plan) -> Iterator[str]:
    """Say of each data set and pretrained model whether it must still be downloaded."""
    data_dir = plan.config.settings.data_dir
    jobs = plan.with_inputs(plan.targets)
    data_sets = {job.dataset.describe(): job for job in jobs if job.dataset}
    for title, job in data_sets.items():
        assert job.dataset
        yield availability(title, job.done or needs_no_download(job.dataset, data_dir))
    for job in jobs:
        if job.kind == "weights":
            name = job.settings["name"]
            is_at_hand = job.done or bool(users_weights(name, data_dir))
            yield availability(f"The pretrained {name}", is_at_hand)


def needs_no_download(spec: DataSpec, data_dir: Path | None) -> bool:
    """Say whether a data set is the user's own, comes with fedrepro, or is on this machine."""
    if not spec.name or spec.name == SAMPLE:
        return True
    folders = [CACHE / "downloads"]
    if data_dir:
        folders.insert(0, data_dir)
    with TemporaryDirectory() as scratch:
        return bool(find_without_download(spec.name, folders, Path(scratch)))


def availability(title: str, is_at_hand: bool) -> str:
    if is_at_hand:
        return f"{title} is at hand"
    return Advice(f"{title} is not at hand. `fedrepro fetch` downloads it")


def disk(plan: Plan) -> Iterator[str]:
    """Check that the results folder and the cache may be written, and that there is room."""
    check_destination(plan)
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=CACHE, prefix="."):  # fails if it cannot be written to
        free = shutil.disk_usage(CACHE).free / 1e9
    needed = sum(job.cost.disk_mb for job in plan.unfinished()) / 1000
    finding = f"{free:,.1f} GB is free for {CACHE}, and the results need about {needed:,.1f} GB"
    if needed > free:
        raise InputError(finding)
    yield finding
