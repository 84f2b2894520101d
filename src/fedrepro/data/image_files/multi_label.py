"""Finds the labels that join several classes, as `Effusion|Mass` does."""

import re
from collections import Counter

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

LABEL_JOINER = "|"
BETWEEN_LIST_ITEMS = re.compile("[,;+&]")
BETWEEN_WORDS = re.compile(r"""[\s,;+&/\[\]'"]+""")


def multi_labels_to_skip(labels: list[str], spec: DataSpec, findings: Findings) -> set[str]:
    """Return the labels whose images are to be left out, as they join several classes."""
    known = set(labels)
    shared_items = _shared_items(labels)
    joined = [label for label in labels if _joins_several(label, shared_items[label], known)]
    if spec.multi_label is None:
        if joined:
            examples = few_of(map(repr, joined), 3)
            ask_about_multi_labels(f"Labels such as {examples} seem to join several", findings)
        return set()

    # Now that the user has said that there are lists, one shared item is enough.
    joined += [label for label in labels if shared_items[label]]
    if not joined:
        findings.add_needless_setting("multi_label", "no label joins several classes")
    return set(joined) if spec.multi_label == "skip" else set()


def ask_about_multi_labels(observation: str, findings: Findings) -> None:
    """Ask what to do with images of several labels. `observation` says why there seem to be any."""
    findings.ask(
        f"{observation}, and an image can have only one class here. What is to be done?",
        Answer("multi_label", "skip", "leave those images out"),
        Answer("multi_label", "classes", "each such set of labels is a class of its own"),
    )


def _shared_items(labels: list[str]) -> dict[str, set[str]]:
    """Read each label as a list, and return those of its items that another label has too."""
    items_by_label = {}
    uses: Counter[str] = Counter()
    for label in labels:
        items = {item.strip() for item in BETWEEN_LIST_ITEMS.split(label)} - {""}
        items_by_label[label] = items
        uses.update(items)
    shared = {item for item, count in uses.items() if count > 1}
    shared_by_label = {}
    for label, items in items_by_label.items():
        is_list = len(items) > 1
        shared_by_label[label] = (items & shared) if is_list else set()
    return shared_by_label


def _joins_several(label: str, shared_items: set[str], labels: set[str]) -> bool:
    """Return whether a label seems to join several classes."""
    # One shared item that is no label may be a mere start, as in `Pepper, bell`, `Pepper, chili`.
    if len(shared_items) > 1 or shared_items & labels:
        return True
    if LABEL_JOINER in label[1:-1]:
        return True
    words = set(BETWEEN_WORDS.split(label)) - {""}
    return len(words) > 1 and words <= labels
