"""Deal a data set's training images to clients."""

from typing import Any

from fedrepro.data.partition import UNUSED, PartitionSettings, make_partition
from fedrepro.data.prepared import UNLABELLED, Prepared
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
        say(job, f"{unused} images {why_unused(job, data, settings)}, and are left over")
    return {"clients": len(dealt.labelled), "unused_images": unused}


def why_unused(job: Job, data: Prepared, settings: PartitionSettings) -> str:
    """Return the reasons for which this partition can leave an image out."""
    reasons = []
    if settings.labelled_images != "all":
        reasons.append(f"exceed `labelled_images: {settings.labelled_images}`")
    if job.dealing:
        reasons.append("are dealt to no client")
    elif settings.partition == "shards":
        reasons.append("fill no shard")
    if UNLABELLED in data.train_labels and not settings.has_few_labels:
        reasons.append("have no label")
    return " or ".join(reasons) or "are dealt to no client"


if __name__ == "__main__":
    run_step(lambda job: perform(job, partition))
