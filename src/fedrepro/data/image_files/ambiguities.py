"""Settles or asks about the labels, files and names that could mean two things."""

import html
import re
import unicodedata
from collections import defaultdict

from fedrepro.data.image_files.findings import Findings
from fedrepro.data.image_files.listing import Entry
from fedrepro.data.image_files.masks import ask_about_masks
from fedrepro.data.image_files.multi_label import multi_labels_to_skip
from fedrepro.data.image_files.questions import Answer
from fedrepro.data.names import folded, sorted_names
from fedrepro.data.spec import DataSpec
from fedrepro.errors import few_of

WORDS_FOR_NO_VALUE = {"na", "n/a", "#n/a", "nan", "null", "?"}
NUMBERS_FOR_NO_LABEL = (-1, -9, -99, -100, -999, -9999)
WORDS_FOR_NO_LABEL = re.compile(
    r"(na|nan|null|nil|none|unk|missing|tbd|blank|\\n|not(available|applicable)|unsup(ervised)?"
    r"|(un|no|not|non|without)(lab(el|le)\w*|known|defined|class(ified)?|annotated|assigned"
    r"|specified|categori[sz]ed))(data|set|images?|imgs?|class|label)?|"
)
"""A label is matched without its punctuation. The last choice is empty, for a label such as `-`."""
PUNCTUATION = re.compile(r"[\s_.?/#()\[\]<>\N{EN DASH}\N{EM DASH}-]")
MARKUP = re.compile(r"</?[a-zA-Z][^<>]*>|\*\*|`")
INVISIBLE = "Cf"
"""Characters that take no room, such as a soft hyphen, are in this category of Unicode."""
SPREADSHEET_ERROR = re.compile(r"#[\w/¡¿]+[!?]|#{3,}|Err:\d+")


def settle_ambiguities(entries: list[Entry], spec: DataSpec, findings: Findings) -> list[Entry]:
    """Return the entries as the settings say that they are meant, and ask what is left open."""
    labels = sorted_names(entry.label for entry in entries)
    no_labels = _labels_that_mean_none(labels, spec, findings)
    if no_labels:
        entries = [_without_label(entry, no_labels) for entry in entries]

    classes = [label for label in labels if label not in no_labels]
    skipped = multi_labels_to_skip(classes, spec, findings)
    if skipped:
        kept = [entry for entry in entries if entry.label not in skipped]
        findings.leave_rows_out("images with several labels", len(entries) - len(kept))
        entries = kept

    says_there_are_no_masks = spec.ignore == ()
    if spec.images and not says_there_are_no_masks:
        masks = ask_about_masks([entry.name for entry in entries], findings)
        # The masks go, so that their names raise no second question.
        entries = [entry for entry in entries if entry.name not in masks]

    _check_names("label", {entry.label for entry in entries}, findings)
    _check_names("group", {entry.group for entry in entries}, findings)
    _check_names("site", {entry.site for entry in entries}, findings)
    return entries


def _without_label(entry: Entry, no_labels: set[str]) -> Entry:
    return entry._replace(label="") if entry.label in no_labels else entry


def _labels_that_mean_none(labels: list[str], spec: DataSpec, findings: Findings) -> set[str]:
    """Return the labels that the setting `unlabelled` names. Without it, ask if any might be."""
    if spec.unlabelled is None:
        _ask_if_labels_mean_none(labels, spec, findings)
        return set()
    stated = {_as_it_looks(label) for label in spec.unlabelled}
    present = {_as_it_looks(label) for label in labels}
    for absent in sorted(stated - present):
        findings.add_needless_setting("unlabelled", f"no image has the label '{absent}'")
    return {label for label in labels if _as_it_looks(label) in stated}


def _ask_if_labels_mean_none(labels: list[str], spec: DataSpec, findings: Findings) -> None:
    doubtful = [label for label in labels if _may_mean_none(label) and label != spec.zeros]
    are_two_signs = {_as_number(label) for label in labels} == {-1, 1}
    if doubtful and not are_two_signs:
        findings.ask(
            f"Does {few_of(map(repr, doubtful))} mean that an image has no label?",
            Answer("unlabelled", doubtful, "yes"),
            Answer("unlabelled", [], "no, it is a class"),
        )


def _may_mean_none(label: str) -> bool:
    if _as_number(label) in NUMBERS_FOR_NO_LABEL:
        return True
    letters = PUNCTUATION.sub("", _as_it_looks(label))
    return WORDS_FOR_NO_LABEL.fullmatch(letters) is not None


def _as_number(label: str) -> float | None:
    try:
        return float(label.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return None


def _as_it_looks(name: str) -> str:
    """Return a name without the markup, case, spacing and `.0` that a reader would overlook."""
    text = html.unescape(MARKUP.sub("", name) or name)
    visible = [character for character in text if unicodedata.category(character) != INVISIBLE]
    return folded("".join(visible)).removesuffix(".0")


def _check_names(role: str, names: set[str], findings: Findings) -> None:
    """Refuse the labels, groups or sites that look like slips."""
    names = names - {""}
    errors = sorted(filter(SPREADSHEET_ERROR.fullmatch, names))
    findings.add_problem(f"A spreadsheet's errors stand for a {role}. Mend those cells", *errors)

    if role != "label":  # for such a label, there is a question
        unknown = sorted(name for name in names if name.casefold() in WORDS_FOR_NO_VALUE)
        findings.add_problem(
            f"Cells that may stand for an unknown {role}. Empty them, or use another name", *unknown
        )

    spellings_by_look = defaultdict(set)
    for name in names:
        spellings_by_look[_as_it_looks(name)].add(name)
    clashes = [spellings for spellings in spellings_by_look.values() if len(spellings) > 1]
    cases = [str(sorted(spellings)) for spellings in clashes]
    findings.add_problem(
        f"One {role} seems to be spelt in several ways. Spell it in one", *sorted(cases)
    )
