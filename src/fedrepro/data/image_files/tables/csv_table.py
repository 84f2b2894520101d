"""Reads a CSV file as people and spreadsheets save it."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from fedrepro.data.image_files.listing import cell_of
from fedrepro.data.names import folded
from fedrepro.errors import InputError

SEPARATORS = ",;\t|"
MOST_ROWS_ABOVE_HEADER = 20
SAMPLED_ROWS = 2 * MOST_ROWS_ABOVE_HEADER + 1
"""Among so many rows, those of the table outnumber those above its header."""

RowsByLine = dict[int, list[str]]
Samples = dict[str, RowsByLine]
"""The samples are a file's first rows, as each separator would cut them."""


@dataclass(frozen=True)
class CsvTable:
    """This is a parsed CSV file. Its cells are stripped, and its empty rows are left out."""

    name: str
    header: list[str]
    rows: RowsByLine

    def find_column(self, heading: str) -> int | None:
        """Return the column with this heading, in any case, or None. Refuse two of one name."""
        wanted = folded(heading)
        columns = [column for column, cell in enumerate(self.header) if folded(cell) == wanted]
        if len(columns) > 1:
            raise InputError(f"{self.name} has several columns named '{heading}'. Keep one.")
        return columns[0] if columns else None

    def cells(self, column: int) -> list[str]:
        """Return each row's cell in a column."""
        return [cell_of(row, column) for row in self.rows.values()]

    def filled_cells(self, column: int) -> list[str]:
        """Return those cells of a column that are not empty."""
        return [cell for cell in self.cells(column) if cell]

    def headings(self, columns: list[int]) -> list[str]:
        return [self.header[column] for column in columns]

    def is_too_long(self, row: list[str]) -> bool:
        """Return whether a row has text beyond the last heading."""
        return any(row[len(self.header) :])

    def location(self, line: int) -> str:
        """Return the words by which a message points to a line."""
        return f"{self.name}, line {line}"


class HeaderPosition(NamedTuple):
    """This says on which line a file's header is, and what separates its cells."""

    separator: str
    line: int


def parse_table(name: str, data: bytes, file_heading: str) -> CsvTable:
    """Read a table, whose separator and header are found by `file_heading` or by its shape."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error

    samples = {}
    for separator in SEPARATORS:
        samples[separator] = dict(islice(_rows(name, text, separator), SAMPLED_ROWS))
    header = _header_by_heading(file_heading, samples) or _header_by_shape(samples)
    if header is None:
        first_line = text.strip().partition("\n")[0].strip()[:200]
        raise InputError(f"{name} has no header of several columns. It begins: {first_line!r}")

    # Strictly, or a quote left open would swallow the rows below it.
    all_rows = _rows(name, text, header.separator, strict=True)
    rows = {line: row for line, row in all_rows if line > header.line}
    return CsvTable(name, samples[header.separator][header.line], rows)


def _header_by_heading(heading: str, samples: Samples) -> HeaderPosition | None:
    """Find the first row in which this heading is one of several cells."""
    for separator, rows in samples.items():
        for line, row in islice(rows.items(), MOST_ROWS_ABOVE_HEADER + 1):
            if len(row) > 1 and folded(heading) in map(folded, row):
                return HeaderPosition(separator, line)
    return None


def _header_by_shape(samples: Samples) -> HeaderPosition | None:
    """Find the separator that gives the most rows one width, and the first full such row."""
    shapes: Counter[tuple[str, int]] = Counter()
    for separator, rows in samples.items():
        shapes.update((separator, len(row)) for row in rows.values() if len(row) > 1)
    if not shapes:
        return None
    separator, width = max(shapes, key=lambda shape: shapes[shape])
    for line, row in samples[separator].items():
        is_mostly_filled = row.count("") < width / 2
        if len(row) == width and is_mostly_filled:
            return HeaderPosition(separator, line)
    return None


def _rows(
    name: str, text: str, separator: str, *, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row that is not empty, with the line on which it starts."""
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for row in reader:
            cells = [unicodedata.normalize("NFC", cell).strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. Check its quotes.") from error
