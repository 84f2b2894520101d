"""Draws the figures that a results folder's manifest declares, and writes their files."""

from joblib import Parallel, delayed, effective_n_jobs

from fedrepro.analysis.exhibits import Exhibit, figures_of
from fedrepro.analysis.figures.rendering import RenderedFigure, render
from fedrepro.analysis.index import Index
from fedrepro.analysis.stored_results import StoredResults
from fedrepro.analysis.study_results import StudyResults, results_by_study
from fedrepro.files import update_bytes
from fedrepro.fonts import further_fonts

FIGURES_PER_PROCESS = 30
"""With fewer, starting a process costs more than it saves."""


def write_figures(results: StoredResults, only: str = "") -> None:
    """Write every figure that the results so far allow, or else `only` the one of that name."""
    index = Index(results.folder / "figures")
    exhibits = list(figures_of(results.manifest).values())
    if only:
        exhibits = [exhibit for exhibit in exhibits if exhibit.name == only]
    figures = render_in_parallel(results, exhibits)
    for exhibit in exhibits:
        figure = figures.get(exhibit.name)
        if not figure:
            continue
        index.add(figure.entry)
        for suffix, content in figure.files.items():
            update_bytes(index.folder / f"{exhibit.name}{suffix}", content)
    index.close(only)


def render_in_parallel(
    results: StoredResults, exhibits: list[Exhibit]
) -> dict[str, RenderedFigure]:
    """Share out many figures among processes, as far as `joblib.parallel_config` allows."""
    text = "".join(users_text(study) for study in results_by_study(results))
    fonts = further_fonts(text)
    worthwhile_processes = max(len(exhibits) // FIGURES_PER_PROCESS, 1)
    processes = min(effective_n_jobs(None), worthwhile_processes)
    shares = [exhibits[first::processes] for first in range(processes)]
    tasks = [delayed(render)(results, share, text, fonts) for share in shares]
    figures: dict[str, RenderedFigure] = {}
    for rendered_share in Parallel(processes, max_nbytes=None)(tasks):
        figures |= rendered_share
    return figures


def users_text(study: StudyResults) -> str:
    """Return all the text of the user's that a figure of this study can show."""
    names = [variant.name for variant in study.variants]
    finished = [variant for variant in study.variants if variant.seeds("finished")]
    one_per_dataset = {variant.data.dataset: variant for variant in finished}
    for variant in one_per_dataset.values():
        arrays = variant.arrays(variant.seeds("finished")[0])
        names.extend(map(str, arrays.get("classes", ())))
        names.extend(map(str, arrays.get("sites", ())))
    return "".join(names)
