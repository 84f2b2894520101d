"""All verdicts in brief: each claim under what was found, with the settings that found it."""

from collections import defaultdict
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
    judgement: Judgement
    statement: str
    settings: str


def findings(judgements: list[Judgement]) -> dict[str, list[Finding]]:
    found: dict[str, list[Finding]] = {heading: [] for heading in HEADINGS.values()}
    for judgement in judgements:
        grouped = defaultdict(list)
        for verdict, statement, evidence in outcomes(judgement):
            grouped[HEADINGS[verdict], statement].append(evidence)
        for (heading, statement), each in grouped.items():
            found[heading].append(Finding(judgement, statement, settings_of(each)))
    return found


def outcomes(judgement: Judgement) -> Iterator[tuple[Verdict, str, Evidence]]:
    """A published size is a finding of its own where it is refuted."""
    statement = judgement.claim.statement
    for each in judgement.evidence:
        direction = each.assessment.direction if each.reduced else judgement.verdict(each.case)
        yield direction, statement, each
        if each.size == "does not hold" != direction:
            yield each.size, f"{statement}, by as much as published", each


def settings_of(evidence: list[Evidence]) -> str:
    """Such as `Fashion-MNIST 2SPC, Dir; reduced, with small-cnn: CIFAR-10 2SPC`."""
    groups: dict[str, dict[str, None]] = defaultdict(dict)
    for each in sorted(evidence, key=lambda each: each.reduced):
        start, end = each.case.subject, each.case.partition
        if each.study and each.reduced:
            entry = each.study.entry
            model = entry.settings["model"] if "model" in entry.changed else "the paper's model"
            start, end = f"reduced, with {model}:", each.setting
        elif not each.case.partition or each.precision:
            start, end = "", each.setting
        groups[start][end] = None
    return "; ".join(sentences(start, ", ".join(ends)) for start, ends in groups.items())
