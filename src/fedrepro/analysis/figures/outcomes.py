"""One number a run, shown seed by seed: costs, last-round accuracy and sweeps."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from fedrepro.analysis import papers
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import (
    INK,
    STEPS,
    Drawing,
    height_for,
    legend,
    name_rows,
    named,
    panels,
    short,
)
from fedrepro.analysis.figures.palette import Palette, ordered_colours
from fedrepro.analysis.metrics import EARLY_ROUNDS
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.study import reached, target_words

DOTS = "A dot is a seed, and a black stroke the mean."
RINGS = "A ring is a run that never reached the target, and counts at the whole round budget."


def cost_to_target(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    if not (variants := study.having("rounds_to_target")):
        return
    names = [f"{short(named(each), 30)}\n{reached(each)} reached" for each in variants]
    figure, axes = panels(4, height_for(names), wide=True, sharey=True)
    colours = [palette.colour(each) for each in variants]
    for panel, cost in zip(axes, ["rounds", "client_trainings", "loss_reports"], strict=False):
        _dots(panel, variants, colours, f"{cost}_to_target")
        panel.set(xlabel=f"{cost.replace('_', ' ').capitalize()}\nto target")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    _dots(axes[3], variants, colours, "mean_accuracy_first_100")
    early = min(EARLY_ROUNDS, study.entry.settings["rounds"])
    axes[3].set(xlabel=f"Mean accuracy,\nrounds 1–{early} (%)")
    name_rows(axes[0], names)
    title = f"cost to reach our target of {target_words(study)}"
    yield Drawing("target", title, f"{DOTS} {RINGS}", figure)


def last_round(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    variants = study.having("final_accuracy")
    if not study.entry.has_few_labels or len(variants) < 2:
        return
    names = [short(named(each)) for each in variants]
    figure, (axes,) = panels(1, height_for(names))
    _dots(axes, variants, [palette.colour(each) for each in variants], "final_accuracy")
    name_rows(axes, names)
    axes.set(xlabel="Test accuracy (%)")
    key: list[tuple[Artist, str]] = [
        (Line2D([], [], color="#888888", marker="o", linestyle="", markersize=4), "A seed"),
        (Line2D([], [], color=INK, marker="|", linestyle="", markersize=11, mew=1.6), "Mean"),
    ]
    legend(figure, key + _published(axes, study, variants))
    yield Drawing("last-round", "accuracy after the last round", DOTS, figure)


def models_sent(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    variants = study.having("models_sent_per_round")
    if not study.entry.has_few_labels or len({each.method for each in variants}) < 2:
        return
    names = [short(each.label) for each in variants]
    figure, (axes,) = panels(1, height_for(names))
    counts = [each["models_sent_per_round"].mean() for each in variants]
    bars = axes.barh(range(len(counts)), counts, 0.6, color=list(map(palette.colour, variants)))
    axes.bar_label(bars, fmt="%.3g", padding=3)
    name_rows(axes, names)
    axes.set(xlabel="Models sent per round", xmargin=0.12)
    caption = "A client that trains twice in a round sends two models."
    yield Drawing("models-sent", "communication", caption, figure)


def sweeps(study: StudyResults, palette: Palette) -> Iterator[Drawing]:
    for name, variants in study.sweeps.items():
        if not any(len(each["final_accuracy"]) or len(each.unfinished) for each in variants):
            continue
        columns = {
            "rounds_to_target": "Rounds to target",
            "mean_accuracy": "Mean accuracy,\nall rounds (%)",
            "final_accuracy": "Test accuracy,\nlast round (%)",
            "final_validation_accuracy": "Validation accuracy,\nlast round (%)",
        }
        columns = {
            c: words for c, words in columns.items() if any(len(each[c]) for each in variants)
        }
        figure, (top,) = panels(1, 2.7 + 0.2 * len(variants), wide=True)
        heights = [1.7, 0.2 + 0.2 * len(variants)] if columns else [1]
        grid = figure.add_gridspec(len(heights), len(columns) or 1, height_ratios=heights)
        top.set_subplotspec(grid[0, :])
        setting, colours = ", ".join(variants[0].sweep), ordered_colours(len(variants))
        values = [
            f"{each.swept} ({each.trouble})" if each.trouble else each.swept for each in variants
        ]
        entries = [
            (canvas.accuracy_lines(top, each, each.phase, color=colour), value)
            for each, colour, value in zip(variants, colours, values, strict=True)
            if each.has_curves(each.phase)
        ]
        unfinished = canvas.unfinished_key(variants, "train")
        entries += unfinished or canvas.unfinished_key(variants, "warmup")
        step = "Round" if any(each.phase == "train" for each in variants) else "Warm-up epoch"
        top.set(xlabel=step, ylabel="Test accuracy (%)")
        for index, (column, words) in enumerate(columns.items()):
            axes = figure.add_subplot(grid[1, index], xlabel=words)
            _dots(axes, variants, colours, column)
            name_rows(axes, [short(each.swept) if index == 0 else "" for each in variants])
            if column == "final_accuracy":
                entries += _published(axes, study, variants)
        legend(figure, entries, short(setting))
        caption = f"{canvas.BAND} {DOTS} {RINGS if 'rounds_to_target' in columns else ''}".strip()
        title = f"sweep of {setting} in {variants[0].label.partition(',')[0]}"
        yield Drawing(f"sweep-{name}", title, caption, figure)


def _dots(axes: Axes, variants: list[VariantResults], colours: list[str], column: str) -> None:
    cost = column.endswith("_to_target")
    for row, (variant, colour) in enumerate(zip(variants, colours, strict=True)):
        values = variant[column] * (1 if cost else 100)
        if values.empty:
            continue
        filled = variant["reached_target"][values.index] if cost else pd.Series(1, values.index)
        offsets = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        faces = [colour if full else "white" for full in filled]
        axes.scatter(values, row + offsets, 14, faces, edgecolors=colour, linewidths=0.8, zorder=3)
        axes.vlines(values.mean(), row - 0.36, row + 0.36, INK, linewidth=1.5, zorder=2)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=cost, steps=STEPS, min_n_ticks=1))
    axes.margins(x=0.08)


def _published(
    axes: Axes, study: StudyResults, variants: list[VariantResults]
) -> list[tuple[Artist, str]]:
    values = [papers.published(study, each) for each in variants]
    if np.isnan(values).all():
        return []
    marks = axes.scatter(values, range(len(values)), 26, INK, marker="x", linewidths=1.1, zorder=4)
    return [(marks, f"Published, {papers.DATASETS[study.entry.paper_dataset]}")]
