"""Holds all that is known of a data set before its images are resized, and writes the data set."""

from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.inspection import ImageInfo
from fedrepro.data.image_files.listing import Entry, Listing
from fedrepro.data.image_files.pictures import Picture
from fedrepro.data.image_files.rendering import PixelRendering
from fedrepro.data.image_files.split import Split, indices_in, make_split
from fedrepro.data.names import numbered, sorted_names
from fedrepro.data.prepared import ImageSizes
from fedrepro.data.spec import DataSpec
from fedrepro.data.writing import ImagesToWrite, write_prepared

PictureSource = Callable[[list[Entry]], Iterable[Picture]]
"""A picture source decodes the pictures of some entries, in their order."""


@dataclass(frozen=True)
class Survey:
    """A survey is a data set that has been listed, inspected and split, and has no problem."""

    spec: DataSpec
    listing: Listing
    split: Split
    infos: dict[str, ImageInfo]
    """Each image's `ImageInfo` is listed by the image's name."""
    passed_over: dict[str, int]
    has_left_rows_out: bool

    @cached_property
    def used_infos(self) -> list[ImageInfo]:
        """Return what the images that are on some side of the split are like."""
        return [self.infos[entry.name] for entry in self.split.entries]

    @cached_property
    def rendering(self) -> PixelRendering:
        return PixelRendering.for_images(self.used_infos)

    @cached_property
    def train_and_validation(self) -> list[Entry]:
        """Return the images that are stored as training images, with any validation images last."""
        return self.split.train + self.split.validation

    @cached_property
    def named_groups(self) -> list[int] | None:
        """Number the training and validation images by the groups that the user named, if any."""
        entries = self.train_and_validation
        if not any(entry.group for entry in entries):
            return None
        # An image with no group is one by itself. As a tuple, its name can equal no group's.
        return numbered(entry.group or (entry.name,) for entry in entries)

    @cached_property
    def groups(self) -> list[int] | None:
        """Number the training and validation images by whatever keeps them together, if any."""
        units = numbered(entry.unit for entry in self.train_and_validation)
        some_share_a_unit = len(set(units)) < len(units)
        return units if some_share_a_unit else self.named_groups

    def write(self, folder: Path, image_sizes: ImageSizes, pictures_of: PictureSource) -> None:
        """Resize the images, and write what training reads."""
        train_size, test_size = image_sizes
        site_names = sorted_names(entry.site for entry in self.split.train)
        write_prepared(
            folder,
            self._resized(self.train_and_validation, train_size, pictures_of),
            self._resized(self.split.test, test_size, pictures_of),
            self.split.classes,
            site_names=site_names,
            shared_lesions=self._shared_lesions(),
            rendering=asdict(self.rendering),
            per_image=self._per_image_arrays(site_names),
        )

    def _resized(self, entries: list[Entry], size: int, source: PictureSource) -> ImagesToWrite:
        rendering = self.rendering
        batches = (rendering.render(picture, size) for picture in source(entries))
        shape = (rendering.channels, size, size)
        return ImagesToWrite(self.split.label_numbers(entries), shape, batches)

    def _per_image_arrays(self, site_names: list[str]) -> dict[str, NDArray[np.generic]]:
        """Return those optional arrays of `Prepared` that this data has."""
        entries = self.train_and_validation
        arrays: dict[str, NDArray[np.generic]] = {}
        if site_names:
            arrays["sites"] = indices_in(site_names, [entry.site for entry in entries])
        if self.groups is not None:
            arrays["groups"] = np.array(self.groups, np.int64)
        if self.split.validation:
            arrays["validation"] = np.arange(len(entries)) >= len(self.split.train)
        return arrays

    def _shared_lesions(self) -> float | None:
        """Return the share of the test images that show a lesion from training."""
        lesions = self.listing.lesions
        if not lesions:
            return None
        trained = {lesions.get(entry.name) for entry in self.split.train} - {None}
        is_shared = [lesions.get(entry.name) in trained for entry in self.split.test]
        return float(np.mean(is_shared))


def make_survey(
    spec: DataSpec,
    listing: Listing,
    infos: dict[str, ImageInfo],
    findings: Findings,
    problems_file: Path,
) -> Survey:
    """Split the images, or else refuse them with all that any step has found."""
    split = make_split(listing, spec, findings)
    colours = {info.flat_colour for info in infos.values()}
    is_one_flat_colour = len(colours) == 1 and None not in colours
    if findings.is_clean and is_one_flat_colour:
        findings.add_problem(
            "Every image is the same flat colour. Check how they were saved", *infos
        )
    findings.refuse_unless_clean(problems_file)
    passed_over = dict(sorted(findings.passed_over.items()))
    return Survey(spec, listing, split, infos, passed_over, findings.has_left_rows_out)
