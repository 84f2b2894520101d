"""Draws declared figures, and turns each into the content of its files."""

import io
from typing import NamedTuple

import matplotlib
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from fedrepro.analysis.exhibits import Exhibit
from fedrepro.analysis.figures.canvas import STYLE, Drawing
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.figures.typeface import trimmed_font_first
from fedrepro.analysis.index import IndexEntry
from fedrepro.analysis.making import make_exhibit, shown_by
from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.study_results import StudyResults, results_by_study
from fedrepro.analysis.tables import phrases
from fedrepro.analysis.text import for_latex, sentences
from fedrepro.fonts import using_fonts


class RenderedFigure(NamedTuple):
    """A rendered figure is ready to be written, and can be sent to another process."""

    entry: IndexEntry
    files: dict[str, bytes]
    """The content of each of the figure's files is listed by its suffix."""


def render(
    results: StoredResults, exhibits: list[Exhibit], users_text: str, fonts: list[str]
) -> dict[str, RenderedFigure]:
    """Draw those of the figures that the results so far allow, with fonts for the user's text."""
    all_studies = results_by_study(results)
    palette = Palette(results.manifest.studies)
    figures = {}
    with (
        matplotlib.rc_context(STYLE),
        using_fonts(fonts),
        matplotlib.rc_context(trimmed_font_first(users_text)),
    ):
        for exhibit in exhibits:
            shown = shown_by(exhibit, all_studies)
            drawing = make_exhibit(exhibit, shown, palette)
            if not drawing:
                continue
            entry = index_entry(exhibit, drawing, shown, results.manifest.note)
            files = image_files(drawing.figure)
            files[".tex"] = as_latex(entry).encode()
            figures[exhibit.name] = RenderedFigure(entry, files)
    return figures


def index_entry(
    exhibit: Exhibit, drawing: Drawing, shown: list[StudyResults], note: str
) -> IndexEntry:
    """Describe a figure for the index. `note` is the configuration's, which concerns them all."""
    if exhibit.study:
        [study] = shown
        title = phrases.title(study, drawing.title)
        caveat = study.caveat
    else:
        title = drawing.title
        caveat = note
    return {
        "name": exhibit.name,
        "study": exhibit.study,
        "title": title,
        "caption": sentences(drawing.caption, exhibit.remark, caveat),
        "float": drawing.latex_environment,
    }


def image_files(figure: Figure) -> dict[str, bytes]:
    """Return the content of a figure's PNG file and of its PDF file, by suffix."""
    png = as_png(figure)
    figure.set_layout_engine(None)  # The PDF keeps the PNG's layout, which halves its cost.
    return {".png": png, ".pdf": as_pdf(figure)}


def as_png(figure: Figure) -> bytes:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()  # type: ignore[no-untyped-call]
    pixels = bytes(canvas.buffer_rgba())  # type: ignore[no-untyped-call]
    image = Image.frombytes("RGBA", canvas.get_width_height(), pixels).convert("RGB")
    # A palette makes the file a third of the size.
    image = image.quantize(method=Image.Quantize.MAXCOVERAGE, kmeans=1000)
    file = io.BytesIO()
    image.save(file, "png")
    return file.getvalue()


def as_pdf(figure: Figure) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return file.getvalue()


def as_latex(entry: IndexEntry) -> str:
    """Return a float that shows a figure's PDF file above its caption."""
    name = entry["name"]
    environment = entry["float"]
    caption = for_latex(f"{entry['title']}. {entry['caption']}")
    lines = [
        rf"\begin{{{environment}}}",
        rf"\centering\includegraphics{{figures/{name}.pdf}}",
        rf"\caption{{{caption}}}\label{{fig:{name}}}",
        rf"\end{{{environment}}}",
    ]
    return "\n".join(lines) + "\n"
