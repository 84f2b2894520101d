"""List images that lie in class folders, perhaps within or around folders for sites or a split."""

import posixpath
import unicodedata
from collections import defaultdict
from typing import NamedTuple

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


class Place(NamedTuple):
    """What a folder stands for."""

    side: str
    site: str
    label: str
    subfolders: PathParts


def list_folders(container: Folder, spec: DataSpec, findings: Findings) -> Listing:
    names = [name for name in container.names if not container.ignores(name)]
    findings.pass_over("images that `ignore` names", len(container.names) - len(names))
    located = _located(names, _places(container, spec, findings), findings)
    is_split = len({place.side for place in located.values()}) > 1
    entries = [
        Entry(name, place.label, place.side if is_split else "", site=place.site)
        for name, place in located.items()
    ]
    is_open = not (spec.folders or spec.subfolders)
    if is_open and (recurring := _recurring_subfolders(list(located.values()))):
        _ask_about_sites(in_order(entry.label for entry in entries), recurring, findings)
        return Listing(entries)
    entries = grouped(entries, [place.subfolders for place in located.values()], spec, findings)
    return Listing(entries, "subfolder" if any(entry.implied_group for entry in entries) else "")


def _located(names: list[str], places: dict[str, Place], findings: Findings) -> dict[str, Place]:
    """Return each image's place, in the order of torchvision's `ImageFolder`."""
    located = {}
    for name in names:
        place = places.get(name[: name.rfind("/") + 1])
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


def _places(container: Folder, spec: DataSpec, findings: Findings) -> dict[str, Place]:
    """Return what each folder stands for, by the prefix of the names in it."""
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

    levels = (spec.folders or "class").split("/")
    places = {}
    for prefix, path in paths.items():
        if not (path and path[0] in beside):
            side, rest = side_and_rest(path)
            named = dict(zip(levels, rest, strict=False))
            site, label = named.get("site", ""), named.get("class", "")
            places[prefix] = Place(side, site, label, rest[len(levels) :])
    return places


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


def _recurring_subfolders(places: list[Place]) -> list[str]:
    """Return the subfolders that several top folders have, if most images lie in them."""
    nested = [(place.subfolders[0], place.label) for place in places if place.subfolders]
    tops = defaultdict(set)
    for subfolder, top in nested:
        tops[subfolder].add(top)
    recurring = {subfolder for subfolder in tops if len(tops[subfolder]) > 1}
    images = sum(subfolder in recurring for subfolder, _ in nested)
    return in_order(recurring) if len(recurring) > 1 and images > len(places) / 2 else []


def _ask_about_sites(tops: list[str], recurring: list[str], findings: Findings) -> None:
    outer, inner = few_of(tops, 3), few_of(recurring, 3)
    findings.ask(
        f"The folders {inner} recur under {outer}. Which are the classes?",
        Answer("folders", "site/class", "the inner ones, and each outer one is a client"),
        Answer("folders", "any/class", "the inner ones, and the outer ones play no part"),
        Answer("folders", "class/site", "the outer ones, and each inner one is a client"),
        Answer("subfolders", "groups", "the outer ones, and the inner ones are patients"),
        Answer("subfolders", "ignore", "the outer ones, and the inner ones play no part"),
    )
