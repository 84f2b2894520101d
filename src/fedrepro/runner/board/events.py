"""Writes one run's event files so that both of TensorBoard's loaders show each step once.

The Rust loader drops a curve from any step that it meets again. The Python loader does so only at
a second `SessionLog.START`, and never gets past a file that was deleted. Neither reads a file
twice. So rows that change are written to a new file, and the old one is left empty.
"""

import os
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from math import isnan, nan
from pathlib import Path

from pydantic import BaseModel, ValidationError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from fedrepro.files import read_optional_json, update_bytes, write_json
from fedrepro.store.rounds import RoundRow, numbers_in, rows_of_csv

EVENT_FILE = "events.out.tfevents.{}.fedrepro"
CONTENTS_FILE = ".fedrepro.json"


class EventFileContents(BaseModel):
    """This is our record of what a folder's last event file holds."""

    place: str
    """We made the folder at this path. A folder that lies elsewhere is a user's copy."""
    key: str
    rounds: str
    """The rounds that the event file shows are kept as the text of rounds.csv."""
    size: int
    """The event file has another size if writing it was cut short."""

    @property
    def rows(self) -> list[RoundRow]:
        return rows_of_csv(self.rounds.encode())


@dataclass(frozen=True)
class RunFolder:
    """This is the folder of one run's event files."""

    root: Path
    relative_path: Path

    @property
    def path(self) -> Path:
        return self.root / self.relative_path

    def event_files(self) -> list[Path]:
        """Return the event files that we wrote, in the order in which TensorBoard reads them."""
        return sorted(self.path.glob(EVENT_FILE.format("[0-9]" * 20)))

    def read_contents(self) -> EventFileContents | None:
        with suppress(ValidationError):
            return EventFileContents.model_validate(read_optional_json(self.path / CONTENTS_FILE))
        return None

    def show(self, key: str, rounds: bytes) -> None:
        """Make TensorBoard show just these rows. With none, it keeps what it has of this key."""
        shown = self.read_contents()
        if not rounds and (shown is None or shown.key == key):
            return
        text = rounds.decode()
        rows = rows_of_csv(rounds)
        if shown is None:
            file = self.start_over(shown=[])
        elif not (text.startswith(shown.rounds) and self.is_intact(shown)):
            file = self.start_over(shown.rows)
        elif text == shown.rounds and key == shown.key:
            return
        else:
            file = self.event_files()[-1]
            rows = rows[len(shown.rows) :]
        append(file, events_of(rows))
        contents = EventFileContents(
            place=str(self.relative_path), key=key, rounds=text, size=file.stat().st_size
        )
        write_json(self.path / CONTENTS_FILE, contents.model_dump())

    def is_intact(self, contents: EventFileContents) -> bool:
        """Say whether the last event file is there, with the size that we left it at."""
        files = self.event_files()
        return bool(files) and files[-1].stat().st_size == contents.size

    def start_over(self, shown: list[RoundRow]) -> Path:
        """Take back the rows that were shown, and return a new event file."""
        number = time.time_ns()
        for old in self.event_files():
            old_number = int(old.name.split(".")[3])
            number = max(number, old_number + 1)  # clocks differ on a cluster
            if old.stat().st_size:
                append(old, erasures_of(shown))  # which only a loader that has it open will see
                update_bytes(old, b"")
        self.path.mkdir(parents=True, exist_ok=True)
        file = self.path / EVENT_FILE.format(f"{number:020d}")
        version = Event(wall_time=time.time(), file_version="brain.Event:2")
        start = Event(wall_time=time.time(), session_log=SessionLog(status=SessionLog.START))
        append(file, [version, start])
        return file

    def delete(self) -> None:
        """Delete our files, and the folders that this leaves empty."""
        for file in (*self.event_files(), self.path / CONTENTS_FILE):
            file.unlink()
        with suppress(OSError):
            folder = self.path
            while folder != self.root:
                folder.rmdir()
                folder = folder.parent


def delete_unlisted(root: Path, listed: set[Path]) -> None:
    """Delete the runs that we wrote here and no longer list. No link is followed."""
    for parent, _, names in os.walk(root):
        folder = RunFolder(root, Path(parent).relative_to(root))
        if CONTENTS_FILE in names and folder.relative_path not in listed:
            contents = folder.read_contents()
            if contents and Path(contents.place) == folder.relative_path:
                folder.delete()


def scalars_of(row: RoundRow) -> dict[str, float]:
    """Return a row's numbers by the names of their curves."""
    # A supervised warm-up counts epochs and not rounds, so it has curves of its own.
    prefix = "warmup/" if row["phase"] == "warmup" else ""
    columns = numbers_in(row)
    del columns["round"]
    return {prefix + name: value for name, value in columns.items() if not isnan(value)}


def event_of(row: RoundRow, scalars: dict[str, float]) -> Event:
    values = [Summary.Value(tag=tag, simple_value=value) for tag, value in scalars.items()]
    return Event(wall_time=time.time(), step=int(row["round"]), summary=Summary(value=values))


def events_of(rows: list[RoundRow]) -> list[Event]:
    return [event_of(row, scalars_of(row)) for row in rows]


def erasures_of(rows: list[RoundRow]) -> Iterator[Event]:
    """Yield a NaN at the start of each curve, or Rust's loader would keep a column that is gone."""
    erased: set[str] = set()
    for row in rows:
        tags = scalars_of(row).keys() - erased
        if tags:
            yield event_of(row, dict.fromkeys(tags, nan))
            erased |= tags


def append(file: Path, events: Iterable[Event]) -> None:
    # The library's other writers keep a thread for each file, and would import TensorFlow.
    with file.open("ab") as stream:
        writer = RecordWriter(stream)
        for event in events:
            writer.write(event.SerializeToString())
