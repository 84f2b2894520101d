"""What is common to data that comes as one file for each image: ISIC and a user's own."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from tqdm import tqdm

from fedrepro.data.image_files import inspection
from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.hidden_groups import with_hidden_groups
from fedrepro.data.image_files.inspection import ImageInfo
from fedrepro.data.image_files.listing import Entry, Listing
from fedrepro.data.image_files.pictures import Picture, read_picture
from fedrepro.data.image_files.survey import Survey, surveyed, with_pictures
from fedrepro.data.memo import Memo, memo_files, memo_of
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.errors import InputError
from fedrepro.privacy import closed_bits

Item = TypeVar("Item")


@dataclass(frozen=True)
class ImageFileReader:
    list_images: Callable[[DataSpec, Path, Findings], tuple[Container, Listing]]

    def survey(self, spec: DataSpec, source: Path, memo_folder: Path) -> tuple[Container, Survey]:
        findings = Findings(source, spec.model_dump(exclude_unset=True))
        container, listing = self.list_images(spec, source, findings)
        with memo_of(source, memo_folder) as memo:
            infos, stamps = _inspected(container, listing.entries, memo, findings)
            if not spec.name:  # a built-in data set is keyed by its name, so its split must stay
                entries = [entry for entry in listing.entries if entry.name in infos]
                if not spec.keeps_every_image:
                    entries = _without_links(entries, infos, stamps, findings)
                listing = replace(listing, entries=with_pictures(entries, infos, memo))
        if spec.images:
            listing = with_hidden_groups(listing, spec, findings)
        overflow = memo_files(source, memo_folder)[1]
        return container, surveyed(spec, listing, infos, findings, overflow)

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        container, survey = self.survey(spec, source, memo_folder)
        closed = container.closed(memo_folder)
        for table in spec.table or ():
            closed |= closed_bits([table.stat()], [table.parent], memo_folder)
        return survey.summary(closed)

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, sides: tuple[int, int]
    ) -> None:
        container, survey = self.survey(spec, source, memo_folder)
        survey.write(folder, sides, partial(_pictures, container))


def _inspected(
    container: Container, entries: list[Entry], memo: Memo, findings: Findings
) -> tuple[dict[str, ImageInfo], dict[str, str]]:
    """Return what each readable image is like, and its file's stamp, by its name."""
    infos, stamps = {}, {}

    def inspect(name: str) -> ImageInfo:
        return inspection.file_info(container.read(name))

    for name in with_progress(sorted(entry.name for entry in entries), "Checking images"):
        try:
            stamps[name] = container.stamp(name)
            infos[name] = ImageInfo(*memo.recall(name, stamps[name], partial(inspect, name)))
        except Exception as error:
            findings.problem("Unreadable images. Replace or remove them", f"{name}: {error}")
    return infos, stamps


def _without_links(
    entries: list[Entry], infos: dict[str, ImageInfo], stamps: dict[str, str], findings: Findings
) -> list[Entry]:
    """A file counts once, however many links it has."""
    by_file: dict[tuple[str, ...], Entry] = {}
    for entry in sorted(entries):
        file = stamps[entry.name], infos[entry.name].checksum
        by_file.setdefault((*file, entry.label, entry.split, entry.site), entry)
    findings.pass_over("links to an image that is already read", len(entries) - len(by_file))
    return list(by_file.values())


def _pictures(container: Container, entries: list[Entry]) -> Iterator[Picture]:
    for entry in with_progress(entries, "Decoding images"):
        try:
            yield read_picture(container.read(entry.name))
        except Exception as error:
            raise InputError(f"{container.path / entry.name} cannot be read: {error}.") from error


def with_progress(items: Iterable[Item], title: str) -> Iterator[Item]:
    """Show a bar on a terminal, once the work has proved slow."""
    yield from tqdm(items, title, unit=" images", delay=2, disable=None, leave=False)
