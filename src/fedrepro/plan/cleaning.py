"""Finds what the cache holds that no results folder uses."""

from fedrepro.manifest import Manifest
from fedrepro.plan.job import Job
from fedrepro.store import CACHE, RESULTS, Artifact, run_artifact


def unused() -> list[tuple[Job, int]]:
    """Each such job with its size in bytes. What a used run was made from is used too."""
    manifests = [path for path in RESULTS.glob("*/manifest.json") if path.parent != CACHE]
    manifests += RESULTS.glob("published/*/manifest.json")
    studies = [study for path in manifests for study in Manifest.read(path.parent).studies]
    used = {run_artifact(CACHE, run.key).folder for study in studies for run in study.runs}
    jobs = {path.parent: Job.read(Artifact(path.parent)) for path in CACHE.glob("*/*/job.json")}
    used |= {folder for folder in jobs if Artifact(folder).busy}
    used |= {CACHE / name for each in used & jobs.keys() for name in jobs[each].inputs.values()}
    return [
        (job, sum(file.stat().st_size for file in folder.iterdir()))
        for folder, job in sorted(jobs.items())
        if folder not in used
    ]
