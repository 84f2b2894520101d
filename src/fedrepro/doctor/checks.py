"""What a machine needs for a plan. Each check yields what it finds, or raises its problem."""

import platform
import shutil
from collections.abc import Iterator
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from fedrepro.data.download.pretrained import users_weights
from fedrepro.data.download.search import find
from fedrepro.data.spec import SAMPLE
from fedrepro.engine import hardware
from fedrepro.errors import InputError
from fedrepro.jobs.gpus import gpus
from fedrepro.plan.planner import Plan
from fedrepro.runner import machine
from fedrepro.runner.board import check_tensorboard
from fedrepro.store.cache import CACHE, TRAINING

TRAINING_LIBRARIES = ("torch", "torchvision", "timm", "numpy", "scipy", "pandas", "snakemake")
DRAWING_LIBRARIES = ("matplotlib", "seaborn", "sklearn")


class Note(str):
    """A finding that stops nothing, but that calls for something."""


def libraries(plan: Plan) -> Iterator[str]:
    check_tensorboard(plan.config)
    versions = [f"Python {platform.python_version()}"]
    for name in (*TRAINING_LIBRARIES, *DRAWING_LIBRARIES):
        if name in DRAWING_LIBRARIES and not find_spec(name):
            yield Note(f"{name} is not installed, so no report can be drawn here")
            continue
        try:
            versions.append(f"{name} {import_module(name).__version__}")
        except Exception as error:  # a build for another torch or NumPy fails in many ways
            raise InputError(f"{name} does not load, so install it again: {error}") from error
    yield ", ".join(versions)


def processor(plan: Plan) -> Iterator[str]:
    name, memory = hardware.describe(hardware.chosen_device("cpu")), machine.memory_mb()
    yield f"{name}, {machine.cores()} cores, {memory / 1000:.1f} GB of memory"
    largest = max(plan.unfinished(), key=lambda job: job.cost.memory_mb, default=None)
    if largest and largest.cost.memory_mb > memory:
        yield Note(f"{largest.title} may need {largest.cost.memory_mb / 1000:.1f} GB")


def gpu(plan: Plan) -> Iterator[str]:
    wanted = {job.device for job in plan.jobs.values() if job.kind in TRAINING}
    if wanted == {"cpu"}:
        yield "no run would use one"
    elif gpus() or "cuda" in wanted:
        yield f"{hardware.describe(hardware.chosen_device('cuda'))} computes. In all: {len(gpus())}"
    else:
        yield "none is here, so runs train on the CPU"


def data(plan: Plan) -> Iterator[str]:
    data_dir, jobs = plan.config.settings.data_dir, plan.with_inputs(plan.targets)
    fetch = "is not at hand. `fedrepro fetch` downloads it"
    folders = [each for each in (data_dir, CACHE / "downloads") if each]
    specs = {job.dataset: job.done for job in jobs if job.dataset}
    for title, (spec, is_done) in {each.describe(): (each, specs[each]) for each in specs}.items():
        with TemporaryDirectory() as scratch:
            name = None if is_done or spec.name == SAMPLE else spec.name
            is_missing = name and not find(name, folders, Path(scratch))
        yield Note(f"{title} {fetch}") if is_missing else f"{title} is at hand"
    for job in (each for each in jobs if each.kind == "weights"):
        is_here = job.done or users_weights(job.settings["name"], data_dir)
        title = f"The pretrained {job.settings['name']}"
        yield f"{title} is at hand" if is_here else Note(f"{title} {fetch}")


def disk(plan: Plan) -> Iterator[str]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=CACHE, prefix="."):  # fails if it cannot be written to
        free = shutil.disk_usage(CACHE).free / 1e9
    needed = sum(job.cost.disk_mb for job in plan.unfinished()) / 1000
    words = f"{free:,.1f} GB is free for {CACHE}, and the results need about {needed:,.1f} GB"
    if needed > free:
        raise InputError(words)
    yield words
