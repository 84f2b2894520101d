"""Gather a manifest's runs from the cache into a results folder that stands on its own."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fedrepro.analysis import results
from fedrepro.analysis.metrics import cost_to_target, final_metrics
from fedrepro.analysis.results import DECIMALS, MEASURED, ROUNDS, RUNS
from fedrepro.files import read_json, write_text, written_whole
from fedrepro.manifest import Manifest
from fedrepro.store import Artifact, run_artifact


@dataclass(frozen=True)
class Outcome:
    """What a finished or diverged run left."""

    record: dict[str, Any]
    rounds: pd.DataFrame


def collect(folder: Path, cache: Path) -> None:
    """Write the folder's stored results. What it has and the cache lacks is kept."""
    manifest = Manifest.read(folder)
    keys = dict.fromkeys(run.key for study in manifest.studies for run in study.runs)
    outcomes = {key: outcome for key, outcome in _stored(folder).items() if key in keys}
    for key in keys:
        if (artifact := run_artifact(cache, key)).complete:
            outcomes[key] = _fetch(artifact, results.details_file(folder, key))

    unfinished = _stored_unfinished(folder)
    rows, curves = [], []
    for study in manifest.studies:
        for run in study.runs:
            identity = {"study": study.name, **run.model_dump(exclude={"changes", "sweep"})}
            artifact = run_artifact(cache, run.key)
            if outcome := outcomes.get(run.key):
                rows.append(identity | _measures(outcome, study.settings | run.changes))
                curves.append(outcome.rounds.assign(**identity))
            elif run.key in unfinished and not artifact.folder.exists():
                rows.append(identity | unfinished[run.key])
            else:
                rows.append(identity | _progress(artifact, cache))

    rounds = pd.concat(curves) if curves else pd.DataFrame()
    results.write_frame(results.rounds_file(folder), rounds, ROUNDS)
    lines = [f"{json.dumps(key)}: {json.dumps(outcomes[key].record)}" for key in sorted(outcomes)]
    write_text(folder / "records.json", "{\n" + ",\n".join(lines) + "\n}\n")
    results.write_frame(folder / "runs.csv", pd.DataFrame(rows), RUNS)
    (folder / "details").mkdir(exist_ok=True)
    for path in folder.glob("details/[!.]*.npz"):
        if path.stem not in keys:
            path.unlink()


def _stored(folder: Path) -> dict[str, Outcome]:
    path, records = results.rounds_file(folder), folder / "records.json"
    if not (path.exists() and records.exists()):
        return {}
    # Studies that share a run repeat its rows.
    rounds = results.read_frame(path, ROUNDS).drop_duplicates(["key", "phase", "round"])
    curves = dict(iter(rounds.groupby("key")))
    return {
        key: Outcome(rec, curves[key]) for key, rec in read_json(records).items() if key in curves
    }


def _stored_unfinished(folder: Path) -> dict[str, dict[str, Any]]:
    if not (folder / "runs.csv").exists():
        return {}
    runs = results.read_frame(folder / "runs.csv", RUNS)
    return {
        run["key"]: {name: run[name] for name in ("status", "round", "log")}
        for run in runs[runs["status"].isin(["pending", "failed"])].to_dict("records")
    }


def _fetch(artifact: Artifact, details: Path) -> Outcome:
    with np.load(artifact.details) as arrays, written_whole(details) as scratch:
        np.savez_compressed(scratch, **arrays)
    # Rounded first, so that a run has the same metrics from the cache as from the folder.
    rounds = pd.read_csv(artifact.rounds).reindex(columns=list(MEASURED)).round(DECIMALS)
    return Outcome(artifact.read_record(), rounds.astype(MEASURED))


def _measures(outcome: Outcome, settings: dict[str, Any]) -> dict[str, Any]:
    record, rounds = outcome.record, outcome.rounds
    diverged, provenance = record.get("diverged_round"), record["provenance"]
    last_round = int(rounds["round"].iloc[-1]) if len(rounds) else 0
    libraries = ", ".join(f"{name} {version}" for name, version in provenance["libraries"].items())
    row = {
        **provenance,
        "libraries": libraries,
        "status": "diverged" if diverged else "finished",
        "round": last_round,
        "diverged_round": diverged,
        "seconds": record["seconds"],
    }
    if not diverged:
        row |= final_metrics(rounds)
    if (target := settings.get("target")) is not None:
        row |= cost_to_target(rounds, target, settings["rounds"] if diverged else last_round)
    return row


def _progress(artifact: Artifact, cache: Path) -> dict[str, Any]:
    inputs = read_json(artifact.job)["inputs"] if artifact.job.exists() else {}
    if "warmup" in inputs and not (warmup := Artifact(cache / inputs["warmup"])).complete:
        artifact = warmup  # that is where it stands, and whose log says why
    reached = read_json(artifact.progress)["round"] if artifact.progress.exists() else None
    # A run that completes meanwhile is left for the next collection.
    status = "failed" if artifact.failure.exists() else "pending"
    return {"status": status, "round": reached, "log": str(artifact.log)}
