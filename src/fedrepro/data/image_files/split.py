"""Divides a list of images into training, validation and test."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import Entry, Listing, Unit
from fedrepro.data.image_files.sides import TEST, TRAIN, VALIDATION
from fedrepro.data.names import sorted_names
from fedrepro.data.prepared import UNLABELLED, Integers
from fedrepro.data.spec import DataSpec
from fedrepro.data.subset import subset
from fedrepro.data.summary import left_by_subset


@dataclass(frozen=True)
class Split:
    """A split has the images of each side, and the classes that their labels name."""

    train: list[Entry]
    validation: list[Entry]
    test: list[Entry]
    classes: list[str]

    @property
    def entries(self) -> list[Entry]:
        return self.train + self.validation + self.test

    def label_numbers(self, entries: list[Entry]) -> Integers:
        """Return the index of each entry's class, or UNLABELLED."""
        return indices_in(self.classes, [entry.label for entry in entries])


def indices_in(names: list[str], values: list[str]) -> Integers:
    """Return the index of each value among the names, or -1 for one that is not there."""
    index_of = {name: index for index, name in enumerate(names)}
    indices = [index_of.get(value, UNLABELLED) for value in values]
    return np.array(indices, np.int64)


def make_split(listing: Listing, spec: DataSpec, findings: Findings) -> Split:
    """Take the split that the data gives, or else draw one. Then check it, and cut it down."""
    entries = listing.entries
    if not spec.keeps_every_image:
        entries = sorted(entries)  # so that the order of a table's rows does not matter
    split = Split(
        train=[entry for entry in entries if entry.side == TRAIN],
        validation=[entry for entry in entries if entry.side == VALIDATION],
        test=[entry for entry in entries if entry.side == TEST],
        classes=listing.classes or sorted_names(entry.label for entry in entries),
    )

    # Data that names only a training side is left with no test set, and refused for that.
    names_only_training = split.train and not split.validation
    if split.test:
        for setting in spec.unused_with_a_given_split:
            findings.add_needless_setting(setting, "the data gives its own split")
    elif not names_only_training:
        split = _with_drawn_test_set(split, entries, spec, findings)
    if not spec.keeps_every_image:
        split = _without_copies(split, findings)

    # Rows refused for other reasons are absent, which would make the counts misleading.
    if findings.is_clean:
        _check_counts(split, findings)
    _check_entries(split, findings)
    return _cut_down(split, spec, findings)


def _with_drawn_test_set(
    split: Split, entries: list[Entry], spec: DataSpec, findings: Findings
) -> Split:
    """Divide all the images that are not for validation into training and test."""
    pool = [entry for entry in entries if entry.side != VALIDATION]
    test_units = _draw_test_units(pool, spec.test_share, spec.split_seed)
    train = [entry for entry in pool if entry.unit not in test_units]
    test = [entry for entry in pool if entry.unit in test_units and entry.label]
    left_out = len(pool) - len(train) - len(test)
    findings.pass_over("unlabelled images of a group that is tested on", left_out)
    return replace(split, train=train, test=test)


def _draw_test_units(entries: list[Entry], share: float, seed: int) -> set[Unit]:
    """Draw whole units until each class has its share. A unit counts for its commonest class."""
    labels_by_unit: defaultdict[Unit, list[str]] = defaultdict(list)
    for entry in entries:
        if entry.label:
            labels_by_unit[entry.unit].append(entry.label)

    units = list(labels_by_unit)
    shuffled_units_by_class = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(units)).tolist():
        unit = units[index]
        shuffled_units_by_class[_commonest(labels_by_unit[unit])].append(unit)

    test_units = set()
    for class_units in shuffled_units_by_class.values():
        image_count = sum(len(labels_by_unit[unit]) for unit in class_units)
        still_wanted = max(1, round(share * image_count))
        for unit in class_units[:-1]:  # one is always left to learn from
            if still_wanted <= 0:
                break
            test_units.add(unit)
            still_wanted -= len(labels_by_unit[unit])
    return test_units


def _commonest(labels: list[str]) -> str:
    if len(labels) == 1:  # the usual case, for which a Counter would be slow
        return labels[0]
    counts = Counter(labels)
    return max(counts, key=lambda label: counts[label])


def _without_copies(split: Split, findings: Findings) -> Split:
    """Leave each picture on one side: test if it is there, or else validation."""
    tested = picture_ids(split.test)
    validation = [entry for entry in split.validation if entry.picture_id not in tested]
    tested |= picture_ids(validation)
    train = [entry for entry in split.train if entry.picture_id not in tested]
    kept = replace(split, train=train, validation=validation)
    left_out = len(split.entries) - len(kept.entries)
    findings.pass_over("copies of a test or validation image", left_out)
    return kept


def picture_ids(entries: list[Entry]) -> set[str]:
    """Return the ids of the pictures that the entries show, as far as those are known."""
    return {entry.picture_id for entry in entries} - {""}


def _check_counts(split: Split, findings: Findings) -> None:
    """Refuse a split that has too few classes, or too few images on a side."""
    if len(split.classes) < 2:
        findings.add_problem("At least two classes are needed", f"found: {split.classes}")
    elif not split.test:
        findings.add_problem(
            "There is no test set. Mark some images `test`, or give no split and at least "
            "two different images or groups of a class",
            f"{len(split.train):,} training images in {len(split.classes):,} classes",
        )
    trained_classes = {entry.label for entry in split.train}
    findings.add_problem(
        "Classes with no training image, other than copies of tested ones. Add some, or "
        "change the split",
        *sorted(set(split.classes) - trained_classes),
    )


def _check_entries(split: Split, findings: Findings) -> None:
    """Refuse the images that lack a label or a site, and the groups that are on several sides."""
    unlabelled = [entry.name for entry in split.test + split.validation if not entry.label]
    findings.add_problem("Test and validation images need a label", *unlabelled)

    side_counts: Counter[str] = Counter()
    for entries in (split.train, split.validation, split.test):
        groups = {entry.group for entry in entries if entry.group}
        side_counts.update(groups)
    crossing = sorted(group for group, count in side_counts.items() if count > 1)
    findings.add_problem(
        "Groups in both training and test, or in validation too. Move each to one side, or give "
        "no split",
        *crossing,
    )

    if any(entry.site for entry in split.train):
        without_site = [entry.name for entry in split.train if not entry.site]
        findings.add_problem("Training images need a site", *without_site)


def _cut_down(split: Split, spec: DataSpec, findings: Findings) -> Split:
    """Apply the settings `max_train` and `max_test`."""

    def at_most(limit: int | None, entries: list[Entry]) -> list[Entry]:
        if limit is None:
            return entries
        indices = subset(split.label_numbers(entries), limit, spec.split_seed)
        return [entries[index] for index in indices]

    train = at_most(spec.max_train, split.train)
    test = at_most(spec.max_test, split.test)
    kept = replace(split, train=train, test=test)
    findings.passed_over.update(left_by_subset(len(split.entries) - len(kept.entries)))
    return kept
