"""The stage `collect` seals a manifest's runs in its folder, and writes runs.csv and rounds.csv."""

import gzip
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fedrepro.analysis.scores import sites_by_run, with_scores
from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.text import for_spreadsheet
from fedrepro.errors import Damaged
from fedrepro.files import update_bytes
from fedrepro.store.cache import run_artifact
from fedrepro.store.folder import UNFINISHED, ResultsFolder, is_published
from fedrepro.store.manifest import Manifest, RunEntry
from fedrepro.store.sealed import EndedRun, UnfinishedRun
from fedrepro.store.unfinished import cached_unfinished_run, furthest


def collect(path: Path) -> None:
    """Seal the latest copy of each listed run. A run that is no longer listed stays sealed."""
    folder = ResultsFolder(path)
    folder.upgrade()
    stored_manifest = Manifest.read(path)
    manifest = stored_manifest.without_paths()
    for run in latest_runs(folder, manifest):
        folder.put(run)
    remove_damaged_unfinished_runs(folder, manifest)
    if manifest != stored_manifest:
        manifest.write(path)
    folder.take_inventory()


def remove_damaged_unfinished_runs(folder: ResultsFolder, manifest: Manifest) -> None:
    """Remove those files, which held no result. `latest_runs` has warned of each."""
    for key in set(manifest.keys) - set(folder.ended_keys):
        try:
            folder.unfinished(key)
        except Damaged:
            folder.file_of(key, UNFINISHED).unlink(missing_ok=True)


def latest_runs(folder: ResultsFolder, manifest: Manifest) -> Iterator[EndedRun | UnfinishedRun]:
    """Yield the best copy that the folder or its cache has of each run that has begun."""
    sites = sites_by_run(manifest)
    entries = {entry.key: entry for entry in manifest.runs}
    for key, entry in entries.items():
        damage = run_artifact(folder.cache, key).damage
        if damage:
            warn_of_damage(Damaged(damage))
        ended = folder.latest(key, warn_of_damage)
        if ended:
            yield with_scores(ended, sites[key], folder.cache)
            continue
        unfinished = furthest_unfinished(folder, entry)
        if unfinished:
            yield unfinished


def furthest_unfinished(folder: ResultsFolder, entry: RunEntry) -> UnfinishedRun | None:
    """Return the further of the folder's copy and the cache's, or None if the run has not begun."""
    try:
        sealed = folder.unfinished(entry.key)
    except Damaged as error:
        warn_of_damage(error)
        sealed = None
    cached = cached_unfinished_run(folder.cache, entry.key, with_checkpoint=entry.is_built_in)
    run = furthest(cached, sealed)
    if run and (sealed or run.standing.has_begun):
        return run
    return None


def warn_of_damage(error: Damaged) -> None:
    print(f"{error.fault}, and was not used.", file=sys.stderr)


def write_long_tables(results: StoredResults) -> None:
    """Write runs.csv and rounds.csv, and unfinished-rounds.csv if there are any such rounds."""
    folder = results.folder
    update_bytes(folder / "runs.csv", as_csv(results.runs))
    rounds = as_csv(results.rounds)
    if is_published(folder):
        update_bytes(folder / "rounds.csv.gz", gzip.compress(rounds, mtime=0))
    else:
        update_bytes(folder / "rounds.csv", rounds)
    if len(results.unfinished):
        update_bytes(folder / "unfinished-rounds.csv", as_csv(results.unfinished))
    else:
        (folder / "unfinished-rounds.csv").unlink(missing_ok=True)


def as_csv(frame: pd.DataFrame) -> bytes:
    """Return the frame as a CSV file, in which no spreadsheet takes any text for a formula."""
    safe = frame.copy()
    for name, cells in frame.select_dtypes(exclude=["number", "boolean"]).items():
        escaped = {text: for_spreadsheet(text) for text in cells.unique()}
        safe[name] = cells.map(escaped)
    return safe.to_csv(index=False, lineterminator="\n").encode()
