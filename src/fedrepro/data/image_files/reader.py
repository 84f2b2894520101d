"""Takes data that has one file for each image through all the steps of this package."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.copies import with_picture_ids
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.groups.hidden import with_hidden_groups
from fedrepro.data.image_files.inspection import ImageInfo, inspect_file
from fedrepro.data.image_files.listing import Entry, Listing
from fedrepro.data.image_files.pictures import Picture, read_picture
from fedrepro.data.image_files.summing_up import sum_up
from fedrepro.data.image_files.survey import Survey, make_survey
from fedrepro.data.memo import Memo, memo_files, memo_of
from fedrepro.data.prepared import ImageSizes
from fedrepro.data.progress import with_progress
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError
from fedrepro.privacy import permissions_to_deny


@dataclass(frozen=True)
class ImageFileReader:
    """This is a `catalog.Reader` of image files. Formats differ only in how they list those."""

    list_images: Callable[[DataSpec, Path, Findings], tuple[Container, Listing]]

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        container, survey = self._survey(spec, source, memo_folder)
        denied = container.denied_permissions(memo_folder)
        for table in spec.table or ():
            denied |= permissions_to_deny([table.stat()], [table.parent], memo_folder)
        return sum_up(survey, denied)

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, image_sizes: ImageSizes
    ) -> None:
        container, survey = self._survey(spec, source, memo_folder)
        survey.write(folder, image_sizes, partial(_decode, container))

    def _survey(self, spec: DataSpec, source: Path, memo_folder: Path) -> tuple[Container, Survey]:
        findings = Findings(source, spec.model_dump(exclude_unset=True))
        container, listing = self.list_images(spec, source, findings)
        with memo_of(source, memo_folder) as memo:
            files = _inspect_files(container, listing.entries, memo, findings)
            if not spec.name:  # a built-in data set is keyed by its name, so its split must stay
                entries = [entry for entry in listing.entries if entry.name in files.infos]
                if not spec.keeps_every_image:
                    entries = _without_links(entries, files, findings)
                listing = replace(listing, entries=with_picture_ids(entries, files.infos, memo))
        if spec.images:
            listing = with_hidden_groups(listing, spec, findings)
        problems_file = memo_files(source, memo_folder).problems
        return container, make_survey(spec, listing, files.infos, findings, problems_file)


class InspectedFiles(NamedTuple):
    """This is what the readable images are like, and their files' stamps, by their names."""

    infos: dict[str, ImageInfo]
    stamps: dict[str, str]


def _inspect_files(
    container: Container, entries: list[Entry], memo: Memo, findings: Findings
) -> InspectedFiles:
    """Inspect each image, unless the memo has it, and refuse those that cannot be read."""

    def inspect(name: str) -> ImageInfo:
        return inspect_file(container.read(name))

    files = InspectedFiles(infos={}, stamps={})
    names = sorted(entry.name for entry in entries)
    for name in with_progress(names, "Checking images"):
        try:
            stamp = container.stamp(name)
            fields = memo.recall(name, stamp, partial(inspect, name))
            files.infos[name] = ImageInfo(*fields)
            files.stamps[name] = stamp
        except Exception as error:
            findings.add_problem("Unreadable images. Replace or remove them", f"{name}: {error}")
    return files


def _without_links(entries: list[Entry], files: InspectedFiles, findings: Findings) -> list[Entry]:
    """Keep one entry of a file that has several links, unless they say different things of it."""
    first_entries: dict[tuple[str, ...], Entry] = {}
    for entry in sorted(entries):
        stamp = files.stamps[entry.name]
        checksum = files.infos[entry.name].checksum
        identity = (stamp, checksum, entry.label, entry.side, entry.site)
        first_entries.setdefault(identity, entry)
    findings.pass_over("links to an image that is already read", len(entries) - len(first_entries))
    return list(first_entries.values())


def _decode(container: Container, entries: list[Entry]) -> Iterator[Picture]:
    for entry in with_progress(entries, "Decoding images"):
        try:
            yield read_picture(container.read(entry.name))
        except Exception as error:
            raise InputError(f"{container.path / entry.name} cannot be read: {error}.") from error
