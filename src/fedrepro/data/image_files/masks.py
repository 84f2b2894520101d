"""Finds the files that seem to be masks of other images, as `1_mask.png` is of `1.png`."""

import posixpath
import re
from collections.abc import Container

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.questions import Answer
from fedrepro.errors import few_of

MASK_WORD = re.compile(
    r"(?i)(?P<ending>[ _.-](?:masks?|seg|segmentation|gt))(?:[ _-]?\d+)?$"
    r"|(?<![^/])(?P<start>(?:mask|seg|gt)[ _-])"
)
"""A mask has such a word at the end or the start of its name, as in `1_mask` or `mask_1`."""
IMAGE_WORD = re.compile(r"(?i)[ _.-](img|image)$|(?<![^/])(img|image)[ _-](?=[^/]*$)")
"""An image may have such a word where its mask has `mask`, as in `1_img` or `img_1`."""
MASK_FOLDER = re.compile(r"(?i)(?<![^/])(masks?|segmentations?|annotations?|labels?|gt)(?=/)")
IMAGE_FOLDERS = ("/images", "/Images", "/image", "/imgs", "/img", "")
"""An image's path may have one of these folders where its mask's path has the folder of masks."""


def ask_about_masks(names: list[str], findings: Findings) -> set[str]:
    """Ask about the files that are named as masks of an image that is there, and return them."""
    names_by_stem = {_stem_of(name): name for name in names}
    masks = set()
    example_by_pattern = {}
    for stem, name in names_by_stem.items():
        pattern = _pattern_by_word(name, stem, names_by_stem)
        if pattern is None:
            pattern = _pattern_by_folder(stem, names_by_stem)
        if pattern is not None:
            masks.add(name)
            example_by_pattern[pattern] = name
    if masks:
        findings.ask(
            f"Are files such as {few_of(example_by_pattern.values(), 2)} masks of other images?",
            Answer("ignore", list(example_by_pattern), "yes, leave them out"),
            Answer("ignore", [], "no"),
        )
    return masks


def _stem_of(name: str) -> str:
    """Return a file's path without its extension, and without a word such as `_img`."""
    return IMAGE_WORD.sub("", posixpath.splitext(name)[0])


def _pattern_by_word(name: str, stem: str, stems: Container[str]) -> str | None:
    """Return a pattern for `ignore`, if the file is named as another is, but for a mask's word."""
    match = MASK_WORD.search(stem)
    if match is None or MASK_WORD.sub("", stem) not in stems:
        return None
    extension = posixpath.splitext(name)[1]
    if match["ending"]:
        return f"*{match['ending']}*{extension}"
    return f"{match['start']}*{extension}"


def _pattern_by_folder(stem: str, stems: Container[str]) -> str | None:
    """Return a pattern for `ignore`, if the file is in a folder of masks beside its image's."""
    match = MASK_FOLDER.search(stem)
    if match is None:
        return None
    above = stem[: match.start()].removesuffix("/")
    below = stem[match.end() :]
    for folder in IMAGE_FOLDERS:
        for ending in (below, MASK_WORD.sub("", below)):
            if f"{above}{folder}{ending}".lstrip("/") in stems:
                return match[0]
    return None
