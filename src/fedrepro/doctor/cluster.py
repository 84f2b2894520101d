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
from fedrepro.runner.launch import QUIET, run_snakemake
from fedrepro.runner.markers import MARKERS
from fedrepro.runner.packing import packs
from fedrepro.runner.resources import CLUSTER_FILE, SLURM_PROFILE, Cluster, check_submitting
from fedrepro.runner.slurm.commands import one_line
from fedrepro.store.cache import TRAINING_KINDS

LAST_ATTEMPT = 3
"""Each retry asks for more, so this attempt's request is the largest."""
VISIT_MINUTES = 15
VISITING = "FEDREPRO_VISITING"
"""This variable is set in the doctor's own jobs, as a node may be unable to submit others."""


class SlurmRequest(NamedTuple):
    """A request is what a job asks of Slurm. The fields are named as sbatch's options are."""

    account: str | None
    partition: str
    gres: str
    time: int
    mem: int
    cpus_per_task: int

    def as_sbatch_options(self) -> list[str]:
        stated = {name: value for name, value in self._asdict().items() if value}
        return [f"--{name.replace('_', '-')}={value}" for name, value in stated.items()]

    def as_snakemake_resources(self) -> dict[str, str | int]:
        resources = {
            "slurm_account": self.account,
            "slurm_partition": self.partition,
            "gres": self.gres,
            "runtime": self.time,
            "mem_mb": self.mem,
        }
        return {name: value for name, value in resources.items() if value}


def jobs_by_gpu_use(plan: Plan, cluster: Cluster) -> dict[str, list[Job]]:
    """Return the training jobs with a GPU and then those without, each under a title, if any."""
    training_jobs = [job for job in plan.with_inputs(plan.targets) if job.kind in TRAINING_KINDS]
    groups = {
        "jobs with a GPU": [job for job in training_jobs if cluster.uses_gpu(job)],
        "jobs without a GPU": [job for job in training_jobs if not cluster.uses_gpu(job)],
    }
    return {title: jobs for title, jobs in groups.items() if jobs}


def largest_request(cluster: Cluster, all_packs: list[list[Job]], attempt: int) -> SlurmRequest:
    """Return a request that is enough for any of these packs, which all use a GPU or all do not."""
    minutes = []
    memory_mb = []
    cpus = []
    for pack in all_packs:
        minutes += [cluster.minutes(job, attempt, len(pack)) for job in pack]
        memory_mb.append(sum(cluster.memory_mb(job, attempt) for job in pack))
        cpus.append(sum(job.threads for job in pack))
    any_job = all_packs[0][0]
    return SlurmRequest(
        account=cluster.account,
        partition=cluster.partition_of(any_job),
        gres=cluster.gres_of(any_job),
        time=max(minutes),
        mem=max(memory_mb),
        cpus_per_task=max(cpus),
    )


def check_rounds(cluster: Cluster, pack: list[Job]) -> None:
    """Refuse a time limit in which a job could not finish one round."""
    for job in pack:
        seconds = cluster.round_seconds(job, len(pack))
        if seconds > 60 * cluster.limit_minutes:
            raise InputError(
                f"{job.title} would never finish, as a round takes roughly {duration(seconds)}. "
                "Raise `time_limit`."
            )


def check_requests(plan: Plan) -> Iterator[str]:
    """Check that Slurm would take the plan's largest requests, without submitting any."""
    check_submitting()
    cluster = Cluster.load()
    for title, jobs in jobs_by_gpu_use(plan, cluster).items():
        all_packs = packs(jobs, plan, cluster, unfinished=())
        options = largest_request(cluster, all_packs, LAST_ATTEMPT).as_sbatch_options()
        described = f"{title} ({' '.join(options)})"
        trial = ["sbatch", "--test-only", *options, "--wrap=true"]
        answer = subprocess.run(trial, capture_output=True, text=True)
        if answer.returncode:
            raise InputError(
                f"it would not run the largest of the {described}: "
                f"{one_line(answer.stderr)}. Compare {CLUSTER_FILE} with `sinfo`."
            )
        for pack in all_packs:
            check_rounds(cluster, pack)
        yield f"it would run the {described}"


def visit_nodes(plan: Plan, arguments: list[str]) -> bool:
    """Run the doctor on a node of each kind, and say whether all was well.

    The speeds that stay are those of the last node.
    """
    cluster = Cluster.load()
    command = ["env", f"{VISITING}=1", sys.executable, "-P", "-m", "fedrepro", "doctor", *arguments]
    minutes = min(VISIT_MINUTES, cluster.limit_minutes)
    results = []
    for title, jobs in jobs_by_gpu_use(plan, cluster).items():
        print(f"\nWaiting for a node of the {title}.", flush=True)
        packs_of_one = [[job] for job in jobs]
        request = largest_request(cluster, packs_of_one, attempt=1)._replace(time=minutes)
        results.append(run_on_a_node(command, request))
    return all(results)


def run_on_a_node(command: list[str], request: SlurmRequest) -> bool:
    """Run a command through workflow/doctor.smk, print its output, and say whether it succeeded."""
    MARKERS.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=MARKERS, prefix="doctor.") as scratch:  # where nodes see it
        folder = MARKERS / Path(scratch).name
        log = folder / "log.txt"
        config_path = folder / "config.json"
        config = {
            "command": command,
            "log": str(log),
            "marker": str(folder / "done"),
            "threads": request.cpus_per_task,
            "resources": request.as_snakemake_resources(),
        }
        write_json(config_path, config)
        options = ["--snakefile", str(ROOT / "workflow/doctor.smk")]
        options += ["--configfile", str(config_path)]
        options += ["--profile", str(SLURM_PROFILE)]
        options += ["--workflow-profile", str(ROOT / "profiles/default")]
        exit_code, _ = run_snakemake([*options, "--retries", "0", "--nolock", *QUIET])
        if log.exists():
            print(log.read_text("utf-8"), end="")
        else:
            print("The job left no output.")
    return exit_code == 0
