"""Reads labels from one-hot columns, in which an image's class is the heading above its 1."""

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.multi_label import LABEL_JOINER
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.image_files.tables.csv_table import CsvTable
from fedrepro.data.names import folded, sorted_names
from fedrepro.data.spec import DataSpec

NOT_ONE_HOT = (
    "Rows that are not one-hot. Mend them, or set `multi_label: skip` for those with several 1s. "
    "Class columns can be listed with `columns: {label: [A, B, ...]}`"
)
BITS_BY_WORD = {"false": 0, "true": 1}


def as_bit(cell: str) -> int | None:
    """Return 0 or 1, however a program spells it, or None for anything else."""
    word = cell.lower()
    if word in BITS_BY_WORD:
        return BITS_BY_WORD[word]
    try:
        number = float(cell.replace(",", "."))
    except ValueError:
        return None
    return int(number) if number in (0, 1) else None


class OneHotLabels:
    """These are the labels of a table that has a column for each class."""

    def __init__(
        self, table: CsvTable, columns: list[int], spec: DataSpec, findings: Findings
    ) -> None:
        self.table = table
        self.columns = columns
        self.spec = spec
        self.findings = findings
        self.writes_zeros = any(0 in map(as_bit, table.cells(column)) for column in columns)
        """Some tables leave a cell empty for 0. In one that writes 0, an empty cell is unknown."""
        self.label_of_zeros = _label_of_zeros(spec)

    def ask_about_rows_of_zeros(self) -> None:
        """Ask what a row of only zeros means, or refuse the setting `zeros` if there is none."""
        rows = zip(*map(self.table.cells, self.columns), strict=True)
        has_row_of_zeros = any(all(map(self._is_zero, row)) for row in rows)
        if has_row_of_zeros and self.spec.zeros is None:
            self.findings.ask(
                "Some rows have no 1 in any class's column. What does that mean?",
                Answer("zeros", "unlabelled", "no label"),
                Answer("zeros", "other", "one more class, of any name"),
            )
        if self.spec.zeros and not has_row_of_zeros:
            self.findings.add_needless_setting("zeros", "no row of one-hot columns has only zeros")

    def label_at(self, line: int) -> str:
        """Return the label of the row on this line, or an empty string if it has none."""
        row = self.table.rows[line]
        cells = {self.table.header[column]: row[column] for column in self.columns}
        not_zero = {heading: cell for heading, cell in cells.items() if not self._is_zero(cell)}
        if not not_zero:
            return self.label_of_zeros
        if not any(cells.values()):
            return ""

        marked = [heading for heading, cell in not_zero.items() if cell]
        are_ones = all(as_bit(cells[heading]) == 1 for heading in marked)
        is_allowed_count = len(marked) == 1 or self.spec.multi_label
        if marked and are_ones and is_allowed_count:
            return LABEL_JOINER.join(sorted_names(marked))
        self.findings.add_problem(NOT_ONE_HOT, f"{self.table.location(line)}: {not_zero}")
        return ""

    def _is_zero(self, cell: str) -> bool:
        if self.writes_zeros:
            return as_bit(cell) == 0
        return cell == ""


def _label_of_zeros(spec: DataSpec) -> str:
    """Return the class that the setting `zeros` names, or an empty string for no label."""
    if spec.zeros is None or folded(spec.zeros) in ("unlabelled", "unlabeled"):
        return ""
    return spec.zeros
