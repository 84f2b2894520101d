"""Gives all verdicts in brief: each claim under what was found, with the settings that found it."""

from collections.abc import Iterator
from typing import NamedTuple

from fedrepro.analysis.claims.judgement import Evidence, Judgement
from fedrepro.analysis.text import sentences
from fedrepro.analysis.verdicts import Verdict

HEADINGS: dict[Verdict, str] = {
    "holds": "Holds",
    "does not hold": "Does not hold",
    "inconclusive": "Undecided",
    "unfinished": "Undecided",
}


class Finding(NamedTuple):
    """A finding is one line of the overview: a statement, and the settings with one verdict."""

    judgement: Judgement
    statement: str
    settings: str


class Ruling(NamedTuple):
    """A ruling is a statement, and the heading under which some evidence puts it."""

    heading: str
    statement: str


class SettingName(NamedTuple):
    """A setting's name has two parts, so that several names can share the first."""

    shared: str
    own: str


def findings(judgements: list[Judgement]) -> dict[str, list[Finding]]:
    """Return the findings under each heading."""
    by_heading: dict[str, list[Finding]] = {heading: [] for heading in HEADINGS.values()}
    for judgement in judgements:
        for ruling, evidence in evidence_by_ruling(judgement).items():
            finding = Finding(judgement, ruling.statement, name_settings(evidence))
            by_heading[ruling.heading].append(finding)
    return by_heading


def evidence_by_ruling(judgement: Judgement) -> dict[Ruling, list[Evidence]]:
    groups: dict[Ruling, list[Evidence]] = {}
    for evidence in judgement.evidence:
        for ruling in rulings(judgement, evidence):
            groups.setdefault(ruling, []).append(evidence)
    return groups


def rulings(judgement: Judgement, evidence: Evidence) -> Iterator[Ruling]:
    """Yield the ruling on the claim, and one on its published size if only that is refuted."""
    statement = judgement.claim.statement
    verdict = evidence.assessment.direction
    if not evidence.reduced:
        verdict = judgement.verdict(evidence.case)
    yield Ruling(HEADINGS[verdict], statement)
    if evidence.size == "does not hold" and verdict != "does not hold":
        yield Ruling(HEADINGS["does not hold"], f"{statement}, by as much as published")


def name_settings(evidence: list[Evidence]) -> str:
    """Name the settings, as in `Fashion-MNIST 2SPC, Dir; reduced, with small-cnn: CIFAR-10 Dir`."""
    reduced_last = sorted(evidence, key=lambda piece: piece.reduced)
    groups: dict[str, list[str]] = {}
    for name in dict.fromkeys(map(setting_name, reduced_last)):
        groups.setdefault(name.shared, []).append(name.own)
    return "; ".join(sentences(shared, ", ".join(own)) for shared, own in groups.items())


def setting_name(evidence: Evidence) -> SettingName:
    if evidence.study and evidence.reduced:
        study = evidence.study.entry
        model = study.settings["model"] if "model" in study.changed else "the paper's model"
        return SettingName(f"reduced, with {model}:", evidence.setting)
    if evidence.case.partition and not evidence.precision:
        return SettingName(evidence.case.subject, evidence.case.partition)
    return SettingName("", evidence.setting)
