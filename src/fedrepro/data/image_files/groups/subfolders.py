"""Makes groups of subfolders, as in `benign/patient7/3.png`."""

from collections import Counter, defaultdict

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.grouping import Grouping
from fedrepro.data.image_files.listing import Entry, has_test_set, with_implied_groups
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.image_files.sides import VALIDATION, count_sides
from fedrepro.data.names import sorted_names
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

PathParts = tuple[str, ...]
"""A path's parts are the names of the folders along it."""

MANY_FOLDERS = 5
ARE_THEY_PATIENTS = "Are the subfolders patients or the like?"
YES = Answer("subfolders", "groups", "yes")
NO = Answer("subfolders", "ignore", "no, their images are unrelated")


def grouped_by_subfolder(
    entries: list[Entry], subfolders: list[PathParts], spec: DataSpec, findings: Findings
) -> list[Entry]:
    """Make groups of the images' subfolders, and ask if that leaves no sound split."""
    groups = _groups_of(entries, subfolders)
    if spec.subfolders and not any(groups):
        findings.add_needless_setting("subfolders", "no class has several subfolders")
    if spec.subfolders == "ignore" or not any(groups):
        return entries

    entries = with_implied_groups(entries, groups)
    crossing = _groups_on_several_sides(entries, groups)
    if crossing:
        _ask_about_crossing_groups(crossing, findings)
    elif spec.subfolders is None:
        _ask_if_groups_are_meant(entries, set(groups) - {""}, spec.test_share, findings)
    return entries


def ask_about_folders_beside_table(entries: list[Entry], findings: Findings) -> None:
    """Ask about the folders of a table's images, which may be patients, or mere storage."""
    folders = Grouping(_groups_of(entries, folders_of(entries)))
    if folders.group_count < MANY_FOLDERS or not folders.repeated_values:
        return
    if not has_test_set(entries):
        question = f"The images lie in {folders.group_count:,} subfolders. {ARE_THEY_PATIENTS}"
        findings.ask(question, YES, NO)
        return
    crossing = _groups_on_several_sides(entries, folders.values)
    labels = [entry.label for entry in entries]
    units = [entry.unit for entry in entries]
    if crossing and folders.goes_with(labels, units):
        _ask_about_crossing_groups(crossing, findings)


def folders_of(entries: list[Entry]) -> list[PathParts]:
    """Return the folders on the way to each image."""
    return [tuple(entry.name.split("/")[:-1]) for entry in entries]


def _groups_of(entries: list[Entry], subfolders: list[PathParts]) -> list[str]:
    """Return each image's group, or an empty string. One name is one group, in whichever class."""
    if not any(subfolders):  # the usual case, and there may be many images
        return [""] * len(entries)
    labels = [entry.label for entry in entries]
    paths_by_class = defaultdict(set)
    for label, path in zip(labels, subfolders, strict=True):
        paths_by_class[label].add(path)

    groups = {}
    for label, paths in paths_by_class.items():
        level = _level_of_groups(paths)
        for path in paths:
            groups[label, path] = path[level] if level < len(path) else ""

    # A rare class may have only one patient, whom other classes have too.
    known_groups = set(groups.values())
    for (label, path), group in groups.items():
        if not group:
            known_folders = (folder for folder in path if folder in known_groups)
            groups[label, path] = next(known_folders, "")
    return [groups[label, path] for label, path in zip(labels, subfolders, strict=True)]


def _level_of_groups(paths: set[PathParts]) -> int:
    """Return the first level that divides a class, or the next in a case such as `40X/patient7`."""

    def count_names(level: int, depth: int = 1) -> int:
        return len({path[level : level + depth] for path in paths})

    deepest = max(map(len, paths))
    level = 0
    while level < deepest and count_names(level) == 1:
        level += 1
    next_level_recurs = count_names(level, depth=2) > count_names(level + 1)
    few_hold_many = count_names(level) < MANY_FOLDERS <= count_names(level + 1)
    if next_level_recurs and few_hold_many:
        return level + 1
    return level


def _groups_on_several_sides(entries: list[Entry], groups: list[str]) -> list[str]:
    groups_and_sides = {(group, entry.side) for entry, group in zip(entries, groups, strict=True)}
    side_counts = Counter(group for group, _ in groups_and_sides)
    return sorted_names(group for group, count in side_counts.items() if count > 1)


def _ask_about_crossing_groups(groups: list[str], findings: Findings) -> None:
    findings.ask(
        f"Some subfolders are on several sides of the split: {few_of(groups)}. "
        f"{ARE_THEY_PATIENTS} If so, move each to one side.",
        NO,
    )


def _ask_if_groups_are_meant(
    entries: list[Entry], groups: set[str], test_share: float, findings: Findings
) -> None:
    """Ask about subfolders that look like a split, or that are too few to draw one by."""
    if count_sides(groups) > 1 and len(groups) < MANY_FOLDERS:
        findings.ask(
            f"Are the subfolders {few_of(sorted_names(groups))} a split? If so, put one folder for "
            "each side directly in each class, and nothing else.",
            NO,
        )
    elif not has_test_set(entries):
        classes = _classes_with_too_few_groups(entries, test_share)
        if classes:
            findings.ask(
                "A split keeps each subfolder whole, and these classes have too few: "
                f"{few_of(classes)}. {ARE_THEY_PATIENTS}",
                NO,
                YES,
            )


def _classes_with_too_few_groups(entries: list[Entry], test_share: float) -> list[str]:
    """Return the classes in which one group would be over twice the test set's share."""
    classes_with_groups = {entry.label for entry in entries if entry.implied_group}
    units = defaultdict(set)
    for entry in entries:
        if entry.label in classes_with_groups and entry.side != VALIDATION:
            units[entry.label].add(entry.unit)
    return sorted_names(label for label in units if len(units[label]) * test_share < 0.5)
