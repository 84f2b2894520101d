"""The columns of the tables of runs and of rounds, with their types."""

from math import nan

import pandas as pd

Dtypes = dict[str, str]

IDENTITY: Dtypes = {"study": "str", "method": "str", "label": "str", "seed": "int64"}
SCORES = ["accuracy", "balanced_accuracy", "auc"]
METRICS = [*SCORES, "loss", "validation_accuracy"]
TESTED = [*SCORES, "loss", *(f"validation_{name}" for name in SCORES)]
"""The columns that only a tested round has."""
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
    "client_accuracy": "float64",
}
DECIMALS = 6
OF_KNOWN_SIZE = {*ROUNDS, *RUNS, *TESTED} - {"loss", "final_loss"}
"""Any other column, such as one that a plug-in counts, may be too small for six decimals."""
SMALLEST_ROUNDED = 0.1
LARGEST_COUNT = 2**53
"""Beyond it, a float no longer holds every whole number."""


def rounded(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep six decimals, and all the digits of a small number whose size is not known."""
    result = frame.round(DECIMALS)
    for name in set(frame.columns) - OF_KNOWN_SIZE:
        is_small = abs(frame[name].to_numpy(float, na_value=nan)) < SMALLEST_ROUNDED
        if is_small.any():
            result[name] = result[name].mask(is_small, frame[name])
    return result


def text_columns(columns: Dtypes) -> list[str]:
    return [name for name, kind in columns.items() if kind == "str"]


def typed(frame: pd.DataFrame, columns: Dtypes) -> pd.DataFrame:
    """Give a frame just these columns. Missing text is empty, and a missing number is NaN."""
    blanks = dict.fromkeys(text_columns(columns), "")
    frame = frame.reindex(columns=list(columns)).astype(dict.fromkeys(blanks, "object"))
    return rounded(frame.fillna(blanks).astype(columns))


def counted_columns(rounds: pd.DataFrame) -> Dtypes:
    """Return the columns that only some runs have, such as those that a plug-in counted."""
    counted = rounds.drop(columns=list(ROUNDS), errors="ignore").dropna(axis="columns", how="all")
    columns = {}
    for name, values in counted.items():
        is_whole = values.abs().max() < LARGEST_COUNT and (values.dropna() % 1 == 0).all()
        columns[str(name)] = "Int64" if is_whole else "float64"
    return columns
