"""Asks about the columns and folders that seem to be a split, where a table names none."""

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import Entry
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.image_files.sides import TEST, TRAIN, side_mentioned, side_named, words_of
from fedrepro.data.image_files.tables.csv_table import CsvTable

SPLIT_NOUNS = {"split", "partition", "subset", "set", "usage", "holdout"}
NO_SPLIT = Answer("columns", {"split": None}, "no, draw a new split")
SAY_THE_SPLIT = "If so, say `train`, `val` or `test` in a column `split`."


def ask_about_split_columns(table: CsvTable, unused: list[int], findings: Findings) -> None:
    """Ask about each unused column that looks like a split."""
    for column in unused:
        heading = table.header[column]
        values = set(table.cells(column))
        if not _may_be_a_split(heading, values):
            continue
        question = f"Is the column '{heading}' the split?"
        if all(map(side_named, values)):
            findings.ask(question, Answer("columns", {"split": heading}, "yes"), NO_SPLIT)
        else:
            findings.ask(f"{question} {SAY_THE_SPLIT}", NO_SPLIT)


def _may_be_a_split(heading: str, values: set[str]) -> bool:
    if not 1 < len(values) <= 10:
        return False
    if TRAIN in map(side_mentioned, values) or any(map(side_named, values)):
        return True
    if len(values) > 3:
        return False
    # Cells such as 0 and 1 say nothing, so the heading has to.
    if side_mentioned(heading):
        return True
    words = words_of(heading)
    return bool(words) and words[-1] in SPLIT_NOUNS


def ask_about_split_folders(entries: list[Entry], findings: Findings) -> None:
    """Ask whether the images' folders are the split, unless a column is asked about already."""
    paths_and_labels = {(entry.name.rpartition("/")[0], entry.label) for entry in entries}
    folders = set()
    for path, label in paths_and_labels:
        folders |= set(path.split("/")) - {label}  # a class may be called `train`
    sides = {side_mentioned(folder) for folder in folders}
    if {TRAIN, TEST} <= sides and not findings.offers(NO_SPLIT):
        findings.ask(
            f"The images lie in folders for training and test. Is that the split? {SAY_THE_SPLIT}",
            NO_SPLIT,
        )
