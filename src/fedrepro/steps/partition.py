"""Deal a data set's training images to clients."""

from typing import Any

from fedrepro.data.partition import UNUSED, PartitionSettings, make_partition
from fedrepro.data.prepared import Prepared
from fedrepro.jobs.execution import perform, run_step, say
from fedrepro.jobs.job import Job


def partition(job: Job) -> dict[str, Any]:
    data = Prepared.load(job.input("data").folder)
    settings = PartitionSettings(**job.settings["partition"])
    made = make_partition(data, settings, job.settings["seed"], every_label=job.keeps_every_label)
    made.save(job.artifact.folder)
    if unused := int((made.owners == UNUSED).sum()):
        say(job, f"{unused} images fill no shard or have no label, and are left over")
    return {"clients": len(made.labelled), "unused_images": unused}


if __name__ == "__main__":
    run_step(lambda job: perform(job, partition))
