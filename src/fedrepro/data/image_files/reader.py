"""What is common to data that comes as one file for each image: ISIC and a user's own."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fedrepro.data.image_files import decoding
from fedrepro.data.image_files.containers import Container
from fedrepro.data.image_files.decoding import ImageInfo, Rendering
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import Entry, Listing, has_test_set, in_order
from fedrepro.data.image_files.split import Split, indices, make_split, numbered
from fedrepro.data.memo import Memo, digest_of, memo_files, memo_of
from fedrepro.data.prepared import Pixels
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import NO_SITE, Summary, with_counts
from fedrepro.data.writing import Side, write_prepared
from fedrepro.errors import InputError
from fedrepro.privacy import closed_bits


@dataclass(frozen=True)
class Survey:
    """All that is known of a data set before its images are resized."""

    listing: Listing
    split: Split
    infos: dict[str, ImageInfo]
    passed_over: dict[str, int]

    @cached_property
    def used(self) -> list[ImageInfo]:
        return [self.infos[entry.name] for entry in self.split.entries]

    @cached_property
    def rendering(self) -> Rendering:
        return Rendering.suiting(self.used)

    @cached_property
    def stored(self) -> list[Entry]:
        """A given validation split is stored with the training images, like one that is drawn."""
        return self.split.train + self.split.validation

    @cached_property
    def named_groups(self) -> list[int] | None:
        if not any(entry.group for entry in self.stored):
            return None
        return numbered((e.group, "" if e.group else e.name) for e in self.stored)

    @cached_property
    def groups(self) -> list[int] | None:
        numbers = numbered(entry.unit for entry in self.stored)
        return numbers if len(set(numbers)) < len(numbers) else self.named_groups

    def digest(self) -> str:
        split, infos = self.split, self.infos
        content = [
            [(infos[entry.name].checksum, entry.label, entry.site) for entry in self.stored],
            [(infos[entry.name].checksum, entry.label) for entry in split.test],
            split.classes,
            self.named_groups,
        ]
        return digest_of([*content, len(split.validation)] if split.validation else content)

    def traits(self) -> list[str]:
        found = {
            "rescaled": self.rendering.levels or any(info.inverted for info in self.used),
            "transparent": any(info.ink is not None for info in self.used),
        }
        return [trait for trait, has in found.items() if has]

    def test_sites(self) -> dict[str, list[int]]:
        sites = [entry.site for entry in self.split.test]
        found: dict[str, list[int]] = {site: [] for site in in_order(sites)}
        for position, site in enumerate(sites if found else ()):
            found.setdefault(site or NO_SITE, []).append(position)
        return found

    def shared_lesions(self) -> float | None:
        """The share of the test images that show a lesion from training."""
        if not (lesions := self.listing.lesions):
            return None
        trained = {lesions.get(entry.name) for entry in self.split.train} - {None}
        return float(np.mean([lesions.get(entry.name) in trained for entry in self.split.test]))


@dataclass(frozen=True)
class ImageFileReader:
    list_images: Callable[[DataSpec, Path, Findings], Listing]

    def survey(self, spec: DataSpec, source: Path, memo_folder: Path) -> Survey:
        findings = Findings(source)
        listing = self.list_images(spec, source, findings)
        with memo_of(source, memo_folder) as memo:
            entries, infos = _inspected(listing, memo, findings)
        # A built-in data set is keyed by its name, so its split is never touched.
        split = make_split(listing.entries if spec.name else entries, spec, findings)
        if findings.is_clean and len(colours := {info.flat for info in infos.values()}) == 1:
            findings.problem(
                "Every image is the same flat colour. Check how they were saved",
                *([] if None in colours else infos),
            )
        findings.refuse_if_any(memo_files(source, memo_folder)[1])
        return Survey(listing, split, infos, dict(sorted(findings.passed_over.items())))

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        survey = self.survey(spec, source, memo_folder)
        split, listing, train = survey.split, survey.listing, survey.split.train
        by_class = Counter(entry.label for entry in split.entries)
        by_site = Counter(entry.site for entry in train)
        closed = listing.container.closed(memo_folder)
        if spec.table:
            closed |= closed_bits([spec.table.stat()], [spec.table.parent], memo_folder)
        only_named = survey.groups == survey.named_groups
        return Summary(
            survey.digest(),
            len(train),
            len(split.test),
            classes=with_counts({name: by_class[name] for name in split.classes}),
            split=_split_in_words(listing, spec),
            class_count=len(split.classes),
            channels=survey.rendering.channels,
            validation=len(split.validation),
            unlabelled=by_class[""],
            sites={name: by_site[name] for name in in_order(by_site)},
            test_sites=survey.test_sites(),
            labelled_sites=in_order(entry.site for entry in train if entry.label),
            clients=len({(entry.site, bool(entry.label)) for entry in train if entry.site}) or None,
            passed_over=survey.passed_over,
            traits=survey.traits(),
            implied_groups=None if only_named else digest_of(survey.groups),
            closed=closed,
        )

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, sides: tuple[int, int]
    ) -> None:
        survey = self.survey(spec, source, memo_folder)
        split, stored, rendering = survey.split, survey.stored, survey.rendering

        def side(entries: list[Entry], length: int) -> Side:
            batches = _decoded(survey.listing.container, entries, length, rendering)
            return Side(split.labels(entries), (rendering.channels, length, length), batches)

        sites = in_order(entry.site for entry in split.train)
        write_prepared(
            folder,
            side(stored, sides[0]),
            side(split.test, sides[1]),
            split.classes,
            site_names=sites,
            shared_lesions=survey.shared_lesions(),
            rendering=asdict(rendering),
            sites=indices([entry.site for entry in stored], sites) if sites else None,
            groups=None if survey.groups is None else np.array(survey.groups, np.int64),
            validation=np.arange(len(stored)) >= len(split.train) if split.validation else None,
        )


def _inspected(
    listing: Listing, memo: Memo, findings: Findings
) -> tuple[list[Entry], dict[str, ImageInfo]]:
    """The entries with their pictures. A file counts once, however many links it has."""
    container, entries, infos, files = listing.container, [], {}, set()

    def inspect(name: str) -> ImageInfo:
        return decoding.image_info(container.read(name))

    for entry in _progress(sorted(listing.entries), "Checking images"):
        name = entry.name
        try:
            stamp = container.stamp(name)
            info = ImageInfo(*memo.recall(name, stamp, partial(inspect, name)))
        except Exception as error:
            findings.problem("Unreadable images. Replace or remove them", f"{name}: {error}")
            continue
        infos[name] = info
        if (file := (stamp, info.checksum, entry.label, entry.split, entry.site)) in files:
            findings.pass_over("links to an image that is already read")
        else:
            files.add(file)
            entries.append(Entry(*entry[:-1], info.pixel_digest))
    return entries, infos


def _split_in_words(listing: Listing, spec: DataSpec) -> str:
    kept = f", with each {listing.together} on one side" if listing.together else ""
    if has_test_set(listing.entries):
        return "given by the data" + (kept if listing.together != "subfolder" else "")
    return f"drawn with seed {spec.split_seed}{kept or ', image by image'}"


def _decoded(
    container: Container, entries: list[Entry], side: int, rendering: Rendering
) -> Iterator[Pixels]:
    for entry in _progress(entries, "Decoding images"):
        try:
            yield decoding.decode(container.read(entry.name), side, rendering)
        except Exception as error:
            raise InputError(f"{container.path / entry.name} cannot be read: {error}.") from error


def _progress(entries: list[Entry], title: str) -> Iterator[Entry]:
    """A bar for a terminal, once the work has proved slow."""
    yield from tqdm(entries, title, unit=" images", delay=2, disable=None, leave=False)
