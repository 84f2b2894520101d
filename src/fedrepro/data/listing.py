"""A list of image files with what is known of each, and its division into training and test."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fedrepro.data.prepared import UNLABELLED, Integers
from fedrepro.data.problems import Problems
from fedrepro.data.spec import DataSpec
from fedrepro.data.subset import subset
from fedrepro.data.table import folded

SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}


@dataclass(frozen=True, slots=True, order=True)
class Entry:
    """One image. An empty string stands for what is not known."""

    name: str
    label: str
    split: str = ""
    group: str = ""
    site: str = ""

    @property
    def unit(self) -> tuple[str, str]:
        """What the entry must stay with: its group, or else only itself."""
        return self.group, "" if self.group else self.name


@dataclass(frozen=True)
class Division:
    train: list[Entry]
    test: list[Entry]
    classes: list[str]

    def labels(self, entries: list[Entry]) -> Integers:
        return _indices([entry.label for entry in entries], self.classes)

    def site_names(self) -> list[str]:
        return _in_order(entry.site for entry in self.train)

    def sites(self) -> Integers | None:
        names = self.site_names()
        return _indices([entry.site for entry in self.train], names) if names else None

    def groups(self) -> Integers | None:
        if not any(entry.group for entry in self.train):
            return None
        numbers: dict[tuple[str, str], int] = {}
        return np.array([numbers.setdefault(e.unit, len(numbers)) for e in self.train], np.int64)


def divide(entries: list[Entry], spec: DataSpec, problems: Problems) -> Division:
    entries = sorted(entries)  # so that the order of a table's rows does not matter
    if any(entry.split for entry in entries):
        train, test = ([e for e in entries if e.split == side] for side in ("train", "test"))
    else:
        held_out = _held_out(entries, spec.test_share, spec.split_seed)
        train = [entry for entry in entries if entry.unit not in held_out]
        # The unlabelled images of a test group can be neither scored nor trained on.
        test = [entry for entry in entries if entry.unit in held_out and entry.label]
    whole = Division(train, test, _in_order(entry.label for entry in entries))
    _check(whole, problems)
    return Division(
        [train[i] for i in subset(whole.labels(train), spec.max_train, spec.split_seed)],
        [test[i] for i in subset(whole.labels(test), spec.max_test, spec.split_seed)],
        whole.classes,
    )


def _held_out(entries: list[Entry], share: float, seed: int) -> set[tuple[str, str]]:
    """Draw whole groups until each class has its share. A group counts for its commonest class."""
    labels: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for entry in entries:
        if entry.label:
            labels[entry.unit].append(entry.label)
    units = list(labels)
    queues = defaultdict(list)
    for i in np.random.default_rng(seed).permutation(len(units)):
        queues[Counter(labels[units[i]]).most_common(1)[0][0]].append(units[i])
    held_out = set()
    for queue in queues.values():
        wanted = max(1, round(share * sum(len(labels[unit]) for unit in queue)))
        for unit in queue[:-1]:  # one is always left to learn from
            if wanted > 0:
                held_out.add(unit)
                wanted -= len(labels[unit])
    return held_out


def _check(division: Division, problems: Problems) -> None:
    train, test = division.train, division.test
    # Rows refused for other reasons are absent, which would make these counts misleading.
    if not problems.cases:
        if len(division.classes) < 2:
            problems.add("At least two classes are needed", f"found: {division.classes}")
        elif not test:
            problems.add(
                "There is no test set. Mark some images `test`, or give no split and at least "
                "two images or groups of a class",
                f"{len(train):,} training images in {len(division.classes):,} classes",
            )
        problems.add(
            "Classes with no training image. Add some, or change the split",
            *sorted(set(division.classes) - {entry.label for entry in train}),
        )
    problems.add("Test images need a label", *(entry.name for entry in test if not entry.label))
    problems.add(
        "Groups in both training and test. Move each to one side, or give no split",
        *sorted({e.group for e in train if e.group} & {e.group for e in test}),
    )
    if division.site_names():
        problems.add("Training images need a site", *(e.name for e in train if not e.site))
    for kind in ("label", "group", "site"):
        spellings = defaultdict(set)
        for value in {getattr(entry, kind) for entry in train + test}:
            spellings[folded(value).removesuffix(".0")].add(value)
        problems.add(
            f"One {kind} seems to be spelt in several ways. Spell it in one",
            *sorted(str(sorted(ways)) for ways in spellings.values() if len(ways) > 1),
        )


def _in_order(names: Iterable[str]) -> list[str]:
    """Distinct names as people sort them: whatever their case, and 2 before 10."""

    def key(name: str) -> tuple[str, str]:
        return re.sub(r"\d+", lambda number: number[0].zfill(20), name.casefold()), name

    return sorted(set(names) - {""}, key=key)


def _indices(values: list[str], names: list[str]) -> Integers:
    index = {name: i for i, name in enumerate(names)}
    return np.array([index.get(value, UNLABELLED) for value in values], np.int64)
