"""A user's own arrays. They get the checks of image files, and keep every image, in its order."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from fedrepro.data.arrays.function import open_function
from fedrepro.data.arrays.given import SIDES, Given, Item
from fedrepro.data.arrays.npz import open_npz
from fedrepro.data.image_files.ambiguities import settled
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.inspection import ImageInfo, picture_info
from fedrepro.data.image_files.listing import Entry, Listing
from fedrepro.data.image_files.pictures import Picture
from fedrepro.data.image_files.reader import with_progress
from fedrepro.data.image_files.survey import Survey, surveyed, with_pictures
from fedrepro.data.memo import digest_of, memo_files, memo_of
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError, few_of, within
from fedrepro.files import stamp_of
from fedrepro.privacy import GROUP_AND_OTHERS, closed_bits

READ_TWICE = 200
"""How many items of each side are read twice from one data set, to find a random transform."""
NOT_THE_SAME = (
    "Leave out random transforms, as fedrepro augments by itself, and give any shuffle or split "
    "a fixed seed."
)

Contents = dict[str, list[tuple[str, ImageInfo]]]
"""For each side, each image's label and what it is like."""


class OwnArraysReader:
    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        with within(f"dataset: {source.name}"):
            survey = survey_of(opened(source), spec, source, memo_folder)
        if not is_npz(source):  # nothing tells who may read what a function has read
            return survey.summary(GROUP_AND_OTHERS)
        return survey.summary(closed_bits([source.stat()], [source.parent], memo_folder))

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, sides: tuple[int, int]
    ) -> None:
        with within(f"dataset: {source.name}"):
            given = opened(source)
            survey = survey_of(given, spec, source, memo_folder)
            survey.write(folder, sides, partial(pictures_of, given))


def is_npz(source: Path) -> bool:
    return source.suffix.lower() == ".npz"


def opened(source: Path) -> Given:
    return open_npz(source) if is_npz(source) else open_function(source)


def survey_of(given: Given, spec: DataSpec, source: Path, memo_folder: Path) -> Survey:
    findings = Findings(source, spec.model_dump(exclude_unset=True))
    findings.pass_over(f"arrays with no role ({few_of(given.unused, 20)})", len(given.unused))
    with memo_of(source, memo_folder) as memo:
        if is_npz(source):
            contents = memo.recall("/images", stamp_of(source), partial(inspected, given))
        else:
            first = checksums(given)
            contents = memo.recall("/images", digest_of(first), partial(reread, source, first))
        infos = {
            name_at(side, position): ImageInfo(*info)
            for side, images in contents.items()
            for position, (_, info) in enumerate(images)
        }
        entries = settled(list(entries_of(given, contents)), spec, findings)
        listing = Listing(with_pictures(entries, infos, memo))
    if {"train_groups", "test_groups"} <= given.extras.keys():
        listing = replace(listing, together="group")
    if "classes" in given.extras:
        listing = with_classes(listing, given.extras["classes"], findings)
    return surveyed(spec, listing, infos, findings, memo_files(source, memo_folder)[1])


def name_at(side: str, position: int) -> str:
    return f"{side}[{position}]"


def class_names(labels: set[str], classes: list[str]) -> dict[str, str]:
    """Return the name of each label, if the labels count the classes and are not their names."""
    names = {str(number): name for number, name in enumerate(classes)}
    numbers = {label for label in labels if label.isdecimal()}
    return names if numbers <= names.keys() else {}


def entries_of(given: Given, contents: Contents) -> Iterator[Entry]:
    labels = {label for images in contents.values() for label, _ in images}
    names = class_names(labels, given.extras.get("classes", []))
    for side, images in contents.items():
        unknown = [""] * len(images)
        groups = given.extras.get(f"{side}_groups", unknown)
        sites = given.extras.get(f"{side}_sites", unknown)
        for position, (label, _) in enumerate(images):
            group, site = groups[position], sites[position]
            yield Entry(name_at(side, position), names.get(label, label), SIDES[side], group, site)


def with_classes(listing: Listing, classes: list[str], findings: Findings) -> Listing:
    labels = {entry.label for entry in listing.entries}
    if not findings.questions:  # which may be about just such a label
        findings.problem(
            f"Labels that are none of the {len(classes)} `classes`, which count from 0",
            *sorted(labels - {"", *classes}),
        )
    used = [name for name in classes if name in labels]
    findings.pass_over("`classes` that no image has", len(classes) - len(used))
    return replace(listing, classes=used)


def checksum_of(picture: Picture) -> str:
    pixels = picture.pixels
    form = (pixels.mode, pixels.size) if isinstance(pixels, Image.Image) else np.shape(pixels)
    return hashlib.sha256(repr(form).encode() + pixels.tobytes()).hexdigest()


def marks_of(items: Iterator[Item]) -> list[tuple[str, str]]:
    return [(label, checksum_of(picture)) for picture, label in items]


def checksums(given: Given) -> dict[str, list[tuple[str, str]]]:
    """Return each image's label and checksum, by side. Only these tell if a function changed."""
    marks = {}
    for side in given.sides:
        start = marks_of(islice(given.items(side), READ_TWICE))
        marks[side] = marks_of(with_progress(given.items(side), "Reading images"))
        check_same(side, start, marks[side][:READ_TWICE], "each time it is read")
    return marks


def reread(source: Path, first: dict[str, list[tuple[str, str]]]) -> Contents:
    """Inspect what a second call of the function gives, which has to be what the first gave."""
    contents = inspected(open_function(source, afresh=True))
    for side, marks in first.items():
        second = [(label, info.checksum) for label, info in contents.get(side, [])]
        check_same(side, marks, second, "in a second call of the function")
    return contents


def check_same(side: str, first: list[Any], second: list[Any], when: str) -> None:
    for position, (one, other) in enumerate(zip(first, second, strict=False)):
        if one != other:
            raise InputError(f"{name_at(side, position)} differs {when}. {NOT_THE_SAME}")
    if len(first) != len(second):
        raise InputError(f"`{side}` has another length {when}. {NOT_THE_SAME}")


def inspected(given: Given) -> Contents:
    return {
        side: [
            (label, picture_info(picture, checksum_of(picture)))
            for picture, label in with_progress(given.items(side), "Checking images")
        ]
        for side in given.sides
    }


def pictures_of(given: Given, entries: list[Entry]) -> Iterator[Picture]:
    """Yield these entries' pictures. The entries are in the order in which they were given."""
    wanted = {entry.name for entry in entries}
    splits = {entry.split for entry in entries}
    for side in given.sides:
        if SIDES[side] in splits:
            for position, item in enumerate(with_progress(given.items(side), "Resizing images")):
                if name_at(side, position) in wanted:
                    yield item.picture


READER = OwnArraysReader()
