"""The runs that a results folder holds, which may be their only copies."""

import csv
import gzip
import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path

from fedrepro.errors import Damaged, InputError
from fedrepro.files import read_json, update_bytes, write_text
from fedrepro.store.cache import CACHE, KEY, Artifact, Result, artifacts_in, optional, run_artifact
from fedrepro.store.integrity import Record, Row, check_details, check_record, check_rows, reading
from fedrepro.store.manifest import is_results_folder

PUBLISHED = "published"
IDENTITY = {"study", "method", "label", "seed", "key"}
ROUNDS_FILES = ("rounds.csv", "rounds.csv.gz")
WRITTEN = ("manifest.json", "records.json", "runs.csv", *ROUNDS_FILES, "report.html")


def details_file(folder: Path, key: str) -> Path:
    return folder / "details" / f"{key}.npz"


def scores_file(folder: Path, key: str) -> Path:
    return folder / "scores" / f"{key}.json"


def spare_of(table: Path) -> Path:
    return table.with_name(f".{table.name}")


def readable(table: Path) -> Path:
    """Snakemake deletes runs.csv and rounds.csv, as it does any output, and so they have spares."""
    return spare_of(table) if not table.exists() and spare_of(table).exists() else table


def rounds_file(folder: Path) -> Path:
    """A published folder keeps its rounds compressed. Where there are both, one is the user's."""
    plain, compressed = (folder / name for name in ROUNDS_FILES)
    is_compressed = folder.resolve().parent.name == PUBLISHED or not readable(plain).exists()
    return compressed if compressed.exists() and is_compressed else plain


def keep_spares(folder: Path) -> None:
    """For a folder that an earlier release wrote, or that was copied from a published one."""
    for name, table in {"runs.csv": folder / "runs.csv", "rounds.csv": rounds_file(folder)}.items():
        if table.exists() and is_results_folder(folder):
            with reading(table):
                content = table.read_bytes()
                content = gzip.decompress(content) if table.suffix == ".gz" else content
            update_bytes(spare_of(folder / name), content)


def unfinished_file(folder: Path) -> Path:
    return folder / "unfinished-rounds.csv"


def write_records(folder: Path, records: dict[str, Record]) -> None:
    lines = [f"{json.dumps(key)}: {json.dumps(records[key])}" for key in sorted(records)]
    write_text(folder / "records.json", "{\n" + ",\n".join(lines) + "\n}\n")


def cache_beside(folder: Path) -> Path:
    return (folder.resolve() if folder.name in ("", "..") else folder).parent / CACHE.name


def reserve(folder: Path) -> None:
    """Refuse to make a results folder where that would replace a file that we did not write."""
    theirs = [name for name in WRITTEN if (folder / name).exists()]
    has_runs = any(map(KEY.fullmatch, optional(folder / "records.json")))
    lost_its_manifest = has_runs and "manifest.json" not in theirs
    if theirs and not (is_results_folder(folder) or lost_its_manifest):
        raise InputError(
            f"{folder} has {', '.join(theirs)}, which fedrepro did not write, and was left as it "
            "is. Move that away, or give the configuration another `name`."
        )


class ResultsFolder:
    """With `cache`, a damaged table is passed over if that has all of the folder's runs."""

    def __init__(self, path: Path, cache: Path | None = None) -> None:
        self.path, self.cache = path, cache
        self.damage: list[Path] = []

    @property
    def rounds(self) -> Path:
        return readable(rounds_file(self.path))

    @cached_property
    def collected(self) -> dict[str, Record]:
        """The records of the runs in its tables."""
        path = self.path / "records.json"
        with self.tolerated(), reading(path):
            if not path.exists() and not (self.keys and self.rounds.exists()):
                return {}
            records = read_json(path)
            if not all(KEY.fullmatch(key) and isinstance(records[key], dict) for key in records):
                raise Damaged(path)
            return dict(records)
        return {}

    @cached_property
    def records(self) -> dict[str, Record]:
        unlisted = artifacts_in(self.path / "unlisted")
        records = {each.folder.name: optional(each.record) for each in unlisted}
        return records | self.collected

    @property
    def keys(self) -> list[str]:
        """Those of the runs in its tables, known even if the tables cannot be read."""
        return [path.stem for path in self.path.glob("details/*.npz") if KEY.fullmatch(path.stem)]

    @cached_property
    def rows(self) -> dict[str, list[Row]]:
        # Studies that share a run repeat its rows.
        found: dict[str, dict[tuple[str, str], Row]] = defaultdict(dict)
        with self.tolerated():
            list(table(readable(self.path / "runs.csv"), {"key", "status"}))
        with self.tolerated():
            for row in table(self.rounds, {"key", "phase", "round"}):
                measured = {name: cell for name, cell in row.items() if name not in IDENTITY}
                found[row["key"].removeprefix("'")][row["phase"], row["round"]] = measured
            return {key: list(rows.values()) for key, rows in found.items()}
        return {}

    def check_tables(self) -> None:
        _ = self.collected, self.rows

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        try:
            yield
        except Damaged as error:
            if self.cache is None:
                raise
            if not all(run_artifact(self.cache, key).complete for key in self.keys):
                way_out = "delete it" if error.path.name == "runs.csv" else f"move {self.path} away"
                raise InputError(
                    f"{error} The cache cannot replace it, so it was left as it is. "
                    f"Restore it, or {way_out}."
                ) from error
            self.damage.append(error.path)

    def unlisted(self, key: str) -> Artifact:
        """Where it keeps a run that is not in its tables."""
        return Artifact(self.path / "unlisted" / key)

    def unchecked(self, key: str) -> Result:
        paths = {"details.npz": details_file, "scores.json": scores_file}
        files = {name: at(self.path, key) for name, at in paths.items()}
        files = {name: path for name, path in files.items() if path.is_file()}
        return Result(self.collected[key], self.rows.get(key, []), files)

    def set_aside(self, key: str) -> None:
        """Keep a run that is about to leave the tables, unless a good copy is aside already."""
        with suppress(Damaged):
            if self.unlisted(key).result():
                return
        if (result := self.unchecked(key)).rows:
            result.save(self.unlisted(key))

    def from_tables(self, key: str) -> Result | None:
        if key not in self.collected or not self.rounds.exists():
            return None
        result = self.unchecked(key)
        check_record(self.path / "records.json", result.record, key)
        check_rows(self.rounds, result.rows, result.record)
        check_details(details_file(self.path, key))
        return result

    def result(self, key: str) -> Result | None:
        """None if it does not hold the run. Raises Damaged if it holds no good copy."""
        damage = None
        for read in (partial(self.from_tables, key), self.unlisted(key).result):
            try:
                if result := read():
                    return result
            except Damaged as error:
                damage = damage or error
        if damage:
            raise damage
        return None

    def latest(self, key: str) -> Result | None:
        """The cache's copy of a run, if that is good and is of the same run. Else the folder's."""
        artifact = run_artifact(self.cache or cache_beside(self.path), key)
        cached = artifact.result() if artifact.complete else None
        if cached and not read_other_files(cached.record, self.records.get(key, {})):
            return cached
        try:
            return self.result(key)
        except Damaged as error:
            remedy = "Restore it, or run the configuration to train that run again."
            raise Damaged(error.path, remedy) from error


def read_other_files(record: Record, other: Record) -> bool:
    """Two caches can give one key to runs whose own code read different content."""
    ours, theirs = record.get("reads", {}), other.get("reads", {})
    return any(ours[name] != theirs[name] for name in ours.keys() & theirs.keys())


def table(path: Path, columns: set[str]) -> Iterator[Row]:
    if not path.exists():
        return
    opener = gzip.open if path.suffix == ".gz" else open
    with reading(path):
        if not path.is_file():
            raise Damaged(path)
        with opener(path, "rt", encoding="utf-8-sig", newline="") as file:
            lines = csv.reader(file)
            if not columns <= set(header := next(lines, [])):
                raise Damaged(path)
            yield from (dict(zip(header, cells, strict=True)) for cells in lines if cells)
