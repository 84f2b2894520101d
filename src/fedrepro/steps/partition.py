"""Deal a data set's training images to clients."""

from typing import Any

from fedrepro.data.partition import UNUSED, PartitionSettings, make_partition
from fedrepro.data.prepared import Prepared
from fedrepro.jobs.execution import perform, run_step, say
from fedrepro.jobs.job import Job


def partition(job: Job) -> dict[str, Any]:
    data = Prepared.load(job.input("data").folder)
    settings = PartitionSettings(**job.settings["partition"])
    seed, dealing = job.settings["seed"], job.dealing
    made = make_partition(data, settings, seed, every_label=job.keeps_every_label, dealing=dealing)
    made.save(job.artifact.folder)
    if unused := int((made.owners == UNUSED).sum()):
        why = "are dealt to no client" if dealing else "fill no shard"
        say(job, f"{unused} images {why} or have no label, and are left over")
    return {"clients": len(made.labelled), "unused_images": unused}


if __name__ == "__main__":
    run_step(lambda job: perform(job, partition))
