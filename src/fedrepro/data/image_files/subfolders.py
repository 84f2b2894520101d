"""Subfolders as groups: those of one patient, say, hold alike images."""

from collections import Counter, defaultdict

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import VALIDATION, Entry, count_sides, has_test_set, in_order
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

PathParts = tuple[str, ...]
MANY = 5
PATIENTS = "Are the subfolders patients or the like?"
NO, YES = {"subfolders: ignore": "no, their images are unrelated"}, {"subfolders: groups": "yes"}


def grouped(
    entries: list[Entry], subfolders: list[PathParts], spec: DataSpec, findings: Findings
) -> list[Entry]:
    """In class folders they are groups, unless that leaves no sound split."""
    groups = _groups(entries, subfolders)
    if spec.subfolders and not any(groups):
        findings.without_effect("subfolders", "no class has several subfolders")
    if spec.subfolders == "ignore" or not any(groups):
        return entries
    entries = [e._replace(implied_group=group) for e, group in zip(entries, groups, strict=True)]
    sides = Counter(group for group, _ in {(e.implied_group, e.split) for e in entries} if group)
    if shared := in_order(group for group, count in sides.items() if count > 1):
        findings.ask(
            f"Some subfolders are on several sides of the split: {few_of(shared)}. {PATIENTS} "
            "If so, move each to one side.",
            NO,
        )
    elif not spec.subfolders and count_sides(sides) > 1 and len(sides) < MANY:
        findings.ask(
            f"Are the subfolders {few_of(in_order(sides))} a split? If so, put one folder for each "
            "side directly in each class, and nothing else.",
            NO,
        )
    elif not (spec.subfolders or has_test_set(entries)):
        _ask_if_too_few(entries, spec.test_share, findings)
    return entries


def grouped_if_told(
    entries: list[Entry], spec: DataSpec, findings: Findings, *, ask: bool
) -> list[Entry]:
    """Beside a table, folders may be mere storage."""
    subfolders = [tuple(entry.name.split("/")[:-1]) for entry in entries]
    if spec.subfolders:
        return grouped(entries, subfolders, spec, findings)
    if ask and not has_test_set(entries):
        sizes = Counter(filter(None, _groups(entries, subfolders)))
        if len(sizes) >= MANY and max(sizes.values()) > 1:
            findings.ask(f"The images lie in {len(sizes):,} subfolders. {PATIENTS}", YES | NO)
    return entries


def _groups(entries: list[Entry], subfolders: list[PathParts]) -> list[str]:
    """Each image's group. One name is one group, in whichever class."""
    places = [(entry.label, parts) for entry, parts in zip(entries, subfolders, strict=True)]
    by_class = defaultdict(set)
    for label, parts in set(places):
        by_class[label].add(parts)
    levels = {label: _level_of_groups(paths) for label, paths in by_class.items()}
    own = {(label, parts): "".join(parts[levels[label] :][:1]) for label, parts in set(places)}
    known = set(own.values())  # a rare class may have only one patient
    found = {at: own[at] or next((name for name in at[1] if name in known), "") for at in own}
    return [found[at] for at in places]


def _level_of_groups(paths: set[PathParts]) -> int:
    """The first that divides a class, unless its few folders share many, as in `40X/patient7/`."""

    def names(level: int) -> set[PathParts]:
        return {path[level : level + 1] for path in paths}

    level = 0
    while len(names(level)) == 1 and level < len(min(paths)):
        level += 1
    recur = len({path[level : level + 2] for path in paths}) > len(names(level + 1))
    return level + (recur and len(names(level)) < MANY <= len(names(level + 1)))


def _ask_if_too_few(entries: list[Entry], share: float, findings: Findings) -> None:
    """With so few groups, the test set would be over twice its share."""
    has_groups = {entry.label for entry in entries if entry.implied_group}
    units = defaultdict(set)
    for entry in entries:
        if entry.label in has_groups and entry.split != VALIDATION:
            units[entry.label].add(entry.unit)
    if few := in_order(label for label in units if len(units[label]) * share < 0.5):
        findings.ask(
            f"A split keeps each subfolder whole, and these classes have too few: {few_of(few)}. "
            + PATIENTS,
            NO | YES,
        )
