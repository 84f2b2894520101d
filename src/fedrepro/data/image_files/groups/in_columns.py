"""Finds the unused columns of a table that seem to name groups."""

from collections.abc import Hashable

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.agreement import FEW_VALUES
from fedrepro.data.image_files.groups.grouping import WHAT_GROUPS_ARE, Grouping, adopt_grouping
from fedrepro.data.image_files.listing import Listing, has_test_set
from fedrepro.data.image_files.questions import Answer
from fedrepro.errors import few_of

GroupingsByHeading = dict[str, Grouping]


def suspect_columns(listing: Listing) -> GroupingsByHeading:
    """Return the unused columns that repeat and go with the label, from the coarsest."""
    columns = _repeating_columns(listing)
    labellings = _possible_labellings(listing)
    units: list[Hashable] = [entry.unit for entry in listing.entries]
    finest_first = sorted(columns, key=lambda heading: -columns[heading].group_count)
    suspects = []
    for heading in finest_first:
        column = columns[heading]
        if _goes_with_the_label(column, labellings, units):
            suspects.append(heading)
            # A patient now counts once, or ages would go with the label just as patients do.
            units = [value or unit for value, unit in zip(column.values, units, strict=True)]
    return {heading: columns[heading] for heading in reversed(suspects)}


def _repeating_columns(listing: Listing) -> GroupingsByHeading:
    """Return the unused columns whose cells repeat, and are not mere categories."""
    columns = {}
    for heading in listing.unused_columns:
        column = Grouping([cell.casefold() for cell in listing.unused_cells(heading)])
        if column.repeated_values and not column.looks_like_categories:
            columns[heading] = column
    return columns


def _possible_labellings(listing: Listing) -> list[list[str]]:
    """Return the images' labels. There are several lists while the user is asked which is right."""
    if listing.possible_label_columns:
        return [listing.unused_cells(heading) for heading in listing.possible_label_columns]
    labels = [entry.label for entry in listing.entries]
    return [labels]


def _goes_with_the_label(
    column: Grouping, labellings: list[list[str]], units: list[Hashable]
) -> bool:
    """Judge a column by the labellings that have fewer classes than it has values."""
    coarser = [labels for labels in labellings if len(set(labels) - {""}) < column.group_count]
    verdicts = [column.goes_with(labels, units) for labels in coarser]
    if column.group_count > FEW_VALUES:
        return any(verdicts)
    # With few values, a column that fails for some labelling may well be the label itself.
    return bool(verdicts) and all(verdicts)


def settle_columns(listing: Listing, columns: GroupingsByHeading, findings: Findings) -> Listing:
    """Ask about the columns whose groups may cross the split. If none may, take the coarsest."""
    crossing = {}
    for heading, column in columns.items():
        if column.may_cross_the_split(listing.entries):
            crossing[heading] = column
    if not crossing:
        coarsest = next(iter(columns))
        return adopt_grouping(listing, columns[coarsest], group_noun=coarsest)

    answers = [_answer_yes(heading, crossing, listing) for heading in crossing]
    if listing.has_named_groups:
        answers.append(Answer("columns", {"ignore": list(crossing)}, "no"))
    else:
        answers.append(Answer("columns", {"group": None}, "no"))
    findings.ask(
        f"The cells of {few_of(map(repr, crossing))} repeat, and go with the label. "
        f"Do they name {WHAT_GROUPS_ARE}?",
        *answers,
    )
    return listing


def _answer_yes(heading: str, suspects: GroupingsByHeading, listing: Listing) -> Answer:
    """Return the answer that makes this column the groups, and leaves no other in question."""
    column = suspects[heading]
    value: dict[str, object] = {"group": heading}
    meaning = f"yes, it has {column.group_count:,} of them"
    coarser = [other for other in suspects if suspects[other].is_divided_by(column)]
    if coarser:
        value["ignore"] = coarser
    if has_test_set(listing.entries):
        value["split"] = None
        meaning += ". The given split parts some, so draw a new one"
    return Answer("columns", value, meaning)
