"""Reads a user's own arrays.

They get the checks of image files, but keep every image, in its order.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
from PIL import Image

from fedrepro.data.arrays.function import open_function
from fedrepro.data.arrays.npz import open_npz
from fedrepro.data.arrays.user_arrays import SIDES, LabelledPicture, UserArrays, name_of_item
from fedrepro.data.image_files.ambiguities import settle_ambiguities
from fedrepro.data.image_files.copies import with_picture_ids
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.inspection import ImageInfo, inspect_picture
from fedrepro.data.image_files.listing import Entry, Listing
from fedrepro.data.image_files.pictures import Picture
from fedrepro.data.image_files.summing_up import sum_up
from fedrepro.data.image_files.survey import Survey, make_survey
from fedrepro.data.memo import Memo, digest_of, memo_files, memo_of
from fedrepro.data.prepared import ImageSizes
from fedrepro.data.progress import with_progress
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError, few_of, within
from fedrepro.files import stamp_of
from fedrepro.privacy import GROUP_AND_OTHERS, permissions_to_deny

ITEMS_READ_TWICE = 200
"""This many items of each side are read twice from one data set, to find a random transform."""
HOW_TO_BE_REPEATABLE = (
    "Leave out random transforms, as fedrepro augments by itself, and give any shuffle or split "
    "a fixed seed."
)

Contents = dict[str, list[tuple[str, ImageInfo]]]
"""The contents list each image's label and `ImageInfo`, by side."""
Checksums = list[tuple[str, str]]
"""A list of checksums pairs each image's label with the checksum of its pixels."""


class OwnArraysReader:
    """This is the `catalog.Reader` of an `.npz` file, or of a user's function."""

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        with within(f"dataset: {source.name}"):
            survey = _survey(_open(source), spec, source, memo_folder)
        if _is_npz(source):
            withheld = permissions_to_deny([source.stat()], [source.parent], memo_folder)
            return sum_up(survey, withheld)
        return sum_up(survey, GROUP_AND_OTHERS)  # nothing tells who may read what a function read

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, image_sizes: ImageSizes
    ) -> None:
        with within(f"dataset: {source.name}"):
            arrays = _open(source)
            survey = _survey(arrays, spec, source, memo_folder)
            survey.write(folder, image_sizes, partial(_pictures_of, arrays))


def _is_npz(source: Path) -> bool:
    return source.suffix.lower() == ".npz"


def _open(source: Path) -> UserArrays:
    return open_npz(source) if _is_npz(source) else open_function(source)


def _survey(arrays: UserArrays, spec: DataSpec, source: Path, memo_folder: Path) -> Survey:
    """List, check and split the arrays' images, as `image_files` does with files."""
    findings = Findings(source, spec.model_dump(exclude_unset=True))
    findings.pass_over(f"arrays with no role ({few_of(arrays.unused, 20)})", len(arrays.unused))
    with memo_of(source, memo_folder) as memo:
        contents = _recall_contents(arrays, source, memo)
        infos = _infos_by_name(contents)
        entries = settle_ambiguities(_entries_of(arrays, contents), spec, findings)
        listing = Listing(with_picture_ids(entries, infos, memo))
    if "train_groups" in arrays.extras and "test_groups" in arrays.extras:
        listing = replace(listing, group_noun="group")
    if "classes" in arrays.extras:
        listing = _with_classes(listing, arrays.extras["classes"], findings)
    return make_survey(spec, listing, infos, findings, memo_files(source, memo_folder).problems)


def _recall_contents(arrays: UserArrays, source: Path, memo: Memo) -> Contents:
    """Inspect the images, unless the memo shows that they are those that were inspected before."""
    if _is_npz(source):
        stamp = stamp_of(source)
        inspect = partial(_inspect, arrays)
    else:
        first_checksums = checksums(arrays)
        stamp = digest_of(first_checksums)
        inspect = partial(_inspect_second_call, source, first_checksums)
    contents: Contents = memo.recall("/images", stamp, inspect)
    return contents


def _inspect(arrays: UserArrays) -> Contents:
    contents: Contents = {}
    for side in arrays.sides:
        contents[side] = []
        for picture, label in with_progress(arrays.read_side(side), "Checking images"):
            contents[side].append((label, inspect_picture(picture, _checksum_of(picture))))
    return contents


def _inspect_second_call(source: Path, first_checksums: dict[str, Checksums]) -> Contents:
    """Inspect what a second call of the function gives, which has to be what the first gave."""
    contents = _inspect(open_function(source, afresh=True))
    for side, first in first_checksums.items():
        second = [(label, info.checksum) for label, info in contents.get(side, [])]
        _check_same(side, first, second, "in a second call of the function")
    return contents


def checksums(arrays: UserArrays) -> dict[str, Checksums]:
    """Return each image's label and checksum, by side. Only these tell if a function changed."""
    by_side = {}
    for side in arrays.sides:
        sample = _checksums_of(islice(arrays.read_side(side), ITEMS_READ_TWICE))
        by_side[side] = _checksums_of(with_progress(arrays.read_side(side), "Reading images"))
        _check_same(side, sample, by_side[side][:ITEMS_READ_TWICE], "each time it is read")
    return by_side


def _checksums_of(items: Iterable[LabelledPicture]) -> Checksums:
    return [(label, _checksum_of(picture)) for picture, label in items]


def _checksum_of(picture: Picture) -> str:
    pixels = picture.pixels
    form = (pixels.mode, pixels.size) if isinstance(pixels, Image.Image) else np.shape(pixels)
    return hashlib.sha256(repr(form).encode() + pixels.tobytes()).hexdigest()


def _check_same(side: str, first: Checksums, second: Checksums, when: str) -> None:
    for position in range(min(len(first), len(second))):
        if first[position] != second[position]:
            name = name_of_item(side, position)
            raise InputError(f"{name} differs {when}. {HOW_TO_BE_REPEATABLE}")
    if len(first) != len(second):
        raise InputError(f"`{side}` has another length {when}. {HOW_TO_BE_REPEATABLE}")


def _infos_by_name(contents: Contents) -> dict[str, ImageInfo]:
    infos = {}
    for side, images in contents.items():
        for position, (_, fields) in enumerate(images):
            infos[name_of_item(side, position)] = ImageInfo(*fields)  # a memo gives plain lists
    return infos


def _entries_of(arrays: UserArrays, contents: Contents) -> list[Entry]:
    class_by_label = _class_by_label(contents, arrays.extras.get("classes", []))
    entries = []
    for side, images in contents.items():
        unknown = [""] * len(images)
        groups = arrays.extras.get(f"{side}_groups", unknown)
        sites = arrays.extras.get(f"{side}_sites", unknown)
        for position, (label, _) in enumerate(images):
            entry = Entry(
                name=name_of_item(side, position),
                label=class_by_label.get(label, label),
                side=SIDES[side],
                group=groups[position],
                site=sites[position],
            )
            entries.append(entry)
    return entries


def _class_by_label(contents: Contents, classes: list[str]) -> dict[str, str]:
    """Return the class of each label, if the labels count the classes and are not their names."""
    class_by_number = {str(number): name for number, name in enumerate(classes)}
    for images in contents.values():
        for label, _ in images:
            if label.isdecimal() and label not in class_by_number:
                return {}
    return class_by_number


def _with_classes(listing: Listing, classes: list[str], findings: Findings) -> Listing:
    """Give the listing those of the user's classes that have images, and refuse other labels."""
    labels = {entry.label for entry in listing.entries}
    if not findings.questions:  # which may be about just such a label
        findings.add_problem(
            f"Labels that are none of the {len(classes)} `classes`, which count from 0",
            *sorted(labels - {"", *classes}),
        )
    used = [name for name in classes if name in labels]
    findings.pass_over("`classes` that no image has", len(classes) - len(used))
    return replace(listing, classes=used)


def _pictures_of(arrays: UserArrays, entries: list[Entry]) -> Iterator[Picture]:
    """Yield these entries' pictures. The entries are in the order in which they were given."""
    wanted_names = {entry.name for entry in entries}
    wanted_sides = {entry.side for entry in entries}
    for side in arrays.sides:
        if SIDES[side] not in wanted_sides:
            continue
        for position, item in enumerate(with_progress(arrays.read_side(side), "Resizing images")):
            if name_of_item(side, position) in wanted_names:
                yield item.picture


READER = OwnArraysReader()
