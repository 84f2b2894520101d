"""Asks Slurm whether it would take a plan's jobs, and has it run the doctor in one of each kind."""

import os
import shlex
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from uuid import uuid4

from fedrepro.errors import InputError
from fedrepro.jobs.job import Job
from fedrepro.plan.cost import duration
from fedrepro.plan.planner import Plan
from fedrepro.runner.resources import CLUSTER_FILE, Cluster, check_submitting
from fedrepro.store.cache import CACHE, TRAINING

ATTEMPTS = 3
VISIT_MINUTES = 15
VISITING = "FEDREPRO_VISITING"
"""Set in the doctor's own jobs, as a node may be unable to submit others."""


def kinds(plan: Plan, cluster: Cluster) -> dict[str, list[Job]]:
    """The jobs by what they ask for. Those with a GPU come first."""
    jobs = [job for job in plan.with_inputs(plan.targets) if job.kind in TRAINING]
    found = {
        "jobs with a GPU": [job for job in jobs if cluster.uses_gpu(job)],
        "jobs without a GPU": [job for job in jobs if not cluster.uses_gpu(job)],
    }
    return {name: jobs for name, jobs in found.items() if jobs}


def request(cluster: Cluster, jobs: list[Job], minutes: int, attempt: int) -> list[str]:
    options = {
        "account": cluster.account,
        "partition": cluster.partition_of(jobs[0]),
        "gres": cluster.gres_of(jobs[0]),
        "time": minutes,
        "mem": max(cluster.memory_mb(job, attempt) for job in jobs),
        "cpus-per-task": max(job.settings["training"]["threads"] for job in jobs),
    }
    return [f"--{name}={value}" for name, value in options.items() if value]


def settings(plan: Plan) -> Iterator[str]:
    check_submitting(plan.config)
    cluster = Cluster.load()
    for name, jobs in kinds(plan, cluster).items():
        minutes = max(cluster.minutes(job, ATTEMPTS) for job in jobs)
        words = request(cluster, jobs, minutes, ATTEMPTS)
        trial = ["sbatch", "--test-only", *words, "--wrap=true"]
        if (answer := subprocess.run(trial, capture_output=True, text=True)).returncode:
            raise InputError(
                f"it would not run the largest of the {name} ({' '.join(words)}): "
                f"{' '.join(answer.stderr.split())}. Compare {CLUSTER_FILE} with `sinfo`."
            )
        slowest = max(jobs, key=cluster.round_seconds)
        if cluster.round_seconds(slowest) > 60 * cluster.limit_minutes:
            raise InputError(
                f"{slowest.title} would never finish, as a round takes roughly "
                f"{duration(cluster.round_seconds(slowest))}. Raise `time_limit`."
            )
        yield f"it would run the {name} ({' '.join(words)})"


def visit(plan: Plan, arguments: list[str]) -> bool:
    """Prints what each job finds, and says whether all was well. The last one's speeds stay."""
    cluster, is_well = Cluster.load(), True
    for name, jobs in kinds(plan, cluster).items():
        print(f"\nWaiting for a node of the {name}.", flush=True)
        title = f"fedrepro-doctor-{uuid4().hex[:8]}"
        log = CACHE / f".{title}.log"
        words = request(cluster, jobs, min(VISIT_MINUTES, cluster.limit_minutes), 1)
        command = shlex.join([sys.executable, "-P", "-m", "fedrepro", "doctor", *arguments])
        words += [f"--job-name={title}", f"--output={log}", "--export=ALL", f"--wrap={command}"]
        try:
            sbatch = ["sbatch", "--wait", "--quiet", *words]
            is_well &= not subprocess.run(sbatch, env=os.environ | {VISITING: "1"}).returncode
        finally:
            subprocess.run(["scancel", "--quiet", f"--name={title}"])
        print(read_once(log), end="", flush=True)
    return is_well


def read_once(log: Path) -> str:
    text = log.read_text("utf-8") if log.exists() else "The job left no output.\n"
    log.unlink(missing_ok=True)
    return text
