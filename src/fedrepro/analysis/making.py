"""Gives the maker of a table or a figure the runs that it was declared with, and no others."""

from importlib import import_module
from typing import Any

from fedrepro.analysis.exhibits import Exhibit
from fedrepro.analysis.study_results import StudyResults


def shown_by(exhibit: Exhibit, studies: list[StudyResults]) -> list[StudyResults]:
    """Return the studies that an exhibit shows, each with just the runs that it shows."""
    by_name = {study.name: study for study in studies}
    return [by_name[name].with_runs(runs) for name, runs in exhibit.shown.items()]


def make_exhibit(exhibit: Exhibit, shown: list[StudyResults], *arguments: object) -> Any:
    """Call an exhibit's maker on what `shown_by` gave, and on any further arguments."""
    module, _, function = exhibit.maker.partition(":")
    maker = getattr(import_module(f"fedrepro.analysis.{module}"), function)
    if exhibit.study:
        return maker(shown[0], *arguments, **exhibit.options)
    return maker(shown, *arguments, **exhibit.options)
