"""Gives the maker of a table or a figure the runs that it was declared with, and no others."""

from typing import Any

from fedrepro.analysis.exhibits import Exhibit
from fedrepro.analysis.studies import StudyResults


def shown_by(exhibit: Exhibit, studies: list[StudyResults]) -> list[StudyResults]:
    by_name = {study.name: study for study in studies}
    return [by_name[name].only(runs) for name, runs in exhibit.shown.items()]


def make(exhibit: Exhibit, shown: list[StudyResults], *further: object) -> Any:
    return exhibit.make(shown[0] if exhibit.study else shown, *further)
