"""All that is known of a listed data set before its images are resized."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from fedrepro.data.image_files.copies import copies_among
from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.inspection import ImageInfo
from fedrepro.data.image_files.listing import Entry, Listing, has_test_set, in_order
from fedrepro.data.image_files.pictures import Picture
from fedrepro.data.image_files.rendering import (
    Rendering,
    black_and_white,
    deep_levels,
    whole_range,
)
from fedrepro.data.image_files.split import Split, indices, make_split, numbered
from fedrepro.data.memo import Memo, digest_of
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import GIVEN_SPLIT, NO_SITE, Summary, with_counts
from fedrepro.data.writing import Side, write_prepared


def with_pictures(entries: list[Entry], infos: dict[str, ImageInfo], memo: Memo) -> list[Entry]:
    """Give the entries that are copies of each other the same `picture`."""
    stamp = digest_of([info.pixel_digest for info in infos.values()])
    originals = memo.recall("/copies", stamp, partial(copies_among, list(infos.values())))
    digests = [infos[entry.name].pixel_digest for entry in entries]
    return [
        entry._replace(picture=originals.get(digest, digest))
        for entry, digest in zip(entries, digests, strict=True)
    ]


@dataclass(frozen=True)
class Survey:
    spec: DataSpec
    listing: Listing
    split: Split
    infos: dict[str, ImageInfo]
    passed_over: dict[str, int]
    lacks_rows: bool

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
        return numbered(entry.group or (entry.name,) for entry in self.stored)

    @cached_property
    def groups(self) -> list[int] | None:
        numbers = numbered(entry.unit for entry in self.stored)
        return numbers if len(set(numbers)) < len(numbers) else self.named_groups

    def summary(self, closed: int) -> Summary:
        split, train = self.split, self.split.train
        by_class = Counter(entry.label for entry in split.entries)
        by_site = Counter(entry.site for entry in train)
        clients = {(entry.site, bool(entry.label)) for entry in train if entry.site}
        only_named = self.groups == self.named_groups
        return Summary(
            self.digest(),
            len(train),
            len(split.test),
            classes=with_counts({name: by_class[name] for name in split.classes}),
            split=self.split_in_words(),
            has_fixed_positions=has_test_set(self.listing.entries) and not self.lacks_rows,
            class_count=len(split.classes),
            channels=self.rendering.channels,
            validation=len(split.validation),
            unlabelled=by_class[""],
            sites={name: by_site[name] for name in in_order(by_site)},
            test_sites=self.test_sites(),
            labelled_sites=in_order(entry.site for entry in train if entry.label),
            clients=len(clients) or None,
            labels=split.labels(train).tolist(),
            copies=self.copies_in_words(),
            passed_over=self.passed_over,
            traits=self.traits(),
            implied_groups=None if only_named else digest_of(self.groups),
            closed=closed,
        )

    def write(
        self,
        folder: Path,
        lengths: tuple[int, int],
        pictures_of: Callable[[list[Entry]], Iterable[Picture]],
    ) -> None:
        """Write what training reads. `lengths` are the sides of its training and test images."""
        split, stored, rendering = self.split, self.stored, self.rendering

        def resized(entries: list[Entry], length: int) -> Side:
            batches = (rendering.render(picture, length) for picture in pictures_of(entries))
            return Side(split.labels(entries), (rendering.channels, length, length), batches)

        sites = in_order(entry.site for entry in split.train)
        write_prepared(
            folder,
            resized(stored, lengths[0]),
            resized(split.test, lengths[1]),
            split.classes,
            site_names=sites,
            shared_lesions=self.shared_lesions(),
            rendering=asdict(rendering),
            sites=indices([entry.site for entry in stored], sites) if sites else None,
            groups=None if self.groups is None else np.array(self.groups, np.int64),
            validation=np.arange(len(stored)) >= len(split.train) if split.validation else None,
        )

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
        levels, deep = self.rendering.levels, deep_levels(self.used)
        found = {
            "rescaled": levels or any(info.inverted for info in self.used),
            "stray pixels": deep and levels != black_and_white(*whole_range(deep)),
            "deep colour": levels and any(info.levels and not info.grey for info in self.used),
            "transparent": any(info.ink is not None for info in self.used),
        }
        return [trait for trait, has in found.items() if has]

    def split_in_words(self) -> str:
        together = self.listing.together
        kept = f", with each {together} on one side" if together else ""
        if has_test_set(self.listing.entries):
            return GIVEN_SPLIT if together == "subfolder" else GIVEN_SPLIT + kept
        return f"drawn with seed {self.spec.split_seed}{kept or ', image by image'}"

    def copies_in_words(self) -> str:
        split = self.split
        pictures = [entry.picture for entry in split.entries if entry.picture]
        if not (copies := len(pictures) - len(set(pictures))):
            return ""
        words = f"images that are the same as another, or nearly: {copies:,}"
        tested = {entry.picture for entry in split.test + split.validation}
        if leaked := sum(entry.picture in tested for entry in split.train):
            words += f"; training images that are kept, though tested on: {leaked:,}"
        return words

    def test_sites(self) -> dict[str, list[int]]:
        sites = [entry.site for entry in self.split.test]
        if not any(sites):
            return {}
        positions: dict[str, list[int]] = {site: [] for site in in_order(sites)}
        for position, site in enumerate(sites):
            positions.setdefault(site or NO_SITE, []).append(position)
        return positions

    def shared_lesions(self) -> float | None:
        """Return the share of the test images that show a lesion from training."""
        if not (lesions := self.listing.lesions):
            return None
        trained = {lesions.get(entry.name) for entry in self.split.train} - {None}
        return float(np.mean([lesions.get(entry.name) in trained for entry in self.split.test]))


def surveyed(
    spec: DataSpec,
    listing: Listing,
    infos: dict[str, ImageInfo],
    findings: Findings,
    overflow: Path,
) -> Survey:
    """Split the images, or else refuse them for all that was found."""
    split = make_split(listing, spec, findings)
    colours = {info.flat for info in infos.values()}
    if findings.is_clean and len(colours) == 1 and None not in colours:
        findings.problem("Every image is the same flat colour. Check how they were saved", *infos)
    findings.refuse_if_any(overflow)
    passed_over = dict(sorted(findings.passed_over.items()))
    return Survey(spec, listing, split, infos, passed_over, findings.has_left_rows_out)
