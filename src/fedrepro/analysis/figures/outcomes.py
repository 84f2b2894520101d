"""One number a run, shown seed by seed: costs, last-round accuracy and sweeps."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator

from fedrepro.analysis import papers
from fedrepro.analysis.figures.canvas import (
    BAND,
    INK,
    STEPS,
    Drawing,
    accuracy_lines,
    legend,
    named,
    panels,
    short,
    unfinished_key,
)
from fedrepro.analysis.figures.palette import Palette, ordered_colours
from fedrepro.analysis.metrics import EARLY_ROUNDS
from fedrepro.analysis.studies import Arm, Study
from fedrepro.analysis.tables.study import reached, target_words
from fedrepro.analysis.text import slugs

DOTS = "A dot is a seed, and a black stroke the mean."
RINGS = "A ring is a run that never reached the target, and counts at the whole round budget."


def cost_to_target(study: Study, palette: Palette) -> Iterator[Drawing]:
    if not (arms := [arm for arm in study.compared if len(arm["rounds_to_target"])]):
        return
    figure, axes = panels(4, _height(arms), sharey=True)
    colours = [palette.colour(arm) for arm in arms]
    for panel, cost in zip(axes, ["rounds", "client_trainings", "loss_reports"], strict=False):
        _dots(panel, arms, colours, f"{cost}_to_target")
        panel.set(xlabel=f"{cost.replace('_', ' ').capitalize()}\nto target")
        panel.xaxis.set_major_formatter(EngFormatter(sep=""))
    _dots(axes[3], arms, colours, "mean_accuracy_first_100")
    early = min(EARLY_ROUNDS, study.entry.settings["rounds"])
    axes[3].set(xlabel=f"Mean accuracy,\nrounds 1–{early} (%)")
    _name_rows(axes[0], [f"{short(named(arm))}\n{reached(arm)} reached" for arm in arms])
    title = f"cost to reach our target of {target_words(study)}"
    yield Drawing("target", title, f"{DOTS} {RINGS}", figure)


def last_round(study: Study, palette: Palette) -> Iterator[Drawing]:
    arms = [arm for arm in study.compared if len(arm["final_accuracy"])]
    if study.entry.paper != "cbafed" or len(arms) < 2:
        return
    figure, (axes,) = panels(1, _height(arms))
    _dots(axes, arms, [palette.colour(arm) for arm in arms], "final_accuracy")
    _name_rows(axes, [short(named(arm)) for arm in arms])
    axes.set(xlabel="Test accuracy after the last round (%)")
    key: list[tuple[Artist, str]] = [
        (Line2D([], [], color="#888888", marker="o", linestyle="", markersize=4), "A seed"),
        (Line2D([], [], color=INK, marker="|", linestyle="", markersize=11, mew=1.6), "Mean"),
    ]
    legend(figure, key + _published(axes, study, arms))
    yield Drawing("last-round", "accuracy after the last round", DOTS, figure)


def models_sent(study: Study, palette: Palette) -> Iterator[Drawing]:
    arms = [arm for arm in study.compared if len(arm["models_sent_per_round"])]
    if study.entry.paper != "cbafed" or len({arm.method for arm in arms}) < 2:
        return
    figure, (axes,) = panels(1, _height(arms))
    counts = [arm["models_sent_per_round"].mean() for arm in arms]
    bars = axes.barh(range(len(arms)), counts, 0.6, color=[palette.colour(arm) for arm in arms])
    axes.bar_label(bars, fmt="%.3g", padding=3)
    _name_rows(axes, [short(arm.label) for arm in arms])
    axes.set(xlabel="Models sent to the server per round")
    caption = "A client that trains twice in a round sends two models."
    yield Drawing("models-sent", "communication", caption, figure)


def sweeps(study: Study, palette: Palette) -> Iterator[Drawing]:
    names = slugs([" ".join(arms[0].sweep) for arms in study.sweeps])
    for name, arms in zip(names, study.sweeps, strict=True):
        if not any(len(arm["final_accuracy"]) or len(arm.unfinished) for arm in arms):
            continue
        columns = {
            "rounds_to_target": "Rounds to target",
            "mean_accuracy": "Mean accuracy,\nall rounds (%)",
            "final_accuracy": "Test accuracy,\nlast round (%)",
            "final_validation_accuracy": "Validation accuracy,\nlast round (%)",
        }
        columns = {c: words for c, words in columns.items() if any(len(arm[c]) for arm in arms)}
        figure, (top,) = panels(1, 3.4 + 0.22 * len(arms))
        heights = [2.3, 0.3 + 0.22 * len(arms)] if columns else [1]
        grid = figure.add_gridspec(len(heights), len(columns) or 1, height_ratios=heights)
        top.set_subplotspec(grid[0, :])
        setting, colours = ", ".join(arms[0].sweep), ordered_colours(len(arms))
        values = [f"{arm.swept} ({arm.trouble})" if arm.trouble else arm.swept for arm in arms]
        entries = [
            (accuracy_lines(top, arm, arm.phase, color=colour), value)
            for arm, colour, value in zip(arms, colours, values, strict=True)
            if arm.has_curves(arm.phase)
        ]
        entries += unfinished_key(arms, "train") or unfinished_key(arms, "warmup")
        step = "Round" if any(arm.phase == "train" for arm in arms) else "Warm-up epoch"
        top.set(xlabel=step, ylabel="Test accuracy (%)")
        for index, (column, words) in enumerate(columns.items()):
            axes = figure.add_subplot(grid[1, index], xlabel=words)
            _dots(axes, arms, colours, column)
            _name_rows(axes, [short(arm.swept) if index == 0 else "" for arm in arms])
            axes.set(ylabel=short(setting) if index == 0 else "")
            if column == "final_accuracy":
                entries += _published(axes, study, arms)
        legend(figure, entries, short(setting))
        caption = f"{BAND} {DOTS} {RINGS if 'rounds_to_target' in columns else ''}".strip()
        yield Drawing(f"sweep-{name}", f"sweep of {setting} in {arms[0].method}", caption, figure)


def _dots(axes: Axes, arms: list[Arm], colours: list[str], column: str) -> None:
    cost = column.endswith("_to_target")
    for row, (arm, colour) in enumerate(zip(arms, colours, strict=True)):
        values = arm[column] * (1 if cost else 100)
        if values.empty:
            continue
        filled = arm["reached_target"][values.index] if cost else pd.Series(1, values.index)
        offsets = np.linspace(-0.3, 0.3, len(values) + 2)[1:-1]
        faces = [colour if full else "white" for full in filled]
        axes.scatter(values, row + offsets, 14, faces, edgecolors=colour, linewidths=0.8, zorder=3)
        axes.vlines(values.mean(), row - 0.36, row + 0.36, INK, linewidth=1.5, zorder=2)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=cost, steps=STEPS, min_n_ticks=1))
    axes.margins(x=0.08)


def _published(axes: Axes, study: Study, arms: list[Arm]) -> list[tuple[Artist, str]]:
    values = [papers.published(study, arm) for arm in arms]
    if np.isnan(values).all():
        return []
    marks = axes.scatter(values, range(len(arms)), 26, INK, marker="x", linewidths=1.1, zorder=4)
    return [(marks, f"Published, {papers.DATASETS[study.entry.paper_dataset]}")]


def _name_rows(axes: Axes, names: list[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)


def _height(arms: list[Arm]) -> float:
    return 1.2 + 0.36 * len(arms)
