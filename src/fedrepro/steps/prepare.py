"""Turn a data set's files into arrays."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fedrepro.data import catalog
from fedrepro.data.prepared import Prepared
from fedrepro.errors import InputError
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import perform, run_step, say
from fedrepro.store.cache import MEMO


def prepare(job: Job) -> dict[str, Any]:
    """Store the job's data set as arrays, and return the facts for its record."""
    assert job.dataset
    spec = job.dataset
    folder = job.artifact.folder
    source = Path(job.artifact.source_files.read_text(encoding="utf-8"))
    job.artifact.source_files.unlink()  # after a failure, the files are looked for again
    catalog.prepare(spec, source, MEMO, folder, job.settings.get("sides", (0, 0)))
    check_unchanged(job)
    if catalog.resizes_images(spec):
        from fedrepro.data.contact_sheet import draw_contact_sheet  # matplotlib is slow to import

        draw_contact_sheet(Prepared.load(folder), job.artifact.contact_sheet)
        say(job, f"see how the images look to the model in {job.artifact.contact_sheet}")
    return {"libraries": {"pillow": version("pillow")}}


def check_unchanged(job: Job) -> None:
    """Refuse data that is no longer what the job's key was made from."""
    assert job.dataset
    summary = catalog.summary(job.dataset, MEMO)
    planned_groups = job.settings.get("groups", summary.implied_groups)
    is_regrouped = planned_groups != summary.implied_groups
    if is_regrouped or catalog.identify(job.dataset, summary) != job.settings["dataset"]:
        advice = "Run the same command again."
        if job.dataset.arrays:
            advice += " If that recurs, a `load()` differs by process, as a loop over a set does."
        raise InputError(f"The data changed after this job was planned. {advice}")


if __name__ == "__main__":
    run_step(lambda job: perform(job, prepare))
