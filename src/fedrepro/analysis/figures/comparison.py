"""Each method against the baseline, and which classes it confuses."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from fedrepro.analysis.comparison import differences
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import NAMED_CLASSES, Drawing, panels, short
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.scores import ALL
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.tables.comparison import difference_words

MATRICES = 3


def forest(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    found = [(each.variant, each.estimate) for each in differences(study) if each.variant]
    if not (found := [(variant, estimate) for variant, estimate in found if estimate.n]):
        return
    labels = [short(variant.label) for variant, _ in found]
    figure, (axes,) = panels(1, canvas.height_for(labels))
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    for row, (variant, estimate) in enumerate(found):
        axes.plot([estimate.low, estimate.high], [row, row], color=palette.colour(variant))
        axes.plot(estimate.mean, row, "o", color=palette.colour(variant), markersize=4)
    canvas.name_rows(axes, labels)
    axes.xaxis.set_major_locator(MaxNLocator(5, steps=canvas.STEPS))
    axes.set(xlabel=short(f"Difference in {study.metric.words}{study.metric.in_units}", 32))
    title = f"{study.metric.words} against {study.baseline_label}"
    yield Drawing("comparison", title, difference_words(study), figure)


def confusion(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    if not (scored := [each for each in study.compared if each.scores]):
        return
    scored.sort(key=lambda each: -study.metric.sign * study.outcomes(each).mean())
    figure, axes = panels(len(scored[:MATRICES]), 2.5, wide=len(scored) > 1)
    for panel, variant in zip(axes, scored, strict=False):
        counts = np.sum([each[ALL].confusion for each in variant.scores.values()], axis=0)
        shares = 100 * counts / counts.sum(axis=1, keepdims=True).clip(1)
        panel.imshow(shares, "Blues", vmin=0, vmax=100, aspect="auto", interpolation="none")
        panel.set(title=short(variant.label, 26), xlabel="Predicted class", ylabel="True class")
        panel.grid(False)
        if len(shares) > NAMED_CLASSES:
            continue
        names = [short(name, 14) for name in variant.classes]
        panel.set_yticks(range(len(names)), names, fontsize=6)
        panel.set_xticks(range(len(names)), names, fontsize=6, rotation=90)
        for (true, predicted), share in np.ndenumerate(shares.round()):
            style = {"color": "white" if share > 60 else canvas.INK, "fontsize": 6}
            panel.text(
                predicted, true, f"{share:.0f}" * bool(share), style, ha="center", va="center"
            )
    caption = "The per cent of each true class's test images, over all seeds. Darker is more."
    if scored[MATRICES:]:
        caption += f" These are the best {MATRICES} methods. The table of this name has all."
    yield Drawing("confusion", "confusion at the last round", caption, figure)
