"""Divide a list of images into training, validation and test."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import (
    TEST,
    TRAIN,
    VALIDATION,
    Entry,
    Listing,
    has_test_set,
    in_order,
)
from fedrepro.data.prepared import UNLABELLED, Integers
from fedrepro.data.spec import DataSpec
from fedrepro.data.subset import subset
from fedrepro.data.summary import left_by_subset


@dataclass(frozen=True)
class Split:
    train: list[Entry]
    validation: list[Entry]
    test: list[Entry]
    classes: list[str]

    @property
    def entries(self) -> list[Entry]:
        return self.train + self.validation + self.test

    def labels(self, entries: list[Entry]) -> Integers:
        return indices([entry.label for entry in entries], self.classes)


def make_split(listing: Listing, spec: DataSpec, findings: Findings) -> Split:
    # Sorted, the order of a table's rows does not matter.
    entries = listing.entries if spec.keeps_every_image else sorted(listing.entries)
    sides = {side: [e for e in entries if e.split == side] for side in (TEST, VALIDATION, TRAIN)}
    if has_test_set(entries):
        for setting in spec.unused_with_a_given_split:
            findings.without_effect(setting, "the data gives its own split")
    elif sides[VALIDATION] or not sides[TRAIN]:
        pool = [entry for entry in entries if entry.split != VALIDATION]
        held_out = _held_out(pool, spec.test_share, spec.split_seed)
        sides[TRAIN] = [entry for entry in pool if entry.unit not in held_out]
        sides[TEST] = [entry for entry in pool if entry.unit in held_out and entry.label]
        lost = len(pool) - len(sides[TRAIN]) - len(sides[TEST])
        findings.pass_over("unlabelled images of a group that is tested on", lost)

    if not spec.keeps_every_image:
        sides = _without_copies(sides, findings)

    classes = listing.classes or in_order(entry.label for entry in entries)
    whole = Split(sides[TRAIN], sides[VALIDATION], sides[TEST], classes)
    _check(whole, findings)
    train, test = (
        [members[i] for i in subset(whole.labels(members), limit, spec.split_seed)]
        for members, limit in ((whole.train, spec.max_train), (whole.test, spec.max_test))
    )
    findings.passed_over.update(left_by_subset(len(whole.train + whole.test) - len(train + test)))
    return Split(train, whole.validation, test, classes)


def _without_copies(sides: dict[str, list[Entry]], findings: Findings) -> dict[str, list[Entry]]:
    """Leave each picture only on the first side that has it."""
    seen: set[str] = set()
    kept = {}
    for side, members in sides.items():
        kept[side] = [entry for entry in members if entry.picture not in seen]
        findings.pass_over("copies of a test or validation image", len(members) - len(kept[side]))
        seen.update(entry.picture for entry in members if entry.picture)
    return kept


def _held_out(entries: list[Entry], share: float, seed: int) -> set[tuple[str, str]]:
    """Draw whole groups until each class has its share. A group counts for its commonest class."""
    labels: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for entry in entries:
        if entry.label:
            labels[entry.unit].append(entry.label)
    units = list(labels)
    queues = defaultdict(list)
    for i in np.random.default_rng(seed).permutation(len(units)).tolist():
        own = labels[units[i]]
        queues[own[0] if len(own) == 1 else Counter(own).most_common(1)[0][0]].append(units[i])
    held_out = set()
    for queue in queues.values():
        wanted = max(1, round(share * sum(len(labels[unit]) for unit in queue)))
        for unit in queue[:-1]:  # one is always left to learn from
            if wanted > 0:
                held_out.add(unit)
                wanted -= len(labels[unit])
    return held_out


def _check(split: Split, findings: Findings) -> None:
    train, validation, test = split.train, split.validation, split.test
    # Rows refused for other reasons are absent, which would make these counts misleading.
    if findings.is_clean:
        if len(split.classes) < 2:
            findings.problem("At least two classes are needed", f"found: {split.classes}")
        elif not test:
            findings.problem(
                "There is no test set. Mark some images `test`, or give no split and at least "
                "two different images or groups of a class",
                f"{len(train):,} training images in {len(split.classes):,} classes",
            )
        findings.problem(
            "Classes with no training image, other than copies of tested ones. Add some, or "
            "change the split",
            *sorted(set(split.classes) - {entry.label for entry in train}),
        )
    findings.problem(
        "Test and validation images need a label",
        *(entry.name for entry in test + validation if not entry.label),
    )
    sides = Counter(g for side in (train, validation, test) for g in {e.group for e in side} if g)
    findings.problem(
        "Groups in both training and test, or in validation too. Move each to one side, or give "
        "no split",
        *sorted(group for group, count in sides.items() if count > 1),
    )
    if any(entry.site for entry in train):
        findings.problem("Training images need a site", *(e.name for e in train if not e.site))


def numbered(units: Iterable[Hashable]) -> list[int]:
    numbers: dict[Hashable, int] = {}
    return [numbers.setdefault(unit, len(numbers)) for unit in units]


def indices(values: list[str], names: list[str]) -> Integers:
    index = {name: i for i, name in enumerate(names)}
    return np.array([index.get(value, UNLABELLED) for value in values], np.int64)
