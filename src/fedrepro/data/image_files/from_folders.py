"""List images that lie in class folders, perhaps within or around folders for the split."""

import unicodedata
from collections import defaultdict

from fedrepro.data.image_files.containers import Folder
from fedrepro.data.image_files.findings import Findings, as_yaml
from fedrepro.data.image_files.listing import (
    VALIDATION,
    Entry,
    Listing,
    count_sides,
    in_order,
    side_mentioned,
    side_said,
)
from fedrepro.data.image_files.subfolders import PathParts, grouped
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

Place = tuple[str, str, PathParts]
"""What a folder stands for: a side, a class, and the subfolders below that."""


def list_folders(container: Folder, spec: DataSpec, findings: Findings) -> Listing:
    names = [name for name in container.names if not container.ignores(name)]
    findings.pass_over("images that `ignore` names", len(container.names) - len(names))
    prefixes = [prefix for prefix in container.folders.values() if not container.ignores(prefix)]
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
    is_split = len({side for side, _, _ in used}) > 1
    entries = [Entry(name, at[1], at[0] if is_split else "") for name, at in located.items()]
    entries = grouped(entries, [at[2] for at in located.values()], spec, findings)
    return Listing(container, entries, "subfolder" if any(e.implied_group for e in entries) else "")


def _places(folders: dict[str, PathParts], findings: Findings) -> dict[str, Place]:
    below: defaultdict[str, set[str]] = defaultdict(set)
    for parts in filter(None, folders.values()):
        below[parts[0]].update(parts[1:2])
    seconds = {name for names in below.values() for name in names}
    sides = _side_folders(below)
    sides_within = not sides and all(map(side_mentioned, seconds)) and count_sides(seconds) > 1
    if beside := in_order(below.keys() - sides if sides else ()):
        findings.ask(
            f"The split has other folders beside it: {few_of(beside)}. Move them into it, or else:",
            {f"ignore: {as_yaml(beside)}": "leave them out"},
        )

    def place(parts: PathParts) -> Place:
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
        count_sides(named) > 1 or len(nested) == len(named) == 1
    )
    # Beside a lone train/ of classes, other folders hold those classes too, or none.
    others = [below[top] for top in below.keys() - named]
    lone = any(len(below[top]) > 1 and any(not o or o & below[top] for o in others) for top in bare)
    is_split = only_these or lone or count_sides(bare) > 1 or count_sides(nested) > 1
    return named if is_split else set()


def _is_unpacked_twice(top: str, below: set[str]) -> bool:
    """As in `seg_train/seg_train/`."""
    return below == {top}
