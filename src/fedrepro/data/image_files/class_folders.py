"""Lists images that lie in class folders, perhaps within or around folders for sites or a split."""

from collections import defaultdict
from typing import NamedTuple

from fedrepro.data.image_files.containers import FolderContainer
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.subfolders import PathParts, grouped_by_subfolder
from fedrepro.data.image_files.listing import SUBFOLDER, Entry, Listing
from fedrepro.data.image_files.masks import MASK_FOLDER
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.image_files.sides import side_named
from fedrepro.data.image_files.split_folders import FolderPath, FolderPaths, folder_paths
from fedrepro.data.names import sorted_names
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of


class FolderMeaning(NamedTuple):
    """This is what a folder's path says of the images in it."""

    side: str
    site: str
    group: str
    label: str
    subfolders: PathParts
    """The subfolders are the levels below those that give the site, the group and the label."""


def list_class_folders(container: FolderContainer, spec: DataSpec, findings: Findings) -> Listing:
    """List the images, with what the folders that they lie in say of them."""
    names = [name for name in container.names if not container.ignores(name)]
    findings.pass_over("images that `ignore` names", len(container.names) - len(names))
    folders = folder_paths(container, spec, findings)

    if not spec.folders and not spec.subfolders:
        recurring = _recurring_subfolders(names, folders)
        if recurring:
            _ask_which_level_is_the_class(recurring, findings)
            # Going on by the likelier answer lets the same message ask all else.
            images = _images_in_classes(names, _meanings(folders, "any/class"), findings)
            return Listing(_entries_of(images))

    images = _images_in_classes(names, _meanings(folders, spec.folders or "class"), findings)
    entries = _entries_of(images)
    if spec.folders == "group/class":
        return Listing(entries, group_noun="top folder")
    subfolders = [meaning.subfolders for meaning in images.values()]
    entries = grouped_by_subfolder(entries, subfolders, spec, findings)
    if any(entry.implied_group for entry in entries):
        return Listing(entries, group_noun=SUBFOLDER)
    return Listing(entries)


def _meanings(folders: FolderPaths, layout: str) -> dict[str, FolderMeaning]:
    """Return what each folder means, if its levels are as in a layout such as `site/class`."""
    levels = layout.split("/")
    if len(levels) > 1:
        folders = _without_lone_second_level(folders)
    meanings = {}
    for prefix, path in folders.items():
        name_at = dict(zip(levels, path.parts, strict=False))
        meanings[prefix] = FolderMeaning(
            side=path.side,
            site=name_at.get("site", ""),
            group=name_at.get("group", ""),
            label=name_at.get("class", ""),
            subfolders=path.parts[len(levels) :],
        )
    return meanings


def _without_lone_second_level(folders: FolderPaths) -> FolderPaths:
    """Leave out a second level that has only one name, as in `amazon/images/bike/`."""
    second_level = {path.parts[1] for path in folders.values() if len(path.parts) > 1}
    if len(second_level) != 1:
        return folders
    shortened = {}
    for prefix, (side, parts) in folders.items():
        shortened[prefix] = FolderPath(side, parts[:1] + parts[2:])
    return shortened


def _prefix_of(name: str) -> str:
    return name[: name.rfind("/") + 1]


def _images_in_classes(
    names: list[str], meanings: dict[str, FolderMeaning], findings: Findings
) -> dict[str, FolderMeaning]:
    """Return the meaning of each image's folder, in the order of torchvision's `ImageFolder`."""
    images = {}
    for name in names:
        meaning = meanings.get(_prefix_of(name))
        if meaning is None:  # its folder lies beside the split, and the user is asked about it
            continue
        if meaning.label:
            images[name] = meaning
        else:
            findings.add_problem(
                "Images outside any class folder. Move them, name them in `ignore`, or give "
                "a `table`",
                name,
            )

    classes = {meaning.label for meaning in meanings.values()}
    classes_with_images = {meaning.label for meaning in images.values()}
    findings.add_problem(
        "Class folders with no images. Fill or remove them",
        *sorted_names(classes - classes_with_images),
    )

    def sort_key(name: str) -> tuple[str, ...]:
        meaning = images[name]
        folder, _, file = name.rpartition("/")
        return meaning.site, meaning.label, folder, file

    return {name: images[name] for name in sorted(images, key=sort_key)}


def _entries_of(images: dict[str, FolderMeaning]) -> list[Entry]:
    """Make the images' entries. If all are on one side, as in a lone train/, that is no split."""
    sides = {meaning.side for meaning in images.values()}
    entries = []
    for name, meaning in images.items():
        side = meaning.side if len(sides) > 1 else ""
        entries.append(Entry(name, meaning.label, side, meaning.group, meaning.site))
    return entries


def _recurring_subfolders(names: list[str], folders: FolderPaths) -> set[tuple[str, str]]:
    """Return the top folders and subfolders of which either level could be the classes.

    That is so if most images lie in subfolders whose names recur under several top folders.
    """
    folders = _without_lone_second_level(folders)
    pair_of_each_image = []
    for name in names:
        path = folders.get(_prefix_of(name))
        if path is not None and len(path.parts) > 1:
            pair_of_each_image.append((path.parts[0], path.parts[1]))

    tops_by_subfolder = defaultdict(set)
    for top, subfolder in set(pair_of_each_image):
        if not side_named(subfolder) and not MASK_FOLDER.match(f"{subfolder}/"):
            tops_by_subfolder[subfolder.casefold()].add(top)
    recurring = {subfolder for subfolder, tops in tops_by_subfolder.items() if len(tops) > 1}
    pairs = [(top, inner) for top, inner in pair_of_each_image if inner.casefold() in recurring]
    if len(recurring) < 2 or len(pairs) <= len(names) / 2:
        return set()
    return set(pairs)


def _ask_which_level_is_the_class(recurring: set[tuple[str, str]], findings: Findings) -> None:
    outer = sorted_names(top for top, _ in recurring)
    inner = sorted_names(subfolder for _, subfolder in recurring)
    findings.ask(
        f"The folders {few_of(inner, 3)} recur under {few_of(outer, 3)}. Which are the classes?",
        Answer("folders", "site/class", "the inner ones, and each outer one is a client"),
        Answer("folders", "group/class", "the inner ones, and the outer ones are patients"),
        Answer("folders", "any/class", "the inner ones, and the outer ones play no part"),
        Answer("folders", "class/site", "the outer ones, and each inner one is a client"),
        Answer("subfolders", "groups", "the outer ones, and the inner ones are patients"),
        Answer("subfolders", "ignore", "the outer ones, and the inner ones play no part"),
    )
