"""Draws which classes the best methods confuse."""

import numpy as np
from matplotlib.axes import Axes

from fedrepro.analysis.comparison import study_comparisons
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.labels import fitted_names, wrap
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.scores import ALL
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import notes
from fedrepro.analysis.text import sentences

MOST_MATRICES = 3
DARK_CELL = 60  # per cent, above which a cell's number is white


def confusion(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw the confusion matrices of the best few methods side by side."""
    [comparison] = study_comparisons(study)
    scored = [row.variant for row in comparison.best_first if row.variant and row.variant.scores]
    if not scored:
        return None
    shown = scored[:MOST_MATRICES]
    figure, axes = canvas.panels(len(shown), 2.5, wide=len(shown) > 1)
    names = [variant.name for variant in shown]
    for panel, title, variant in zip(axes, fitted_names(names, 26), shown, strict=True):
        panel.set_title(title)
        draw_matrix(panel, variant)

    caption = "The per cent of each true class's test images, over all seeds. Darker is more."
    if len(scored) > len(shown):
        which = "that are listed first" if comparison.awaited else "with the best means"
        caption += f" These are the {len(shown)} methods {which}. The table of this name has all."
    caption = sentences(caption, notes.on_global_model(study))
    return Drawing("confusion at the last round", caption, figure)


def draw_matrix(axes: Axes, variant: VariantResults) -> None:
    """Draw a variant's matrix over all seeds, with names and numbers if the classes are few."""
    counts_by_seed = [scores[ALL].confusion for scores in variant.scores.values()]
    counts = np.sum(counts_by_seed, axis=0)
    class_sizes = counts.sum(axis=1, keepdims=True)
    shares = 100 * counts / class_sizes.clip(min=1)
    axes.imshow(shares, "Blues", vmin=0, vmax=100, aspect="auto", interpolation="none")
    axes.set(xlabel="Predicted class", ylabel="True class")
    axes.grid(False)
    if len(shares) > canvas.MOST_NAMED_CLASSES:
        return
    names = [wrap(name, 14) for name in variant.classes]
    axes.set_yticks(range(len(names)), names, fontsize=6)
    axes.set_xticks(range(len(names)), names, fontsize=6, rotation=90)
    for (true, predicted), share in np.ndenumerate(shares.round()):
        if share:
            colour = "white" if share > DARK_CELL else canvas.INK
            text = f"{share:.0f}"
            axes.text(predicted, true, text, color=colour, fontsize=6, ha="center", va="center")
