"""Every figure of a results folder, as PDF and PNG, with its caption in LaTeX.

May import `tables`, `claims` and the modules of `analysis` itself.
"""

from typing import NamedTuple

import matplotlib
from joblib import Parallel, delayed, effective_n_jobs

from fedrepro.analysis.exhibits import Exhibit, figures_of
from fedrepro.analysis.figures.canvas import STYLE, Drawing, rendered
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.figures.typeface import trimmed_font_first
from fedrepro.analysis.index import Index, IndexEntry
from fedrepro.analysis.making import make, shown_by
from fedrepro.analysis.results import Results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.text import for_latex, sentences
from fedrepro.files import update_bytes
from fedrepro.fonts import further_fonts, using_fonts

FIGURES_PER_PROCESS = 30
"""With fewer, starting a process costs more than it saves."""


class Rendering(NamedTuple):
    entry: IndexEntry
    files: dict[str, bytes]
    """Their contents, by suffix."""


def write_figures(results: Results, only: str = "") -> None:
    """Many figures are drawn in several processes, as far as `joblib.parallel_config` allows."""
    index = Index(results.folder / "figures")
    wanted = [each for name, each in figures_of(results.manifest).items() if only in ("", name)]
    text = "".join(map(users_text, studies(results)))
    fonts = further_fonts(text)
    processes = max(min(effective_n_jobs(None), len(wanted) // FIGURES_PER_PROCESS), 1)
    shares = [wanted[first::processes] for first in range(processes)]
    work = (delayed(render)(results, share, text, fonts) for share in shares)
    renderings: dict[str, Rendering] = {}
    for share in Parallel(processes, max_nbytes=None)(work):
        renderings |= share
    for name in (each.name for each in wanted if each.name in renderings):
        index.add(renderings[name].entry)
        for suffix, content in renderings[name].files.items():
            update_bytes(index.folder / f"{name}{suffix}", content)
    index.close(only)


def render(
    results: Results, exhibits: list[Exhibit], text: str, fonts: list[str]
) -> dict[str, Rendering]:
    """Draw those of the figures that the results so far allow, with fonts for the user's text."""
    manifest, found = results.manifest, studies(results)
    palette, renderings = Palette(manifest.studies), {}
    with (
        matplotlib.rc_context(STYLE),
        using_fonts(fonts),
        matplotlib.rc_context(trimmed_font_first(text)),
    ):
        for exhibit in exhibits:
            shown = shown_by(exhibit, found)
            if drawing := make(exhibit, shown, palette):
                entry = index_entry(exhibit, drawing, shown, manifest.note)
                files = rendered(drawing.figure) | {".tex": as_latex(entry).encode()}
                renderings[exhibit.name] = Rendering(entry, files)
    return renderings


def index_entry(
    exhibit: Exhibit, drawing: Drawing, shown: list[StudyResults], note: str
) -> IndexEntry:
    title, caveat = drawing.title, note
    if exhibit.study:
        [study] = shown
        title, caveat = f"{study.name}: {title} ({study.description})", study.caveat
    return {
        "name": exhibit.name,
        "study": exhibit.study,
        "title": title,
        "caption": sentences(drawing.caption, exhibit.remark, caveat),
        "float": drawing.environment,
    }


def users_text(study: StudyResults) -> str:
    """Return all the text of the user's that a figure of this study can show."""
    names = [variant.name for variant in study.variants]
    by_data = {
        variant.data.dataset: variant for variant in study.variants if variant.seeds("finished")
    }
    for variant in by_data.values():
        arrays = variant.arrays(variant.seeds("finished")[0])
        names += [str(name) for kind in ("classes", "sites") for name in arrays.get(kind, ())]
    return "".join(names)


def as_latex(entry: IndexEntry) -> str:
    name, caption = entry["name"], for_latex(f"{entry['title']}. {entry['caption']}")
    lines = [
        rf"\begin{{{entry['float']}}}",
        rf"\centering\includegraphics{{figures/{name}.pdf}}",
        rf"\caption{{{caption}}}\label{{fig:{name}}}",
        rf"\end{{{entry['float']}}}",
    ]
    return "\n".join([*lines, ""])
