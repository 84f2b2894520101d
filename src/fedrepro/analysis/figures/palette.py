"""Gives a method one look in every figure of a results folder.

The colours come from Okabe and Ito's and from Tol's colour-blind safe sets.
"""

from collections import Counter
from itertools import count
from typing import Any, NamedTuple

from fedrepro.analysis.exhibits.exhibit import PlannedStudy
from fedrepro.analysis.exhibits.figures import series_name, study_figures
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.study_results import VariantResults
from fedrepro.store.manifest import StudyEntry, VariantEntry

BLUE = "#0072B2"
RED = "#D55E00"
OTHER_COLOURS = ["#332288", "#44AA99", "#AA4499", "#999933", "#88CCEE", "#882255"]
"""These colours go to the series that have no colour of their own."""


class SeriesId(NamedTuple):
    """This identifies a series in all studies, whatever each of them calls it."""

    method: str
    settings: str
    repeat: int
    """So many earlier series of the study have the same method and settings."""
    colour: str
    """A plain method has the colour that it declares. For other variants this is empty."""


class Palette:
    """A series has one look in a whole folder, and shares it with none that is drawn beside it."""

    def __init__(self, studies: list[StudyEntry]) -> None:
        self._ids_by_study: dict[str, dict[str, SeriesId]] = {}
        figures: list[list[SeriesId]] = []
        for study in studies:
            planned = PlannedStudy(study, study.name)
            ids = series_ids(planned)
            self._ids_by_study[study.name] = ids
            for figure in study_figures(planned):
                drawn = [ids[run.label] for run in figure.runs if run.label in ids]
                figures.append(drawn)
        self._look_numbers = distinct_numbers(figures)
        uncoloured = [without_own_colour(figure) for figure in figures]
        self._colour_numbers = distinct_numbers(uncoloured)

    def look(self, variant: VariantResults) -> Look:
        series = self._ids_by_study[variant.problem.study.name].get(variant.label)
        if series is None:  # The values of an untuned sweep are series only in their own figure.
            return Look(variant.entry.colour or OTHER_COLOURS[0], 0)
        colour = series.colour
        if not colour:
            colour = OTHER_COLOURS[self._colour_numbers[series] % len(OTHER_COLOURS)]
        return Look(colour, self._look_numbers[series])

    def colour(self, variant: VariantResults) -> str:
        return self.look(variant).colour


def series_ids(planned: PlannedStudy) -> dict[str, SeriesId]:
    """Return the series of each label. Labels that a legend gives one name are one series."""
    by_name: dict[str, SeriesId] = {}
    by_label = {}
    repeats: Counter[tuple[str, str]] = Counter()
    for problem in planned.problems:
        for variant in problem.variants:
            if variant.row in problem.untuned:
                continue
            name = series_name(variant, problem)
            if name not in by_name:
                settings = own_settings(variant, problem)
                repeat = repeats[variant.method, repr(settings)]
                repeats[variant.method, repr(settings)] += 1
                is_plain = not settings and repeat == 0
                colour = variant.colour if is_plain else ""
                by_name[name] = SeriesId(variant.method, repr(settings), repeat, colour)
            by_label[variant.label] = by_name[name]
    return by_label


def own_settings(variant: VariantEntry, problem: Problem) -> dict[str, Any]:
    """Return the settings that set a variant apart from its plain method.

    They leave out the problem's settings and a sweep's values, so they are the same for all those.
    """
    settings = variant.changes | dict.fromkeys(variant.sweep)
    names = sorted(settings.keys() - problem.entry.settings.keys())
    return {name: settings[name] for name in names}


def without_own_colour(figure: list[SeriesId]) -> list[SeriesId]:
    return [series for series in figure if not series.colour]


def distinct_numbers(figures: list[list[SeriesId]]) -> dict[SeriesId, int]:
    """Give each series in turn the lowest number that no series in any of its figures has."""
    neighbours: dict[SeriesId, set[SeriesId]] = {}
    for figure in figures:
        members = dict.fromkeys(figure)
        for series in members:
            neighbours.setdefault(series, set()).update(members)
    numbers: dict[SeriesId, int] = {}
    for series, others in neighbours.items():
        taken = {numbers[other] for other in others if other in numbers}
        numbers[series] = next(number for number in count() if number not in taken)
    return numbers
