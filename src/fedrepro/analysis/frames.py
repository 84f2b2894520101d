"""Gives DataFrames the columns, the types and the rounding of runs.csv and rounds.csv."""

from math import nan

import pandas as pd

from fedrepro.columns import ROUNDS, RUNS, TESTED, Dtypes

DECIMALS = 6
OF_KNOWN_SIZE = {*ROUNDS, *RUNS, *TESTED} - {"loss", "final_loss"}
"""Any other column, such as one that a plug-in counts, may be too small for six decimals."""
SMALLEST_ROUNDED = 0.1
LARGEST_COUNT = 2**53
"""Beyond this, a float no longer holds every whole number."""


def rounded(frame: pd.DataFrame) -> pd.DataFrame:
    """Keep six decimals, and all the digits of a small number whose size is not known."""
    result = frame.round(DECIMALS)
    for name in set(frame.columns) - OF_KNOWN_SIZE:
        is_small = abs(frame[name].to_numpy(float, na_value=nan)) < SMALLEST_ROUNDED
        if is_small.any():
            result[name] = result[name].mask(is_small, frame[name])
    return result


def with_columns(frame: pd.DataFrame, columns: Dtypes) -> pd.DataFrame:
    """Give a frame just these columns. Missing text is empty, and a missing number is NaN."""
    text_columns = [name for name, dtype in columns.items() if dtype == "str"]
    frame = frame.reindex(columns=list(columns))
    # An empty column starts as floats, which cannot be filled with text.
    frame = frame.astype(dict.fromkeys(text_columns, "object"))
    frame = frame.fillna(dict.fromkeys(text_columns, ""))
    return rounded(frame.astype(columns))


def extra_columns(rounds: pd.DataFrame) -> Dtypes:
    """Return the columns that only some runs have, such as those that a plug-in counted."""
    extra = rounds.drop(columns=list(ROUNDS), errors="ignore").dropna(axis="columns", how="all")
    columns = {}
    for name, values in extra.items():
        is_whole = values.abs().max() < LARGEST_COUNT and (values.dropna() % 1 == 0).all()
        columns[str(name)] = "Int64" if is_whole else "float64"
    return columns
