"""This machine's GPUs, found without importing torch, and shared out one to a job."""

import fcntl
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import IO


def gpus() -> list[str]:
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listing = subprocess.run(query, capture_output=True, text=True)
    return listing.stdout.split() if listing.returncode == 0 else []


def claim_gpu(device: str) -> IO[str] | None:
    """Wait for a GPU that no other job has, and hide the rest. Closing the result frees it."""
    if device == "cpu":
        return None
    if device == "auto" and "SLURM_JOB_ID" in os.environ:
        os.environ.setdefault("CUDA_VISIBLE_DEVICES", "")  # a node's GPUs are not ours unless given
    # Slurm numbers every job's own GPU 0, so a batch job has nothing to share out.
    names = gpus() if "SLURM_STEP_ID" not in os.environ or len(gpus()) > 1 else []
    while names:
        for name in names:
            lock = Path(
                tempfile.gettempdir(), f"fedrepro-{os.getuid()}-gpu-{name.replace('/', '-')}"
            )
            file = lock.open("w")
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.close()
            else:
                os.environ["CUDA_VISIBLE_DEVICES"] = name
                return file
        time.sleep(1)
    return None
