"""What is common to data that comes as one file for each image: ISIC and a user's own."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tqdm import tqdm

from fedrepro.data import decoding
from fedrepro.data.listing import Entry, divide
from fedrepro.data.memo import Summary, digest_of, memo_of
from fedrepro.data.prepared import Images
from fedrepro.data.problems import Problems
from fedrepro.data.spec import DataSpec
from fedrepro.data.stores import Store
from fedrepro.data.writing import Side, write_prepared
from fedrepro.errors import InputError


@dataclass(frozen=True)
class PictureReader:
    list_images: Callable[[DataSpec, Path, Problems], tuple[Store, list[Entry]]]

    def inspect(self, spec: DataSpec, source: Path, memo_folder: Path) -> Summary:
        problems = Problems(source, memo_folder)
        store, entries = self.list_images(spec, source, problems)
        division = divide(entries, spec, problems)
        sums = {}
        with memo_of(store.path, memo_folder) as memo:
            for entry in _progress(entries, "Checking images"):
                name = entry.name
                try:
                    sums[name] = memo.recall(name, store.stamp(name), partial(_sum, store, name))
                except decoding.UNREADABLE as error:
                    problems.add("Unreadable images. Replace or remove them", f"{name}: {error}")
        problems.refuse_if_any()
        groups = division.groups()
        content = [
            [(sums[entry.name], entry.label, entry.site) for entry in division.train],
            [(sums[entry.name], entry.label) for entry in division.test],
            division.classes,
            None if groups is None else groups.tolist(),
        ]
        train = division.train
        unlabelled = sum(not entry.label for entry in train)
        clients = len({(entry.site, bool(entry.label)) for entry in train if entry.site}) or None
        return Summary(digest_of(content), len(train), len(division.test), unlabelled, clients)

    def prepare(
        self, spec: DataSpec, source: Path, folder: Path, train_side: int, test_side: int
    ) -> None:
        problems = Problems(source)
        store, entries = self.list_images(spec, source, problems)
        division = divide(entries, spec, problems)
        problems.refuse_if_any()
        grey = all(decoding.is_grey(store.read(e.name)) for e in division.train + division.test)
        channels = 1 if grey else 3

        def side(entries: list[Entry], length: int) -> Side:
            batches = _decoded(store, entries, channels, length)
            return Side(division.labels(entries), (channels, length, length), batches)

        write_prepared(
            folder,
            side(division.train, train_side),
            side(division.test, test_side),
            division.classes,
            sites=division.sites(),
            site_names=division.site_names(),
            groups=division.groups(),
        )


def _sum(store: Store, name: str) -> str:
    data = store.read(name)
    decoding.check(data)
    return hashlib.sha256(data).hexdigest()


def _decoded(store: Store, entries: list[Entry], channels: int, side: int) -> Iterator[Images]:
    for entry in _progress(entries, "Decoding images"):
        try:
            yield decoding.decode(store.read(entry.name), channels, side)
        except decoding.UNREADABLE as error:
            raise InputError(f"{store.path / entry.name} cannot be read: {error}.") from error


def _progress(entries: list[Entry], title: str) -> Iterator[Entry]:
    """A bar for a terminal, once the work has proved slow."""
    yield from tqdm(entries, title, unit=" images", delay=2, disable=None, leave=False)
