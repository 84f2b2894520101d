"""List images that lie in class folders, perhaps within or around folders for sites or a split."""

import posixpath
import unicodedata
from collections import defaultdict
from typing import NamedTuple

from fedrepro.data.image_files.ambiguities import MASK_FOLDER
from fedrepro.data.image_files.containers import Folder
from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.listing import (
    TEST,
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

Children = dict[str, set[str]]
"""The names of the folders in each top folder."""
Folders = dict[str, tuple[str, PathParts]]
"""Each folder's side of the split and the rest of its path, by the prefix of the names in it."""


class Place(NamedTuple):
    """What a folder stands for."""

    side: str
    site: str
    group: str
    label: str
    subfolders: PathParts


def list_folders(container: Folder, spec: DataSpec, findings: Findings) -> Listing:
    names = [name for name in container.names if not container.ignores(name)]
    findings.pass_over("images that `ignore` names", len(container.names) - len(names))
    folders = _folders(container, spec, findings)
    layout = spec.folders or "class"
    is_told = spec.folders or spec.subfolders
    is_open = not is_told and _ask_about_sites(names, folders, findings)
    if is_open:
        layout = "any/class"  # the likelier reading, by which to ask all else
    located = _located(names, _places(folders, layout), findings)
    is_split = len({place.side for place in located.values()}) > 1
    entries = [
        Entry(name, place.label, place.side if is_split else "", place.group, place.site)
        for name, place in located.items()
    ]
    if is_open:
        return Listing(entries)
    if layout == "group/class":
        return Listing(entries, "top folder")
    entries = grouped(entries, [place.subfolders for place in located.values()], spec, findings)
    return Listing(entries, "subfolder" if any(entry.implied_group for entry in entries) else "")


def _prefix_of(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _located(names: list[str], places: dict[str, Place], findings: Findings) -> dict[str, Place]:
    """Return each image's place, in the order of torchvision's `ImageFolder`."""
    located = {}
    for name in names:
        place = places.get(_prefix_of(name))
        if place and place.label:
            located[name] = place
        elif place:
            findings.problem(
                "Images outside any class folder. Move them, name them in `ignore`, or give "
                "a `table`",
                name,
            )
    filled = {place.label for place in located.values()}
    empty = {place.label for place in places.values()} - filled
    findings.problem("Class folders with no images. Fill or remove them", *in_order(empty))

    def order(name: str) -> tuple[str, ...]:
        return located[name].site, located[name].label, *posixpath.split(name)

    return {name: located[name] for name in sorted(located, key=order)}


def _places(folders: Folders, layout: str) -> dict[str, Place]:
    """Return what each folder stands for, if its levels are as in a layout such as `site/class`."""
    levels = layout.split("/")
    places = {}
    for prefix, (side, path) in (_past_a_lone_level(folders) if levels[1:] else folders).items():
        named = defaultdict(str, zip(levels, path, strict=False))
        below = path[len(levels) :]
        places[prefix] = Place(side, named["site"], named["group"], named["class"], below)
    return places


def _past_a_lone_level(folders: Folders) -> Folders:
    """Leave out a second level that has only one name, as in `amazon/images/bike/`."""
    seconds = {path[1] for _, path in folders.values() if path[1:]}
    if len(seconds) != 1:
        return folders
    return {prefix: (side, path[:1] + path[2:]) for prefix, (side, path) in folders.items()}


def _folders(container: Folder, spec: DataSpec, findings: Findings) -> Folders:
    """Return the folders that are used, with any level that is the split taken out of each path."""
    paths = {
        prefix: tuple(unicodedata.normalize("NFC", prefix).split("/")[:-1])
        for prefix in container.folders.values()
        if not container.ignores(prefix)
    }
    children: Children = defaultdict(set)
    for path in filter(None, paths.values()):
        children[path[0]].update(path[1:2])
    sides = _top_sides(children, spec, findings)
    beside = in_order(children.keys() - sides.keys()) if sides else []
    if beside:
        _ask_about_other_folders(beside, TEST in sides.values(), findings)
    seconds = set().union(*children.values())
    has_sides_within = all(map(side_mentioned, seconds)) and count_sides(seconds) > 1

    def side_and_rest(path: PathParts) -> tuple[str, PathParts]:
        if sides and path:
            is_unpacked_twice = children[path[0]] == {path[0]}  # as in seg_train/seg_train/
            return sides[path[0]], path[2:] if is_unpacked_twice else path[1:]
        if not has_sides_within:
            return "", path
        return (side_mentioned(path[1]), (path[0], *path[2:])) if path[1:] else ("", ())

    used = {prefix: path for prefix, path in paths.items() if not (path and path[0] in beside)}
    return {prefix: side_and_rest(path) for prefix, path in used.items()}


def _top_sides(children: Children, spec: DataSpec, findings: Findings) -> dict[str, str]:
    """Return the side of the split that each top folder is, if they are a split."""
    sides = {top: side_mentioned(top) for top in children if side_mentioned(top)}
    test_folder = (spec.test_folder or "").strip("/")
    if test_folder in children:
        return sides | {test_folder: TEST}
    if test_folder:
        findings.without_effect("test_folder", f"no top folder is named '{test_folder}'")
    return sides if _are_a_split(set(sides), children) else {}


def _are_a_split(named: set[str], children: Children) -> bool:
    """Judge the top folders that mention a side. A class may well be `train` or `test_tube`."""
    nested = {top for top in named if children[top]}
    plain = {top for top in named if side_said(top) not in ("", VALIDATION)}
    if count_sides(plain) > 1 or count_sides(nested) > 1:
        return True
    if named == children.keys():
        return count_sides(named) > 1 or len(nested) == len(named) == 1
    # Beside a lone train/ of classes, other folders hold those classes too, or none.
    others = [children[top] for top in children.keys() - named]
    class_lists = [children[top] for top in plain if len(children[top]) > 1]
    return any(not other or other & classes for classes in class_lists for other in others)


def _ask_about_other_folders(beside: list[str], has_test_set: bool, findings: Findings) -> None:
    answers = [Answer("ignore", beside, "leave them out")]
    if not has_test_set:
        answers += [Answer("test_folder", name, "it is the test set") for name in beside]
    findings.ask(
        f"The split has other folders beside it: {few_of(beside)}. Move them into it, or else:",
        *answers,
    )


def _ask_about_sites(names: list[str], folders: Folders, findings: Findings) -> bool:
    """Ask if most images lie in subfolders that recur under several top folders, and say if so."""
    paths = {prefix: path for prefix, (_, path) in _past_a_lone_level(folders).items()}
    nested = [path[:2] for name in names if (path := paths.get(_prefix_of(name), ()))[1:]]
    tops = defaultdict(set)
    for top, subfolder in nested:
        if not (side_said(subfolder) or MASK_FOLDER.match(f"{subfolder}/")):
            tops[subfolder.casefold()].add(top)
    recurring = {name for name in tops if len(tops[name]) > 1}
    inside = [(top, subfolder) for top, subfolder in nested if subfolder.casefold() in recurring]
    if len(recurring) < 2 or len(inside) <= len(names) / 2:
        return False
    outer, inner = (few_of(in_order(level), 3) for level in zip(*inside, strict=True))
    findings.ask(
        f"The folders {inner} recur under {outer}. Which are the classes?",
        Answer("folders", "site/class", "the inner ones, and each outer one is a client"),
        Answer("folders", "group/class", "the inner ones, and the outer ones are patients"),
        Answer("folders", "any/class", "the inner ones, and the outer ones play no part"),
        Answer("folders", "class/site", "the outer ones, and each inner one is a client"),
        Answer("subfolders", "groups", "the outer ones, and the inner ones are patients"),
        Answer("subfolders", "ignore", "the outer ones, and the inner ones play no part"),
    )
    return True
