"""What each column of a table is for. One that no setting names must not look as if it mattered."""

from dataclasses import dataclass

from fedrepro.data.image_files.csv_table import CsvTable
from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.listing import TRAIN, side_mentioned, side_said, words
from fedrepro.data.image_files.repeats import FEW_VALUES
from fedrepro.data.spec import Columns
from fedrepro.errors import few_of, suggestion

OPTIONAL_ROLES = ("group", "site", "split")
SPLIT_NOUNS = {"split", "partition", "subset", "set", "usage", "holdout"}
NO_SPLIT = Answer("columns", {"split": None}, "no, draw a new split")
SAY_THE_SPLIT = "If so, say `train`, `val` or `test` in a column `split`."


@dataclass(frozen=True)
class Labels:
    """The columns that say an image's class."""

    columns: list[int]
    one_hot: bool = False
    undecided: tuple[int, ...] = ()
    """Those that could, while the user is asked which does."""


@dataclass(frozen=True)
class Roles:
    at: dict[str, int | None]
    """The column of each of the optional roles."""
    labels: Labels
    others: list[int]
    """The columns that are neither used nor named in `ignore`."""


def roles_of(table: CsvTable, file: int, columns: Columns, findings: Findings) -> Roles:
    ignored = {named_column(table, "ignore", heading, findings) for heading in columns.ignore}
    at: dict[str, int | None] = dict.fromkeys(OPTIONAL_ROLES)
    for role in OPTIONAL_ROLES:
        heading = getattr(columns, role)
        if heading is None:  # a column whose own role is turned off is as good as ignored
            ignored.add(table.find(role))
        elif role in columns.model_fields_set:
            at[role] = named_column(table, role, heading, findings)
        elif table.find(heading) not in ignored:
            at[role] = table.find(heading)
    filled = [column for column in range(len(table.header)) if any(table.cells(column))]
    unused = [column for column in filled if column not in {file, *at.values()}]
    free = [column for column in unused if column not in ignored]
    labels = _labels(table, free, columns, findings)
    others = [column for column in free if column not in labels.columns]
    if columns.split is not None and at["split"] is None:
        _ask_about_splits(table, others, findings)
    unused = [column for column in unused if column not in labels.columns]
    names = [table.header[column] or "one with no heading" for column in unused]
    findings.pass_over(f"columns with no role ({few_of(names, 20)})", len(names))
    return Roles(at, labels, others)


def named_column(table: CsvTable, role: str, heading: str, findings: Findings) -> int | None:
    column = table.find(heading)
    if column is None:
        findings.problem(
            f"Columns that {table.name} lacks. Name its own under `columns`",
            f"{role}: '{heading}'. {suggestion(heading, filter(None, table.header))}",
        )
    return column


def bit(cell: str) -> int | None:
    """Return 0 or 1, however a program spells it, or None for anything else."""
    number = {"true": "1", "false": "0"}.get(cell.lower(), cell.replace(",", "."))
    try:
        return {0.0: 0, 1.0: 1}.get(float(number))
    except ValueError:
        return None


def _labels(table: CsvTable, free: list[int], columns: Columns, findings: Findings) -> Labels:
    def named(headings: tuple[str, ...]) -> list[int]:
        found = (named_column(table, "label", heading, findings) for heading in headings)
        return [column for column in found if column is not None]

    if not isinstance(columns.label, str):
        return Labels(named(columns.label), one_hot=True)
    if "label" in columns.model_fields_set or table.find(columns.label) is not None:
        return Labels(named((columns.label,)))
    headed = [column for column in free if table.header[column]]
    return _labels_by_cells(table, headed, findings) or Labels(named((columns.label,)))


def _labels_by_cells(table: CsvTable, free: list[int], findings: Findings) -> Labels | None:
    """Take the only column or one-hot columns that could be the labels. Among several, ask."""
    bits = [column for column in free if _has_bits(table, column)]
    one_hot = bits if len(bits) > 1 else []
    rows = zip(*map(table.cells, one_hot), strict=True)
    some_lack_a_one = any(1 not in map(bit, row) for row in rows)

    def could_be(column: int) -> bool:
        cells = list(filter(None, table.cells(column)))
        if column in one_hot or all(map(side_said, cells)):
            return False
        return some_lack_a_one or 1 < len(set(cells)) <= len(cells) / 2

    single = sorted(filter(could_be, free), key=lambda column: _unlikeliness(table, column))
    for column in one_hot:
        table.find(table.header[column])  # which refuses two of one name
    if not single:
        return Labels(one_hot, one_hot=True) if one_hot else None
    if len(free) == 1:
        return Labels(single)
    answers = [_as_the_label(table, column) for column in single]
    if one_hot:
        headings = [table.header[column] for column in one_hot]
        answers.append(Answer("columns", {"label": headings}, "these, as 0s and 1s"))
    findings.ask("No column is named 'label'. Which holds the classes?", *answers)
    if one_hot:
        return Labels(one_hot, one_hot=True)
    # Going on with a likely column lets the same message ask what that one leaves open.
    likely = [column for column in single if "label" in table.header[column].casefold()] or single
    return Labels(likely) if len(likely) == 1 else Labels([], undecided=tuple(single))


def _unlikeliness(table: CsvTable, column: int) -> tuple[bool, bool]:
    """Rank the columns that could be the labels: those that say so first, and ids or ages last."""
    says_so = "label" in table.header[column].casefold()
    return not says_so, len(set(table.cells(column))) > FEW_VALUES


def _as_the_label(table: CsvTable, column: int) -> Answer:
    values = sorted(set(table.cells(column)) - {""})
    return Answer("columns", {"label": table.header[column]}, few_of(map(repr, values), 3))


def _has_bits(table: CsvTable, column: int) -> bool:
    """Most cells are enough, so that a class column with a slip is refused and not passed over."""
    cells = list(filter(None, table.cells(column)))
    is_bit = {cell: bit(cell) is not None for cell in set(cells)}
    counts_on = all(str(number) in is_bit for number in range(4))  # as grades from 0 do
    return sum(map(is_bit.__getitem__, cells)) > len(cells) / 2 and not counts_on


def _may_be_a_split(heading: str, cells: set[str]) -> bool:
    if not 1 < len(cells) <= 10:
        return False
    if TRAIN in map(side_mentioned, cells) or any(map(side_said, cells)):
        return True
    # Cells such as 0 and 1 say nothing, so the noun that ends the heading has to.
    is_named = side_mentioned(heading) or SPLIT_NOUNS.intersection(words(heading)[-1:])
    return bool(is_named) and len(cells) <= 3


def _ask_about_splits(table: CsvTable, others: list[int], findings: Findings) -> None:
    for column in others:
        heading, cells = table.header[column], set(table.cells(column))
        if not _may_be_a_split(heading, cells):
            continue
        question = f"Is the column '{heading}' the split?"
        if all(map(side_said, cells)):
            findings.ask(question, Answer("columns", {"split": heading}, "yes"), NO_SPLIT)
        else:
            findings.ask(f"{question} {SAY_THE_SPLIT}", NO_SPLIT)
