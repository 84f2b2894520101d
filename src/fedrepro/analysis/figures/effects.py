"""Both papers' main effects in one figure: ours with their intervals, beside the published."""

from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from fedrepro.analysis import papers
from fedrepro.analysis.claims.cbafed import published_gain
from fedrepro.analysis.claims.fedcor import SPEED_UPS, least_speed_up
from fedrepro.analysis.comparison import Comparison, Pair
from fedrepro.analysis.figures import canvas
from fedrepro.analysis.figures.canvas import INK, Drawing
from fedrepro.analysis.figures.legends import Key, legend
from fedrepro.analysis.figures.palette import BLUE, RED, Palette
from fedrepro.analysis.metrics import ACCURACY, ROUNDS_TO_TARGET, Metric
from fedrepro.analysis.papers import PaperRow, PaperTable
from fedrepro.analysis.statistics import Interval, t_interval
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.text import counted, sentences

PUBLISHED: dict[str, Any] = {"color": RED, "marker": "|", "mew": 2}


class Effect(NamedTuple):
    name: str
    ours: Interval
    steady: Interval | None
    published: tuple[float, ...]
    """A value, or the ends of a range."""
    reduced: bool


def speed_up(study: StudyResults, comparison: Comparison) -> Interval | None:
    """Return it in per cent. Where FedCor never reaches the target, there is none to measure."""
    found, fedcor = least_speed_up(study, comparison), papers.FEDCOR.variant(study)
    if not (found and fedcor and fedcor[comparison.metric.reached].any()):
        return None
    _, gain = found
    return Interval(100 * gain.mean, 100 * gain.low, 100 * gain.high, gain.n)


def speed_ups(studies: list[StudyResults]) -> list[Effect]:
    effects = []
    found = ended(studies, papers.FEDCOR_TABLE, papers.SELECTORS, ROUNDS_TO_TARGET)
    for study, comparison in found.items():
        if ours := speed_up(study, comparison):
            partition = papers.FEDCOR_PARTITIONS[study.entry.preset]
            name = sentences(study.entry.dataset, partition, study.precision)
            steady = speed_up(study, comparison.steady)
            printed = SPEED_UPS[study.entry.paper_dataset]
            effects.append(Effect(name, ours, steady, printed, bool(study.entry.reductions)))
    return effects


def gains(studies: list[StudyResults], row: PaperRow) -> list[Effect]:
    """Return the gains over the lower bound, in points. Studies that share the runs count once."""
    effects: dict[object, Effect] = {}
    pair, table = [row, papers.LOWER], papers.TABLE_1
    for study, comparison in ended(studies, table, pair, ACCURACY).items():
        if len(comparison.rows) < 2:
            continue
        gain = Pair(comparison.rows, ACCURACY)
        ours, steady = t_interval(gain.gaps), t_interval(gain.steady.gaps)
        printed = published_gain(table.experiment, study.entry.paper_dataset, row, papers.LOWER)
        keys = frozenset(run.key for run in study.entry.runs if papers.is_row(run, pair))
        name = f"{study.entry.dataset}, {study.entry.settings['model']}\n{schedule(study, row)}"
        effect = Effect(name, ours, steady, (printed,), bool(study.entry.reductions))
        effects.setdefault(keys, effect)
    return list(effects.values())


def schedule(study: StudyResults, row: PaperRow) -> str:
    settings = study.entry.settings
    words = counted(settings["warmup_epochs"], "epoch")
    if row is papers.CBAFED:
        words += f" + {counted(settings['rounds'], 'round')}"
    return sentences(words, study.precision)


def ended(
    studies: list[StudyResults], table: PaperTable, rows: list[PaperRow], metric: Metric
) -> dict[StudyResults, Comparison]:
    """Compare these rows in each study of a table that awaits none, the least reduced first."""
    names = {entry.name for entry in papers.tabulated([study.entry for study in studies], table)}
    found = {}
    for study in sorted(studies, key=lambda study: len(study.entry.reductions)):
        if study.name in names:
            comparison = Comparison.among([row.variant(study) for row in rows], metric)
            if not comparison.awaited:
                found[study] = comparison
    return found


def effects(studies: list[StudyResults], palette: Palette) -> Drawing | None:
    kinds = {
        "FedCor's speed-up over its best rival (%)": speed_ups(studies),
        "CBAFed's gain over the lower bound (points)": gains(studies, papers.CBAFED),
        "FedAvg+'s gain over the lower bound (points)": gains(studies, papers.RESIDUAL),
    }
    if not (kinds := {title: found for title, found in kinds.items() if found}):
        return None
    rows = [len(found) for found in kinds.values()]
    figure, axes = canvas.panels(
        len(kinds), 0.45 + 0.33 * sum(rows) / len(rows), height_ratios=rows
    )
    figure.set_figwidth(4.6)
    for panel, (title, found) in zip(axes, kinds.items(), strict=True):
        forest(panel, found)
        panel.set_title(title, loc="right", fontweight="bold")
    keys = [
        Key(Line2D([], [], color=BLUE, marker="o"), "Ours, at the paper's settings"),
        Key(Line2D([], [], color=BLUE, marker="o", mfc="white"), "Ours, reduced"),
        Key(Line2D([], [], marker="d", **canvas.STEADY), "Ours, by the steady measure"),
        Key(Line2D([], [], linestyle="", markersize=8, **PUBLISHED), "Published"),
    ]
    legend(figure, [], keys)
    caption = (
        "Lines are 95 % intervals, paired by seed: Fieller's for a speed-up, and t for a gain. "
        "The steady measure is the steady count of rounds, or the last tenth. "
        "A run that never reaches the target counts at the last round. "
        "FedCor's paper gives one range for all partitions. A reduced study has a smaller model or "
        "a shorter schedule than the published value."
    )
    return Drawing("Our effects beside the published ones", caption, figure)


def forest(axes: Axes, effects: list[Effect]) -> None:
    axes.axvline(0, color=INK, linewidth=0.8)
    for row, effect in enumerate(effects):
        face = "white" if effect.reduced else BLUE
        canvas.estimate(axes, row - 0.12, effect.ours, effect.steady, BLUE, face)
        heights = [row + 0.26] * len(effect.published)
        axes.plot(effect.published, heights, markersize=6, lw=0.8, **PUBLISHED)
    canvas.name_rows(axes, [f"{each.name}, {counted(each.ours.n, 'seed')}" for each in effects])
    axes.grid(False, axis="y")
