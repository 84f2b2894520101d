"""Gather a manifest's runs from the cache into a results folder that stands on its own."""

import io
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fedrepro.analysis.measuring import measures
from fedrepro.analysis.problems import problems_of
from fedrepro.analysis.results import (
    DECIMALS,
    IDENTITY,
    MEASURED,
    PROVENANCE,
    ROUNDS,
    RUNS,
    read_frame,
    read_unfinished,
    typed,
    write_frame,
    write_unfinished,
)
from fedrepro.analysis.scores import update_scores
from fedrepro.errors import Damaged
from fedrepro.files import copy_file
from fedrepro.store.cache import CACHE, Artifact, Result, optional, run_artifact
from fedrepro.store.folder import (
    ResultsFolder,
    details_file,
    readable,
    rounds_file,
    scores_file,
    write_records,
)
from fedrepro.store.integrity import Row, read_rows, rows_as_csv
from fedrepro.store.manifest import Manifest


@dataclass(frozen=True)
class Progress:
    """Where an unfinished run stands."""

    state: dict[str, Any]
    rounds: pd.DataFrame


def collect(folder: Path, cache: Path) -> None:
    """Write the folder's stored results. It loses no run: one that is not listed is set aside."""
    stored, held = Manifest.read(folder), ResultsFolder(folder, cache)
    manifest = stored.without_paths()
    keys = dict.fromkeys(run.key for run in manifest.runs)
    held.check_tables()
    results = {key: result for key in keys if (result := held.latest(key))}
    damaged = [*held.damage, *(run_artifact(cache, key).damage for key in keys)]
    for path in filter(None, damaged):
        print(f"{path} is damaged, and was not used.", file=sys.stderr)

    earlier, rows, curves, partial = _stored_progress(folder), [], [], []
    for study in manifest.studies:
        problems = problems_of(study)
        for run in study.runs:
            identity = {"study": study.name, **run.model_dump(include={*IDENTITY, "key"})}
            parts = {"selector": run.selector, "optimiser": run.changes.get("optimiser", "fedavg")}
            artifact = run_artifact(cache, run.key)
            if result := results.get(run.key):
                rounds = _frame(result.rows)
                diverged = bool(result.record.get("diverged_round"))
                measured = measures(rounds, diverged, run, problems[run.problem])
                rows.append(identity | parts | _facts(result, rounds) | measured)
                curves.append(rounds.assign(**identity))
            else:
                kept = None if artifact.folder.exists() else earlier.get(run.key)
                progress = kept or _progress(artifact, cache)
                rows.append(identity | parts | progress.state)
                partial += [progress.rounds.assign(**identity)] if len(progress.rounds) else []

    # In this order, each run is whole somewhere whenever this is interrupted.
    unlisted = held.collected.keys() - keys.keys()
    for key in unlisted:
        held.set_aside(key)
    for key, result in results.items():
        if result.files["details.npz"] != details_file(folder, key):
            copy_file(result.files["details.npz"], details_file(folder, key))
    update_scores(held, manifest, results)
    (folder / "details").mkdir(exist_ok=True)
    if manifest != stored:
        manifest.write(folder)
    spared = rounds_file(folder).suffix != ".gz"  # Snakemake never works on a published folder
    all_rounds = pd.concat(curves) if curves else pd.DataFrame()
    write_frame(rounds_file(folder), all_rounds, ROUNDS, spared)
    write_records(folder, {key: result.record for key, result in results.items()})
    write_frame(folder / "runs.csv", pd.DataFrame(rows), RUNS, spared)
    write_unfinished(folder, pd.concat(partial) if partial else pd.DataFrame())
    for key in unlisted:
        details_file(folder, key).unlink(missing_ok=True)
        scores_file(folder, key).unlink(missing_ok=True)
    for key, result in results.items():
        if optional(held.unlisted(key).record) == result.record:
            held.unlisted(key).delete()
    with suppress(OSError):
        (folder / "unlisted").rmdir()


def _frame(rows: list[Row]) -> pd.DataFrame:
    # Rounded first, so that a run has the same metrics from the cache as from the folder.
    rounds = pd.read_csv(io.StringIO(rows_as_csv(rows))) if rows else pd.DataFrame()
    return typed(rounds.round(DECIMALS), MEASURED)


def _stored_progress(folder: Path) -> dict[str, Progress]:
    with suppress(Damaged):
        runs, rounds = read_frame(readable(folder / "runs.csv"), RUNS), read_unfinished(folder)
        rounds = rounds.drop_duplicates(["key", "phase", "round"])
        return {
            run["key"]: Progress(
                {name: run[name] for name in ("status", "round", "log")},
                rounds[rounds["key"] == run["key"]],
            )
            for run in runs[runs["status"].isin(["pending", "failed"])].to_dict("records")
        }
    return {}


def _facts(result: Result, rounds: pd.DataFrame) -> dict[str, Any]:
    record = result.record
    diverged, provenance = record.get("diverged_round"), record["provenance"]
    last_round = int(rounds["round"].iloc[-1]) if len(rounds) else 0
    libraries = ", ".join(f"{name} {version}" for name, version in provenance["libraries"].items())
    return {
        **{name: provenance.get(name) for name in PROVENANCE},
        "source": record.get("source"),
        "libraries": libraries,
        "status": "diverged" if diverged else "finished",
        "round": last_round,
        "diverged_round": diverged,
        "seconds": record["seconds"],
    }


def _progress(artifact: Artifact, cache: Path) -> Progress:
    needs = artifact.read_needs()
    if "warmup" in needs and "state" not in needs and not artifact.progress.exists():
        warmup = Artifact(cache / needs["warmup"])
        if not warmup.record.exists():
            artifact = warmup  # that is where it stands, and whose log says why
    rows = []
    with suppress(Damaged):
        rows = read_rows(artifact.rounds_so_far)
    # A run that completes meanwhile is left for the next collection.
    status = "failed" if artifact.failure.exists() else "pending"
    reached = optional(artifact.progress).get("round")
    log = CACHE / artifact.log.relative_to(cache)
    return Progress({"status": status, "round": reached, "log": str(log)}, _frame(rows))
