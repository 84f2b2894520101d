"""Every figure of a results folder, as PDF and PNG.

May import `tables`, `claims` and the modules of `analysis` itself.
"""

from collections.abc import Iterator
from pathlib import Path

import matplotlib

from fedrepro.analysis.figures import clients, curves, outcomes, pseudo_labels
from fedrepro.analysis.figures.canvas import STYLE, Drawing, save
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.figures.toy import toy_case
from fedrepro.analysis.index import Index
from fedrepro.analysis.results import load_results
from fedrepro.analysis.studies import StudyResults, studies

# Each yields the figures that a study's results allow, which may be none.
KINDS = [
    curves.accuracy,
    outcomes.cost_to_target,
    outcomes.last_round,
    outcomes.sweeps,
    curves.warmup,
    pseudo_labels.overall,
    pseudo_labels.by_class,
    outcomes.models_sent,
    clients.selections,
    clients.embeddings,
    clients.entropies,
    clients.gaussian_check,
    clients.partition,
]


def write_figures(folder: Path, only: str = "") -> None:
    results = load_results(folder)
    index = Index(folder / "figures")
    with matplotlib.rc_context(STYLE):
        for study, drawing in _drawings(studies(results), only):
            name = f"{study.slug}_{drawing.name}" if study else drawing.name
            if only not in ("", name):
                continue
            title = f"{study.name}: {drawing.title}" if study else drawing.title
            footer = f"{study.description}. {study.caveat}" if study else results.manifest.note
            owner = study.name if study else ""
            index.add({"name": name, "study": owner, "title": title, "caption": drawing.caption})
            save(drawing.figure, title, footer, folder / "figures" / name)
            if only:
                break
    index.close(only)


def _drawings(
    found: list[StudyResults], only: str
) -> Iterator[tuple[StudyResults | None, Drawing]]:
    palette = Palette(found)
    for study in (each for each in found if only.partition("_")[0] in ("", each.slug)):
        for kind in KINDS:
            for drawing in kind(study, palette):
                yield study, drawing
    if any(study.find("fedcor") for study in found):
        yield None, toy_case()
