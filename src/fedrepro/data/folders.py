"""List images that lie in class folders, perhaps within or around folders for the split."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from fedrepro.data.findings import Findings, as_yaml, some
from fedrepro.data.listing import (
    VALIDATION,
    Entry,
    Listing,
    has_test_set,
    in_order,
    side_mentioned,
    side_said,
)
from fedrepro.data.spec import DataSpec
from fedrepro.data.stores import Folder

Parts = tuple[str, ...]
Place = tuple[str, str, Parts]
"""What a folder stands for: a side, a class, and the subfolders below that."""


def list_folders(store: Folder, spec: DataSpec, findings: Findings) -> Listing:
    names = [name for name in store.names if not store.ignores(name)]
    findings.pass_over("images that `ignore` names", len(store.names) - len(names))
    prefixes = [prefix for prefix in store.folders.values() if not store.ignores(prefix)]
    folders = {p: tuple(unicodedata.normalize("NFC", p).split("/")[:-1]) for p in prefixes}
    places = _places(folders, findings)

    located: dict[str, Place] = {}
    for name in names:
        if place := places.get(name[: name.rfind("/") + 1]):
            if place[1]:
                located[name] = place
            else:
                findings.problem(
                    "Images outside any class folder. Move them, name them in `ignore`, or give "
                    "a `table`",
                    name,
                )
    used = set(located.values())
    findings.problem(
        "Class folders with no images. Fill or remove them",
        *in_order({label for _, label, _ in places.values()} - {label for _, label, _ in used}),
    )
    groups = _groups(used)
    if spec.subfolders and not any(groups.values()):
        findings.without_effect("subfolders", "no class has several subfolders")
    if spec.subfolders == "ignore":
        groups = {}
    is_split = len({side for side, _, _ in used}) > 1
    entries = [
        Entry(name, place[1], place[0] if is_split else "", implied_group=groups.get(place, ""))
        for name, place in located.items()
    ]
    if not (spec.subfolders or has_test_set(entries)):
        _ask_if_too_few(entries, spec.test_share, findings)
    return Listing(store, entries, "subfolder" if any(groups.values()) else "")


def _places(folders: dict[str, Parts], findings: Findings) -> dict[str, Place]:
    below: defaultdict[str, set[str]] = defaultdict(set)
    for parts in filter(None, folders.values()):
        below[parts[0]].update(parts[1:2])
    seconds = {name for names in below.values() for name in names}
    sides = _side_folders(below)
    sides_within = not sides and all(map(side_mentioned, seconds)) and _count_sides(seconds) > 1
    if beside := in_order(below.keys() - sides if sides else ()):
        findings.ask(
            f"The split has other folders beside it: {some(beside)}. Move them into it, or else:",
            {f"ignore: {as_yaml(beside)}": "leave them out"},
        )

    def place(parts: Parts) -> Place:
        if sides_within:
            parts = (parts[1], parts[0], *parts[2:]) if len(parts) > 1 else ()
        elif not sides:
            parts = ("", *parts)
        elif parts and _is_unpacked_twice(parts[0], below[parts[0]]):
            parts = (parts[0], *parts[2:])
        side, label = (*parts, "", "")[:2]
        return side_mentioned(side), label, parts[2:]

    return {p: place(parts) for p, parts in folders.items() if not set(parts[:1]) & set(beside)}


def _side_folders(below: dict[str, set[str]]) -> set[str]:
    """The top folders that are a split. A class may well be `train`, `valid` or `test_tube`."""
    named = set(filter(side_mentioned, below))
    nested = {top for top in named if below[top]}
    bare = {top for top in named if side_said(top) not in ("", VALIDATION)}
    only_these = named == below.keys() and (
        _count_sides(named) > 1 or len(nested) == len(named) == 1
    )
    is_split = only_these or bare & nested or _count_sides(bare) > 1 or _count_sides(nested) > 1
    return named if is_split else set()


def _count_sides(names: Iterable[str]) -> int:
    return len(set(map(side_mentioned, names)))


def _is_unpacked_twice(top: str, below: set[str]) -> bool:
    """As in `seg_train/seg_train/`."""
    return below == {top}


def _groups(places: set[Place]) -> dict[Place, str]:
    """The first subfolder that divides its class. One name is one group, in whichever class."""
    by_class = defaultdict(set)
    for _, label, subfolders in places:
        by_class[label].add(subfolders)

    def first_fork(paths: set[Parts]) -> int:
        depth = 0
        while len({path[depth : depth + 1] for path in paths}) == 1 and depth < len(min(paths)):
            depth += 1
        return depth

    forks = {label: first_fork(paths) for label, paths in by_class.items()}
    groups = {place: "".join(place[2][forks[place[1]] :][:1]) for place in places}
    known = set(groups.values())  # a rare class may have only one patient
    return {
        place: group or next((name for name in place[2] if name in known), "")
        for place, group in groups.items()
    }


def _ask_if_too_few(entries: list[Entry], share: float, findings: Findings) -> None:
    """With so few groups, the test set would be over twice its share."""
    grouped = {entry.label for entry in entries if entry.implied_group}
    units = defaultdict(set)
    for entry in entries:
        if entry.label in grouped and entry.split != VALIDATION:
            units[entry.label].add(entry.unit)
    if few := in_order(label for label in units if len(units[label]) * share < 0.5):
        findings.ask(
            f"A split keeps each subfolder whole, and these classes have too few: {some(few)}. "
            "Are the subfolders patients or the like?",
            {"subfolders: ignore": "no, split image by image", "subfolders: groups": "yes"},
        )
