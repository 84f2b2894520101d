"""Draws both papers' main effects in one figure: ours with intervals, beside the published."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fedrepro.analysis import papers
from fedrepro.analysis.claims.cbafed import published_gain
from fedrepro.analysis.claims.speed_up import SPEED_UPS, is_target_reached, speed_ups_over_rivals
from fedrepro.analysis.comparison import Comparison, Pair
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.legends import LegendEntry, add_legend
from fedrepro.analysis.figures.lines import STEADY_STYLE, draw_estimate
from fedrepro.analysis.figures.palette import BLUE, RED, Palette
from fedrepro.analysis.metrics import ACCURACY, ROUNDS_TO_TARGET, Metric
from fedrepro.analysis.papers import PaperRow, PaperTable
from fedrepro.analysis.statistics import Interval, t_interval
from fedrepro.analysis.study_results import StudyResults
from fedrepro.analysis.text import counted, sentences

PUBLISHED_STYLE: dict[str, Any] = {"color": RED, "marker": "|", "markeredgewidth": 2}
CAPTION = (
    "Lines are 95 % intervals, paired by seed: Fieller's for a speed-up, and t for a gain. "
    "One that ends in an arrow goes on. "
    "The steady measure is the steady count of rounds, or the last tenth. "
    "A run that never reaches the target counts at the last round. "
    "FedCor's paper gives one range for all partitions. A reduced study has a smaller model or "
    "a shorter schedule than the published value."
)


class Effect(NamedTuple):
    """An effect is a speed-up or a gain, as one study measured it and as its paper gives it."""

    name: str
    ours: Interval
    steady: Interval | None
    published: tuple[float, ...]
    """The paper gives either one value, or the two ends of a range."""
    is_reduced: bool


def effects(studies: list[StudyResults], palette: Palette) -> Drawing | None:
    """Draw a panel for each kind of effect that has been measured, with a row for each study."""
    effects_by_title = {
        "FedCor's speed-up over its best rival (%)": speed_ups(studies),
        "CBAFed's gain over the lower bound (points)": gains(studies, papers.CBAFED),
        "FedAvg+'s gain over the lower bound (points)": gains(studies, papers.RESIDUAL),
    }
    measured = {title: rows for title, rows in effects_by_title.items() if rows}
    if not measured:
        return None
    row_counts = [len(rows) for rows in measured.values()]
    mean_height = 0.45 + 0.33 * sum(row_counts) / len(row_counts)
    figure, axes = canvas.panels(len(measured), mean_height, height_ratios=row_counts)
    figure.set_figwidth(4.6)
    for panel, (title, rows) in zip(axes, measured.items(), strict=True):
        draw_effects(panel, rows)
        panel.set_title(title, loc="right", fontweight="bold")
    add_legend(figure, series=[], extras=legend_entries())
    return Drawing("Our effects beside the published ones", CAPTION, figure)


def draw_effects(axes: Axes, rows: list[Effect]) -> None:
    axes.axvline(0, color=canvas.INK, linewidth=0.8)
    reach = reach_of(rows)
    for row, effect in enumerate(rows):
        draw_estimate(axes, row - 0.12, effect.ours, effect.steady, BLUE, effect.is_reduced, reach)
        heights = [row + 0.26] * len(effect.published)
        axes.plot(effect.published, heights, markersize=6, linewidth=0.8, **PUBLISHED_STYLE)
    names = [f"{effect.name}, {counted(effect.ours.n, 'seed')}" for effect in rows]
    canvas.name_rows(axes, names)
    axes.grid(False, axis="y")


def reach_of(rows: list[Effect]) -> float:
    """Return how far from 0 intervals are drawn, so that a vast one does not squeeze the others."""
    values = []
    for effect in rows:
        values += [effect.ours.mean, *effect.published]
        if effect.steady:
            values.append(effect.steady.mean)
    return 3 * float(np.nanmax(np.abs(values)))


def legend_entries() -> list[LegendEntry]:
    filled = Line2D([], [], color=BLUE, marker="o")
    hollow = Line2D([], [], color=BLUE, marker="o", markerfacecolor="white")
    steady = Line2D([], [], marker="d", **STEADY_STYLE)
    published = Line2D([], [], linestyle="", markersize=8, **PUBLISHED_STYLE)
    return [
        LegendEntry(filled, "Ours, at the paper's settings"),
        LegendEntry(hollow, "Ours, reduced"),
        LegendEntry(steady, "Ours, by the steady measure"),
        LegendEntry(published, "Published"),
    ]


def speed_ups(studies: list[StudyResults]) -> list[Effect]:
    """Return FedCor's speed-up over its best rival in each study that can measure one."""
    compared = ended_comparisons(studies, papers.FEDCOR_TABLE, papers.SELECTORS, ROUNDS_TO_TARGET)
    rows = []
    for study, comparison in compared.items():
        ours = speed_up(study, comparison)
        if not ours:
            continue
        partition = papers.FEDCOR_PARTITIONS[study.entry.preset]
        effect = Effect(
            name=sentences(study.entry.dataset, partition, study.precision),
            ours=ours,
            steady=speed_up(study, comparison.steady),
            published=SPEED_UPS[study.entry.paper_dataset],
            is_reduced=bool(study.entry.reductions),
        )
        rows.append(effect)
    return rows


def speed_up(study: StudyResults, comparison: Comparison) -> Interval | None:
    """Return FedCor's speed-up in per cent. If no run reaches the target, there is none."""
    over_rivals = speed_ups_over_rivals(study, comparison)
    if not over_rivals or not is_target_reached(study, comparison):
        return None
    share = over_rivals[0].fraction
    return Interval(100 * share.mean, 100 * share.low, 100 * share.high, share.n)


def gains(studies: list[StudyResults], method: PaperRow) -> list[Effect]:
    """Return a method's gains over the lower bound. Studies that share the runs count once."""
    table = papers.TABLE_1
    both_rows = [method, papers.LOWER]
    effects_by_runs: dict[frozenset[str], Effect] = {}
    for study, comparison in ended_comparisons(studies, table, both_rows, ACCURACY).items():
        if len(comparison.rows) < 2:
            continue
        entry = study.entry
        pair = Pair(comparison.rows, ACCURACY)
        published = published_gain(table.experiment, entry.paper_dataset, method, papers.LOWER)
        effect = Effect(
            name=f"{entry.dataset}, {entry.settings['model']}\n{schedule(study, method)}",
            ours=t_interval(pair.gaps),
            steady=t_interval(pair.steady.gaps),
            published=(published,),
            is_reduced=bool(entry.reductions),
        )
        run_keys = frozenset(run.key for run in entry.runs if papers.is_row(run, both_rows))
        effects_by_runs.setdefault(run_keys, effect)
    return list(effects_by_runs.values())


def schedule(study: StudyResults, method: PaperRow) -> str:
    """Say how long a method trains in a study, such as `500 epochs + 100 rounds`."""
    settings = study.entry.settings
    length = counted(settings["warmup_epochs"], "epoch")
    if method is papers.CBAFED:
        length += f" + {counted(settings['rounds'], 'round')}"
    return sentences(length, study.precision)


def ended_comparisons(
    studies: list[StudyResults], table: PaperTable, rows: list[PaperRow], metric: Metric
) -> dict[StudyResults, Comparison]:
    """Compare these rows in each study of a table that awaits none, the least reduced first."""
    entries = [study.entry for study in studies]
    names_in_table = {entry.name for entry in papers.studies_in_table(entries, table)}
    compared = {}
    for study in sorted(studies, key=lambda study: len(study.entry.reductions)):
        if study.name in names_in_table:
            measured = study.measured_among(row.variant(study) for row in rows)
            comparison = Comparison.among([row.variant(measured) for row in rows], metric)
            if not comparison.awaited:
                compared[measured] = comparison
    return compared
