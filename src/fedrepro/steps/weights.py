"""Fetch a model's pretrained weights."""

from typing import Any

from fedrepro.data.download.pretrained import fetch_weights
from fedrepro.errors import InputError
from fedrepro.files import checksum
from fedrepro.jobs.execution import perform, run_step
from fedrepro.jobs.job import Job


def weights(job: Job) -> dict[str, Any]:
    fetch_weights(job.settings["name"], job.data_dir, job.artifact.weights)
    if job.weights_file not in (None, sha256 := checksum(job.artifact.weights)):
        raise InputError(
            "The weights changed after this job was planned. Run the same command again."
        )
    return {"sha256": sha256}


if __name__ == "__main__":
    run_step(lambda job: perform(job, weights))
