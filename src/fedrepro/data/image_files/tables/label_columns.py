"""Finds the labels by their cells, in a table that has no column named `label`."""

from dataclasses import dataclass, field

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.agreement import FEW_VALUES
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.image_files.sides import side_named
from fedrepro.data.image_files.tables.csv_table import CsvTable
from fedrepro.data.image_files.tables.one_hot import as_bit
from fedrepro.errors import few_of


@dataclass(frozen=True)
class LabelColumns:
    """These columns say an image's class. Unless they are one-hot, there is at most one."""

    columns: list[int]
    are_one_hot: bool = False
    undecided: list[int] = field(default_factory=list)
    """Any of these columns could be the labels, so the user is asked which one is."""


def label_columns_by_cells(
    table: CsvTable, candidates: list[int], findings: Findings
) -> LabelColumns | None:
    """Take the only column or one-hot columns that could be the labels. Among several, ask."""
    one_hot = [column for column in candidates if _holds_bits(table, column)]
    if len(one_hot) < 2:
        one_hot = []
    for heading in table.headings(one_hot):
        table.find_column(heading)  # which refuses two of one name
    singles = _possible_single_columns(table, candidates, one_hot)

    if singles and len(candidates) > 1:
        _ask_which_holds_the_classes(table, singles, one_hot, findings)
    # After a question, going on with a likely answer lets the same message ask what it leaves open.
    if one_hot:
        return LabelColumns(one_hot, are_one_hot=True)
    if not singles:
        return None
    likely = [column for column in singles if _is_headed_label(table, column)] or singles
    if len(likely) == 1:
        return LabelColumns(likely)
    return LabelColumns([], undecided=singles)


def _holds_bits(table: CsvTable, column: int) -> bool:
    """Return whether most cells are 0 or 1, so that a slip is refused and not passed over."""
    cells = table.filled_cells(column)
    values = set(cells)
    are_grades = {"0", "1", "2", "3"} <= values
    if are_grades:
        return False
    bits = {value for value in values if as_bit(value) is not None}
    bit_cells = [cell for cell in cells if cell in bits]
    return len(bit_cells) > len(cells) / 2


def _possible_single_columns(
    table: CsvTable, candidates: list[int], one_hot: list[int]
) -> list[int]:
    """Return the columns that could each be the labels, from the likeliest."""
    # If a row has no 1, the columns of bits may be mere attributes, and any other the label.
    one_hot_rows = zip(*map(table.cells, one_hot), strict=True)
    some_row_lacks_a_one = any(1 not in map(as_bit, row) for row in one_hot_rows)

    columns = []
    for column in candidates:
        cells = table.filled_cells(column)
        if column in one_hot or all(map(side_named, cells)):
            continue
        values_repeat = 1 < len(set(cells)) <= len(cells) / 2
        if values_repeat or some_row_lacks_a_one:
            columns.append(column)

    def unlikeliness(column: int) -> tuple[bool, bool]:
        has_many_values = len(set(table.cells(column))) > FEW_VALUES  # as ids and ages have
        return not _is_headed_label(table, column), has_many_values

    return sorted(columns, key=unlikeliness)


def _is_headed_label(table: CsvTable, column: int) -> bool:
    return "label" in table.header[column].casefold()


def _ask_which_holds_the_classes(
    table: CsvTable, singles: list[int], one_hot: list[int], findings: Findings
) -> None:
    answers = []
    for column in singles:
        values = sorted(set(table.filled_cells(column)))
        examples = few_of(map(repr, values), 3)
        answers.append(Answer("columns", {"label": table.header[column]}, examples))
    if one_hot:
        answers.append(Answer("columns", {"label": table.headings(one_hot)}, "these, as 0s and 1s"))
    findings.ask("No column is named 'label'. Which holds the classes?", *answers)
