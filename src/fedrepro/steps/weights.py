"""Fetch a model's pretrained weights."""

from typing import Any

from fedrepro.data.download.pretrained import fetch_weights
from fedrepro.errors import InputError
from fedrepro.files import checksum
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import perform, run_step


def download_weights(job: Job) -> dict[str, Any]:
    """Store the job's weights, and return the facts for its record."""
    fetch_weights(job.settings["name"], job.data_dir, job.artifact.weights)
    sha256 = checksum(job.artifact.weights)
    if job.weights_file is not None and job.weights_file != sha256:
        raise InputError(
            "The weights changed after this job was planned. Run the same command again."
        )
    return {"sha256": sha256}


if __name__ == "__main__":
    run_step(lambda job: perform(job, download_weights))
