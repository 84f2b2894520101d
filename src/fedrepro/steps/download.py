"""Find or download a data set, verify it, and note where it is."""

from pathlib import Path

from fedrepro.data import catalog
from fedrepro.data.spec import DataSpec
from fedrepro.files import write_text
from fedrepro.jobs.execution import run_step
from fedrepro.jobs.job import Job
from fedrepro.store.cache import CACHE


def download(job: Job) -> None:
    data_dir = Path(job.local["data_dir"]) if job.local["data_dir"] else None
    source = catalog.fetch(DataSpec(**job.local["dataset"]), data_dir, CACHE / "downloads")
    write_text(job.artifact.source_files, str(source))


if __name__ == "__main__":
    run_step(download)
