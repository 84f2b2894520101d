"""Decides what each column of a table is for."""

from dataclasses import dataclass

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.tables.csv_table import CsvTable
from fedrepro.data.image_files.tables.label_columns import LabelColumns, label_columns_by_cells
from fedrepro.data.spec import Columns
from fedrepro.errors import few_of, suggestion


@dataclass(frozen=True)
class ColumnRoles:
    """The roles say which column holds what. None stands for a column that the table lacks."""

    file: int
    labels: LabelColumns
    group: int | None
    site: int | None
    split: int | None
    unused: list[int]
    """A column is unused if it has no role, and the settings do not say to ignore it."""

    @property
    def last_column(self) -> int:
        """Return the last column that has a role."""
        columns = [self.file, self.group, self.site, self.split, *self.labels.columns]
        return max(column for column in columns if column is not None)


def find_roles(table: CsvTable, file: int, settings: Columns, findings: Findings) -> ColumnRoles:
    """Give each column its role, and count those that have none as passed over."""
    ignored = {stated_column(table, "ignore", heading, findings) for heading in settings.ignore}
    optional: dict[str, int | None] = {"group": None, "site": None, "split": None}
    for role in optional:
        heading = getattr(settings, role)
        if heading is None:  # a column whose own role is turned off is as good as ignored
            ignored.add(table.find_column(role))
        elif role in settings.model_fields_set:
            optional[role] = stated_column(table, role, heading, findings)
        elif table.find_column(heading) not in ignored:
            optional[role] = table.find_column(heading)

    taken = {file, *optional.values()}
    filled = [column for column in range(len(table.header)) if any(table.cells(column))]
    remaining = [column for column in filled if column not in taken]
    candidates = [column for column in remaining if column not in ignored]
    labels = _label_columns(table, candidates, settings, findings)

    without_role = [column for column in remaining if column not in labels.columns]
    headings = [heading or "one with no heading" for heading in table.headings(without_role)]
    findings.pass_over(f"columns with no role ({few_of(headings, 20)})", len(headings))
    unused = [column for column in without_role if column not in ignored]
    return ColumnRoles(file=file, labels=labels, unused=unused, **optional)


def stated_column(table: CsvTable, role: str, heading: str, findings: Findings) -> int | None:
    """Return the column that a setting names. It is a problem if the table has none."""
    column = table.find_column(heading)
    if column is None:
        findings.add_problem(
            f"Columns that {table.name} lacks. Name its own under `columns`",
            f"{role}: '{heading}'. {suggestion(heading, filter(None, table.header))}",
        )
    return column


def _label_columns(
    table: CsvTable, candidates: list[int], settings: Columns, findings: Findings
) -> LabelColumns:
    """Return the columns that the settings name as the labels, or else those that look like it."""

    def stated_columns(*headings: str) -> list[int]:
        columns = [stated_column(table, "label", heading, findings) for heading in headings]
        return [column for column in columns if column is not None]

    if isinstance(settings.label, tuple):
        return LabelColumns(stated_columns(*settings.label), are_one_hot=True)
    if "label" not in settings.model_fields_set and table.find_column(settings.label) is None:
        with_headings = [column for column in candidates if table.header[column]]
        labels = label_columns_by_cells(table, with_headings, findings)
        if labels is not None:
            return labels
    return LabelColumns(stated_columns(settings.label))
