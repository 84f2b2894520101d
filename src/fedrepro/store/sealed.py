"""Stores a run as one sealed file: a zip archive, whose comment is a checksum of its content."""

import io
import json
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple, Self
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from fedrepro.errors import Damaged
from fedrepro.files import written_whole
from fedrepro.store.integrity import Stored, checksum_of, reading
from fedrepro.store.record import Standing, TrainingRecord
from fedrepro.store.rounds import RoundRow, rows_of_csv

Members = dict[str, bytes]
"""An archive's members are the contents of its files, by name."""
ARRAYS_OF_EVERY_RUN = {"classes", "class_counts", "labelled", "selections"}


def seal_of(members: Members) -> bytes:
    """Return a checksum of all the members.

    An archive manager mends a zip's own sums after an edit, but it cannot mend this one.
    """
    lines = [f"{checksum_of(members[name])}  {name}\n" for name in sorted(members)]
    return checksum_of("".join(lines).encode()).encode()


def seal(path: Path, members: Members) -> None:
    """Write the members as a sealed file."""
    with written_whole(path) as scratch, ZipFile(scratch, "w") as archive:
        for name, content in members.items():
            undated = ZipInfo(name)  # so that equal runs give equal files
            undated.external_attr = 0o644 << 16
            archive.writestr(undated, content, ZIP_DEFLATED, compresslevel=9)
        archive.comment = seal_of(members)


def unseal(path: Path) -> Members:
    """Return a sealed file's members. Raise Damaged if any has changed."""
    with reading(path), ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
        if archive.comment != seal_of(members):
            raise Damaged(path)
    return members


def as_json(model: BaseModel) -> bytes:
    return json.dumps(model.model_dump(), indent=1).encode()


def arrays_in(details: bytes) -> dict[str, NDArray[Any]]:
    return dict(np.load(io.BytesIO(details)))


def check_details(details: bytes, path: Path) -> None:
    """Raise Damaged for `path`, unless its content has the arrays that every run stores."""
    with reading(path):
        if not arrays_in(details).keys() >= ARRAYS_OF_EVERY_RUN:
            raise Damaged(path)


@dataclass(frozen=True)
class EndedRun:
    """These are the numbers of a finished or diverged run. Its weights stay in the cache."""

    record: TrainingRecord
    rounds: bytes
    """These bytes are the run's rounds.csv."""
    details: bytes
    """These bytes are the run's details.npz."""
    scores: Stored = field(default_factory=dict)
    """The scores are the run's results by class and by site."""

    @property
    def key(self) -> str:
        return self.record.key

    def rows(self) -> list[RoundRow]:
        return rows_of_csv(self.rounds)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return arrays_in(self.details)

    def write(self, path: Path) -> None:
        members = {
            "record.json": as_json(self.record),
            "rounds.csv": self.rounds,
            "details.npz": self.details,
            "scores.json": json.dumps(self.scores, separators=(",", ":")).encode(),
        }
        seal(path, members)

    @classmethod
    def read(cls, path: Path) -> Self:
        members = unseal(path)
        with reading(path):
            record = TrainingRecord.model_validate(json.loads(members["record.json"]))
            scores = json.loads(members["scores.json"])
            run = cls(record, members["rounds.csv"], members["details.npz"], scores)
        if run.key != path.stem:
            raise Damaged(path)
        return run


def sealed_record(path: Path) -> TrainingRecord:
    """Return the record of an ended run, if all of its file is whole. Raises Damaged."""
    with reading(path):
        return _sealed_record(path, checksum_of(path.read_bytes()))


@cache
def _sealed_record(path: Path, checksum: str) -> TrainingRecord:
    """Unseal a file once, as a plan asks again for each configuration that reuses its folder."""
    return EndedRun.read(path).record


class Headway(NamedTuple):
    """Headway orders two copies of an unfinished run. The greater is the better to keep."""

    has_checkpoint: bool
    is_past_warmup: bool
    round: int


@dataclass(frozen=True)
class UnfinishedRun:
    """An unfinished run is pending or has failed, and is stored as far as it has got."""

    standing: Standing
    rounds: bytes = b""
    checkpoint: bytes = b""
    """The checkpoint is empty if it is too large, or may not be passed on."""

    @property
    def key(self) -> str:
        return self.standing.key

    @property
    def headway(self) -> Headway:
        standing = self.standing
        reached = standing.saved_round if self.checkpoint else standing.round
        return Headway(
            has_checkpoint=bool(self.checkpoint),
            is_past_warmup=standing.job_kind == "run",
            round=reached or 0,
        )

    def write(self, path: Path) -> None:
        members = {"standing.json": as_json(self.standing), "rounds.csv": self.rounds}
        if self.checkpoint:
            members["checkpoint.pt"] = self.checkpoint
        seal(path, members)

    @classmethod
    def read(cls, path: Path) -> Self:
        members = unseal(path)
        with reading(path):
            standing = Standing.model_validate_json(members["standing.json"])
            run = cls(standing, members["rounds.csv"], members.get("checkpoint.pt", b""))
        if run.key != path.stem:
            raise Damaged(path)
        return run
