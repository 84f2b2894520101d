"""This machine's GPUs, found without importing torch, and shared out one to a job."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import cycle
from pathlib import Path
from tempfile import gettempdir

from filelock import FileLock, Timeout


def gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True)
    return listing.stdout.split() if listing.returncode == 0 else []


@contextmanager
def own_gpu(device: str) -> Iterator[None]:
    """Wait for a GPU that no other job has, and hide the rest."""
    if device == "auto" and "SLURM_JOB_ID" in os.environ:
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # a node's GPUs are not ours unless given
    names = [] if device == "cpu" else gpus()
    # Slurm numbers every job's own GPU 0, so a batch job has nothing to share out.
    shared = names if "SLURM_STEP_ID" not in os.environ or len(names) > 1 else []
    with ExitStack() as held:
        for name in cycle(shared):
            path = Path(gettempdir(), f"fedrepro-{os.getuid()}-gpu-{name.replace('/', '-')}")
            with suppress(Timeout):
                held.enter_context(FileLock(path, timeout=0.1))
                os.environ["CUDA_VISIBLE_DEVICES"] = name
                break
        yield
