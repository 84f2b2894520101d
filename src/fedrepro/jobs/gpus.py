"""This machine's GPUs, found without importing torch, and shared out among jobs."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib import metadata
from itertools import cycle
from math import ceil
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock, Timeout

from fedrepro.jobs.job import Job

MOST_RUNS = 32
"""The most runs that can share a GPU. It has that many lock files."""
CONTEXT_MB = 1000
"""What CUDA and its libraries hold on the GPU, in each process."""
LARGEST_SLICING = 8  # a MIG instance has at least an eighth of its card's memory

version = cache(metadata.version)  # which parses a file, and is asked for each job


@cache
def nvidia_smi(fact: str) -> list[str]:
    """One fact of each GPU in the machine."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={fact}", "--format=csv,noheader,nounits"]
    listing = subprocess.run(query, capture_output=True, text=True)
    return listing.stdout.split() if listing.returncode == 0 else []


def gpus() -> list[str]:
    """The ones that are meant for us, by the names that CUDA knows."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1", "NoDevFiles")]
    # A node's GPUs are not ours unless given, and who installs torch for CPUs wants none.
    if "SLURM_JOB_ID" in os.environ or version("torch").endswith("+cpu"):
        return []
    return nvidia_smi("uuid")


def wanted_device(setting: str) -> str:
    """Where `auto` has a GPU, it must use that, and never the CPU in its place."""
    return setting if setting != "auto" else "cuda" if gpus() else "cpu"


def seats(job: Job) -> int:
    """How many of a GPU's `runs_per_gpu` seats a job takes. Each has a like part of the memory."""
    if job.device == "cpu":
        return 0
    count = job.runs_per_gpu
    if count == 1:
        return 1
    sizes = [int(each) for each in nvidia_smi("memory.total") if each.isdecimal()]
    slices = LARGEST_SLICING if any(name.startswith("MIG-") for name in gpus()) else 1
    needed = job.cost.memory_mb + job.cost.replay_mb + CONTEXT_MB
    return min(ceil(needed * count * slices / min(sizes)), count) if sizes else 1


def lock_of(gpu: str, number: int) -> FileLock:
    """Slurm numbers every job's own GPUs from 0, so a name means something only within one."""
    scope = (os.getenv(name, "") for name in ("SLURM_JOB_ID", "SLURM_STEP_ID"))
    name = "-".join([str(os.getuid()), *scope, gpu.replace("/", "-")])
    return FileLock(Path(gettempdir(), f"fedrepro-gpu-{name}", str(number)), timeout=0)


def take_seats(gpu: str, wanted: int, count: int) -> ExitStack | None:
    """All or none. Seats divide the same locks, whichever `count` another driver has."""
    with ExitStack() as taken:
        for seat in range(count):
            with suppress(Timeout), ExitStack() as locks:
                for number in range(seat, MOST_RUNS, count):
                    locks.enter_context(lock_of(gpu, number))
                taken.enter_context(locks.pop_all())
                if not (wanted := wanted - 1):
                    return taken.pop_all()
    return None


@contextmanager
def own_gpu(job: Job) -> Iterator[None]:
    """Wait for a GPU with room for this job, and hide the rest."""
    with ExitStack() as held:
        for gpu in cycle(gpus() if (wanted := seats(job)) else []):
            if taken := take_seats(gpu, wanted, job.runs_per_gpu):
                held.enter_context(taken)
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                break
            time.sleep(0.1)
        yield
