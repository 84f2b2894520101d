"""Seals a manifest's runs in its results folder, and writes the tables of runs and of rounds."""

import gzip
import sys
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from fedrepro.analysis.results import Results
from fedrepro.analysis.scores import sites_by_run, with_scores
from fedrepro.analysis.text import for_spreadsheet
from fedrepro.errors import Damaged
from fedrepro.files import update_bytes
from fedrepro.store.cache import run_artifact
from fedrepro.store.folder import UNFINISHED, ResultsFolder, is_published
from fedrepro.store.manifest import Manifest
from fedrepro.store.sealed import EndedRun, UnfinishedRun
from fedrepro.store.unfinished import as_cached, furthest


def collect(folder: Path) -> None:
    """It loses no run: one that the manifest no longer lists stays sealed."""
    held = ResultsFolder(folder)
    held.upgrade()
    stored = Manifest.read(folder)
    manifest = stored.without_paths()
    for run in latest_runs(held, manifest):
        held.put(run)
    for key in set(manifest.keys) - set(held.ended_keys):
        try:
            held.unfinished(key)
        except Damaged:  # it has been named, and held no result
            held.file_of(key, UNFINISHED).unlink(missing_ok=True)
    if manifest != stored:
        manifest.write(folder)
    held.take_inventory()


def latest_runs(folder: ResultsFolder, manifest: Manifest) -> Iterator[EndedRun | UnfinishedRun]:
    """Yield the best copy that the folder or its cache has of each run that has begun."""
    sites = sites_by_run(manifest)
    for key, entry in {run.key: run for run in manifest.runs}.items():
        if damage := run_artifact(folder.cache, key).damage:
            pass_over(Damaged(damage))
        run = folder.latest(key, pass_over)
        if run:
            yield with_scores(run, sites[key], folder.cache)
            continue
        held = None
        try:
            held = folder.unfinished(key)
        except Damaged as error:
            pass_over(error)
        unfinished = furthest(as_cached(folder.cache, key, entry.is_built_in), held)
        if unfinished and (held or unfinished.standing.has_begun):
            yield unfinished


def pass_over(error: Damaged) -> None:
    print(f"{error.fault}, and was not used.", file=sys.stderr)


def write_long_tables(results: Results) -> None:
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
    safe = frame.copy()
    for name, cells in frame.select_dtypes(exclude=["number", "boolean"]).items():
        safe[name] = cells.map({text: for_spreadsheet(text) for text in cells.unique()})
    return safe.to_csv(index=False, lineterminator="\n").encode()
