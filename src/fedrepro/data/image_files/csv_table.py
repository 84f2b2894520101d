"""Read a CSV file as people and spreadsheets save it."""

import csv
import io
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from fedrepro.errors import InputError

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 20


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

    def cells(self, column: int) -> list[str]:
        return [row[column] if column < len(row) else "" for row in self.rows.values()]


def folded(text: str) -> str:
    """Text with its case and spacing evened out, for comparing names."""
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def parse_table(name: str, data: bytes, file_heading: str) -> CsvTable:
    """The header is the first row in which `file_heading` is a cell, by any usual separator."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{name} is not UTF-8 text. Save it as 'CSV UTF-8'.") from error
    for separator in SEPARATORS:
        for start, header in islice(_rows(name, text, separator), ROWS_ABOVE_HEADER + 1):
            if folded(file_heading) in map(folded, header) and len(header) > 1:
                # Strictly, or a quote left open would swallow the rows below it.
                rows = _rows(name, text, separator, strict=True)
                return CsvTable(name, header, {line: row for line, row in rows if line > start})
    first_line = text.strip().partition("\n")[0].strip()[:200]
    raise InputError(
        f"{name} has no header with a column '{file_heading}' and others. It begins: {first_line!r}"
        "\nName the column of images with `columns: {file: ...}`."
    )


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
