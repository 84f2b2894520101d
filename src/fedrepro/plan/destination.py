"""A plan's results folder: whether it may be written, and what is put there before any job runs."""

from contextlib import suppress
from pathlib import Path

from fedrepro.errors import Damaged, InputError
from fedrepro.paths import config_file
from fedrepro.plan.finder import Found
from fedrepro.plan.planner import Plan
from fedrepro.store.cache import CACHE, Artifact
from fedrepro.store.copies import CheckpointCopy
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.manifest import Manifest, is_results_folder
from fedrepro.store.rounds import first_difference, rows_of_csv


def earlier_manifest(folder: Path) -> Manifest | None:
    with suppress(Damaged):
        return Manifest.read(folder) if is_results_folder(folder) else None
    return None


def check_destination(plan: Plan) -> None:
    """Refuse a folder that is someone else's, or another configuration's."""
    config = plan.config
    plan.finder.folder.reserve()
    plan.finder.folder.check_upgrade()
    earlier = earlier_manifest(config.folder)
    if not (earlier and earlier.config):
        return
    owner = config_file(earlier.config)
    is_its_own = owner.exists() and config.path.exists() and owner.samefile(config.path)
    if owner.exists() and not is_its_own:
        raise InputError(
            f"{config.folder} holds the results of {earlier.config}. Give {plan.manifest.config} "
            f"a `name` of its own, as in `name: {config.settings.name}-2`."
        )


def holds_all_results(plan: Plan) -> bool:
    """Whether the folder is of this plan, and has sealed just the runs that have ended."""
    if earlier_manifest(plan.config.folder) != plan.manifest:
        return False
    sealed = plan.finder.sealed
    return all(sealed.get(run.key) == plan.finder.record(run) for run in plan.runs)


def open_destination(plan: Plan) -> None:
    """Say what the folder is about to hold, and hand it the runs that are reused."""
    finder, folder = plan.finder, plan.finder.folder
    folder.upgrade()
    plan.manifest.write(folder.path)
    for job in plan.unfinished(plan.runs):
        starts = (CACHE / name for name in job.needs.values())
        if not job.artifact.job.exists() and any(map(Path.exists, starts)):
            job.freeze()  # so that `clean` keeps what it will start from
    for run in filter(plan.is_elsewhere, plan.runs):
        found = finder.elsewhere[run.name]
        if found.is_borrowed:
            folder.put(found.read_run())
            finder.copy_weights(run)
        elif run.artifact.damage:
            mend(run.artifact, found)
    listed = set(plan.manifest.keys)
    for copy in finder.states.values():
        if isinstance(copy, CheckpointCopy) and copy.source and copy.run_key in listed:
            hand_over(copy, folder)


def hand_over(copy: CheckpointCopy, folder: ResultsFolder) -> None:
    """Give the folder a reused checkpoint, so that publishing it again loses no headway."""
    if run := copy.folder.unfinished(copy.run_key):
        folder.put_if_further(run)


def mend(artifact: Artifact, found: Found) -> None:
    """Restore a damaged run in the cache from the folder's copy, if that is of the same weights."""
    run = found.read_run()
    with suppress(OSError, ValueError, LookupError, TypeError):
        is_same_training = artifact.training_record == run.record
        if is_same_training or not first_difference(
            run.rows(), rows_of_csv(artifact.rounds.read_bytes())
        ):
            artifact.restore(run)
