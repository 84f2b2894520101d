"""Finds the groups that files' names give, as `patient007_slice3.png` does."""

from dataclasses import replace

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.file_names import FileNames, PartNumbers, group_in, parts_of
from fedrepro.data.image_files.groups.grouping import WHAT_GROUPS_ARE, Grouping, adopt_grouping
from fedrepro.data.image_files.listing import Entry, Listing, has_test_set
from fedrepro.data.image_files.questions import Answer

GROUP_NOUN = "group of names"
MOST_ANSWERS = 3

GroupingsByParts = dict[PartNumbers, Grouping]


def grouped_by_name(listing: Listing, numbers: PartNumbers, findings: Findings) -> Listing:
    """Apply the setting `group_in_name`. Groups that the listing has already are kept."""
    by_name = FileNames(listing.entries).grouped_by_parts(numbers)
    if by_name.group_count == 0:
        findings.add_needless_setting("group_in_name", f"no file's name has {max(numbers)} parts")
    if listing.has_named_groups:
        named_groups = Grouping([entry.group for entry in listing.entries])
        if by_name.is_divided_by(named_groups):
            findings.add_needless_setting("group_in_name", f"the groups go by {listing.group_noun}")
        return listing
    pairs = zip(listing.entries, by_name.values, strict=True)
    entries = [entry._replace(group=group) for entry, group in pairs]
    return replace(listing, entries=entries, group_noun=GROUP_NOUN)


def suspect_name_parts(entries: list[Entry], suspect_columns: list[Grouping]) -> GroupingsByParts:
    """Return the parts of the names that repeat and go with the label, from the coarsest.

    Parts that give the groups of a suspect column are left out, as one answer is for both.
    """
    names = FileNames(entries)
    suspects: GroupingsByParts = {}
    for numbers, grouping in names.possible_groupings():
        if names.has_too_few_groups(grouping):
            continue
        is_new = not any(map(grouping.has_same_groups_as, suspects.values()))
        if is_new and grouping.goes_with(names.labels, names.units):
            suspects[numbers] = grouping

    not_in_columns = {}
    for numbers in sorted(suspects, key=lambda numbers: suspects[numbers].group_count):
        grouping = suspects[numbers]
        if not any(map(grouping.has_same_groups_as, suspect_columns)):
            not_in_columns[numbers] = grouping
    return not_in_columns


def settle_name_parts(listing: Listing, suspects: GroupingsByParts, findings: Findings) -> Listing:
    """Take the coarsest groups that the given split keeps whole. If there are none, ask."""
    for grouping in suspects.values():
        if not grouping.may_cross_the_split(listing.entries):
            return adopt_grouping(listing, grouping, GROUP_NOUN)
    _ask_about_name_parts(listing.entries, suspects, findings)
    return listing


def _ask_about_name_parts(
    entries: list[Entry], suspects: GroupingsByParts, findings: Findings
) -> None:
    coarsest = next(iter(suspects.values()))
    first_repeated = coarsest.values.index(coarsest.repeated_values[0])
    example = entries[first_repeated].name
    question = (
        f"In names such as {example}, a part repeats, and goes with the label. "
        f"Does it name {WHAT_GROUPS_ARE}?"
    )
    if has_test_set(entries):
        question += " If so, first move each to one side, or give no split."
    answers = []
    for numbers, grouping in suspects.items():
        group = group_in(parts_of(example), numbers)
        meaning = f"yes, '{group}' is one of {grouping.group_count:,}"
        answers.append(Answer("group_in_name", list(numbers), meaning))
    findings.ask(question, *answers[:MOST_ANSWERS], Answer("group_in_name", [], "no"))
