"""Times a few steps of a job's model, through the engine, on made-up images."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from statistics import median
from typing import NamedTuple

import numpy as np
import torch

from fedrepro.data.partition import Partition
from fedrepro.data.prepared import Prepared
from fedrepro.engine import hardware
from fedrepro.engine.algorithm import Method
from fedrepro.engine.backends.rules import STACKED_MODEL
from fedrepro.engine.loop import Recipe, Run
from fedrepro.engine.training import Training
from fedrepro.jobs.job import Job
from fedrepro.jobs.recipe import builder_of
from fedrepro.plan.speeds import Speed, guessed_speed
from fedrepro.selection.uniform import Uniform

SECONDS = 0.8
"""Each kind of work is repeated for this long."""
MOST_PIXELS = 2**19
"""A batch on a CPU has at most this many pixels, as a larger one is no faster for each image."""
GUESSED_GPU_GAIN = 20
CLASSES = 10


class TrialSizes(NamedTuple):
    """These are the sizes of the made-up work that is timed."""

    batch: int
    """A small client holds one batch of this many images."""
    large_client: int
    cohort: int
    """The trial has this many small clients, and as many large ones."""
    test_images: int


@cache
def import_seconds(*modules: str) -> float:
    """Time the imports with which a job starts, and these others, in a new process."""
    names = ", ".join(["fedrepro.steps.train", "fedrepro.jobs.trainer", *modules])
    command = [sys.executable, "-P", "-c", f"import gc; gc.disable(); import {names}; gc.freeze()"]
    return median_seconds(lambda: subprocess.run(command, check=True))


def median_seconds(work: Callable[[], object]) -> float:
    """Repeat some work, and return the median of its times."""
    time_once(work)  # the first call sets things up, and is left out
    times = [time_once(work)]
    while sum(times) < SECONDS:
        times.append(time_once(work))
    return median(times)


def time_once(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def trial_sizes(training: Training, device: str) -> TrialSizes:
    """Choose sizes at which a large client's turn takes about half a second, by our guess."""
    batch = training.batch_size
    if device == "cpu":
        batch = min(batch, max(MOST_PIXELS // training.image_size**2, 2))
    step_seconds = batch * guessed_speed(training).train
    if device != "cpu":
        step_seconds /= GUESSED_GPU_GAIN
    steps = 0.5 / step_seconds
    cohort = 1
    if training.model == STACKED_MODEL:
        cohort = min(training.clients_per_round or 1, 10)
    return TrialSizes(
        batch=batch,
        large_client=int(np.clip(steps, 2, 8)) * batch,
        cohort=cohort,
        test_images=int(np.clip(steps, 1, 50)) * batch,
    )


def made_up_data(train_count: int, test_count: int, channels: int, side: int) -> Prepared:
    rng = np.random.default_rng(0)
    return Prepared(
        train_images=rng.integers(0, 256, (train_count, channels, side, side), np.uint8),
        test_images=rng.integers(0, 256, (test_count, channels, side, side), np.uint8),
        train_labels=np.arange(train_count) % CLASSES,
        test_labels=np.arange(test_count) % CLASSES,
        classes=[str(label) for label in range(CLASSES)],
        mean=[0.5] * channels,
        std=[0.3] * channels,
        sites=None,
        site_names=[],
        groups=None,
        checksum="",
    )


def made_up_partition(client_sizes: list[int]) -> Partition:
    clients = len(client_sizes)
    return Partition(
        owners=np.repeat(np.arange(clients), client_sizes),
        held_out=np.zeros(sum(client_sizes), bool),
        labelled=np.ones(clients, bool),
    )


def trial_run(job: Job, training: Training, device: str, channels: int, sizes: TrialSizes) -> Run:
    """Return a run of FedAvg with the job's model. Its small clients come before its large ones."""
    changes = {"batch_size": sizes.batch, "local_epochs": 1, "clients_per_round": None}
    training = training.model_copy(update=changes)
    torch_device = hardware.set_up(device, training)
    builder = builder_of(job.references["model"], job.settings["training"]["model"])
    recipe = Recipe(0, training, builder, Method.create({}), Uniform.create({}))
    client_sizes = [sizes.batch] * sizes.cohort + [sizes.large_client] * sizes.cohort
    side = training.image_size + training.crop_margin
    data = made_up_data(sum(client_sizes), sizes.test_images, channels, side)
    return Run(recipe, data, made_up_partition(client_sizes), torch_device)


def measure(job: Job, training: Training, device: str, channels: int) -> Speed:
    """Time a job's model. Small and large clients tell a turn's cost from that of its images."""
    sizes = trial_sizes(training, device)
    run = trial_run(job, training, device, channels, sizes)
    small_clients = range(sizes.cohort)
    large_clients = range(sizes.cohort, 2 * sizes.cohort)
    with hardware.explaining_determinism():
        short_round = median_seconds(lambda: run.server.fedavg(small_clients))
        long_round = median_seconds(lambda: run.server.fedavg(large_clients))

    slope = (long_round - short_round) / (sizes.large_client - sizes.batch)
    # Noise could otherwise leave the turn or its images with less than no time.
    steepest = long_round / sizes.large_client
    image_seconds = float(np.clip(slope, steepest / 4, steepest)) / sizes.cohort
    turn_seconds = long_round / sizes.cohort - sizes.large_client * image_seconds

    model = job.references["model"]
    model_modules = [] if model.folder else [str(model.source)]
    return Speed(
        start=import_seconds(*model_modules),
        turn=max(turn_seconds, 0),
        train=image_seconds,
        predict=median_seconds(lambda: run.evaluate(run.test)) / sizes.test_images,
    )
