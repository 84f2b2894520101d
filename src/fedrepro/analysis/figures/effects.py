"""Both papers' main effects in one figure: ours with their intervals, beside the published."""

from typing import Any, NamedTuple

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fedrepro.analysis import papers
from fedrepro.analysis.claims.cbafed import published_gain
from fedrepro.analysis.claims.fedcor import SPEED_UPS, least_speed_up
from fedrepro.analysis.claims.measures import accuracy, measured
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import INK, Drawing
from fedrepro.analysis.figures.palette import METHODS
from fedrepro.analysis.papers import PaperRow
from fedrepro.analysis.statistics import Interval, t_interval
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.text import counted, sentences

OURS = METHODS["powd"]
PUBLISHED: dict[str, Any] = {"color": METHODS["fedcor"], "marker": "|", "mew": 2}


class Effect(NamedTuple):
    name: str
    ours: Interval
    published: tuple[float, ...]
    """A value, or the ends of a range."""
    reduced: bool


def speed_ups(studies: list[StudyResults]) -> list[Effect]:
    """In per cent. Where FedCor never reaches the target, there is none to measure."""
    effects = []
    for study in with_ended(studies, "fedcor/comparison", papers.SELECTORS):
        found, reached = least_speed_up(study), measured(study, papers.FEDCOR, "reached_target")
        if found and reached.any():
            gain, partition = found[1], papers.PARTITIONS[study.entry.preset.rpartition("-")[2]]
            ours = Interval(100 * gain.mean, 100 * gain.low, 100 * gain.high, gain.n)
            printed = SPEED_UPS[study.entry.paper_dataset]
            name = sentences(study.entry.dataset, partition, study.precision)
            effects.append(Effect(name, ours, printed, bool(study.entry.reductions)))
    return effects


def gains(studies: list[StudyResults], row: PaperRow) -> list[Effect]:
    """Over the lower bound, in points. Studies that share these runs count once."""
    effects: dict[object, Effect] = {}
    pair, table = [row, papers.LOWER], "cbafed/table-1"
    for study in with_ended(studies, table, pair):
        ours = t_interval(measured(study, row, accuracy) - measured(study, papers.LOWER, accuracy))
        printed = published_gain(table, study.entry.paper_dataset, row, papers.LOWER)
        keys = frozenset(run.key for run in study.entry.runs if papers.is_row(run, pair))
        settings = study.entry.settings
        rounds = f" + {counted(settings['rounds'], 'round')}" * (row is papers.CBAFED)
        schedule = sentences(counted(settings["warmup_epochs"], "epoch") + rounds, study.precision)
        name = f"{study.entry.dataset}, {settings['model']}\n{schedule}"
        if ours.n:
            effects.setdefault(keys, Effect(name, ours, (printed,), bool(study.entry.reductions)))
    return list(effects.values())


def with_ended(
    studies: list[StudyResults], experiment: str, rows: list[PaperRow]
) -> list[StudyResults]:
    """Those of an experiment that await no run of these rows, the least reduced first."""
    entries = papers.tabulated([study.entry for study in studies], experiment, rows)
    found = [
        study
        for study in studies
        if study.entry in entries
        if not any((v := row.variant(study)) and v.seeds("pending", "failed") for row in rows)
    ]
    return sorted(found, key=lambda study: len(study.entry.reductions))


def effects(studies: list[StudyResults]) -> Drawing | None:
    kinds = {
        "FedCor's speed-up over its best rival (%)": speed_ups(studies),
        "CBAFed's gain over the lower bound (points)": gains(studies, papers.CBAFED),
        "FedAvg+'s gain over the lower bound (points)": gains(studies, papers.RESIDUAL),
    }
    if not (kinds := {title: found for title, found in kinds.items() if found}):
        return None
    rows = [len(found) for found in kinds.values()]
    figure, axes = canvas.panels(
        len(kinds), 0.45 + 0.27 * sum(rows) / len(rows), height_ratios=rows
    )
    figure.set_figwidth(4.6)
    for panel, (title, found) in zip(axes, kinds.items(), strict=True):
        forest(panel, found)
        panel.set_title(title, loc="right", fontweight="bold")
    key: list[tuple[Artist, str]] = [
        (Line2D([], [], color=OURS, marker="o"), "Ours, at the paper's settings"),
        (Line2D([], [], color=OURS, marker="o", mfc="white"), "Ours, reduced"),
        (Line2D([], [], linestyle="", markersize=8, **PUBLISHED), "Published"),
    ]
    canvas.legend(figure, key)
    caption = (
        "Lines are 95 % intervals, paired by seed: Fieller's for a speed-up, and t for a gain. "
        "FedCor's paper gives one range for all partitions. A reduced study has a smaller model or "
        "a shorter schedule than the published value."
    )
    return Drawing("effects", "Our effects beside the published ones", caption, figure)


def forest(axes: Axes, effects: list[Effect]) -> None:
    axes.axvline(0, color=INK, linewidth=0.8)
    for row, (_, ours, published, reduced) in enumerate(effects):
        axes.plot([ours.low, ours.high], [row - 0.12] * 2, color=OURS)
        axes.plot(ours.mean, row - 0.12, "o", color=OURS, mfc="white" if reduced else OURS, ms=4.5)
        axes.plot(published, [row + 0.18] * len(published), markersize=7, lw=0.8, **PUBLISHED)
    canvas.name_rows(axes, [f"{each.name}, {counted(each.ours.n, 'seed')}" for each in effects])
    axes.grid(False, axis="y")
