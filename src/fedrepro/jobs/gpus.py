"""Finds this machine's GPUs without importing torch, and shares them out among jobs.

A GPU has `runs_per_gpu` seats, each with an equal part of its memory. A job takes as many as it
needs, by holding their lock files.
"""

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

LOCKS_PER_GPU = 32
"""Each run holds at least one of a GPU's locks, so no more than this many runs can share it."""
CONTEXT_MB = 1000
"""CUDA and its libraries hold this much of the GPU's memory in each process."""
MOST_MIG_SLICES = 8
"""A MIG instance has at least an eighth of its card's memory."""
NO_GPU_NAMES = ("", "-1", "NoDevFiles")
"""In CUDA_VISIBLE_DEVICES, these names stand for no GPU."""

# Finding a package's version parses a file, and it is asked for each job.
version = cache(metadata.version)


@cache
def nvidia_smi(field: str) -> list[str]:
    """Return one of nvidia-smi's fields, such as `uuid`, for each GPU in the machine."""
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", f"--query-gpu={field}", "--format=csv,noheader,nounits"]
    listing = subprocess.run(query, capture_output=True, text=True)
    return listing.stdout.split() if listing.returncode == 0 else []


def gpus() -> list[str]:
    """Return the GPUs that are meant for us, by the names that CUDA knows."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible is not None:
        return [name for name in visible.split(",") if name not in NO_GPU_NAMES]
    # Slurm lists any GPUs that it gives us, and a build of torch for CPUs can use none.
    if "SLURM_JOB_ID" in os.environ or version("torch").endswith("+cpu"):
        return []
    return nvidia_smi("uuid")


def wanted_device(setting: str) -> str:
    """Return `cpu` or `cuda`. Where `auto` has a GPU, it must use that and never fall back."""
    if setting != "auto":
        return setting
    return "cuda" if gpus() else "cpu"


def seats(job: Job) -> int:
    """Return how many of a GPU's seats a job takes."""
    if job.device == "cpu":
        return 0
    if job.runs_per_gpu == 1:
        return 1
    card_sizes_mb = [int(size) for size in nvidia_smi("memory.total") if size.isdecimal()]
    if not card_sizes_mb:
        return 1
    has_mig = any(name.startswith("MIG-") for name in gpus())
    slices = MOST_MIG_SLICES if has_mig else 1
    needed_mb = job.cost.memory_mb + job.cost.replay_mb + CONTEXT_MB
    needed_seats = ceil(needed_mb * job.runs_per_gpu * slices / min(card_sizes_mb))
    return min(needed_seats, job.runs_per_gpu)


def lock_of(gpu: str, number: int) -> FileLock:
    """Return one of a GPU's locks, which raises `Timeout` at once if it is taken."""
    # Slurm numbers every job's own GPUs from 0, so a GPU's name means something only within one.
    slurm_job = os.getenv("SLURM_JOB_ID", "")
    slurm_step = os.getenv("SLURM_STEP_ID", "")
    gpu_name = gpu.replace("/", "-")
    folder = f"fedrepro-gpu-{os.getuid()}-{slurm_job}-{slurm_step}-{gpu_name}"
    return FileLock(Path(gettempdir(), folder, str(number)), timeout=0)


def take_seat(gpu: str, seat: int, seat_count: int) -> ExitStack | None:
    """Return a seat's locks, held, or None if any is taken.

    Seats always divide up the same locks, so drivers with other counts still exclude each other.
    """
    with suppress(Timeout), ExitStack() as locks:
        for number in range(seat, LOCKS_PER_GPU, seat_count):
            locks.enter_context(lock_of(gpu, number))
        return locks.pop_all()
    return None


def take_seats(gpu: str, wanted: int, seat_count: int) -> ExitStack | None:
    """Return the locks of as many seats as are wanted, held, or None if too few are free."""
    taken = 0
    with ExitStack() as locks:
        for seat in range(seat_count):
            seat_locks = take_seat(gpu, seat, seat_count)
            if seat_locks is None:
                continue
            locks.enter_context(seat_locks)
            taken += 1
            if taken == wanted:
                return locks.pop_all()
    return None


@contextmanager
def claiming_gpu(job: Job) -> Iterator[None]:
    """Wait for a GPU with room for a job that wants one, hold its seats, and hide the others."""
    wanted = seats(job)
    candidates = gpus() if wanted else []
    with ExitStack() as held:
        for gpu in cycle(candidates):
            locks = take_seats(gpu, wanted, job.runs_per_gpu)
            if locks:
                held.enter_context(locks)
                os.environ["CUDA_VISIBLE_DEVICES"] = gpu
                break
            time.sleep(0.1)
        yield
