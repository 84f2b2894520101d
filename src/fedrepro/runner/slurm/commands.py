"""Runs Slurm's commands, and interprets their answers."""

import os
import re
import subprocess
from contextlib import suppress

from snakemake_executor_plugin_slurm.validation import validate_or_get_slurm_job_id

TIMEOUT_SECONDS = 120
NO_ANSWER = re.compile(
    "Unable to contact slurm controller|Socket timed out|Zero Bytes were transmitted"
    "|in standby mode|Resource temporarily unavailable"
)
SUBMIT_LIMIT = re.compile(r"\wSubmitJob")
"""This pattern matches the name of any limit on submitted jobs, like AssocGrpSubmitJobsLimit."""
LIMIT_ON_ONE_USER = re.compile("AssocMaxSubmitJobLimit|QOSMaxSubmitJobPerUserLimit")
CLUSTER_VARIABLES = ("SLURM_CONF", "SLURM_CLUSTERS", "SLURM_JWT")
"""Slurm's commands need these variables to reach the cluster."""
DRIVERS_JOB = os.getenv("SLURM_JOB_ID")
"""The driver may itself run in a Slurm job, which then has this id."""


class NoAnswer(Exception):
    """The controller is down, or too busy to answer."""


class NoRoom(Exception):
    """A limit on submitted jobs is reached, so this one must wait until another has ended."""


class Refused(Exception):
    """Slurm will not take this job, however long it waits."""


def leave_own_job() -> None:
    """Drop the variables of the job that the driver is in, which its own jobs would inherit."""
    if not DRIVERS_JOB:
        return
    for name in list(os.environ):
        if name.startswith("SLURM_") and not name.startswith(CLUSTER_VARIABLES):
            del os.environ[name]


def squeue(field: str, *filters: str) -> dict[str, str]:
    """Return one of squeue's fields, by the id of each job that passes these filters."""
    # Without --all, only root sees the jobs of a hidden partition.
    command = ["squeue", "--all", "--noheader", "--array", f"--format=%i {field}", *filters]
    try:
        listing = subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise NoAnswer(error) from error
    if listing.returncode:
        raise NoAnswer(one_line(listing.stderr))
    return dict(line.split(maxsplit=1) for line in listing.stdout.splitlines())


def states(name: str) -> dict[str, str]:
    """Return the state of each job of this name, by its id."""
    return squeue("%T", "--states=all", f"--name={name}")


def queued_job(name: str, comment: str) -> str | None:
    """Return the id of the waiting or running job with this name and comment, if there is one."""
    comments = squeue("%k", "--states=PENDING,RUNNING", f"--name={name}")
    for job_id, job_comment in comments.items():
        if job_comment == comment:
            return job_id
    return None


def submit(command: str, script: str) -> str:
    """Hand a script to this `sbatch` command, and return the new job's id."""
    with suppress(Refused, NoRoom):
        return sbatch(command, script)
    # Only a second answer counts, from a controller that is seen to be up.
    jobs_that_will_end = squeue("%T", f"--user={os.getuid()}").keys() - {DRIVERS_JOB}
    try:
        return sbatch(command, script)
    except NoRoom as error:
        if LIMIT_ON_ONE_USER.search(str(error)) and not jobs_that_will_end:
            raise Refused(error) from error  # a limit of 0 is how clusters close an account
        raise


def sbatch(command: str, script: str) -> str:
    """Run an `sbatch` command once. Return the job's id, or raise what its complaint means."""
    answer = subprocess.run(command, shell=True, input=script, capture_output=True, text=True)
    if not answer.returncode:
        first_field = answer.stdout.strip().partition(";")[0]
        return str(validate_or_get_slurm_job_id(first_field, answer.stdout))
    complaint = one_line(answer.stderr)
    if NO_ANSWER.search(complaint):
        raise NoAnswer(complaint)
    if SUBMIT_LIMIT.search(complaint):
        raise NoRoom(complaint)
    raise Refused(complaint)


def one_line(text: str) -> str:
    return " ".join(text.split())
