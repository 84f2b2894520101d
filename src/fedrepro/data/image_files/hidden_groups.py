"""Find patients or the like that no setting names: in a table's columns, or in files' names."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.listing import Entry, Listing, has_test_set, side_said
from fedrepro.data.image_files.repeats import FEW_VALUES, goes_with_label
from fedrepro.data.image_files.split import numbered
from fedrepro.data.image_files.subfolders import ask_about_storage
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

PART = re.compile(r"[^\W\d_]+\d*|\d+")
"""A part of a file's name is a word, a number, or a word and its number."""
MOST_PARTS = 8
OFFERED = 3
SOURCES_OF_A_CLASS = 3
"""Names often say a class's few sources, such as `IMG` and `DSC`. Groups are more than that."""
MUST_STAY_APART = "patients or the like, whose images must not be in both training and test"


@dataclass(frozen=True)
class Candidate:
    """A value for each image, which may be its group. An empty one says nothing."""

    values: list[str]

    @cached_property
    def sizes(self) -> Counter[str]:
        return Counter(filter(None, self.values))

    @property
    def repeated(self) -> list[str]:
        return [value for value, size in self.sizes.items() if size > 1]

    def goes_with(self, labels: Sequence[str], units: Sequence[Hashable]) -> bool:
        """Images that stay together anyway count as one."""
        cases = dict.fromkeys(zip(self.values, labels, units, strict=True))
        known = [(value, label) for value, label, _ in cases if value and label]
        values = np.array(numbered(value for value, _ in known), np.int64)
        classes = np.array(numbered(label for _, label in known), np.int64)
        return goes_with_label(values, classes)

    def may_be_parted(self, entries: list[Entry]) -> bool:
        """A split that is still to be drawn may part any group."""
        if not has_test_set(entries):
            return True
        pairs = zip(self.values, entries, strict=True)
        places = {(value, entry.split) for value, entry in pairs if value}
        return len(places) > len(self.sizes)

    def spans(self, other: "Candidate") -> bool:
        """Whether one of its values lies in several of the other's."""
        pairs = {pair for pair in zip(self.values, other.values, strict=True) if pair[0]}
        return len(pairs) > len(self.sizes)


def with_hidden_groups(listing: Listing, spec: DataSpec, findings: Findings) -> Listing:
    """Ask about what looks like groups. If a given split keeps those apart, they are taken."""
    if spec.group_in_name:
        listing = _grouped_by_name(listing, spec.group_in_name, findings)
    if spec.columns.group is None:
        return listing
    if columns := _suspect_columns(listing):
        return _settle_columns(listing, columns, findings)
    has_groups = any(entry.group for entry in listing.entries)
    if not has_groups and spec.group_in_name is None and (names := _suspect_names(listing.entries)):
        return _settle_names(listing, names, findings)
    if spec.table and not (has_groups or spec.subfolders):
        ask_about_storage(listing.entries, findings)
    return listing


def _with_implied(listing: Listing, groups: Candidate, together: str) -> Listing:
    if listing.together:
        return listing
    pairs = zip(listing.entries, groups.values, strict=True)
    entries = [entry._replace(implied_group=group) for entry, group in pairs]
    return replace(listing, entries=entries, together=together)


def _suspect_columns(listing: Listing) -> dict[str, Candidate]:
    """Return them from the coarsest, each judged as if the finer ones were groups already."""
    entries = listing.entries
    columns = {
        heading: Candidate([cell.casefold() for cell in listing.cells(heading)])
        for heading in listing.unused_columns
    }
    labellings = [listing.cells(heading) for heading in listing.possible_labels]
    labellings = labellings or [[entry.label for entry in entries]]
    units: list[Hashable] = [entry.unit for entry in entries]
    suspects = {}
    for heading in sorted(columns, key=lambda heading: -len(columns[heading].sizes)):
        column = columns[heading]
        # While the label is open, a few values that go with only some candidates may be the label.
        enough = any if len(column.sizes) > FEW_VALUES else all
        coarser = [labels for labels in labellings if len(set(labels) - {""}) < len(column.sizes)]
        if column.repeated and coarser and enough(column.goes_with(c, units) for c in coarser):
            suspects[heading] = column
            units = [value or unit for value, unit in zip(column.values, units, strict=True)]
    return dict(reversed(suspects.items()))


def _settle_columns(listing: Listing, columns: dict[str, Candidate], findings: Findings) -> Listing:
    parted = [name for name, column in columns.items() if column.may_be_parted(listing.entries)]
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
    has_groups = any(entry.group for entry in listing.entries)
    findings.ask(
        f"The cells of {few_of(map(repr, parted))} repeat, and go with the label. "
        f"Do they name {MUST_STAY_APART}?",
        *answers,
        Answer("columns", {"ignore": parted} if has_groups else {"group": None}, "no"),
    )
    return listing


def parts_of(name: str) -> list[str]:
    stem = name.rpartition("/")[2].rsplit(".", 1)[0]
    return PART.findall(stem.casefold())


def group_in(parts: list[str], places: Sequence[int]) -> str:
    if len(parts) < max(places):
        return ""
    return " ".join([parts[place - 1] for place in places])


def _grouped_by_name(listing: Listing, places: Sequence[int], findings: Findings) -> Listing:
    if any(entry.group for entry in listing.entries):
        findings.without_effect("group_in_name", f"the column '{listing.together}' has the groups")
        return listing
    entries = [
        entry._replace(group=group_in(parts_of(entry.name), places)) for entry in listing.entries
    ]
    if not any(entry.group for entry in entries):
        findings.without_effect("group_in_name", f"no file's name has {max(places)} parts")
    return replace(listing, entries=entries, together="group of names")


def _suspect_names(entries: list[Entry]) -> dict[tuple[int, ...], Candidate]:
    """Return the places in the names that may give the groups, from the coarsest."""
    names = [parts_of(entry.name) for entry in entries]
    labels = [entry.label for entry in entries]
    least = SOURCES_OF_A_CLASS * len(set(labels) - {""})
    suspects: dict[int, tuple[tuple[int, ...], Candidate]] = {}
    for places, candidate in _name_candidates(names, labels):
        if len(candidate.repeated) <= least or len(candidate.sizes) in suspects:
            continue
        if candidate.goes_with(labels, _units_of_names(entries, names)):
            suspects[len(candidate.sizes)] = places, candidate
    return dict(suspects[count] for count in sorted(suspects))


def _name_candidates(
    names: list[list[str]], labels: list[str]
) -> Iterator[tuple[tuple[int, ...], Candidate]]:
    """Yield each start of the names, and each single part. A whole name is no group."""
    longest = min(max(map(len, names), default=0), MOST_PARTS)
    starts_anew = longest > 1 and _recur_in_other_classes(names, labels)
    for length in range(1, longest):
        starts = [" ".join(parts[:length]) if len(parts) > length else "" for parts in names]
        if starts_anew:  # so the first patients of two classes are two people
            pairs = zip(starts, labels, strict=True)
            starts = [start and f"{start} in {label}" for start, label in pairs]
        yield tuple(range(1, length + 1)), Candidate(starts)
    for place in range(2, longest + 1):
        yield (place,), Candidate([group_in(parts, [place]) for parts in names])


def _recur_in_other_classes(names: list[list[str]], labels: list[str]) -> bool:
    classes = defaultdict(set)
    for parts, label in zip(names, labels, strict=True):
        classes[" ".join(parts)].add(label)
    recurring = sum(len(of_name) > 1 for of_name in classes.values())
    return recurring > len(classes) / 4


def _units_of_names(entries: list[Entry], names: list[list[str]]) -> list[Hashable]:
    """Files of one name count once, as each side of a split may number its own from the start."""
    is_side = cache(side_said)
    units: dict[tuple[str, ...], Hashable] = {}
    return [
        units.setdefault(tuple(part for part in parts if not is_side(part)), entry.unit)
        for entry, parts in zip(entries, names, strict=True)
    ]


def _settle_names(
    listing: Listing, names: dict[tuple[int, ...], Candidate], findings: Findings
) -> Listing:
    entries = listing.entries
    parted = [places for places, groups in names.items() if groups.may_be_parted(entries)]
    if len(parted) < len(names):
        whole = next(groups for places, groups in names.items() if places not in parted)
        return _with_implied(listing, whole, "group of names")
    example = entries[names[parted[0]].values.index(names[parted[0]].repeated[0])].name
    answers = []
    for places in parted[:OFFERED]:
        group = group_in(parts_of(example), places)
        meaning = f"yes, '{group}' is one of {len(names[places].sizes):,}"
        answers.append(Answer("group_in_name", list(places), meaning))
    remedy = " If so, move each to one side, or give no split." if has_test_set(entries) else ""
    findings.ask(
        f"In names such as {example}, a part repeats, and goes with the label. "
        f"Does it name {MUST_STAY_APART}?{remedy}",
        *answers,
        Answer("group_in_name", [], "no"),
    )
    return listing
