"""Read a CSV file as people and spreadsheets save it."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from fedrepro.errors import InputError

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 20

Tops = dict[str, dict[int, list[str]]]
"""A file's first rows, by line, as each separator would cut them."""


@dataclass(frozen=True)
class CsvTable:
    name: str
    header: list[str]
    rows: dict[int, list[str]]
    """By line number. Cells are stripped, and empty rows left out."""

    def find(self, heading: str) -> int | None:
        found = [i for i, cell in enumerate(self.header) if folded(cell) == folded(heading)]
        if len(found) > 1:
            raise InputError(f"{self.name} has several columns named '{heading}'. Keep one.")
        return found[0] if found else None

    def place_of(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows.values()]


def folded(text: str) -> str:
    """Text with its case and spacing evened out, for comparing names."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def parse_table(name: str, data: bytes, file_heading: str) -> CsvTable:
    """Read a table, whose separator and header are found by `file_heading` or by its shape."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    tops = {
        separator: dict(islice(_rows(name, text, separator), 2 * ROWS_ABOVE_HEADER + 1))
        for separator in SEPARATORS
    }
    found = _header_with(file_heading, tops) or _header_by_shape(tops)
    if not found:
        first_line = text.strip().partition("\n")[0].strip()[:200]
        raise InputError(f"{name} has no header of several columns. It begins: {first_line!r}")
    separator, start = found
    # Strictly, or a quote left open would swallow the rows below it.
    rows = {line: row for line, row in _rows(name, text, separator, strict=True) if line > start}
    return CsvTable(name, tops[separator][start], rows)


def _header_with(heading: str, tops: Tops) -> tuple[str, int] | None:
    """Return the separator and the line of the first row in which this is one of several cells."""
    for separator, rows in tops.items():
        for line, row in islice(rows.items(), ROWS_ABOVE_HEADER + 1):
            if folded(heading) in map(folded, row) and len(row) > 1:
                return separator, line
    return None


def _header_by_shape(tops: Tops) -> tuple[str, int] | None:
    """Return the separator that gives the most rows one width, and the first full such row."""
    shapes = Counter(
        (separator, len(row)) for separator in tops for row in tops[separator].values() if row[1:]
    )
    for (separator, width), _ in shapes.most_common(1):
        for line, row in tops[separator].items():
            if len(row) == width and sum(map(bool, row)) > width / 2:
                return separator, line
    return None


def _rows(
    name: str, text: str, separator: str, *, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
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
