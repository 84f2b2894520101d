"""What each column of a table is for. One that no setting names must not look as if it mattered."""

import re
from collections import defaultdict
from dataclasses import dataclass

from fedrepro.data.image_files.csv_table import CsvTable
from fedrepro.data.image_files.findings import Findings, as_yaml
from fedrepro.data.image_files.listing import (
    TRAIN,
    Entry,
    has_test_set,
    side_mentioned,
    side_said,
    words,
)
from fedrepro.data.spec import Columns
from fedrepro.errors import few_of, suggestion

ROLES = ("file", "group", "site", "split")
SUBJECT = "(?:pa[tcz]ient(?:en?)?|subject|case|lesion|participant|person|individual|donor)s?"
ID = (
    "(?:u?u?ids?|no|nr|num|number|name|code|key|"
    "identifier|index|idx|ref|hash|pseudonym|nbr|mrn|barcode)"
)
NAMES_SUBJECTS = re.compile(
    rf"(?:anon\w*|unique|{ID}(?:of)?)?{SUBJECT}|\w*{SUBJECT}(?:unique|anon\w*)?{ID}(?:anon\w*|{ID})?"
    rf"|(?:pat|pt|subj?|study|studyinstance|slide|exam|group){ID}|pid|mrn|subj"
)
NAMES_SPLITS = {"split", "partition", "subset", "set", "usage", "holdout"}
NO_SPLIT = {"columns: {split: null}": "no, draw a new split"}
SAY_THE_SPLIT = "If so, say `train`, `val` or `test` in a column `split`."


@dataclass(frozen=True)
class Roles:
    at: dict[str, int | None]
    labels: list[int]
    one_hot: bool
    others: list[int]
    """The columns that are neither used nor named in `ignore`."""


def roles_of(table: CsvTable, columns: Columns, findings: Findings) -> Roles:
    def find(role: str, heading: str | None, *, needed: bool = True) -> int | None:
        found = None if heading is None else table.find(heading)
        if heading is not None and found is None and needed:
            findings.problem(
                f"Columns that {table.name} lacks. Name its own under `columns`",
                f"{role}: '{heading}'. {suggestion(heading, filter(None, table.header))}",
            )
        return found

    stated = columns.model_fields_set
    ignored = {find("ignore", heading) for heading in columns.ignore}
    at = {role: find(role, getattr(columns, role), needed=role in stated) for role in ROLES}
    at = {
        role: None if i in ignored and role not in {"file", *stated} else i
        for role, i in at.items()
    }
    # A column whose own role is turned off is as good as ignored.
    ignored |= {table.find(role) for role in ROLES if getattr(columns, role) is None}
    free = [i for i in range(len(table.header)) if i not in {*ignored, *at.values()}]

    if not isinstance(columns.label, str):
        found = [find("label", heading) for heading in columns.label]
    elif "label" in stated or table.find(columns.label) is not None:
        found = [find("label", columns.label)]
    else:
        found = [
            table.find(table.header[i]) for i in free if table.header[i] and _has_bits(table, i)
        ]
        if len(found) < 2:
            found = [find("label", columns.label)]
    labels = [i for i in found if i is not None]
    one_hot = not isinstance(columns.label, str) or len(labels) > 1
    roles = Roles(at, labels, one_hot, [i for i in free if i not in labels and any(table.cells(i))])

    if one_hot and isinstance(columns.label, str):
        _ask_about_labels(table, roles, findings)
    if columns.split is not None:
        _ask_about_splits(table, roles, findings)
    unused = [i for i in range(len(table.header)) if i not in {*at.values(), *labels}]
    names = [table.header[i] or "one with no heading" for i in unused if any(table.cells(i))]
    findings.pass_over(f"columns with no role ({few_of(names, 20)})", len(names))
    return roles


def bit(cell: str) -> int | None:
    """0 or 1, however a program spells it, or None for anything else."""
    number = {"true": "1", "false": "0"}.get(cell.lower(), cell.replace(",", "."))
    try:
        return {0.0: 0, 1.0: 1}.get(float(number))
    except ValueError:
        return None


def _has_bits(table: CsvTable, column: int) -> bool:
    """Mostly, so that a class column with a typing slip is refused and not passed over."""
    cells = list(filter(None, table.cells(column)))
    return sum(bit(cell) is not None for cell in cells) > len(cells) / 2


def _names_subjects(heading: str) -> bool:
    parts = words(heading)
    has_both = all(any(re.fullmatch(form, part) for part in parts) for form in (SUBJECT, ID))
    return has_both or bool(NAMES_SUBJECTS.fullmatch("".join(parts)))


def _may_be_a_split(heading: str, cells: set[str]) -> bool:
    if TRAIN in map(side_mentioned, cells) or any(map(side_said, cells)):
        return 1 < len(cells) <= 10
    is_named = bool(side_mentioned(heading) or NAMES_SPLITS & set(words(heading)))
    return is_named and 1 < len(cells) <= 3


def _ask_about_labels(table: CsvTable, roles: Roles, findings: Findings) -> None:
    """Columns of 0s and 1s are taken for the classes only if no other column could be."""
    rows = zip(*map(table.cells, roles.labels), strict=True)
    some_lack_a_one = any(1 not in map(bit, row) for row in rows)

    def could_be(column: int) -> bool:
        cells = list(filter(None, table.cells(column)))
        if all(map(side_said, cells)):
            return False
        return some_lack_a_one or 1 < len(set(cells)) <= len(cells) / 2

    if rivals := [table.header[i] for i in roles.others if table.header[i] and could_be(i)]:
        hot = [table.header[i] for i in roles.labels]
        findings.ask(
            "No column is named 'label'. Which holds the classes?",
            {f"columns: {{label: {as_yaml(name)}}}": "this one" for name in rivals}
            | {f"columns: {{label: {as_yaml(hot)}}}": "these, as 0s and 1s"},
        )


def _ask_about_splits(table: CsvTable, roles: Roles, findings: Findings) -> None:
    for column in roles.others if roles.at["split"] is None else ():
        heading, cells = table.header[column], set(table.cells(column))
        if not _may_be_a_split(heading, cells):
            continue
        question = f"Is the column '{heading}' the split?"
        if all(map(side_said, cells)):
            findings.ask(question, {f"columns: {{split: {as_yaml(heading)}}}": "yes"} | NO_SPLIT)
        else:
            findings.ask(f"{question} {SAY_THE_SPLIT}", NO_SPLIT)


def with_subjects_apart(
    entries: list[Entry], rows: list[list[str]], table: CsvTable, roles: Roles, findings: Findings
) -> tuple[list[Entry], str]:
    """Ask about each column of patients or the like that the split could cut through.

    One that a given split keeps apart becomes the groups, and is returned with the entries.
    """
    given, together = has_test_set(entries), ""
    for column in (i for i in roles.others if _names_subjects(table.header[i])):
        heading = table.header[column]
        cells = [row[column] if column < len(row) else "" for row in rows]
        spans = defaultdict(list)
        for entry, cell in zip(entries, cells, strict=True):
            if cell:
                spans[cell.casefold()].append(entry.split if given else entry.unit)
        if any(len(set(each)) > 1 for each in spans.values()):
            named = roles.at["group"] is not None
            none = f"ignore: {as_yaml([heading])}" if named else "group: null"
            findings.ask(
                f"The column '{heading}' repeats. Does it name patients or the like, whose "
                "images must not be in both training and test?",
                {f"columns: {{group: {as_yaml(heading)}}}": "yes", f"columns: {{{none}}}": "no"},
            )
        elif given and not together and any(len(each) > 1 for each in spans.values()):
            pairs = zip(entries, cells, strict=True)
            entries = [entry._replace(implied_group=cell.casefold()) for entry, cell in pairs]
            together = heading
    return entries, together
