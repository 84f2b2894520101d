"""A results folder: reading it, and writing its two long tables."""

import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.text import for_spreadsheet
from fedrepro.errors import Damaged, InputError
from fedrepro.files import update_bytes
from fedrepro.store.folder import details_file, readable, rounds_file, spare_of, unfinished_file
from fedrepro.store.integrity import reading
from fedrepro.store.manifest import Manifest

Dtypes = dict[str, str]

IDENTITY: Dtypes = {"study": "str", "method": "str", "label": "str", "seed": "int64"}
SCORES = ["accuracy", "balanced_accuracy", "auc"]
METRICS = [*SCORES, "loss", "validation_accuracy"]
MEASURED: Dtypes = {
    "phase": "str",
    "round": "int64",
    **dict.fromkeys(METRICS, "float64"),
    "client_trainings": "Int64",
    "loss_reports": "Int64",
    "pseudo_share": "float64",
    "pseudo_precision": "float64",
    "tail_images": "Int64",
}
ROUNDS: Dtypes = {**IDENTITY, **MEASURED, "key": "str"}
PROVENANCE: Dtypes = {
    **dict.fromkeys(["version", "commit", "code", "data_checksum", "libraries"], "str"),
    **dict.fromkeys(["hardware", "device", "precision"], "str"),
    "threads": "Int64",
}
RUNS: Dtypes = {
    **IDENTITY,
    "key": "str",
    "status": "str",
    "round": "Int64",
    "diverged_round": "Int64",
    **{f"final_{name}": "float64" for name in [*METRICS, "pseudo_share", "pseudo_precision"]},
    "last_tenth_accuracy": "float64",
    "best_accuracy": "float64",
    "best_round": "Int64",
    "start_accuracy": "float64",
    "mean_accuracy": "float64",
    "mean_accuracy_first_100": "float64",
    "mean_fall": "float64",
    "models_sent_per_round": "float64",
    "target": "float64",
    "reached_target": "boolean",
    "rounds_to_target": "Int64",
    "client_trainings_to_target": "Int64",
    "loss_reports_to_target": "Int64",
    "seconds": "float64",
    "log": "str",
    **PROVENANCE,
    **dict.fromkeys(["source", "selector", "optimiser"], "str"),
    "last_tenth_balanced_accuracy": "float64",
    "last_tenth_auc": "float64",
    "reached_target_steadily": "boolean",
    "steady_rounds_to_target": "Int64",
    "steps_per_round": "float64",
}
DECIMALS = 6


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

    def details(self, key: str) -> dict[str, NDArray[Any]]:
        """The arrays of a finished or diverged run, such as `class_counts` and `embeddings`."""
        with reading(path := details_file(self.folder, key)), path.open("rb") as file:
            return dict(np.load(file))


def load_results(folder: Path | str) -> Results:
    """Read a folder such as `results/demo`."""
    folder = Path(folder)
    manifest = Manifest.read(folder)
    runs, rounds = readable(folder / "runs.csv"), readable(rounds_file(folder))
    for path in (runs, rounds):
        if not path.exists():
            raise InputError(f"{path} is missing. `fedrepro report {folder}` writes it.")
    stored = read_frame(runs, RUNS)
    planned = {(study.name, run.label, run.key) for study in manifest.studies for run in study.runs}
    if planned != set(zip(stored["study"], stored["label"], stored["key"], strict=True)):
        raise InputError(
            f"Other runs have been started in {folder} since its results were collected. "
            f"`fedrepro report {folder}` brings them up to date."
        )
    curves, ended = read_frame(rounds, ROUNDS), stored[stored["seconds"].notna()]
    last_rounds = curves.groupby(["study", "label", "key"])["round"].last().to_dict()
    if last_rounds != ended.set_index(["study", "label", "key"])["round"].to_dict():
        raise rewritable(rounds)
    return Results(folder, manifest, stored, curves, read_unfinished(folder))


def rewritable(path: Path) -> Damaged:
    return Damaged(path, f"`fedrepro report {path.parent}` writes it again, from the cache.")


def write_unfinished(folder: Path, rounds: pd.DataFrame) -> None:
    """The file is there only while it has rows."""
    if len(rounds):
        write_frame(unfinished_file(folder), rounds, ROUNDS)
    else:
        unfinished_file(folder).unlink(missing_ok=True)


def read_unfinished(folder: Path) -> pd.DataFrame:
    path = unfinished_file(folder)
    return read_frame(path, ROUNDS) if path.exists() else typed(pd.DataFrame(), ROUNDS)


def _with_counts(frame: pd.DataFrame, columns: Dtypes) -> Dtypes:
    """A table of rounds also has each column that a plug-in counted."""
    numbers = frame.select_dtypes("number").dropna(axis="columns", how="all")
    counted = [name for name in numbers if name not in ROUNDS] if "phase" in columns else []
    is_whole = {str(name): (numbers[name].dropna() % 1 == 0).all() for name in counted}
    return columns | {name: "Int64" if whole else "float64" for name, whole in is_whole.items()}


def typed(frame: pd.DataFrame, columns: Dtypes) -> pd.DataFrame:
    """`frame` with these columns. Missing text is empty, and a missing number is NaN."""
    blanks, columns = dict.fromkeys(_text(columns), ""), _with_counts(frame, columns)
    frame = frame.reindex(columns=list(columns)).astype(dict.fromkeys(blanks, "object"))
    return frame.fillna(blanks).astype(columns)


def read_frame(path: Path, columns: Dtypes) -> pd.DataFrame:
    # Only an empty cell is missing: a label may be "NA" or "null".
    text = _text(columns)
    with reading(path):
        frame = pd.read_csv(
            path, dtype=dict.fromkeys(text, str), keep_default_na=False, na_values=""
        )
        if "key" not in frame:
            raise rewritable(path)
        frame = typed(frame, columns)
    return frame.assign(**{name: frame[name].str.removeprefix("'") for name in text})


def write_frame(path: Path, frame: pd.DataFrame, columns: Dtypes, spared: bool = False) -> None:
    frame = typed(frame, columns).round(DECIMALS)
    frame = frame.assign(**{name: frame[name].map(for_spreadsheet) for name in _text(columns)})
    content = frame.to_csv(index=False, lineterminator="\n").encode()
    if spared:
        update_bytes(spare_of(path), content)
    update_bytes(path, gzip.compress(content, mtime=0) if path.suffix == ".gz" else content)


def _text(columns: Dtypes) -> list[str]:
    return [name for name, kind in columns.items() if kind == "str"]
