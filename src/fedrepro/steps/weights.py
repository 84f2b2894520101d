"""Fetch a model's pretrained weights."""

from hashlib import sha256
from pathlib import Path
from typing import Any

from fedrepro.data.pretrained import fetch_weights
from fedrepro.plan.job import Job
from fedrepro.steps.harness import commanded, perform


def weights(job: Job) -> dict[str, Any]:
    data_dir = Path(job.local["data_dir"]) if job.local["data_dir"] else None
    fetch_weights(job.settings["name"], data_dir, job.artifact.weights)
    return {"sha256": sha256(job.artifact.weights.read_bytes()).hexdigest()}


if __name__ == "__main__":
    with commanded() as job:
        perform(job, weights)
