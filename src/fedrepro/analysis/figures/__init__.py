"""Every figure of a results folder, as PDF and PNG, with its caption in LaTeX.

May import `tables`, `claims` and the modules of `analysis` itself.
"""

import matplotlib

from fedrepro.analysis.exhibits import Exhibit, figures_of
from fedrepro.analysis.figures.canvas import STYLE, Drawing, save
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.index import Index, IndexEntry
from fedrepro.analysis.making import make, shown_by
from fedrepro.analysis.results import Results
from fedrepro.analysis.studies import StudyResults, studies
from fedrepro.analysis.text import for_latex, sentences
from fedrepro.files import write_text
from fedrepro.fonts import fonts_for


def write_figures(results: Results, only: str = "") -> None:
    folder = results.folder
    manifest, found = results.manifest, studies(results)
    index, palette = Index(folder / "figures"), Palette(manifest.studies)
    wanted = [each for name, each in figures_of(manifest).items() if only in ("", name)]
    with matplotlib.rc_context(STYLE), fonts_for("".join(map(users_text, found))):
        for exhibit in wanted:
            shown = shown_by(exhibit, found)
            if drawing := make(exhibit, shown, palette):
                entry = index_entry(exhibit, drawing, shown, manifest.note)
                index.add(entry)
                save(drawing.figure, folder / "figures" / exhibit.name)
                write_text(folder / "figures" / f"{exhibit.name}.tex", as_latex(entry))
    index.close(only)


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
