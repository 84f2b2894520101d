"""Reads a results folder as DataFrames, from its sealed runs and never from its tables."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.client_accuracy import client_accuracies, mean_over_clients
from fedrepro.analysis.frames import extra_columns, rounded, with_columns
from fedrepro.analysis.measuring import Cells, measure_run
from fedrepro.analysis.metrics import metric_of
from fedrepro.analysis.problems import Problem, problems_of
from fedrepro.analysis.scores import read_scores
from fedrepro.columns import PROVENANCE, RECORDED, ROUNDS, RUNS, Dtypes
from fedrepro.errors import Damaged, InputError
from fedrepro.store.cache import CACHE, Artifact
from fedrepro.store.folder import ResultsFolder, is_published
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry
from fedrepro.store.record import Standing, TrainingRecord
from fedrepro.store.sealed import EndedRun, UnfinishedRun

RunsByKey = dict[str, EndedRun | UnfinishedRun]
RoundsByKey = dict[str, pd.DataFrame]


@dataclass(frozen=True, eq=False)
class StoredResults:
    """The results are all that one folder stores. docs/report.md lists the columns."""

    folder: Path
    manifest: Manifest
    runs: pd.DataFrame
    """This table has a row for each run, finished or not."""
    rounds: pd.DataFrame
    """This table has a row for each round of the runs that have finished or diverged."""
    unfinished: pd.DataFrame
    """This table has a row for each round of the other runs, as far as they have got."""
    ended: dict[str, EndedRun]
    """The runs that have finished or diverged are listed here by key."""

    def details(self, key: str) -> dict[str, NDArray[Any]]:
        """Return the arrays of a finished or diverged run, such as `class_counts`."""
        if key not in self.ended:
            raise InputError(f"No run with the key {key} has ended in {self.folder}.")
        return self.ended[key].arrays()


def load_results(folder: Path | str) -> StoredResults:
    """Read a folder such as `results/demo`."""
    folder = Path(folder)
    manifest = Manifest.read(folder)
    runs = read_runs(ResultsFolder(folder), manifest.keys)
    ended = {key: run for key, run in runs.items() if isinstance(run, EndedRun)}
    rounds = {key: parse_rounds(run.rounds) for key, run in runs.items() if run.rounds}
    ended_rounds = {key: rounds[key] for key in ended}
    unfinished_rounds = {key: rounds[key] for key in rounds if key not in ended}
    return StoredResults(
        folder=folder,
        manifest=manifest,
        runs=table_of_runs(manifest, runs, rounds, shows_logs=not is_published(folder)),
        rounds=table_of_rounds(manifest, ended_rounds),
        unfinished=table_of_rounds(manifest, unfinished_rounds),
        ended=ended,
    )


def read_runs(folder: ResultsFolder, keys: list[str]) -> RunsByKey:
    try:
        return {key: folder.ended(key) or folder.unfinished(key) or not_begun(key) for key in keys}
    except Damaged as error:
        remedy = f"Restore it, or try `fedrepro report {folder.path}`, which asks the cache."
        raise error.advising(remedy) from error


def not_begun(key: str) -> UnfinishedRun:
    """Return what stands for a run of which the folder has nothing."""
    return UnfinishedRun(Standing(key=key, job_kind="run", job_key=key))


def parse_rounds(csv: bytes) -> pd.DataFrame:
    """Parse a run's rounds, rounded so that every measure follows from the rows of rounds.csv."""
    rounds = rounded(pd.read_csv(io.BytesIO(csv)))
    others = [name for name in rounds.columns if name not in RECORDED]
    return rounds.reindex(columns=[*RECORDED, *others])


def table_of_runs(
    manifest: Manifest, runs: RunsByKey, rounds: RoundsByKey, shows_logs: bool
) -> pd.DataFrame:
    """Return a row for each run of each study. Studies that share a run each measure it."""
    rows = []
    for study in manifest.studies:
        problems = problems_of(study)
        for entry in study.runs:
            run = runs[entry.key]
            if isinstance(run, EndedRun):
                cells = ended_cells(run, rounds[entry.key], entry, problems[entry.problem])
            else:
                cells = unfinished_cells(run.standing, shows_logs)
            rows.append(identity_cells(study, entry) | algorithm_cells(entry) | cells)
    return with_columns(pd.DataFrame(rows), RUNS | metric_columns(manifest))


def metric_columns(manifest: Manifest) -> Dtypes:
    """Return the columns that the studies' metrics add to those of every runs.csv."""
    names = []
    for study in manifest.studies:
        metric = metric_of(study.settings)
        names.append(metric.column)
        if metric.steady:
            names.append(metric.steady.column)
    return {name: "float64" for name in names if name not in RUNS}


def identity_cells(study: StudyEntry, run: RunEntry) -> Cells:
    return {
        "study": study.name,
        "method": run.method,
        "label": run.label,
        "seed": run.seed,
        "key": run.key,
    }


def algorithm_cells(run: RunEntry) -> Cells:
    return {"selector": run.selector, "optimiser": run.changes.get("optimiser", "fedavg")}


def ended_cells(run: EndedRun, rounds: pd.DataFrame, entry: RunEntry, problem: Problem) -> Cells:
    diverged = bool(run.record.diverged_round)
    cells = recorded_cells(run.record)
    cells["status"] = "diverged" if diverged else "finished"
    cells["round"] = rounds["round"].iloc[-1]
    cells |= measure_run(rounds, diverged, entry, problem)
    if not diverged:
        cells["client_accuracy"] = mean_client_accuracy(run, problem.study, entry)
    return cells


def recorded_cells(record: TrainingRecord) -> Cells:
    libraries = [f"{name} {version}" for name, version in record.provenance.libraries.items()]
    return {
        **record.provenance.model_dump(include=set(PROVENANCE)),
        "device": "cuda" if record.provenance.was_on_a_gpu else record.provenance.device,
        "source": record.source,
        "libraries": ", ".join(libraries),
        "diverged_round": record.diverged_round,
        "seconds": record.seconds,
    }


def mean_client_accuracy(run: EndedRun, study: StudyEntry, entry: RunEntry) -> float:
    sites = study.data_of(entry).test_sites
    is_personal = entry.has_personal_models
    scores = read_scores(run, sites, is_personal)
    # Unlike `run.arrays()`, this unpacks only the arrays that are used.
    with np.load(io.BytesIO(run.details)) as details:
        return mean_over_clients(client_accuracies(details, scores, list(sites), is_personal))


def unfinished_cells(standing: Standing, shows_log: bool) -> Cells:
    status = "failed" if standing.has_failed else "pending"
    cells: Cells = {"status": status, "round": standing.round, "log": ""}
    if shows_log:
        cells["log"] = str(Artifact(CACHE / standing.job_kind / standing.job_key).log)
    return cells


def table_of_rounds(manifest: Manifest, rounds: RoundsByKey) -> pd.DataFrame:
    """Stack these runs' rounds in one table, in which each row says whose it is."""
    identities = []
    frames = []
    for study in manifest.studies:
        for entry in study.runs:
            if entry.key in rounds and len(rounds[entry.key]):
                identities.append(identity_cells(study, entry))
                frames.append(rounds[entry.key])
    if not frames:
        return with_columns(pd.DataFrame(), ROUNDS)
    # Repeating the identities in one step is faster than adding them to each frame.
    lengths = [len(frame) for frame in frames]
    run_of_row = np.repeat(np.arange(len(frames)), lengths)
    identity_of_row = pd.DataFrame(identities).iloc[run_of_row].reset_index(drop=True)
    table = pd.concat([identity_of_row, pd.concat(frames, ignore_index=True)], axis="columns")
    return with_columns(table, ROUNDS | extra_columns(table))
