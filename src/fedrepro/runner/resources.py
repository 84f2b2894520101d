"""Works out what each job asks of a cluster. The cluster's own facts are in slurm.yaml."""

import shutil
import sys
from math import ceil
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, field_validator

from fedrepro.config.reading import validated
from fedrepro.config.yaml_file import read_yaml
from fedrepro.errors import InputError, within
from fedrepro.jobs.job import Job
from fedrepro.paths import ROOT
from fedrepro.settings import Settings

CLUSTER_FILE = Path("slurm.yaml")
SLURM_PROFILE = ROOT / "workflow/profiles/slurm"
SHORT_SECONDS = 90
"""A job that takes no longer on one core is worth neither a GPU nor a submission of its own."""
GPU_GAIN = 15
"""A GPU is taken to be this many times faster, until the doctor has timed one."""
GPU_EXTRA_MB = 2000
SLACK_MINUTES = 3
MINUTES_IN_UNIT = {"m": 1, "h": 60, "d": 1440}


class Cluster(Settings):
    """These are the settings of slurm.yaml, from which each job's request follows."""

    account: str | None = Field(None, coerce_numbers_to_str=True)
    """The account that jobs are charged to. Null: your default."""
    partition: str | None = None
    """The partition for jobs without a GPU. Null: the cluster's default."""
    gpu_partition: str | None = None
    """The partition for jobs with one. Null: the same."""
    time_limit: str = "24h"
    """The longest that a job may run, with a unit: `90m`, `12h` or `2d`."""
    gpus: Literal["auto", "always", "never"] = "auto"
    """Which jobs ask for a GPU. `auto`: those of over 90 s whose `device` may use one."""
    gres: str = Field("gpu:1", pattern=r"^gpu(:[\w.]+)?:1$")
    """How a job asks for its one GPU, such as `gpu:a100:1`."""

    @field_validator("time_limit", mode="before")
    @classmethod
    def _has_unit(cls, typed: object) -> str:
        # YAML reads 12:00:00 as the number 43200, so a bare number could mean anything.
        text = str(typed).replace(" ", "").lower()
        number = text[:-1]
        if not (number.isdecimal() and int(number) > 0 and text[-1] in MINUTES_IN_UNIT):
            raise ValueError("write a whole number with a unit, as in 90m, 12h or 2d.")
        return text

    @classmethod
    def load(cls) -> Self:
        """Read slurm.yaml, or return the defaults if there is none."""
        values = read_yaml(CLUSTER_FILE) if CLUSTER_FILE.exists() else {}
        with within(str(CLUSTER_FILE)):
            return validated(cls, values)

    def uses_gpu(self, job: Job) -> bool:
        """Say whether a job asks for a GPU."""
        if self.gpus != "auto":
            return self.gpus == "always"
        if job.device == "auto":
            return job.cost.seconds > SHORT_SECONDS
        return job.device == "cuda"

    @property
    def limit_minutes(self) -> int:
        unit = self.time_limit[-1]
        return int(self.time_limit[:-1]) * MINUTES_IN_UNIT[unit]

    def seconds(self, job: Job, pack_size: int = 1) -> float:
        """Estimate how long a job takes. At worst, the jobs of a pack take turns at its GPU."""
        if self.uses_gpu(job) and job.device != "cpu":
            alone = job.cost.gpu_seconds or job.cost.seconds / GPU_GAIN
            return pack_size * alone
        return job.cost.seconds

    def round_seconds(self, job: Job, pack_size: int) -> float:
        """Estimate how long one round of a job takes."""
        return self.seconds(job, pack_size) / max(job.cost.rounds, 1)

    def minutes(self, job: Job, attempt: int, pack_size: int = 1) -> int:
        """Ask for twice the estimate and some slack, and double that at each retry."""
        estimate = self.seconds(job, pack_size) / 60
        minutes = ceil((estimate + SLACK_MINUTES) * 2.0**attempt)
        return min(minutes, self.limit_minutes)

    def memory_mb(self, job: Job, attempt: int) -> int:
        """Ask for the estimate, and add half of it at each retry."""
        estimate = job.cost.memory_mb
        if self.uses_gpu(job):
            estimate += GPU_EXTRA_MB
        retries = attempt - 1
        return round(estimate * (1 + retries / 2))

    def gres_of(self, job: Job) -> str:
        return self.gres if self.uses_gpu(job) else ""

    def partition_of(self, job: Job) -> str:
        if self.gpu_partition and self.uses_gpu(job):
            return self.gpu_partition
        return self.partition or ""


def check_submitting() -> None:
    """Refuse --slurm where no job could be submitted."""
    if not shutil.which("sbatch"):
        raise InputError("--slurm needs Slurm's sbatch, which is not on the PATH.")
    if " " in sys.executable:
        raise InputError(
            f"--slurm cannot use {sys.executable}: Snakemake's job scripts break at the space. "
            "Use an environment whose path has none."
        )
