"""Subfolders as groups: those of one patient, say, hold alike images."""

from collections import Counter, defaultdict

from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.listing import VALIDATION, Entry, count_sides, has_test_set, in_order
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

PathParts = tuple[str, ...]
MANY = 5
PATIENTS = "Are the subfolders patients or the like?"
YES = Answer("subfolders", "groups", "yes")
NO = Answer("subfolders", "ignore", "no, their images are unrelated")


def grouped(
    entries: list[Entry], subfolders: list[PathParts], spec: DataSpec, findings: Findings
) -> list[Entry]:
    """Make groups of the subfolders, and ask if that leaves no sound split."""
    groups = groups_of(entries, subfolders)
    if spec.subfolders and not any(groups):
        findings.without_effect("subfolders", "no class has several subfolders")
    if spec.subfolders == "ignore" or not any(groups):
        return entries
    pairs = zip(entries, groups, strict=True)
    entries = [entry._replace(implied_group=group) for entry, group in pairs]
    if ask_about_shared(entries, groups, findings):
        return entries
    names = set(groups) - {""}
    if not spec.subfolders and count_sides(names) > 1 and len(names) < MANY:
        findings.ask(
            f"Are the subfolders {few_of(in_order(names))} a split? If so, put one folder for each "
            "side directly in each class, and nothing else.",
            NO,
        )
    elif not (spec.subfolders or has_test_set(entries)):
        _ask_if_too_few(entries, spec.test_share, findings)
    return entries


def ask_about_shared(entries: list[Entry], groups: list[str], findings: Findings) -> bool:
    """Ask about the groups that are on several sides of the split, and say if there are any."""
    places = {(group, entry.split) for entry, group in zip(entries, groups, strict=True)}
    sides = Counter(group for group, _ in places)
    shared = in_order(group for group, count in sides.items() if count > 1)
    if shared:
        findings.ask(
            f"Some subfolders are on several sides of the split: {few_of(shared)}. {PATIENTS} "
            "If so, move each to one side.",
            NO,
        )
    return bool(shared)


def folders_of(entries: list[Entry]) -> list[PathParts]:
    return [tuple(entry.name.split("/")[:-1]) for entry in entries]


def groups_of(entries: list[Entry], subfolders: list[PathParts]) -> list[str]:
    """Return each image's group. One name is one group, in whichever class."""
    places = [(entry.label, path) for entry, path in zip(entries, subfolders, strict=True)]
    paths_by_class = defaultdict(set)
    for label, path in places:
        paths_by_class[label].add(path)
    groups = {}
    for label, paths in paths_by_class.items():
        level = _level_of_groups(paths)
        for path in paths:
            groups[label, path] = path[level] if level < len(path) else ""
    known = set(groups.values())
    for (label, path), group in groups.items():
        if not group:  # a rare class may have only one patient, whom other classes have too
            groups[label, path] = next((name for name in path if name in known), "")
    return [groups[place] for place in places]


def _level_of_groups(paths: set[PathParts]) -> int:
    """Return the first level that divides a class, or the next in a case such as `40X/patient7`."""

    def count(level: int, depth: int = 1) -> int:
        return len({path[level : level + depth] for path in paths})

    level, deepest = 0, max(map(len, paths))
    while count(level) == 1 and level < deepest:
        level += 1
    next_level_recurs = count(level, depth=2) > count(level + 1)
    few_share_many = count(level) < MANY <= count(level + 1)
    if next_level_recurs and few_share_many:
        return level + 1
    return level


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
            NO,
            YES,
        )
