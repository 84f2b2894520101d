"""What is common to data that comes as one file for each image: ISIC and a user's own."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from tqdm import tqdm

from fedrepro.data import decoding
from fedrepro.data.decoding import Look, Rendering
from fedrepro.data.division import Division, divide, indices, numbered
from fedrepro.data.findings import Findings
from fedrepro.data.listing import Entry, Listing, has_test_set, in_order
from fedrepro.data.memo import Memo, digest_of, memo_files, memo_of
from fedrepro.data.prepared import Images
from fedrepro.data.spec import DataSpec
from fedrepro.data.stores import Store
from fedrepro.data.summary import Summary, with_counts
from fedrepro.data.writing import Side, write_prepared
from fedrepro.errors import InputError
from fedrepro.privacy import closed_bits


@dataclass(frozen=True)
class Survey:
    """All that is known of a data set before its images are resized."""

    listing: Listing
    division: Division
    looks: dict[str, Look]
    passed_over: dict[str, int]

    @cached_property
    def used(self) -> list[Look]:
        return [self.looks[entry.name] for entry in self.division.entries]

    @cached_property
    def rendering(self) -> Rendering:
        return Rendering.suiting(self.used)

    @cached_property
    def stored(self) -> list[Entry]:
        """A given validation split is stored with the training images, like one that is drawn."""
        return self.division.train + self.division.validation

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
        division, looks = self.division, self.looks
        content = [
            [(looks[entry.name].checksum, entry.label, entry.site) for entry in self.stored],
            [(looks[entry.name].checksum, entry.label) for entry in division.test],
            division.classes,
            self.named_groups,
        ]
        return digest_of([*content, len(division.validation)] if division.validation else content)

    def traits(self) -> list[str]:
        found = {
            "rescaled": self.rendering.levels or any(look.inverted for look in self.used),
            "transparent": any(look.ink is not None for look in self.used),
        }
        return [trait for trait, has in found.items() if has]

    def shared_lesions(self) -> float | None:
        """The share of the test images that show a lesion from training."""
        if not (lesions := self.listing.lesions):
            return None
        trained = {lesions.get(entry.name) for entry in self.division.train} - {None}
        return float(np.mean([lesions.get(entry.name) in trained for entry in self.division.test]))


@dataclass(frozen=True)
class PictureReader:
    list_images: Callable[[DataSpec, Path, Findings], Listing]

    def survey(self, spec: DataSpec, source: Path, memo_folder: Path) -> Survey:
        findings = Findings(source)
        listing = self.list_images(spec, source, findings)
        with memo_of(source, memo_folder) as memo:
            entries, looks = _looked_at(listing, memo, findings)
        # A built-in data set is keyed by its name, so its split is never touched.
        division = divide(listing.entries if spec.name else entries, spec, findings)
        if findings.is_clean and len(colours := {look.flat for look in looks.values()}) == 1:
            findings.problem(
                "Every image is the same flat colour. Check how they were saved",
                *([] if None in colours else looks),
            )
        findings.refuse_if_any(memo_files(source, memo_folder)[1])
        return Survey(listing, division, looks, dict(sorted(findings.passed_over.items())))

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        survey = self.survey(spec, source, memo_folder)
        division, listing, train = survey.division, survey.listing, survey.division.train
        by_class = Counter(entry.label for entry in division.entries)
        by_site = Counter(entry.site for entry in train)
        closed = listing.store.closed(memo_folder)
        if spec.table:
            closed |= closed_bits([spec.table.stat()], [spec.table.parent], memo_folder)
        return Summary(
            survey.digest(),
            len(train),
            len(division.test),
            classes=with_counts({name: by_class[name] for name in division.classes}),
            split=_split_in_words(listing, spec),
            validation=len(division.validation),
            unlabelled=by_class[""],
            sites={name: by_site[name] for name in in_order(by_site)},
            labelled_sites=in_order(entry.site for entry in train if entry.label),
            clients=len({(entry.site, bool(entry.label)) for entry in train if entry.site}) or None,
            passed_over=survey.passed_over,
            traits=survey.traits(),
            implied_groups=None
            if survey.groups == survey.named_groups
            else digest_of(survey.groups),
            closed=closed,
        )

    def prepare(
        self, spec: DataSpec, source: Path, memo_folder: Path, folder: Path, sides: tuple[int, int]
    ) -> None:
        survey = self.survey(spec, source, memo_folder)
        division, stored, rendering = survey.division, survey.stored, survey.rendering

        def side(entries: list[Entry], length: int) -> Side:
            batches = _decoded(survey.listing.store, entries, length, rendering)
            return Side(division.labels(entries), (rendering.channels, length, length), batches)

        sites = in_order(entry.site for entry in division.train)
        write_prepared(
            folder,
            side(stored, sides[0]),
            side(division.test, sides[1]),
            division.classes,
            site_names=sites,
            shared_lesions=survey.shared_lesions(),
            sites=indices([entry.site for entry in stored], sites) if sites else None,
            groups=None if survey.groups is None else np.array(survey.groups, np.int64),
            validation=np.arange(len(stored)) >= len(division.train)
            if division.validation
            else None,
        )


def _looked_at(
    listing: Listing, memo: Memo, findings: Findings
) -> tuple[list[Entry], dict[str, Look]]:
    """The entries with their pictures. A file counts once, however many links it has."""
    store, entries, looks, files = listing.store, [], {}, set()
    for entry in _progress(sorted(listing.entries), "Checking images"):
        name = entry.name
        try:
            stamp = store.stamp(name)
            look = Look(*memo.recall(name, stamp, lambda: decoding.look_at(store.read(name))))  # noqa: B023
        except Exception as error:
            findings.problem("Unreadable images. Replace or remove them", f"{name}: {error}")
            continue
        looks[name] = look
        if (file := (stamp, look.checksum, entry.label, entry.split, entry.site)) in files:
            findings.pass_over("links to an image that is already read")
        else:
            files.add(file)
            entries.append(Entry(*entry[:-1], look.picture))
    return entries, looks


def _split_in_words(listing: Listing, spec: DataSpec) -> str:
    kept = f", with each {listing.together} on one side" if listing.together else ""
    if has_test_set(listing.entries):
        return "given by the data" + (kept if listing.together != "subfolder" else "")
    return f"drawn with seed {spec.split_seed}{kept or ', image by image'}"


def _decoded(
    store: Store, entries: list[Entry], side: int, rendering: Rendering
) -> Iterator[Images]:
    for entry in _progress(entries, "Decoding images"):
        try:
            yield decoding.decode(store.read(entry.name), side, rendering)
        except Exception as error:
            raise InputError(f"{store.path / entry.name} cannot be read: {error}.") from error


def _progress(entries: list[Entry], title: str) -> Iterator[Entry]:
    """A bar for a terminal, once the work has proved slow."""
    yield from tqdm(entries, title, unit=" images", delay=2, disable=None, leave=False)
