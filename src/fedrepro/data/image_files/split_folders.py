"""Finds the level of folders that is the split, as in `train/cat/` or `cat/train/`."""

import unicodedata
from collections import defaultdict
from typing import NamedTuple

from fedrepro.data.image_files.containers import FolderContainer
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.subfolders import PathParts
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.image_files.sides import (
    TEST,
    VALIDATION,
    count_sides,
    side_mentioned,
    side_named,
)
from fedrepro.data.names import sorted_names
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of


class FolderPath(NamedTuple):
    """This is a folder's path, with the level that names its side of the split taken out."""

    side: str
    parts: PathParts


FolderPaths = dict[str, FolderPath]
"""Each folder that is used has its path listed under its prefix."""
Children = dict[str, set[str]]
"""A top folder's children are the names of the folders in it."""


def folder_paths(container: FolderContainer, spec: DataSpec, findings: Findings) -> FolderPaths:
    """Return each folder's side of the split, if it has one, and the rest of its path."""
    prefixes = [prefix for prefix in container.prefixes.values() if not container.ignores(prefix)]
    paths = {prefix: _parts_of(prefix) for prefix in prefixes}
    children = _children_of_top_folders(paths)

    top_sides = _sides_of_top_folders(children, spec, findings)
    if top_sides:
        _ask_about_other_folders(top_sides, children, findings)
        return _split_at_top_level(paths, top_sides, children)

    second_level = set().union(*children.values())
    if all(map(side_mentioned, second_level)) and count_sides(second_level) > 1:
        return {prefix: _split_at_second_level(path) for prefix, path in paths.items()}
    return {prefix: FolderPath("", path) for prefix, path in paths.items()}


def _parts_of(prefix: str) -> PathParts:
    parts = unicodedata.normalize("NFC", prefix).split("/")
    return tuple(parts[:-1])  # a prefix ends in a slash


def _children_of_top_folders(paths: dict[str, PathParts]) -> Children:
    children: Children = defaultdict(set)
    for path in paths.values():
        if path:
            children[path[0]].update(path[1:2])
    return children


def _sides_of_top_folders(children: Children, spec: DataSpec, findings: Findings) -> dict[str, str]:
    """Return the side of each top folder that is one, or nothing if they are no split."""
    sides = {top: side_mentioned(top) for top in children if side_mentioned(top)}
    test_folder = (spec.test_folder or "").strip("/")
    if test_folder in children:
        return sides | {test_folder: TEST}
    if test_folder:
        findings.add_needless_setting("test_folder", f"no top folder is named '{test_folder}'")
    return sides if _are_a_split(set(sides), children) else {}


def _are_a_split(candidates: set[str], children: Children) -> bool:
    """Judge the top folders that mention a side. A class may well be `train` or `test_tube`."""
    with_subfolders = {top for top in candidates if children[top]}
    train_or_test = {top for top in candidates if side_named(top) not in ("", VALIDATION)}
    if count_sides(train_or_test) > 1 or count_sides(with_subfolders) > 1:
        return True
    others = children.keys() - candidates
    if not others:
        is_one_folder_of_classes = len(candidates) == 1 and len(with_subfolders) == 1
        return count_sides(candidates) > 1 or is_one_folder_of_classes
    # Beside a lone train/ of classes, another side holds those classes too, or no folders.
    for top in train_or_test:
        classes = children[top]
        if len(classes) < 2:
            continue
        for other in others:
            if not children[other] or children[other] & classes:
                return True
    return False


def _ask_about_other_folders(
    top_sides: dict[str, str], children: Children, findings: Findings
) -> None:
    """Ask about the top folders that lie beside those of the split."""
    others = sorted_names(children.keys() - top_sides.keys())
    if not others:
        return
    answers = [Answer("ignore", others, "leave them out")]
    if TEST not in top_sides.values():
        answers += [Answer("test_folder", name, "it is the test set") for name in others]
    findings.ask(
        f"The split has other folders beside it: {few_of(others)}. Move them into it, or else:",
        *answers,
    )


def _split_at_top_level(
    paths: dict[str, PathParts], top_sides: dict[str, str], children: Children
) -> FolderPaths:
    """Take each folder's side from its top folder, and leave out those that have none."""
    folders = {}
    for prefix, path in paths.items():
        if not path:
            folders[prefix] = FolderPath("", ())
        elif path[0] in top_sides:
            top = path[0]
            is_unpacked_twice = children[top] == {top}  # as in seg_train/seg_train/
            rest = path[2:] if is_unpacked_twice else path[1:]
            folders[prefix] = FolderPath(top_sides[top], rest)
    return folders


def _split_at_second_level(path: PathParts) -> FolderPath:
    """Take a folder's side from its second level. A folder above that level is in no class."""
    if len(path) < 2:
        return FolderPath("", ())
    top, side_folder, *below = path
    return FolderPath(side_mentioned(side_folder), (top, *below))
