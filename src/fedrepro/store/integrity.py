"""Whether a stored file is whole. Nothing in it is run."""

import csv
import io
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from math import isclose, isnan
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, Field
from safetensors import SafetensorError, safe_open

from fedrepro.errors import Damaged
from fedrepro.files import read_json, stamp_of

Record = dict[str, Any]
Row = dict[str, str]
UNREADABLE = (
    *(ValueError, TypeError, LookupError, EOFError, OSError, RuntimeError),
    *(csv.Error, zipfile.BadZipFile, zlib.error, SafetensorError),
)


class Provenance(BaseModel):
    version: str
    commit: str | None
    code: str
    data_checksum: str
    hardware: str
    device: str
    precision: str
    libraries: dict[str, str]
    threads: int


class RunRecord(BaseModel, strict=True):
    """What is read of a run's record."""

    settings: dict[str, Any]
    seconds: float
    diverged_round: int | None
    provenance: Provenance
    reads: dict[str, str] = Field(default_factory=dict)
    source: str = ""
    started_from: list[str] = Field(default_factory=list)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Any failure to make sense of `path` names it."""
    try:
        yield
    except UNREADABLE as error:
        raise Damaged(path) from error


def is_whole(path: Path) -> bool:
    return path.is_file() and _is_whole(path.absolute(), stamp_of(path))


@cache
def _is_whole(path: Path, stamp: str) -> bool:
    try:
        match path.suffix:
            case ".json":
                return isinstance(read_json(path), dict)
            case ".npy":
                np.load(path, mmap_mode="r")
            case ".npz":
                with path.open("rb") as file:
                    dict(np.load(file))
            case ".safetensors":
                safe_open(path, framework="numpy")
            case ".pt":  # these are large, so their sums are checked only as they are loaded
                zipfile.ZipFile(path).close()
    except (Damaged, *UNREADABLE):
        return False
    return True


def check_details(path: Path) -> None:
    with reading(path):
        if not is_whole(path):
            raise Damaged(path)
        with np.load(path) as arrays:
            if not {"classes", "class_counts", "labelled", "selections"} <= set(arrays.files):
                raise Damaged(path)


def check_record(path: Path, record: Record, key: str) -> None:
    with reading(path):
        if record["key"] != key:
            raise Damaged(path)
        RunRecord.model_validate(record)
        int(record["settings"]["training"]["rounds"])


def check_rows(path: Path, rows: list[Row], record: Record) -> None:
    """They must be numbers, and be as many as the run had."""
    with reading(path):
        for row in rows:
            numbers(row)
        if not (len(rows) == record["rows"] if "rows" in record else reach_the_end(rows, record)):
            raise Damaged(path)


def reach_the_end(rows: list[Row], record: Record) -> bool:
    """For the first release's records, which do not count their rows."""
    training, diverged = record["settings"]["training"], record["diverged_round"]
    warmup, train = (
        [int(row["round"]) for row in rows if row["phase"] == phase]
        for phase in ("warmup", "train")
    )
    if train != list(range(len(train))) or len(warmup + train) != len(rows):
        return False
    if diverged:
        step = 1 if train or warmup[1:2] == [1] else training["warmup_round_epochs"]
        return bool(0 < diverged - (train or warmup)[-1] <= step)
    if train or training["rounds"]:
        return bool(len(train) == training["rounds"] + 1)
    return bool(warmup[-1] >= training["warmup_epochs"])


def numbers(row: Row) -> dict[str, float]:
    measured = {name: float(cell) for name, cell in row.items() if name != "phase" and cell != ""}
    return measured | {"round": int(row["round"])}


def place(row: Row) -> str:
    """Such as `round 3`. A supervised warm-up counts epochs."""
    return f"{'epoch' if row['phase'] == 'warmup' else 'round'} {row['round']}"


def first_difference(rows: list[Row], others: list[Row]) -> Row | None:
    """The first of `rows` that differs by more than a results folder's rounding."""

    def same(one: float, other: float) -> bool:
        return isclose(one, other, abs_tol=1e-6) or (isnan(one) and isnan(other))

    for row, other in zip(rows, others, strict=False):
        ours, theirs = numbers(row), numbers(other)
        if not all(same(ours[name], theirs[name]) for name in ours.keys() & theirs.keys()):
            return row
    return None if len(rows) == len(others) else rows[-1]


def rows_as_csv(rows: list[Any]) -> str:
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def read_rows(path: Path) -> list[Row]:
    with reading(path):
        text = path.read_text("utf-8")
        if not text.endswith("\n"):
            raise Damaged(path)
        return list(csv.DictReader(io.StringIO(text)))
