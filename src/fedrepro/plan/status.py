"""Tells the user about a whole plan: its data, its damaged files, and the work that is left."""

import textwrap
from collections import Counter

from fedrepro.errors import Damaged, InputError
from fedrepro.jobs.gpus import gpus
from fedrepro.jobs.job import Job
from fedrepro.plan.cost import duration
from fedrepro.plan.destination import earlier_manifest
from fedrepro.plan.planner import Plan
from fedrepro.plan.run_status import reused_from, study_lines
from fedrepro.store.manifest import data_summaries
from fedrepro.store.record import MANIFEST

MEMORY_DOUBT = 2
"""An estimate of memory may be this many times too high."""
NOTED_STATE_MB = 100
"""A plan mentions what a run keeps for its clients from this size on."""
REPORT_SECONDS = 10
"""Starting Snakemake and writing the report take this long."""
STUDY_SECONDS = 2
"""Drawing one study's figures takes this long."""


def describe(plan: Plan) -> str:
    """Return all that `fedrepro plan` prints."""
    unfinished = plan.unfinished()
    lines = [
        *damage_lines(plan),
        *data_lines(plan, plan.targets),
        *study_lines(plan),
        *job_count_lines(unfinished),
        *memory_lines(unfinished),
        estimate_line(plan, plan.targets, plan.manifest.name),
    ]
    return "\n".join(lines)


def damage_lines(plan: Plan) -> list[str]:
    """Return a line for each damaged file that the plan has come across."""
    artifacts = [job.artifact for job in plan.targets + plan.unfinished()]
    paths = [artifact.damage for artifact in artifacts]
    for artifact in artifacts:
        if artifact.job.exists() and not artifact.frozen_job:
            paths.append(artifact.job)
    manifest = plan.config.folder / MANIFEST
    if manifest.exists() and not earlier_manifest(plan.config.folder):
        paths.append(manifest)
    errors = [Damaged(path) for path in paths if path]
    lines = [f"{error.fault}, and will be made again." for error in plan.finder.damage + errors]
    return list(dict.fromkeys(lines))


def data_lines(plan: Plan, targets: list[Job]) -> list[str]:
    """Return lines that say what was read of each data set that the targets use."""
    target_keys = {job.key for job in targets}
    studies = []
    for study in plan.manifest.studies:
        if any(run.key in target_keys for run in study.runs):
            studies.append(study)
    lines = []
    for title, facts in data_summaries(studies):
        lines.append(f"Data: {title}")
        for heading, text in facts.items():
            lines += textwrap.wrap(
                f"{heading}: {text}", 100, initial_indent="  ", subsequent_indent="    "
            )
    return lines


def job_count_lines(jobs: list[Job]) -> list[str]:
    """Return a line that counts the jobs of each kind, if there are any."""
    if not jobs:
        return []
    kinds = Counter(job.kind for job in jobs)
    counts = [f"{count} {kind}" for kind, count in kinds.items()]
    return ["Jobs to run: " + ", ".join(counts)]


# Memory.


def memory_lines(jobs: list[Job]) -> list[str]:
    """Return a line on the job that keeps the most for its clients, if that is much."""
    largest = max(jobs, key=lambda job: job.cost.state_mb, default=None)
    if not largest or largest.cost.state_mb < NOTED_STATE_MB:
        return []
    kept = gigabytes(largest.cost.state_mb)
    needed = gigabytes(largest.cost.memory_mb)
    return [f"Memory: {largest.title} keeps {kept} for its clients, and needs {needed}."]


def check_memory(jobs: list[Job], memory_mb: int) -> None:
    """Refuse a job that cannot fit. What it keeps for its clients is known, the rest estimated."""
    machine = f"this machine has {gigabytes(memory_mb)} of memory"
    for job in jobs:
        if job.cost.state_mb > memory_mb:
            raise InputError(
                f"{job.title} would keep about {gigabytes(job.cost.state_mb)} for its clients, "
                f"and {machine}. Use fewer clients, a smaller model, or a machine with more."
            )
        if job.cost.memory_mb > MEMORY_DOUBT * memory_mb:
            raise InputError(
                f"{job.title} would need roughly {gigabytes(job.cost.memory_mb)}, and "
                f"{machine}. Use a smaller `batch_size`, `image_size` or model, fewer images, or a "
                "machine with more."
            )


def gigabytes(megabytes: float) -> str:
    return f"{megabytes / 1000:,.1f} GB"


# Time and disk.


def estimate_line(plan: Plan, targets: list[Job], title: str) -> str:
    """Return one line on how many of the targets are cached, and on what the rest will take."""
    unfinished = plan.unfinished(targets)
    runs_left = [job for job in unfinished if job.kind == "run"]
    reused = [job for job in targets if reused_from(job, plan)]
    cached = f"{title}: {len(targets) - len(runs_left)} of {len(targets)} runs cached"
    if reused:
        cached += f", {len(reused)} of them reused"
    if not unfinished:
        return f"{cached}."
    return f"{cached}. The rest: {time_and_disk(unfinished, plan)}"


def time_and_disk(jobs: list[Job], plan: Plan) -> str:
    """Say what the jobs will take, on the device that this machine would train them on."""
    disk_mb = sum(job.cost.disk_mb for job in jobs)
    disk = gigabytes(disk_mb) if disk_mb >= 1000 else f"{disk_mb:.0f} MB"
    gpu_jobs = [job for job in jobs if job.device != "cpu"]
    if gpu_jobs and gpus():
        if not all(map(gpu_seconds, gpu_jobs)):
            return f"{disk} of disk. `fedrepro doctor` gives its time on this GPU."
        with_gpu = time_left(jobs, plan, has_gpu=True)
        return f"{with_gpu} with a GPU, one run at a time, and {disk} of disk."

    on_one_core = time_left(jobs, plan, has_gpu=False)
    sentence = f"{on_one_core} on one CPU core, and {disk} of disk."
    if any(map(gpu_seconds, jobs)):  # as on a login node, after the doctor has visited a GPU
        with_gpu = time_left(jobs, plan, has_gpu=True)
        return f"{sentence} With a GPU, one run at a time: {with_gpu}."
    return sentence


def time_left(jobs: list[Job], plan: Plan, has_gpu: bool) -> str:
    """Say how long the rest of the jobs and the report will take, as in `roughly 3 hours`."""
    seconds_of_jobs = []
    for job in jobs:
        seconds = job.cost.seconds
        if has_gpu:
            seconds = gpu_seconds(job) or seconds
        seconds_of_jobs.append(share_left(job, plan) * seconds)
    report = (REPORT_SECONDS + STUDY_SECONDS * len(plan.manifest.studies)) * plan.speeds.slowness
    return f"roughly {duration(report + sum(seconds_of_jobs))}"


def gpu_seconds(job: Job) -> float | None:
    """Return the job's time on a GPU, if it would use one and the doctor has timed that."""
    return None if job.device == "cpu" else job.cost.gpu_seconds


def share_left(job: Job, plan: Plan) -> float:
    """Return the share of a job's rounds that it has yet to train."""
    position = job.working_artifact.position
    share_done = position.round / position.rounds if position else 0
    copy = plan.finder.checkpoints.get(job.name)
    if copy and job.kind == "run" and not job.forced_by:
        share_done = max(share_done, copy.saved_round / max(job.rounds, 1))
    return 1 - share_done
