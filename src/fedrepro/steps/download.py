"""Find or download a data set, verify it, and note where it is."""

from fedrepro.data import catalog
from fedrepro.files import write_text
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import run_step
from fedrepro.store.cache import CACHE


def download(job: Job) -> None:
    assert job.dataset
    source = catalog.fetch(job.dataset, job.data_dir, CACHE / "downloads")
    write_text(job.artifact.source_files, str(source))


if __name__ == "__main__":
    run_step(download)
