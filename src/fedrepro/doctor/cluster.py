"""Asks Slurm whether it would take a plan's jobs, and has it run the doctor in one of each kind."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from fedrepro.errors import InputError
from fedrepro.files import write_json
from fedrepro.jobs.job import Job
from fedrepro.paths import ROOT
from fedrepro.plan.cost import duration
from fedrepro.plan.planner import Plan
from fedrepro.runner.launch import QUIET, snakemake
from fedrepro.runner.markers import MARKERS
from fedrepro.runner.packing import packs
from fedrepro.runner.resources import CLUSTER_FILE, SLURM_PROFILE, Cluster, check_submitting
from fedrepro.runner.slurm_commands import one_line
from fedrepro.store.cache import TRAINING

ATTEMPTS = 3
VISIT_MINUTES = 15
VISITING = "FEDREPRO_VISITING"
"""Set in the doctor's own jobs, as a node may be unable to submit others."""


class Request(NamedTuple):
    """The fields are named as sbatch's options are."""

    account: str | None
    partition: str
    gres: str
    time: int
    mem: int
    cpus_per_task: int

    @property
    def options(self) -> list[str]:
        stated = {name: value for name, value in self._asdict().items() if value}
        return [f"--{name.replace('_', '-')}={value}" for name, value in stated.items()]

    @property
    def resources(self) -> dict[str, str | int]:
        named = {
            "slurm_account": self.account,
            "slurm_partition": self.partition,
            "gres": self.gres,
            "runtime": self.time,
            "mem_mb": self.mem,
        }
        return {name: value for name, value in named.items() if value}


def kinds(plan: Plan, cluster: Cluster) -> dict[str, list[Job]]:
    """Sort the jobs by what they ask for. Those with a GPU come first."""
    jobs = [job for job in plan.with_inputs(plan.targets) if job.kind in TRAINING]
    found = {
        "jobs with a GPU": [job for job in jobs if cluster.uses_gpu(job)],
        "jobs without a GPU": [job for job in jobs if not cluster.uses_gpu(job)],
    }
    return {name: jobs for name, jobs in found.items() if jobs}


def largest_request(cluster: Cluster, packed: list[list[Job]], attempt: int) -> Request:
    any_job = packed[0][0]
    return Request(
        cluster.account,
        cluster.partition_of(any_job),
        cluster.gres_of(any_job),
        time=max(cluster.minutes(job, attempt, len(pack)) for pack in packed for job in pack),
        mem=max(sum(cluster.memory_mb(job, attempt) for job in pack) for pack in packed),
        cpus_per_task=max(sum(job.threads for job in pack) for pack in packed),
    )


def check_rounds(cluster: Cluster, pack: list[Job]) -> None:
    for job in pack:
        if (seconds := cluster.round_seconds(job, len(pack))) > 60 * cluster.limit_minutes:
            raise InputError(
                f"{job.title} would never finish, as a round takes roughly {duration(seconds)}. "
                "Raise `time_limit`."
            )


def settings(plan: Plan) -> Iterator[str]:
    check_submitting()
    cluster = Cluster.load()
    for name, jobs in kinds(plan, cluster).items():
        packed = packs(jobs, plan, cluster, todo=())
        options = largest_request(cluster, packed, ATTEMPTS).options
        trial = ["sbatch", "--test-only", *options, "--wrap=true"]
        if (answer := subprocess.run(trial, capture_output=True, text=True)).returncode:
            raise InputError(
                f"it would not run the largest of the {name} ({' '.join(options)}): "
                f"{one_line(answer.stderr)}. Compare {CLUSTER_FILE} with `sinfo`."
            )
        for pack in packed:
            check_rounds(cluster, pack)
        yield f"it would run the {name} ({' '.join(options)})"


def visit(plan: Plan, arguments: list[str]) -> bool:
    """Print what each job finds, and say whether all was well. The last one's speeds stay."""
    cluster, is_well = Cluster.load(), True
    command = ["env", f"{VISITING}=1", sys.executable, "-P", "-m", "fedrepro", "doctor", *arguments]
    for name, jobs in kinds(plan, cluster).items():
        print(f"\nWaiting for a node of the {name}.", flush=True)
        request = largest_request(cluster, [[job] for job in jobs], attempt=1)
        minutes = min(VISIT_MINUTES, cluster.limit_minutes)
        is_well &= run_on_a_node(command, request._replace(time=minutes))
    return is_well


def run_on_a_node(command: list[str], request: Request) -> bool:
    MARKERS.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=MARKERS, prefix="doctor.") as scratch:  # where nodes see it
        folder = MARKERS / Path(scratch).name
        log, config = folder / "log.txt", folder / "config.json"
        files = {"log": str(log), "marker": str(folder / "done")}
        asked = {"threads": request.cpus_per_task, "resources": request.resources}
        write_json(config, {"command": command, **files, **asked})
        words = ["--snakefile", ROOT / "workflow/doctor.smk", "--configfile", config]
        words += ["--profile", SLURM_PROFILE, "--workflow-profile", ROOT / "profiles/default"]
        code, _ = snakemake([*map(str, words), "--retries", "0", "--nolock", *QUIET])
        print(log.read_text("utf-8") if log.exists() else "The job left no output.\n", end="")
    return not code
