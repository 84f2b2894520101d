"""A results folder as DataFrames. They are made from its sealed runs, and never from its tables."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.clients import client_accuracies, mean_of
from fedrepro.analysis.columns import (
    MEASURED,
    PROVENANCE,
    ROUNDS,
    RUNS,
    Dtypes,
    counted_columns,
    rounded,
    typed,
)
from fedrepro.analysis.measuring import measures
from fedrepro.analysis.metrics import metric_of
from fedrepro.analysis.problems import problems_of
from fedrepro.analysis.scores import read_scores
from fedrepro.errors import Damaged, InputError
from fedrepro.store.cache import CACHE, Artifact
from fedrepro.store.folder import ResultsFolder, is_published
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry
from fedrepro.store.record import Standing, TrainingRecord
from fedrepro.store.sealed import EndedRun, UnfinishedRun

Cells = dict[str, Any]
Curve = tuple[Cells, pd.DataFrame]
"""A run's rounds, with the cells that tell whose they are."""


@dataclass(frozen=True, eq=False)
class Results:
    """All that a results folder stores. docs/report.md lists the columns."""

    folder: Path
    manifest: Manifest
    runs: pd.DataFrame
    """One row a run, finished or not."""
    rounds: pd.DataFrame
    """One row a round of each run that has finished or diverged."""
    unfinished: pd.DataFrame
    """The same for the other runs, as far as they have got."""
    ended: dict[str, EndedRun]
    """The runs that have finished or diverged, by key."""

    def details(self, key: str) -> dict[str, NDArray[Any]]:
        """The arrays of a finished or diverged run, such as `class_counts` and `embeddings`."""
        if key not in self.ended:
            raise InputError(f"No run with the key {key} has ended in {self.folder}.")
        return self.ended[key].arrays()


def load_results(folder: Path | str) -> Results:
    """Read a folder such as `results/demo`."""
    folder = Path(folder)
    manifest = Manifest.read(folder)
    stored = stored_runs(ResultsFolder(folder), manifest.keys)
    frames = {key: frame_of(run.rounds) for key, run in stored.items() if run.rounds}
    shows_logs = not is_published(folder)
    rows, curves, curves_so_far = [], [], []
    for study in manifest.studies:
        problems = problems_of(study)
        for entry in study.runs:
            identity = identity_of(study, entry)
            run = stored[entry.key]
            if isinstance(run, EndedRun):
                rounds = frames[entry.key]
                diverged = bool(run.record.diverged_round)
                cells = recorded_cells(run.record, rounds)
                cells |= measures(rounds, diverged, entry, problems[entry.problem])
                if not diverged:
                    cells["client_accuracy"] = client_accuracy(run, study, entry)
                curves.append((identity, rounds))
            else:
                cells = standing_cells(run.standing, shows_logs)
                if run.rounds:
                    curves_so_far.append((identity, frames[entry.key]))
            rows.append(identity | parts_of(entry) | cells)
    ended = {key: run for key, run in stored.items() if isinstance(run, EndedRun)}
    runs = typed(pd.DataFrame(rows), RUNS | metric_columns(manifest))
    return Results(folder, manifest, runs, joined(curves), joined(curves_so_far), ended)


def stored_runs(folder: ResultsFolder, keys: list[str]) -> dict[str, EndedRun | UnfinishedRun]:
    try:
        return {key: folder.ended(key) or folder.unfinished(key) or unbegun(key) for key in keys}
    except Damaged as error:
        remedy = f"Restore it, or try `fedrepro report {folder.path}`, which asks the cache."
        raise error.advising(remedy) from error


def unbegun(key: str) -> UnfinishedRun:
    return UnfinishedRun(Standing(key=key, job_kind="run", job_key=key))


def frame_of(rounds: bytes) -> pd.DataFrame:
    """They are rounded first, so that every measure follows from the rows of rounds.csv."""
    frame = rounded(pd.read_csv(io.BytesIO(rounds)))
    return frame.reindex(columns=list(dict.fromkeys([*MEASURED, *frame.columns])))


def client_accuracy(run: EndedRun, study: StudyEntry, entry: RunEntry) -> float:
    sites = study.data_of(entry).test_sites
    is_personal = entry.has_personal_models
    scores = read_scores(run, sites, is_personal)
    with np.load(io.BytesIO(run.details)) as details:  # which unpacks only the arrays that are used
        return mean_of(client_accuracies(details, scores, list(sites), is_personal))


def metric_columns(manifest: Manifest) -> Dtypes:
    """Return the columns that the studies' metrics add to those of every runs.csv."""
    names = []
    for study in manifest.studies:
        metric = metric_of(study.settings)
        names.append(metric.column)
        if metric.steady:
            names.append(metric.steady.column)
    return {name: "float64" for name in names if name not in RUNS}


def identity_of(study: StudyEntry, run: RunEntry) -> Cells:
    return {"study": study.name, **run.model_dump(include={"method", "label", "seed", "key"})}


def parts_of(run: RunEntry) -> Cells:
    return {"selector": run.selector, "optimiser": run.changes.get("optimiser", "fedavg")}


def recorded_cells(record: TrainingRecord, rounds: pd.DataFrame) -> Cells:
    libraries = (f"{name} {version}" for name, version in record.provenance.libraries.items())
    return {
        **record.provenance.model_dump(include=set(PROVENANCE)),
        "source": record.source,
        "libraries": ", ".join(libraries),
        "status": "diverged" if record.diverged_round else "finished",
        "round": rounds["round"].iloc[-1],
        "diverged_round": record.diverged_round,
        "seconds": record.seconds,
    }


def standing_cells(standing: Standing, shows_log: bool) -> Cells:
    job = Artifact(CACHE / standing.job_kind / standing.job_key)
    return {
        "status": "failed" if standing.has_failed else "pending",
        "round": standing.round,
        "log": str(job.log) if shows_log else "",
    }


def joined(curves: list[Curve]) -> pd.DataFrame:
    """Stack runs' rounds in one table."""
    curves = [(identity, rounds) for identity, rounds in curves if len(rounds)]
    if not curves:
        return typed(pd.DataFrame(), ROUNDS)
    identities, frames = zip(*curves, strict=True)
    owners = np.repeat(np.arange(len(frames)), list(map(len, frames)))
    whose = pd.DataFrame(identities).iloc[owners].reset_index(drop=True)
    rounds = pd.concat([whose, pd.concat(frames, ignore_index=True)], axis="columns")
    return typed(rounds, ROUNDS | counted_columns(rounds))
