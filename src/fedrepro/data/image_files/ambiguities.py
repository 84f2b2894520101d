"""Labels and files that could mean two things, whether they come from folders or from a table."""

import html
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from contextlib import suppress

from fedrepro.data.image_files.csv_table import folded
from fedrepro.data.image_files.findings import Answer, Findings
from fedrepro.data.image_files.listing import Entry, in_order
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "?"}
NO_LABEL = re.compile(
    r"(na|nan|null|nil|none|unk|missing|tbd|blank|\\n|not(available|applicable)|unsup(ervised)?"
    r"|(un|no|not|non|without)(lab(el|le)\w*|known|defined|class(ified)?|annotated|assigned"
    r"|specified|categori[sz]ed))(data|set|images?|imgs?|class|label)?|"
)
SPREADSHEET_ERROR = re.compile(r"#[\w/¡¿]+[!?]|#{3,}|Err:\d+")
JOINER = "|"
BETWEEN_LABELS = re.compile(r"""[\s,;+&/\[\]'"]+""")
MASK_WORD = re.compile(
    r"(?i)([ _.-](?:masks?|seg|segmentation|gt))(?:[ _-]?\d+)?$|(?<![^/])((?:mask|seg|gt)[ _-])"
)
IMAGE_WORD = re.compile(r"(?i)[ _.-](img|image)$|(?<![^/])(img|image)[ _-](?=[^/]*$)")
MASK_FOLDER = re.compile(r"(?i)(?<![^/])(masks?|segmentations?|annotations?|labels?|gt)(?=/)")


def settled(entries: list[Entry], spec: DataSpec, findings: Findings) -> list[Entry]:
    """The entries as the settings say that they are meant. What those leave open is asked."""
    labels = in_order(entry.label for entry in entries)
    blank = _unlabelled(labels, spec, findings)
    if blank:
        entries = [entry._replace(label="") if entry.label in blank else entry for entry in entries]
    classes = [label for label in labels if label not in blank]
    if several := _several_labels(classes, spec, findings):
        count = sum(entry.label in several for entry in entries)
        findings.leave_rows_out("images with several labels", count)
        entries = [entry for entry in entries if entry.label not in several]
    if spec.images and spec.ignore != ():
        # The masks go, so that their names raise no second question.
        masks = _ask_about_masks([entry.name for entry in entries], findings)
        entries = [entry for entry in entries if entry.name not in masks]
    for kind in ("label", "group", "site"):
        _check_names(kind, {getattr(entry, kind) for entry in entries} - {""}, findings)
    return entries


def plain(name: str) -> str:
    """A name as it looks on a screen."""
    shown = html.unescape(re.sub(r"</?[a-zA-Z][^<>]*>|\*\*|`", "", name) or name)
    return folded("".join(c for c in shown if unicodedata.category(c) != "Cf")).removesuffix(".0")


def _number(label: str) -> float | None:
    with suppress(ValueError):
        return float(label.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    return None


def _may_mean_no_label(label: str) -> bool:
    letters = re.sub(r"[\s_.?/#()\[\]<>\N{EN DASH}\N{EM DASH}-]", "", plain(label))
    return _number(label) in (-1, -9, -99, -100, -999, -9999) or bool(NO_LABEL.fullmatch(letters))


def _unlabelled(labels: list[str], spec: DataSpec, findings: Findings) -> set[str]:
    if spec.unlabelled is not None:
        for absent in set(map(plain, spec.unlabelled)) - set(map(plain, labels)):
            findings.without_effect("unlabelled", f"no image has the label '{absent}'")
        return {label for label in labels if plain(label) in map(plain, spec.unlabelled)}
    doubtful = [label for label in labels if _may_mean_no_label(label) and label != spec.zeros]
    if doubtful and set(map(_number, labels)) != {-1, 1}:
        findings.ask(
            f"Does {few_of(map(repr, doubtful))} mean that an image has no label?",
            Answer("unlabelled", doubtful, "yes"),
            Answer("unlabelled", [], "no, it is a class"),
        )
    return set()


def _several_labels(classes: list[str], spec: DataSpec, findings: Findings) -> set[str]:
    """Return the labels whose images are to be left out, as they join several classes."""
    known = set(classes)
    parts = {label: set(map(str.strip, re.split("[,;+&]", label))) - {""} for label in classes}
    uses = Counter(part for of_label in parts.values() for part in of_label)

    def shared_parts(label: str) -> set[str]:
        return {part for part in parts[label] if uses[part] > 1 and len(parts[label]) > 1}

    def joins_several(label: str) -> bool:
        """One shared part may be a mere start, as in `Pepper, bell` and `Pepper, chili`."""
        words = set(filter(None, BETWEEN_LABELS.split(label)))
        is_list = len(shared_parts(label)) > 1 or bool(shared_parts(label) & known)
        return is_list or JOINER in label[1:-1] or (len(words) > 1 and words <= known)

    several = list(filter(joins_several, classes))
    if spec.multi_label is None:
        if several:
            examples = few_of(map(repr, several), 3)
            ask_about_several_labels(f"Labels such as {examples} seem to join several", findings)
        return set()
    several += filter(shared_parts, classes)  # now that the user has said that there are lists
    if not several:
        findings.without_effect("multi_label", "no label joins several classes")
    return set(several) if spec.multi_label == "skip" else set()


def ask_about_several_labels(finding: str, findings: Findings) -> None:
    findings.ask(
        f"{finding}, and an image can have only one class here. What is to be done?",
        Answer("multi_label", "skip", "leave those images out"),
        Answer("multi_label", "classes", "each such set of labels is a class of its own"),
    )


def _ask_about_masks(names: list[str], findings: Findings) -> set[str]:
    """Return the files that seem to be masks, as they are named after an image that is there."""
    stems = {IMAGE_WORD.sub("", posixpath.splitext(name)[0]): name for name in names}
    examples, masks = {}, set()
    for stem, name in stems.items():
        if (found := MASK_WORD.search(stem)) and MASK_WORD.sub("", stem) in stems:
            word = f"*{found[1]}*" if found[1] else f"{found[2]}*"
            examples[word + posixpath.splitext(name)[1]] = name
            masks.add(name)
        elif found := MASK_FOLDER.search(stem):
            before, after = stem[: found.start()], stem[found.end() :]
            ends = (after, MASK_WORD.sub("", after))
            folders = ("/images", "/Images", "/image", "/imgs", "/img", "")
            twins = (f"{before[:-1]}{each}{end}".lstrip("/") for each in folders for end in ends)
            if any(twin in stems for twin in twins):
                examples[found[0]] = name
                masks.add(name)
    if examples:
        findings.ask(
            f"Are files such as {few_of(examples.values(), 2)} masks of other images?",
            Answer("ignore", list(examples), "yes, leave them out"),
            Answer("ignore", [], "no"),
        )
    return masks


def _check_names(kind: str, names: set[str], findings: Findings) -> None:
    findings.problem(
        f"A spreadsheet's errors stand for a {kind}. Mend those cells",
        *sorted(filter(SPREADSHEET_ERROR.fullmatch, names)),
    )
    if kind != "label":
        findings.problem(
            f"Cells that may stand for an unknown {kind}. Empty them, or use another name",
            *sorted(name for name in names if name.casefold() in NO_VALUE),
        )
    spellings = defaultdict(set)
    for name in names:
        spellings[plain(name)].add(name)
    findings.problem(
        f"One {kind} seems to be spelt in several ways. Spell it in one",
        *sorted(str(sorted(ways)) for ways in spellings.values() if len(ways) > 1),
    )
