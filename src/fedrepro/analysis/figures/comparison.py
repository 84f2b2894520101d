"""Each method against the baseline, and which classes it confuses."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from fedrepro.analysis.comparison import Difference, comparisons
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import NAMED_CLASSES, Drawing, panels, short
from fedrepro.analysis.figures.labels import wrapped
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.scores import ALL
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.baseline import baseline_name, difference_words
from fedrepro.analysis.tables.words import global_model_words
from fedrepro.analysis.text import sentences

MATRICES = 3


def forest(study: StudyResults, palette: Palette) -> Drawing | None:
    compared, metric = comparisons(study), study.metric
    found: dict[VariantResults, Difference] = {}
    for comparison in compared:
        for difference in comparison.against(comparison.baseline) if comparison.baseline else []:
            if difference.row.variant and difference.estimate.n:
                found[difference.row.variant] = difference
    if not found:
        return None
    labels = wrapped([variant.name for variant in found])
    figure, (axes,) = panels(1, canvas.height_for(labels))
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    for row, (variant, difference) in enumerate(found.items()):
        steady = difference.steady if metric.steady else None
        canvas.estimate(axes, row, difference.estimate, steady, palette.colour(variant))
    canvas.name_rows(axes, labels)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=canvas.STEPS))
    canvas.compact_ticks(axes.xaxis)
    axes.set(xlabel=short(f"Difference in {metric.words}{metric.in_units}", 32))
    caption = difference_words(study)
    if metric.steady:
        caption += f" The grey line below each is for {metric.steady.words}."
    return Drawing(f"{metric.words} against {baseline_name(compared)}", caption, figure)


def confusion(study: StudyResults, palette: Palette) -> Drawing | None:
    [comparison] = comparisons(study)
    scored = [row.variant for row in comparison.best_first if row.variant and row.variant.scores]
    if not scored:
        return None
    figure, axes = panels(len(scored[:MATRICES]), 2.5, wide=len(scored) > 1)
    shown = scored[:MATRICES]
    titles = wrapped([variant.name for variant in shown], 26)
    for panel, title, variant in zip(axes, titles, shown, strict=True):
        panel.set_title(title)
        matrix(panel, variant)
    caption = "The per cent of each true class's test images, over all seeds. Darker is more."
    if scored[MATRICES:]:
        which = "that are listed first" if comparison.awaited else "with the best means"
        caption += f" These are the {MATRICES} methods {which}. The table of this name has all."
    caption = sentences(caption, global_model_words(study))
    return Drawing("confusion at the last round", caption, figure)


def matrix(axes: Axes, variant: VariantResults) -> None:
    counts = np.sum([scores[ALL].confusion for scores in variant.scores.values()], axis=0)
    shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, "Blues", vmin=0, vmax=100, aspect="auto", interpolation="none")
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.grid(False)
    if len(shares) > NAMED_CLASSES:
        return
    names = [short(name, 14) for name in variant.classes]
    axes.set_yticks(range(len(names)), names, fontsize=6)
    axes.set_xticks(range(len(names)), names, fontsize=6, rotation=90)
    for (true, predicted), share in np.ndenumerate(shares.round()):
        if share:
            style = {"color": "white" if share > 60 else canvas.INK, "fontsize": 6}
            axes.text(predicted, true, f"{share:.0f}", style, ha="center", va="center")
