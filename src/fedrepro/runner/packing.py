"""Which jobs share a submission to the cluster. Snakemake runs each such pack as a group."""

from collections import defaultdict
from collections.abc import Collection, Iterator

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

    def seconds(job: Job) -> float:
        return max(cluster.seconds(job) * share_left(job, plan), SHORT_SECONDS)

    alike: dict[object, list[Job]] = defaultdict(list)
    for job in sorted(jobs, key=seconds):
        if job.kind in TRAINING:
            size = pack_size(job, cluster)
            alike[job.kind, cluster.uses_gpu(job), size, awaits_training(job, todo)].append(job)

    def divided(jobs: list[Job]) -> Iterator[list[Job]]:
        pack: list[Job] = []
        for job in jobs:
            is_full = len(pack) == pack_size(job, cluster)
            if pack and (is_full or seconds(job) > LENGTH_RATIO * seconds(pack[0])):
                yield pack
                pack = []
            pack.append(job)
        yield pack

    return [pack for each in alike.values() for pack in divided(each)]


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
