"""One look for a method in every figure, from Okabe and Ito's and Tol's colour-blind safe sets."""

from collections import Counter
from itertools import count
from typing import Any, NamedTuple

from fedrepro.analysis.exhibits.exhibit import PlannedStudy
from fedrepro.analysis.exhibits.figures import series_name, study_figures
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.studies import VariantResults
from fedrepro.store.manifest import StudyEntry, VariantEntry

BLUE, RED = "#0072B2", "#D55E00"
OTHERS = ["#332288", "#44AA99", "#AA4499", "#999933", "#88CCEE", "#882255"]


class Identity(NamedTuple):
    """What a series is, whatever a study calls it."""

    method: str
    settings: str
    repeat: int
    """How many earlier series of its study have the same method and settings."""
    colour: str
    """A plain method has the colour that it declares. For other variants this is empty."""


class Palette:
    """A series has one look in a whole folder, and shares it with none that is drawn beside it."""

    def __init__(self, studies: list[StudyEntry]) -> None:
        self._identities: dict[str, dict[str, Identity]] = {}
        figures: list[list[Identity]] = []
        for study in studies:
            planned = PlannedStudy(study, study.name)
            by_label = identities(planned)
            self._identities[study.name] = by_label
            for figure in study_figures(planned):
                labels = [run.label for run in figure.runs]
                figures.append([by_label[label] for label in labels if label in by_label])
        self._styles = numbered(figures)
        self._colours = numbered([without_colour(figure) for figure in figures])

    def look(self, variant: VariantResults) -> Look:
        identity = self._identities[variant.problem.study.name].get(variant.label)
        if identity is None:  # The values of an untuned sweep are series only in their own figure.
            return Look(variant.entry.colour or OTHERS[0], 0)
        colour = identity.colour or OTHERS[self._colours[identity] % len(OTHERS)]
        return Look(colour, self._styles[identity])

    def colour(self, variant: VariantResults) -> str:
        return self.look(variant).colour


def identities(planned: PlannedStudy) -> dict[str, Identity]:
    """Return the identity of each label. Labels that a legend gives one name have the same."""
    by_name: dict[str, Identity] = {}
    by_label = {}
    seen: Counter[tuple[str, str]] = Counter()
    for problem in planned.problems:
        for variant in problem.variants:
            if variant.row in problem.untuned:
                continue
            name = series_name(variant, problem)
            if name not in by_name:
                settings = own_settings(variant, problem)
                kind = (variant.method, repr(settings))
                colour = "" if settings or seen[kind] else variant.colour
                by_name[name] = Identity(*kind, seen[kind], colour)
                seen[kind] += 1
            by_label[variant.label] = by_name[name]
    return by_label


def own_settings(variant: VariantEntry, problem: Problem) -> dict[str, Any]:
    """Return what sets it apart from its plain method, for all problems and swept values alike."""
    settings = variant.changes | dict.fromkeys(variant.sweep)
    return {
        name: settings[name] for name in sorted(settings.keys() - problem.entry.settings.keys())
    }


def without_colour(figure: list[Identity]) -> list[Identity]:
    return [identity for identity in figure if not identity.colour]


def numbered(figures: list[list[Identity]]) -> dict[Identity, int]:
    """Give each series in turn the lowest number that no series in any of its figures has."""
    neighbours: dict[Identity, set[Identity]] = {}
    for figure in figures:
        members = dict.fromkeys(figure)
        for identity in members:
            neighbours.setdefault(identity, set()).update(members)
    numbers: dict[Identity, int] = {}
    for identity, others in neighbours.items():
        taken = {numbers[other] for other in others if other in numbers}
        numbers[identity] = next(number for number in count() if number not in taken)
    return numbers
