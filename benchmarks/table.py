"""Measures speed and memory, and prints a Markdown table. Contenders take turns, on one thread."""

import os
import sys
import tempfile
import time
import tracemalloc
from argparse import ArgumentParser
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import ours
import plain
import torch
from commands import commands, verify

from fedrepro.config.registry import OPTIMISERS
from fedrepro.engine.hardware import chosen_device, describe, has_bfloat16
from fedrepro.jobs.job import Job
from fedrepro.models.mlp import mlp
from fedrepro.runner import machine
from fedrepro.selection import gp

Row = tuple[str, str]  # the work, and what was measured
Timer = Callable[[], float]
SHARDS = {"extends": "fedcor/fashion-mnist-2spc", "methods": ["random"], "device": "cpu"}
RESNET = {"extends": "cbafed/cifar10", "warmup_epochs": 1, "device": "cpu"}
KEEP_ALL = {"method": "cbafed", "base_threshold": 0, "max_threshold": 0}
TURNS = 11
"""A short race has so many turns. Their median leaves out the first, in which JAX compiles."""
RIVALS = ["fed-consist", "fedirm", "rscfed"]


def device() -> torch.device:
    return chosen_device(os.environ["DEVICE"])


def timer(work: Callable[[], Any], times: int = 1) -> Timer:
    """Return a function that does some work so many times, and returns the mean seconds."""

    def seconds() -> float:
        start = time.perf_counter()
        for _ in range(times):
            work()
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return (time.perf_counter() - start) / times

    return seconds


def race(repeats: int, *timers: Timer) -> list[float]:
    """Return each contender's median time, over turns taken in rotation."""
    times: list[list[float]] = [[] for _ in timers]
    for _ in range(repeats):
        for own_times, contender in zip(times, timers, strict=True):
            own_times.append(contender())
    return [median(own_times) for own_times in times]


def faster(work: str, rival: str, theirs: float, own: float) -> Row:
    """Return the row that compares our seconds with a rival's."""
    if own > 1:
        times = f"{own:.1f} s against {theirs:.1f} s"
    else:
        times = f"{own * 1000:.0f} ms against {theirs * 1000:.0f} ms"
    return work, f"{theirs / own:.2f}× as fast as {rival} ({times})"


@contextmanager
def on_one_core() -> Iterator[None]:
    """Keep this process on one core, as JAX has no switch for the number of its threads."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [max(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def rand(repeats: int) -> Iterator[Row]:
    with on_one_core():
        import jax_peers
        import pfl_peer

        run = ours.started_run(SHARDS)
        peers = {
            "the jitted JAX loop": timer(jax_peers.loop_rounds(run), 20),
            "FedJAX": timer(jax_peers.fedjax_rounds(run), 20),
            "pfl": pfl_peer.random_rounds(run, mlp((1, 28, 28), 10), 20),
            "the plain loop": timer(plain.random_rounds(run, mlp((1, 28, 28), 10)), 20),
        }
        own, *theirs = race(TURNS * repeats, timer(run.advance, 20), *peers.values())
    for seconds, name in sorted(zip(theirs, peers, strict=True)):
        yield faster("Rand round, Fashion-MNIST 2SPC", name, seconds, own)


def optimisers(repeats: int) -> Iterator[Row]:
    import pfl_peer

    entries = [{"method": "random", "optimiser": name} for name in OPTIMISERS]
    runs = [ours.started_run(SHARDS | {"methods": [entry]}) for entry in entries]
    rivals = [
        pfl_peer.random_rounds(runs[0], mlp((1, 28, 28), 10), 10, name) for name in pfl_peer.SERVERS
    ]
    timers = [timer(run.advance, 10) for run in runs]
    times = race(TURNS * repeats, *timers, *rivals)
    own_times = times[: len(runs)]
    pfl_times = dict(zip(pfl_peer.SERVERS, times[len(runs) :], strict=True))
    fedavg_time = own_times[0]
    for name, run, own in zip(OPTIMISERS, runs, own_times, strict=True):
        measured = f"{own * 1000:.0f} ms, which is {own / fedavg_time:.2f}× FedAvg's time"
        if name in pfl_times:
            measured += f". pfl takes {pfl_times[name] * 1000:.0f} ms"
        yield f"Rand round with {run.optimiser.label}", measured


def selectors(_: int) -> Iterator[Row]:
    """Time each selector, with the losses and probes it asks for, once all clients have trained."""
    study = SHARDS | {"clients": 1000, "clients_per_round": 100, "local_epochs": 1}
    slowest = {}
    for name in ("afl", "powd", "fedcor", "clustered", "divfl", "oort", "hics"):
        run = ours.started_run(study | {"methods": [name]})
        seconds = ours.selector_seconds(run, 20)
        slowest[run.selector.label] = max(seconds[10:])
    measured = ", ".join(f"{label} {seconds * 1000:.0f} ms" for label, seconds in slowest.items())
    yield "A selector's slowest round, 100 of 1,000 clients", measured


def fedcor(repeats: int) -> Iterator[Row]:
    jobs = [ours.ready_job(SHARDS | {"methods": [method]}) for method in ("fedcor", "random")]
    own, uniform = race(repeats, *(partial(ours.whole_run_seconds, job) for job in jobs))
    measured = f"{own / uniform:.2f}× the time of Rand ({own:.1f} s against {uniform:.1f} s)"
    yield "FedCor run of 500 rounds", measured


def resnet_rounds(repeats: int, study: dict[str, Any], data: str) -> Iterator[Row]:
    precisions = ["float32", "bfloat16"] if has_bfloat16(device()) else ["float32"]
    study = RESNET | study | {"methods": [KEEP_ALL], "device": device().type}
    runs = [ours.started_run(study | {"precision": precision}) for precision in precisions]
    rounds = [plain.cbafed_rounds(runs[0])]
    rounds += [run.advance for run in runs]
    if device().type == "cuda":
        for play_round in rounds:  # the first round loads kernels
            play_round()
    loop, *own = race(repeats, *map(timer, rounds))
    for precision, seconds in zip(precisions, own, strict=True):
        work = f"CBAFed round, ResNet-18, {data}, {precision}"
        yield faster(work, "the plain loop", loop, seconds)


def resnet(repeats: int) -> Iterator[Row]:
    fifth = {"name": "cifar10", "max_train": 10_000, "max_test": 2000}
    return resnet_rounds(repeats, {"dataset": fifth}, "a fifth of CIFAR-10")


def fashion(images: int) -> dict[str, Any]:
    data = {"name": "fashion-mnist", "max_train": images, "max_test": images // 6}
    return {"extends": "cbafed/fashion-mnist", "dataset": data}


def resnet_fashion(repeats: int) -> Iterator[Row]:
    return resnet_rounds(repeats, fashion(12_000), "a fifth of Fashion-MNIST")


def gpu_sized() -> tuple[dict[str, Any], str]:
    """Return the study for a GPU's rows, and its description. A CPU only rehearses them."""
    images = 60_000 if device().type == "cuda" else 600
    return fashion(images), f"{images:,} Fashion-MNIST images"


def replay(repeats: int) -> Iterator[Row]:
    return resnet_rounds(repeats, *gpu_sized())


def rivals(repeats: int) -> Iterator[Row]:
    """Time CBAFed's rivals and FedCor's CNN, after a first round that records their steps."""
    study, data = gpu_sized()
    study = RESNET | study | {"device": device().type}
    cnn = {"extends": "fedcor/cifar10-2spc", "methods": ["random"]}
    cnn |= {"dataset": study["dataset"], "device": device().type}
    studies = {f"{name} round, ResNet-18": study | {"methods": [name]} for name in RIVALS}
    studies["Rand round, FedCor's CNN"] = cnn
    for work, settings in studies.items():
        run = ours.started_run(settings)
        run.advance()
        [seconds] = race(repeats, timer(run.advance))
        yield f"{work}, {data}", f"{seconds:.2f} s"


def strong_view(repeats: int) -> Iterator[Row]:
    """Time the strong views for one pass over a client of SAGE's size."""
    data = {"name": "cifar10", "max_train": 2500, "max_test": 10}
    study = {"dataset": data, "clients": 1, "methods": ["fedavg-upper"], "device": device().type}
    client = ours.started_run(RESNET | study).server.client(0)

    def distort() -> None:
        view = client.strong_view(0)
        for batch in client.batches(0):
            view[batch]

    distort()  # which imports torchvision
    views, steps = race(repeats, timer(distort), timer(partial(client.train_epoch, 0)))
    measured = (
        f"{views / steps:.1%} of ResNet-18's steps on them ({views:.2f} s against {steps:.1f} s)"
    )
    yield "Strong views of 2,500 CIFAR-10 images", measured


def sharing(_: int) -> Iterator[Row]:
    """Time four runs that share a GPU. On a CPU, this shows what further cores give."""
    study = RESNET | {"methods": ["fedavg-upper"]}
    if device().type == "cuda":
        study |= fashion(12_000) | {"rounds": 20}
    else:
        study |= fashion(1200) | {"rounds": 2}
    seconds = []
    for count in (1, 4):
        seeds = {"seeds": list(range(10 * count, 10 * count + 4)), "device": device().type}
        path = ours.write_config(study | seeds, f"sharing-{count}", runs_per_gpu=count)
        seconds.append(ours.workflow_seconds(path, min(count, machine.cores())))
    work = f"Four ResNet-18 runs, {min(4, machine.cores())} at once"
    yield faster(work, "one after another", *seconds)


def cifar(repeats: int) -> Iterator[Row]:
    study = SHARDS | {"extends": "fedcor/cifar10-2spc"}
    method = {"method": "fedcor", "refit_every": 2, "warmup_rounds": 2}
    run = ours.started_run(study | {"methods": [method]})
    loop = plain.random_rounds(run, plain.stock_cnn())
    usual, refit, theirs = race(3 * repeats, timer(run.advance), timer(run.advance), timer(loop))
    own = (49 * usual + refit) / 50  # the paper probes and refits in one round of 50
    yield faster("FedCor round, CIFAR-10", "the plain loop", theirs, own)


def process(repeats: int) -> Iterator[Row]:
    """Measure how FedCor's Gaussian process scales with the number of clients."""

    def fit_and_select(clients: int) -> None:
        rng = np.random.default_rng(0)
        changes = rng.normal(0, 0.1, (11, clients))
        fitted = gp.fit_embeddings(gp.initial_embeddings(15, clients, rng), changes)
        gp.select_clients(fitted, np.full(clients, 1 / clients), 10)

    def megabytes(clients: int) -> float:
        tracemalloc.start()
        fit_and_select(clients)
        peak = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        return peak

    sizes = 1000, 10_000
    timers = [timer(partial(fit_and_select, clients)) for clients in sizes]
    few, many = race(3 * repeats, *timers)
    small, large = map(megabytes, sizes)
    measured = (
        f"from 1,000: {many / few:.1f}× the time ({many * 1000:.0f} ms), "
        f"{large / small:.1f}× the memory ({large:.0f} MB)"
    )
    yield "GP fit and selection, 10,000 clients", measured


def scaling(repeats: int) -> Iterator[Row]:
    def ratio(what: str, one: float, ten: float) -> Row:
        return f"Ten times the {what}", f"{ten / one:.1f}× the time"

    small = RESNET | {"model": "small-cnn", "methods": [KEEP_ALL]}
    runs = [ours.started_run(small | fashion(images)) for images in (6000, 60_000)]
    timers = [timer(run.advance) for run in runs]
    yield ratio("images (small-cnn, 6,000 to 60,000)", *race(repeats, *timers))
    jobs = [ours.ready_job(SHARDS | {"methods": ["fedcor"], "rounds": n}) for n in (100, 1000)]
    short, long = map(ours.measure_step, jobs)
    yield ratio("rounds (a FedCor job, 100 to 1,000)", short.seconds, long.seconds)
    yield "The same jobs' peak memory", f"{short.megabytes:.0f} MB and {long.megabytes:.0f} MB"
    seconds = []
    for count in (2, 20):
        study = SHARDS | {"rounds": 20, "seeds": list(range(100 * count, 101 * count))}
        path = ours.write_config(study, f"runs-{count}")
        seconds.append(ours.workflow_seconds(path, 1))
    yield ratio("runs (the workflow up to its last run, 2 to 20)", *seconds)


def memory(_: int) -> Iterator[Row]:
    """Measure a job that loads all the data and writes checkpoints, but trains on a twentieth."""
    study = RESNET | {"rounds": 6, "local_epochs": 1, "holdout": 0.95, "evaluate_every": 6}
    job = ours.ready_job(study | {"methods": ["fedirm"]})
    peak = ours.measure_step(job).megabytes / 1000
    work = "Peak memory: FedIRM, which keeps most, with ResNet-18 on CIFAR-10"
    yield work, f"{peak:.2f} GB"


def start(repeats: int) -> Iterator[Row]:
    small = ours.ready_job(SHARDS | {"rounds": 0})
    data = {"name": "cifar10", "max_test": 10}  # testing a model is work, not a fixed cost
    large = ours.ready_job(RESNET | {"dataset": data, "methods": ["fedavg-upper"], "rounds": 0})
    partition = Job.read(small.input("partition"))
    for work, job, module in (
        ("a training job with the MLP", small, "train"),
        ("a training job with ResNet-18", large, "train"),
        ("a partition job", partition, "partition"),
    ):
        seconds = median(ours.measure_step(job, module).seconds for _ in range(repeats))
        yield f"Fixed cost of {work}", f"{seconds:.2f} s"


ROWS = {
    "rand": rand,
    "optimisers": optimisers,
    "selectors": selectors,
    "fedcor": fedcor,
    "resnet": resnet,
    "resnet-fashion": resnet_fashion,
    "sharing": sharing,
    "cifar": cifar,
    "replay": replay,
    "rivals": rivals,
    "strong-view": strong_view,
    "process": process,
    "scaling": scaling,
    "memory": memory,
    "start": start,
    "commands": commands,
    "verify": verify,
}


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"some of: {', '.join(ROWS)}")
    parser.add_argument("--data-dir", type=Path, help="a folder to search before downloading")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--device", default="cpu", help="cuda, for the rows with ResNet-18")
    args = parser.parse_args()
    os.environ["DEVICE"] = args.device
    unknown = set(args.rows) - ROWS.keys()
    if unknown:
        parser.error(f"there is no row {min(unknown)}")
    if args.data_dir:
        os.environ["DATA_DIR"] = str(args.data_dir.resolve())
    names = dict.fromkeys(map(describe, [device(), torch.device("cpu")]))
    print(f"{' and '.join(names)}, one thread, torch {torch.__version__}\n")
    print("| Work | Measured |\n|---|---|", flush=True)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for name in args.rows or ROWS:
            with redirect_stdout(sys.stderr):
                rows = list(ROWS[name](args.repeats))
            for work, measured in rows:
                print(f"| {work} | {measured} |", flush=True)


if __name__ == "__main__":
    main()
