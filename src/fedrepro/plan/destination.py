"""A plan's results folder: whether it may be written, and what is put there before any job runs."""

import shlex
from contextlib import suppress
from pathlib import Path

from fedrepro.errors import Damaged, InputError
from fedrepro.paths import config_file
from fedrepro.plan.planner import Plan
from fedrepro.store.cache import CACHE, Artifact, Result, optional
from fedrepro.store.folder import reserve
from fedrepro.store.integrity import first_difference, read_rows
from fedrepro.store.manifest import Manifest, is_results_folder


def earlier_manifest(folder: Path) -> Manifest | None:
    with suppress(Damaged):
        return Manifest.read(folder) if is_results_folder(folder) else None
    return None


def check_destination(plan: Plan, tables: bool = True) -> None:
    """Refuse a folder that is another's, or whose damaged tables are some runs' only copy."""
    config = plan.config
    reserve(config.folder)
    if earlier := earlier_manifest(config.folder):
        name = earlier.config or shlex.split(earlier.command)[-1]
        if (owner := config_file(name)).exists() and not owner.samefile(config.path):
            raise InputError(
                f"{config.folder} holds the results of {name}. Give {plan.manifest.config} a "
                f"`name` of its own, as in `name: {config.settings.name}-2`."
            )
    if tables:
        plan.finder.folder.check_tables()


def holds_all_results(plan: Plan) -> bool:
    """Whether the folder is of this plan, and has collected just the runs that have finished."""
    finder, runs = plan.finder, [job for job in plan.jobs.values() if job.kind == "run"]
    records = {
        job.key: finder.elsewhere[job.name].record for job in filter(plan.is_elsewhere, runs)
    }
    records |= {job.key: optional(job.artifact.record) for job in runs if job.artifact.complete}
    manifest = optional(plan.config.folder / "manifest.json")
    return manifest == plan.manifest.model_dump(mode="json") and records == finder.folder.collected


def open_destination(plan: Plan) -> None:
    """Say what the folder is about to hold, and hand it the runs that are reused."""
    finder, folder = plan.finder, plan.config.folder
    plan.manifest.write(folder)
    for job in plan.unfinished([job for job in plan.jobs.values() if job.kind == "run"]):
        starts = (CACHE / name for name in job.needs.values())
        if not job.artifact.job.exists() and any(map(Path.exists, starts)):
            job.freeze()  # so that `clean` keeps what it will start from
    for job in filter(plan.is_elsewhere, plan.jobs.values()):
        result = finder.elsewhere[job.name]
        if job.kind != "run":
            continue
        if job.name not in finder.borrowed:
            mend(job.artifact, result)
            continue
        kept = {n: path for n, path in result.files.items() if n in ("details.npz", "scores.json")}
        Result(result.record, result.rows, kept).save(finder.folder.unlisted(job.key))
        finder.copy_weights(job)


def mend(artifact: Artifact, result: Result) -> None:
    """A damaged run in the cache, from the folder's copy if that is of the same weights."""
    with suppress(Damaged):
        if artifact.damage and (
            optional(artifact.record) == result.record
            or not first_difference(result.rows, read_rows(artifact.rounds))
        ):
            result.save(artifact)
