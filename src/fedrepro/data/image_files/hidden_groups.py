"""Ask about patients or the like that no setting names: in columns, files' names or folders."""

from collections.abc import Hashable
from dataclasses import replace

from fedrepro.data.image_files import subfolders
from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.listing import Entry, Listing, has_test_set
from fedrepro.data.image_files.name_groups import FileNames, Places, group_in, parts_of
from fedrepro.data.image_files.repeats import FEW_VALUES, Grouping
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

OFFERED = 3
BY_NAME = "group of names"
MUST_STAY_APART = "patients or the like, whose images must not be in both training and test"


def with_hidden_groups(listing: Listing, spec: DataSpec, findings: Findings) -> Listing:
    """Ask about what looks like groups. If a given split keeps those apart, they are taken."""
    if spec.group_in_name:
        listing = _grouped_by_name(listing, spec.group_in_name, findings)
    entries, has_groups = listing.entries, _has_groups(listing)
    columns, names = _suspect_columns(listing), {}
    if not has_groups and spec.group_in_name is None:
        for places, grouping in FileNames(entries).suspects().items():
            if not any(map(grouping.is_like, columns.values())):  # one answer is for both
                names[places] = grouping
    are_columns_open = spec.columns.group is not None
    if columns and are_columns_open:
        listing = _settle_columns(listing, columns, findings)
    if names:
        listing = _settle_names(listing, names, findings)
    if spec.table and are_columns_open and not (has_groups or columns or names or spec.subfolders):
        _ask_about_storage(entries, findings)
    return listing


def _has_groups(listing: Listing) -> bool:
    return any(entry.group for entry in listing.entries)


def _may_be_parted(grouping: Grouping, entries: list[Entry]) -> bool:
    """A split that is still to be drawn may part any group."""
    sides = Grouping([entry.split for entry in entries])
    return not has_test_set(entries) or grouping.spans(sides)


def _with_implied(listing: Listing, grouping: Grouping, together: str) -> Listing:
    if listing.together:
        return listing
    pairs = zip(listing.entries, grouping.values, strict=True)
    entries = [entry._replace(implied_group=group) for entry, group in pairs]
    return replace(listing, entries=entries, together=together)


def _suspect_columns(listing: Listing) -> dict[str, Grouping]:
    """Return the unused columns that go with the label, from the coarsest."""
    columns = {}
    for heading in listing.unused_columns:
        column = Grouping([cell.casefold() for cell in listing.cells(heading)])
        if column.repeated and not column.are_categories:
            columns[heading] = column
    labellings = [listing.cells(heading) for heading in listing.possible_labels]
    labellings = labellings or [[entry.label for entry in listing.entries]]
    units: list[Hashable] = [entry.unit for entry in listing.entries]
    suspects = {}
    for heading in sorted(columns, key=lambda heading: -len(columns[heading].sizes)):
        column = columns[heading]
        if _goes_with_the_label(column, labellings, units):
            suspects[heading] = column
            # A patient now counts once, or ages would go with the label just as patients do.
            units = [value or unit for value, unit in zip(column.values, units, strict=True)]
    return dict(reversed(suspects.items()))


def _goes_with_the_label(
    column: Grouping, labellings: list[list[str]], units: list[Hashable]
) -> bool:
    """There are several labellings while the user is asked which column is the label."""
    coarser = [labels for labels in labellings if len(set(labels) - {""}) < len(column.sizes)]
    verdicts = [column.goes_with(labels, units) for labels in coarser]
    if len(column.sizes) > FEW_VALUES:
        return any(verdicts)
    return any(verdicts) and all(verdicts)  # or it may well be the label itself


def _settle_columns(listing: Listing, columns: dict[str, Grouping], findings: Findings) -> Listing:
    parted = [name for name, column in columns.items() if _may_be_parted(column, listing.entries)]
    if not parted:
        heading, coarsest = next(iter(columns.items()))
        return _with_implied(listing, coarsest, heading)
    answers = []
    for heading in parted:
        value: dict[str, object] = {"group": heading}
        if coarser := [other for other in parted if columns[other].spans(columns[heading])]:
            value["ignore"] = coarser
        meaning = f"yes, it has {len(columns[heading].sizes):,} of them"
        if has_test_set(listing.entries):
            value["split"] = None
            meaning += ". The given split parts some, so draw a new one"
        answers.append(Answer("columns", value, meaning))
    findings.ask(
        f"The cells of {few_of(map(repr, parted))} repeat, and go with the label. "
        f"Do they name {MUST_STAY_APART}?",
        *answers,
        Answer("columns", {"ignore": parted} if _has_groups(listing) else {"group": None}, "no"),
    )
    return listing


def _grouped_by_name(listing: Listing, places: Places, findings: Findings) -> Listing:
    by_name = FileNames(listing.entries).grouping(places)
    if not by_name.sizes:
        findings.without_effect("group_in_name", f"no file's name has {max(places)} parts")
    if _has_groups(listing):
        if by_name.spans(Grouping([entry.group for entry in listing.entries])):
            findings.without_effect("group_in_name", f"the groups go by {listing.together}")
        return listing
    pairs = zip(listing.entries, by_name.values, strict=True)
    entries = [entry._replace(group=group) for entry, group in pairs]
    return replace(listing, entries=entries, together=BY_NAME)


def _settle_names(listing: Listing, names: dict[Places, Grouping], findings: Findings) -> Listing:
    entries = listing.entries
    for grouping in names.values():
        if not _may_be_parted(grouping, entries):
            return _with_implied(listing, grouping, BY_NAME)
    coarsest = next(iter(names.values()))
    example = entries[coarsest.values.index(coarsest.repeated[0])].name
    answers = []
    for places, grouping in names.items():
        group = group_in(parts_of(example), places)
        meaning = f"yes, '{group}' is one of {len(grouping.sizes):,}"
        answers.append(Answer("group_in_name", list(places), meaning))
    remedy = ""
    if has_test_set(entries):
        remedy = " If so, first move each to one side, or give no split."
    findings.ask(
        f"In names such as {example}, a part repeats, and goes with the label. "
        f"Does it name {MUST_STAY_APART}?{remedy}",
        *answers[:OFFERED],
        Answer("group_in_name", [], "no"),
    )
    return listing


def _ask_about_storage(entries: list[Entry], findings: Findings) -> None:
    """Beside a table, folders may be patients, or mere storage."""
    folders = Grouping(subfolders.groups_of(entries, subfolders.folders_of(entries)))
    if len(folders.sizes) < subfolders.MANY or not folders.repeated:
        return
    labels, units = [entry.label for entry in entries], [entry.unit for entry in entries]
    if not has_test_set(entries):
        question = f"The images lie in {len(folders.sizes):,} subfolders. {subfolders.PATIENTS}"
        findings.ask(question, subfolders.YES, subfolders.NO)
    elif _may_be_parted(folders, entries) and folders.goes_with(labels, units):
        subfolders.ask_about_shared(entries, folders.values, findings)
