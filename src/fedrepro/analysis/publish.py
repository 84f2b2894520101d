"""Makes a compact copy of a results folder, fit for version control."""

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from fedrepro.analysis.collect import latest_runs, write_long_tables
from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.instructions import comes_with_fedrepro
from fedrepro.analysis.published_readme import refresh_overview
from fedrepro.analysis.report import write_report
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.tables import write_tables
from fedrepro.analysis.text import counted
from fedrepro.errors import Damaged, InputError
from fedrepro.privacy import HIDDEN_PATH, without_paths
from fedrepro.store.cache import RESULTS
from fedrepro.store.code import replace_code
from fedrepro.store.copies import is_same_store, public_source
from fedrepro.store.drafts import replaced_whole
from fedrepro.store.folder import PUBLISHED, UNFINISHED, ResultsFolder, is_published
from fedrepro.store.manifest import Manifest
from fedrepro.store.record import TrainingRecord
from fedrepro.store.sealed import EndedRun, UnfinishedRun

StoredRuns = list[EndedRun | UnfinishedRun]


def publish(folder: Path, code: dict[Path, bytes] | None = None) -> Path:
    """Copy the folder's runs without any path of this machine, and build all else from the copy.

    `code` has the files for the copy's folder code/, if it is to have one.
    """
    manifest = public_manifest(Manifest.read(folder))
    folder = path_in_project(folder)
    if is_published(folder):
        raise InputError(f"{folder} is published already. `fedrepro report` rebuilds it.")
    target = folder.parent / PUBLISHED / folder.name
    latest = list(latest_runs(ResultsFolder(folder), manifest))
    with replaced_whole(target) as draft:
        published = ResultsFolder(target)
        published.check_is_ours()
        runs = public_runs(latest, manifest, published)
        check_nothing_is_lost(published, runs, manifest)
        copy = ResultsFolder(draft)
        copy.upgrade()
        manifest.write(draft)
        replace_code(draft, code or {})
        seal_runs(copy, runs, manifest)
        write_outputs(draft)
    refresh_overview(target)
    return target


def path_in_project(folder: Path) -> Path:
    """Return the path of a results folder that has its cache, and published/, beside it.

    A link in results/ keeps a folder on another disk. Any other link is only a shortcut.
    """
    if folder.is_symlink():
        parent = Path(os.path.abspath(folder.parent))  # noqa: PTH100 (results/ may be a link too)
        if parent.name == RESULTS.name:
            return parent / folder.name
    return folder.resolve()


def check_nothing_is_lost(target: ResultsFolder, runs: StoredRuns, manifest: Manifest) -> None:
    """Refuse to replace a published folder that holds a run which the new copy would lack.

    A checkpoint counts too, unless its run is still listed, and so stays.
    """
    kept_keys = set()
    for run in runs:
        if isinstance(run, EndedRun) and not would_replace_another(run, target):
            kept_keys.add(run.key)
    lost_keys = set(target.ended_keys) - kept_keys
    for key in set(target.unfinished_keys) - set(manifest.keys):
        unfinished = target.unfinished(key)
        if unfinished and unfinished.checkpoint:
            lost_keys.add(key)
    if lost_keys:
        raise InputError(
            f"{target.path} holds {counted(len(lost_keys), 'run')} that the new copy lacks, and "
            "was left as it is. To replace it, move or delete it first."
        )


def would_replace_another(run: EndedRun, target: ResultsFolder) -> bool:
    """Return whether `target` has a run with this key whose own code read other files."""
    earlier = whole_run(target, run.key)
    if not earlier:
        return False
    if run.record.read_other_files_than(earlier.record):
        return True
    # A hidden file has no digest, so only the numbers can show that it has changed.
    has_hidden_reads = HIDDEN_PATH in (run.record.reads | earlier.record.reads)
    has_same_numbers = run.rounds == earlier.rounds and run.details == earlier.details
    return has_hidden_reads and not has_same_numbers


def whole_run(target: ResultsFolder, key: str) -> EndedRun | None:
    """Return a published run, unless it is missing or damaged. The new copy then mends it."""
    with suppress(Damaged):
        return target.ended(key)
    return None


def seal_runs(copy: ResultsFolder, runs: StoredRuns, manifest: Manifest) -> None:
    for run in runs:
        if isinstance(run, EndedRun):
            copy.put(run)
        else:
            copy.put_if_further(run)
    for key in set(copy.unfinished_keys) - set(manifest.keys):
        copy.file_of(key, UNFINISHED).unlink(missing_ok=True)
    copy.take_inventory()


def write_outputs(folder: Path) -> None:
    results = load_results(folder)
    write_long_tables(results)
    write_tables(results)
    write_figures(results)
    write_report(results)


def public_manifest(manifest: Manifest) -> Manifest:
    """Return a manifest that names its configuration only if every reader has that file."""
    command = manifest.command if comes_with_fedrepro(manifest) else ""
    return manifest.without_paths().model_copy(update={"command": command, "config": ""})


def public_runs(runs: StoredRuns, manifest: Manifest, target: ResultsFolder) -> StoredRuns:
    """Return the runs as `target` is to hold them, with nothing private in a record."""
    private_keys = keys_with_own_data(manifest)
    public: StoredRuns = []
    for run in runs:
        if isinstance(run, EndedRun):
            record = with_first_source(run.record, target)
            record = public_record(record, has_own_data=run.key in private_keys)
            public.append(replace(run, record=record))
        else:
            public.append(run)
    return public


def with_first_source(record: TrainingRecord, target: ResultsFolder) -> TrainingRecord:
    """Give a run back the source that it had in `target`, if it was reused from that folder."""
    if not is_same_store(record.source, target.path):
        return record
    earlier = whole_run(target, record.key)
    if not earlier:
        return record
    return record.model_copy(update={"source": earlier.record.source})


def keys_with_own_data(manifest: Manifest) -> set[str]:
    keys = set()
    for study in manifest.studies:
        keys |= {run.key for run in study.runs if not study.data_of(run).built_in}
    return keys


def public_record(record: TrainingRecord, has_own_data: bool) -> TrainingRecord:
    """Return a record with no private path in any of its fields."""
    reads = public_reads(record, has_own_data)
    started_from = [public_source(source) for source in record.started_from]
    public = {
        "settings": without_paths(record.settings),
        "reads": reads,
        "source": public_source(record.source),
        "started_from": list(dict.fromkeys(started_from)),
    }
    if record.place:
        public["place"] = [public_place(path, reads) for path in record.place]
    return record.model_copy(update=public)


def public_reads(record: TrainingRecord, has_own_data: bool) -> dict[str, str]:
    """Hide what own code read outside the project, and whatever may be a part of a user's data."""
    reads = {}
    for path, digest in record.reads.items():
        may_be_data = has_own_data and not path.endswith(".py")
        if not (is_outside_project(path) or may_be_data):
            reads[path] = digest
    if reads != record.reads:
        reads[HIDDEN_PATH] = ""
    return reads


def is_outside_project(path: str) -> bool:
    return path.startswith(("/", "..", "$"))


def public_place(path: str, reads: dict[str, str]) -> str:
    """Name a file of own code. Its folder stays only where reusing the run depends on that.

    That is so if the code read files, since in another folder it might read others.
    """
    if is_outside_project(path):
        return HIDDEN_PATH
    may_be_reused_by_its_reads = bool(reads) and HIDDEN_PATH not in reads
    return path if may_be_reused_by_its_reads else Path(path).name
