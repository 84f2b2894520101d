"""Deal a data set's training images to clients."""

from typing import Any

from fedrepro.data.partition import UNUSED, PartitionSettings, make_partition
from fedrepro.data.prepared import Prepared
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import perform, run_step, say


def partition(job: Job) -> dict[str, Any]:
    """Store the job's partition, and return the facts for its record."""
    data = Prepared.load(job.input("data").folder)
    settings = PartitionSettings(**job.settings["partition"])
    dealt = make_partition(
        data, settings, job.settings["seed"], every_label=job.keeps_every_label, dealing=job.dealing
    )
    dealt.save(job.artifact.folder)
    unused = int((dealt.owners == UNUSED).sum())
    if unused:
        why = "are dealt to no client" if job.dealing else "fill no shard"
        say(job, f"{unused} images {why} or have no label, and are left over")
    return {"clients": len(dealt.labelled), "unused_images": unused}


if __name__ == "__main__":
    run_step(lambda job: perform(job, partition))
