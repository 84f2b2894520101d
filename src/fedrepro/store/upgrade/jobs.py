"""Upgrades the records, frozen jobs and rounds of single jobs, as they are read."""

from pathlib import Path

from fedrepro.errors import Damaged
from fedrepro.files import read_optional_json
from fedrepro.store.integrity import Stored, checksum_of, reading
from fedrepro.store.record import FORMAT, TrainingRecord
from fedrepro.store.rounds import RoundRow, numbers_in, rows_as_csv, rows_of_csv

SHARES = ("accuracy", "balanced_accuracy", "auc", "pseudo_share", "pseudo_precision")
"""These columns of rounds.csv lie between 0 and 1."""


def upgraded_record(record: Stored, folder: Path) -> Stored:
    """Return a record of format 1 with today's fields, and with any flaw that it has."""
    upgraded = {"signature": record["key"]} | record | {"format": FORMAT}
    if "provenance" not in record:
        return upgraded
    upgraded["provenance"] = record["provenance"] | {"kernels": None, "rounding": None}
    is_mlp = record["settings"]["training"].get("model") == "mlp"
    if is_of_271c721(record) and is_mlp and record["provenance"]["device"] == "cuda":
        upgraded["flaw"] = "the MLP draws the same dropout masks on every path"
    return upgraded


def upgraded_job(job: Stored, folder: Path) -> Stored:
    """Return a frozen job of format 1 with today's fields. It kept some under `local`."""
    defaults = {"signature": folder.name, "files": job["code"], "needs": job["inputs"]}
    return {**defaults, **job["local"], **job, "key": folder.name}


def is_of_271c721(record: Stored) -> bool:
    return "signature" not in record


def lacks_its_pin(run_folder: Path) -> bool:
    """Return whether 271c721's `fedrepro.train` made the run. That left no pin and no log."""
    record = read_optional_json(run_folder / "record.json")
    return bool(record) and is_of_271c721(record) and not (run_folder / "log.txt").exists()


def checked_rounds(path: Path, record: TrainingRecord) -> bytes:
    """Return the content of a cached run's rounds.csv, or raise Damaged.

    Format 1 has no checksum for the file, so its rows are only checked for being plausible.
    """
    with reading(path):
        content = path.read_bytes()
        if record.rounds_checksum:
            is_intact = checksum_of(content) == record.rounds_checksum
        else:
            rows = in_order(rows_of_csv(content))
            is_intact = content.endswith(b"\n") and are_plausible(rows, record)
            content = rows_as_csv(rows)
    if not is_intact:
        raise Damaged(path)
    return content


def in_order(rows: list[RoundRow]) -> list[RoundRow]:
    """Undo whatever sorting a spreadsheet has done."""
    return sorted(rows, key=lambda row: (row["phase"] == "train", int(row["round"])))


def are_plausible(rows: list[RoundRow], record: TrainingRecord) -> bool:
    """Return whether the rows hold possible numbers, with one row for each round of the run."""
    for measured in map(numbers_in, rows):
        shares = (measured[name] for name in SHARES if name in measured)
        if any(share < 0 or share > 1 for share in shares):
            return False
    warmup = [int(row["round"]) for row in rows if row["phase"] == "warmup"]
    train = [int(row["round"]) for row in rows if row["phase"] == "train"]
    has_every_round = train == list(range(len(train)))
    has_other_rows = len(set(warmup)) + len(train) != len(rows)
    if not has_every_round or has_other_rows:
        return False
    if record.rows is not None:
        return len(rows) == record.rows
    return reach_the_end(warmup, train, record)


def reach_the_end(warmup: list[int], train: list[int], record: TrainingRecord) -> bool:
    """Return whether these warm-up epochs and rounds are all that the run's settings call for.

    This is for 271c721, which did not count a run's rows.
    """
    if not (warmup or train):
        return False
    training = record.settings["training"]
    step = warmup[1] if len(warmup) > 1 else training["warmup_round_epochs"]
    if warmup != list(range(0, step * len(warmup), step)):
        return False
    if record.diverged_round:
        if train:
            return record.diverged_round == train[-1] + 1
        return bool(warmup[-1] < record.diverged_round <= warmup[-1] + step)
    if train or training["rounds"]:
        return bool(len(train) == training["rounds"] + 1)
    return bool(warmup[-1] >= training["warmup_epochs"])
