"""Which jobs share a submission to the cluster. Snakemake runs each such pack as a group."""

from collections import defaultdict
from collections.abc import Collection

from fedrepro.jobs.job import Job
from fedrepro.plan.planner import Plan
from fedrepro.plan.status import share_left
from fedrepro.runner.resources import SHORT_SECONDS, Cluster
from fedrepro.store.cache import TRAINING

PACK = "pack-"
"""The name of each pack's group starts with this."""
SHORT_JOBS_IN_A_PACK = 8
LENGTH_RATIO = 2
"""No job in a pack is over this many times as long as another, so that few cores lie idle."""


def packs(jobs: list[Job], plan: Plan, cluster: Cluster, todo: Collection[str]) -> list[list[Job]]:
    """Divide the jobs that train. A pack starts once all its jobs have their inputs."""
    jobs = [job for job in jobs if job.kind in TRAINING]
    seconds = {job.name: seconds_left(job, plan, cluster) for job in jobs}
    packs_of_alike: dict[object, list[list[Job]]] = defaultdict(list)

    def takes(pack: list[Job], job: Job) -> bool:
        is_of_like_length = seconds[job.name] <= LENGTH_RATIO * seconds[pack[0].name]
        return is_of_like_length and len(pack) < pack_size(job, cluster)

    for job in sorted(jobs, key=lambda job: seconds[job.name]):
        traits = job.kind, cluster.uses_gpu(job), pack_size(job, cluster)
        begun = packs_of_alike[*traits, awaits_training(job, todo)]
        if begun and takes(begun[-1], job):
            begun[-1].append(job)
        else:
            begun.append([job])
    return [pack for each in packs_of_alike.values() for pack in each]


def seconds_left(job: Job, plan: Plan, cluster: Cluster) -> float:
    """All short jobs count as equally long."""
    return max(cluster.seconds(job) * share_left(job, plan), SHORT_SECONDS)


def name_of(pack: list[Job]) -> str:
    return f"{PACK}{pack[0].key}"


def pack_size(job: Job, cluster: Cluster) -> int:
    """Jobs share a GPU to keep it busy, and short ones share a submission to spare the queue."""
    if cluster.uses_gpu(job):
        return job.runs_per_gpu
    return SHORT_JOBS_IN_A_PACK if job.cost.seconds <= SHORT_SECONDS else 1


def awaits_training(job: Job, todo: Collection[str]) -> bool:
    """Such a job must not hold back one that could start, least of all if its warm-up fails."""
    return any(name in todo and name.partition("/")[0] in TRAINING for name in job.waits_for)
