"""Defines a table of text, as it is before it is written in any format."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import pandas as pd

from fedrepro.analysis.text import sentences

NOTE_HEADING = "Note"
DAGGER = "†"
ADAPTED = "Made for another scenario of labels."


@dataclass(frozen=True)
class Mark:
    """A mark holds what a table must say of a method, and the method's label does not."""

    overrides: str = ""
    """The overrides are the study's settings that the method changes, such as `rounds=60`."""
    adapted: bool = False
    hides_personal_models: bool = False
    """A table hides a method's personal models if it scores the global model instead."""

    def appended_to(self, text: str) -> str:
        """Return a label or a cell, with the mark's short form behind it."""
        parts = [text]
        if self.overrides:
            parts.append(f"({self.overrides})")
        if self.hides_personal_models:
            parts.append("(global model)")
        if self.adapted:
            parts.append(DAGGER)
        return sentences(*parts)

    @property
    def note(self) -> str:
        """The note gives the mark in whole sentences, as a CSV file has no legend."""
        parts = []
        if self.overrides:
            parts.append(f"With {self.overrides}.")
        if self.hides_personal_models:
            parts.append("This is its global model, and not its clients' personal ones.")
        if self.adapted:
            parts.append(ADAPTED)
        return sentences(*parts)


@dataclass(frozen=True, eq=False)
class Table:
    """A table holds its cells as text, with all that a reader needs to understand them."""

    title: str
    header: list[str]
    rows: list[list[str]]
    caveat: str
    """The caveat is a remark that concerns every row."""
    legend: str
    """The legend says how to read the cells."""
    text_columns: Collection[int] = (0,)
    """These columns hold words. The rest hold numbers, and are set to the right."""
    bold: Collection[tuple[int, int]] = ()
    """Each bold cell is given by its row and its column."""
    numbers: pd.DataFrame | None = None
    """If programs are to read the table, its CSV file has these numbers in place of the cells."""
    marks: Mapping[str, Mark] = field(default_factory=dict)
    """Each label in the first column may have a mark."""
    has_daggers: bool = False
    """Only a dagger outside the first column counts here, as `marks` tells of the others."""
    has_note_column: bool = False
    """A note column comes last, and each of its notes concerns its own row."""
    reminder: str = ""
    """The reminder is shown even in a terminal, which has no room for the legend."""
    name: str = ""
    """The table's files have this name, which its declaration gives."""

    def mark(self, label: str) -> Mark:
        return self.marks.get(label, Mark())

    @property
    def shown(self) -> list[list[str]]:
        """People see the rows with a mark behind each label. Programs need the bare labels."""
        return [[self.mark(label).appended_to(label), *cells] for label, *cells in self.rows]

    @property
    def notes(self) -> str:
        """The notes stand below the table."""
        has_adapted_row = any(self.mark(row[0]).adapted for row in self.rows)
        if self.has_daggers or has_adapted_row:
            return sentences(self.caveat, self.legend, DAGGER, ADAPTED)
        return sentences(self.caveat, self.legend)

    def alignment(self, column: int) -> str:
        return "left" if column in self.text_columns else "right"

    @property
    def alignments(self) -> list[str]:
        return [self.alignment(column) for column in range(len(self.header))]

    def with_note_column(self, notes: Sequence[str]) -> Self:
        """Return the table with each row's note in a last column, unless no row has a note."""
        if not any(notes):
            return self
        rows = [[*row, note] for row, note in zip(self.rows, notes, strict=True)]
        return replace(
            self,
            header=[*self.header, NOTE_HEADING],
            rows=rows,
            text_columns=[*self.text_columns, len(self.header)],
            has_note_column=True,
        )


def rows_of(columns: Mapping[str, list[str]]) -> list[list[str]]:
    """Turn the cells of each column into the cells of each row."""
    return [list(cells) for cells in zip(*columns.values(), strict=True)]
