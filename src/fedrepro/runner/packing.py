"""A pack is a set of jobs that share a submission to the cluster. Snakemake runs it as a group."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from fedrepro.jobs.job import Job
from fedrepro.plan.planner import Plan
from fedrepro.plan.status import share_left
from fedrepro.runner.resources import SHORT_SECONDS, Cluster
from fedrepro.store.cache import TRAINING_KINDS

PACK_PREFIX = "pack-"
"""The name of each pack's group starts with this."""
SHORT_JOBS_IN_A_PACK = 8
LENGTH_RATIO = 2
"""No job in a pack is over this many times as long as another, so that few cores lie idle."""


class PackType(NamedTuple):
    """Jobs can share a pack only if they agree in all of these fields."""

    kind: str
    uses_gpu: bool
    size: int
    awaits_training: bool
    """A job that waits for a warm-up must not hold back others, least of all if that one fails."""


def packs(
    jobs: list[Job], plan: Plan, cluster: Cluster, unfinished: Collection[str]
) -> list[list[Job]]:
    """Divide the jobs that train into packs. A pack starts once all its jobs have their inputs."""
    training_jobs = [job for job in jobs if job.kind in TRAINING_KINDS]
    seconds = {job.name: seconds_left(job, plan, cluster) for job in training_jobs}
    jobs_by_type: dict[PackType, list[Job]] = defaultdict(list)
    for job in sorted(training_jobs, key=lambda job: seconds[job.name]):
        pack_type = PackType(
            kind=job.kind,
            uses_gpu=cluster.uses_gpu(job),
            size=pack_size(job, cluster),
            awaits_training=awaits_training(job, unfinished),
        )
        jobs_by_type[pack_type].append(job)

    all_packs = []
    for pack_type, alike_jobs in jobs_by_type.items():
        all_packs += fill_packs(alike_jobs, pack_type.size, seconds)
    return all_packs


def fill_packs(shortest_first: list[Job], size: int, seconds: dict[str, float]) -> list[list[Job]]:
    """Put each job in the latest pack, or in a new one if that is full or much shorter."""
    filled = [[shortest_first[0]]]
    for job in shortest_first[1:]:
        pack = filled[-1]
        is_of_like_length = seconds[job.name] <= LENGTH_RATIO * seconds[pack[0].name]
        if is_of_like_length and len(pack) < size:
            pack.append(job)
        else:
            filled.append([job])
    return filled


def seconds_left(job: Job, plan: Plan, cluster: Cluster) -> float:
    """Estimate how long a job will still take. All short jobs count as equally long."""
    return max(cluster.seconds(job) * share_left(job, plan), SHORT_SECONDS)


def group_name(pack: list[Job]) -> str:
    return f"{PACK_PREFIX}{pack[0].key}"


def pack_size(job: Job, cluster: Cluster) -> int:
    """Return the most jobs that this job's pack may have.

    Jobs share a GPU to keep it busy, and short ones share a submission to keep the queue short.
    """
    if cluster.uses_gpu(job):
        return job.runs_per_gpu
    if job.cost.seconds <= SHORT_SECONDS:
        return SHORT_JOBS_IN_A_PACK
    return 1


def awaits_training(job: Job, unfinished: Collection[str]) -> bool:
    """Say whether a job waits for a warm-up that is unfinished."""
    for name in job.waits_for:
        kind = name.partition("/")[0]
        if kind in TRAINING_KINDS and name in unfinished:
            return True
    return False
