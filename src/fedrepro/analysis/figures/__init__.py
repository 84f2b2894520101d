"""Every figure of a results folder, as PDF and PNG, with its caption in LaTeX.

May import `tables`, `claims` and the modules of `analysis` itself.
"""

from collections.abc import Iterator
from pathlib import Path

import matplotlib

from fedrepro.analysis import papers
from fedrepro.analysis.figures import (
    clients,
    comparison,
    curves,
    few_labels,
    outcomes,
    pseudo_labels,
)
from fedrepro.analysis.figures.canvas import STYLE, Drawing, save
from fedrepro.analysis.figures.effects import effects
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.figures.toy import toy_case
from fedrepro.analysis.index import Index, IndexEntry
from fedrepro.analysis.results import load_results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.text import for_latex
from fedrepro.files import write_text
from fedrepro.fonts import fonts_for

# Each yields the figures that a study's results allow, which may be none.
KINDS = [
    curves.accuracy,
    comparison.forest,
    outcomes.cost_to_target,
    outcomes.last_round,
    few_labels.ever_fewer,
    outcomes.sweeps,
    curves.warmup,
    comparison.confusion,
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
    index, found = Index(folder / "figures"), studies(results)
    with matplotlib.rc_context(STYLE), fonts_for("".join(map(_users_text, found))):
        for study, drawing in _drawings(found, only, results.manifest.has_overview):
            name = f"{study.slug}_{drawing.name}" if study else drawing.name
            if only not in ("", name):
                continue
            title = (
                f"{study.name}: {drawing.title} ({study.description})" if study else drawing.title
            )
            caption = (
                f"{drawing.caption} {study.caveat if study else results.manifest.note}".strip()
            )
            entry = {"name": name, "study": study.name if study else "", "title": title}
            index.add(entry := entry | {"caption": caption, "float": drawing.environment})
            save(drawing.figure, folder / "figures" / name)
            write_text(folder / "figures" / f"{name}.tex", _as_latex(entry))
            if only:
                break
    index.close(only)


def _users_text(study: StudyResults) -> str:
    """All of it that a figure can show."""
    arrays = next((arrays for *_, arrays in study.runs_with("classes")), {})
    names = (str(name) for kind in ("classes", "sites") for name in arrays.get(kind, ()))
    return "".join([*names, *(each.label for each in study.variants)])


def _as_latex(entry: IndexEntry) -> str:
    name, caption = entry["name"], for_latex(f"{entry['title']}. {entry['caption']}")
    lines = [
        rf"\begin{{{entry['float']}}}",
        rf"\centering\includegraphics{{figures/{name}.pdf}}",
        rf"\caption{{{caption}}}\label{{fig:{name}}}",
        rf"\end{{{entry['float']}}}",
    ]
    return "\n".join([*lines, ""])


def _drawings(
    found: list[StudyResults], only: str, has_overview: bool
) -> Iterator[tuple[StudyResults | None, Drawing]]:
    palette = Palette(found)
    for study in (each for each in found if only.partition("_")[0] in ("", each.slug)):
        for kind in KINDS:
            for drawing in kind(study, palette):
                yield study, drawing
    if papers.shows_toy_case([study.entry for study in found]):
        yield None, toy_case()
    if has_overview and (joint := effects(found)):
        yield None, joint
