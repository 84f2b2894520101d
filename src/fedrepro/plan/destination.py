"""Checks that a plan may write its results folder, and prepares that once the data is good."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fedrepro.errors import Damaged, InputError
from fedrepro.jobs.job import Job
from fedrepro.paths import config_file
from fedrepro.plan.planner import Plan
from fedrepro.store.cache import CACHE, Artifact
from fedrepro.store.manifest import Manifest, is_results_folder
from fedrepro.store.rounds import first_difference, rows_of_csv
from fedrepro.store.sealed import EndedRun
from fedrepro.store.stored_copy import CheckpointCopy


def earlier_manifest(folder: Path) -> Manifest | None:
    """Return the manifest that the folder has now, if that is ours and is whole."""
    with suppress(Damaged):
        if is_results_folder(folder):
            return Manifest.read(folder)
    return None


def check_destination(plan: Plan) -> None:
    """Refuse a folder that is someone else's, or another configuration's."""
    config = plan.config
    plan.finder.folder.check_is_ours()
    plan.finder.folder.check_upgrade()
    earlier = earlier_manifest(config.folder)
    if not (earlier and earlier.config):
        return
    owner = config_file(earlier.config)
    if not owner.exists():
        return
    is_same_file = config.path.exists() and owner.samefile(config.path)
    if not is_same_file:
        raise InputError(
            f"{config.folder} holds the results of {earlier.config}. Give {plan.manifest.config} "
            f"a `name` of its own, as in `name: {config.settings.name}-2`."
        )


def holds_all_results(plan: Plan) -> bool:
    """Return whether the folder is of this plan, and has sealed just the runs that have ended."""
    if earlier_manifest(plan.config.folder) != plan.manifest:
        return False
    sealed = plan.finder.sealed_records
    return all(sealed.get(run.key) == plan.finder.record_of(run) for run in plan.runs)


def prepare_destination(plan: Plan) -> None:
    """Write down what the folder is about to hold, and hand it the runs that are reused."""
    folder = plan.finder.folder
    folder.upgrade()
    plan.manifest.write(folder.path)
    protect_inputs(plan)
    take_stand_ins(plan)
    take_reused_checkpoints(plan)


def protect_inputs(plan: Plan) -> None:
    """See that each unfinished job's job.json names its stored inputs, which `clean` then keeps."""
    for job in plan.unfinished(plan.runs):
        if job.artifact.busy or not has_unprotected_input(job):
            continue
        frozen = job.artifact.frozen_job
        if frozen:  # it may be waiting in a queue, for a command that forced it
            job = replace(job, forced_by=frozen.again)
        job.freeze()


def has_unprotected_input(job: Job) -> bool:
    """Return whether a job has a stored input whose key its job.json lacks."""
    folders = [CACHE / name for name in job.input_folders.values()]
    stored_keys = {folder.name for folder in folders if folder.exists()}
    named_keys = {Path(name).name for name in job.artifact.needs.values()}
    return not stored_keys <= named_keys


def take_stand_ins(plan: Plan) -> None:
    """Give the folder the runs that are borrowed, and mend the cache from the runs that it has."""
    finder = plan.finder
    for run in filter(plan.has_stand_in, plan.runs):
        stand_in = finder.stand_ins[run.name]
        if stand_in.is_borrowed:
            finder.folder.put(stand_in.read_run())
            finder.copy_weights(run)
        elif run.artifact.damage:
            mend(run.artifact, stand_in.read_run())


def take_reused_checkpoints(plan: Plan) -> None:
    """Give the folder its runs' reused checkpoints, so that publishing it again loses no rounds."""
    listed = set(plan.manifest.keys)
    for copy in plan.finder.checkpoints.values():
        if isinstance(copy, CheckpointCopy) and copy.is_reused and copy.run_key in listed:
            run = copy.folder.unfinished(copy.run_key)
            if run:
                plan.finder.folder.put_if_further(run)


def mend(damaged: Artifact, good: EndedRun) -> None:
    """Restore a damaged run in the cache from a good copy, if that is of the same weights."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        if damaged.training_record == good.record or has_same_rounds(damaged, good):
            damaged.restore(good)


def has_same_rounds(artifact: Artifact, run: EndedRun) -> bool:
    cached_rows = rows_of_csv(artifact.rounds.read_bytes())
    return not first_difference(run.rows(), cached_rows)
