"""Times a few steps of a job's model, through the engine, on made-up images."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from statistics import median

import numpy as np
import torch

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine import hardware
from fedrepro.engine.algorithm import Method
from fedrepro.engine.loop import Recipe, Run
from fedrepro.engine.training import Training
from fedrepro.jobs.job import Job
from fedrepro.jobs.recipe import builder_of
from fedrepro.plan.speeds import Speed, guessed
from fedrepro.selection.uniform import Uniform

SECONDS = 0.8
"""Each kind of work is repeated for this long."""
MOST_PIXELS = 2**19
"""In a batch on a CPU, where larger batches are no faster for each image."""


@cache
def import_seconds(*modules: str) -> float:
    """In a new process, as a job starts."""
    names = ", ".join(["fedrepro.steps.train", "fedrepro.jobs.trainer", *modules])
    command = [sys.executable, "-P", "-c", f"import gc; gc.disable(); import {names}; gc.freeze()"]
    return timed(lambda: subprocess.run(command, check=True))


def timed(work: Callable[[], object]) -> float:
    """The median seconds. The first call sets things up, and is left out."""
    times: list[float] = []
    while len(times) < 2 or sum(times[1:]) < SECONDS:
        start = time.perf_counter()
        work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return median(times[1:])


def made_up(sizes: list[int], tested: int, channels: int, side: int) -> tuple[Prepared, Partition]:
    rng, count = np.random.default_rng(0), sum(sizes)
    shapes = [(each, channels, side, side) for each in (count, tested)]
    train, test = (rng.integers(0, 256, shape, np.uint8) for shape in shapes)
    labels = np.arange(count) % 10, np.arange(tested) % 10
    spread = [0.5] * channels, [0.3] * channels
    data = Prepared(train, test, *labels, list("0123456789"), *spread, None, [], None, "")
    owners = np.repeat(np.arange(len(sizes)), sizes)
    return data, Partition(owners, np.zeros(count, bool), np.ones(len(sizes), bool))


def measure(job: Job, training: Training, wanted: str, channels: int) -> Speed:
    """Clients of one batch and of several tell the cost of a turn from that of its images."""
    batch, side = training.batch_size, training.image_size
    if wanted == "cpu":
        batch = min(batch, max(MOST_PIXELS // side**2, 2))
    step = batch * guessed(training).train / (1 if wanted == "cpu" else 20)
    cohort = min(training.clients_per_round or 1, 10) if training.model == "mlp" else 1
    batches = int(np.clip(0.5 / step, 2, 8))
    small, large, tested = batch, batches * batch, int(np.clip(0.5 / step, 1, 50)) * batch
    changes = {"batch_size": batch, "local_epochs": 1, "clients_per_round": None}
    training = training.model_copy(update=changes)
    device, model = hardware.set_up(wanted, training), job.references["model"]
    builder = builder_of(model, job.settings["training"]["model"])
    recipe = Recipe(0, training, builder, Method.create({}), Uniform.create({}))

    sizes = [small] * cohort + [large] * cohort
    run = Run(recipe, *made_up(sizes, tested, channels, side + training.crop_margin), device)
    with hardware.explaining_determinism():
        short = timed(lambda: run.server.fedavg(range(cohort)))
        long = timed(lambda: run.server.fedavg(range(cohort, 2 * cohort)))
    # Noise could otherwise leave either part with less than nothing.
    most = long / large
    train = float(np.clip((long - short) / (large - small), most / 4, most)) / cohort
    return Speed(
        start=import_seconds(*([] if model.folder else [str(model.source)])),
        turn=max(long / cohort - large * train, 0),
        train=train,
        predict=timed(lambda: run.evaluate(run.test)) / tested,
    )
