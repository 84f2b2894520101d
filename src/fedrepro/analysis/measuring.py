"""From one run's rounds to its row of runs.csv.

Every reading of a folder measures all its runs, so this uses NumPy and not the slower pandas.
"""

from dataclasses import dataclass
from math import nan
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from fedrepro.analysis.columns import METRICS, SCORES, TESTED
from fedrepro.analysis.metrics import metric_of
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.statistics import mean_fall
from fedrepro.store.manifest import VariantEntry

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Curve:
    """One column of a phase, in the rounds that have it."""

    rounds: Floats
    values: Floats

    def where(self, is_kept: Mask) -> Self:
        return type(self)(self.rounds[is_kept], self.values[is_kept])

    def among(self, rounds: ArrayLike) -> Self:
        return self.where(np.isin(self.rounds, rounds))

    def held_until(self, rounds: list[int]) -> Self:
        """Return its latest value at each of these rounds."""
        wanted = np.array(rounds, float)
        latest = np.searchsorted(self.rounds, wanted, side="right") - 1
        return type(self)(wanted[latest >= 0], self.values[latest[latest >= 0]])

    def smoothed(self, span: int) -> Self:
        """Return the mean of each `span` values in a row, at the last of their rounds."""
        if len(self.values) < span:
            return type(self)(self.rounds[:0], self.values[:0])
        means = sliding_window_view(self.values, span).mean(axis=1).round(9)
        return type(self)(self.rounds[span - 1 :], means)

    def first_at(self, target: float) -> int | None:
        hits = self.rounds[self.values >= target]
        return int(hits[0]) if len(hits) else None

    @property
    def mean(self) -> float:
        return float(self.values.mean()) if len(self.values) else nan

    @property
    def last(self) -> float:
        return float(self.values[-1]) if len(self.values) else nan


class Phase:
    """The rows of a run's supervised warm-up, or those of its federated rounds."""

    def __init__(self, rounds: pd.DataFrame, name: str) -> None:
        self.frame = rounds
        self.has_row = rounds["phase"].to_numpy() == name
        self.rounds = self.column("round")

    def __len__(self) -> int:
        return len(self.rounds)

    def column(self, name: str, absent: float = nan) -> Floats:
        if name not in self.frame:
            return np.full(self.has_row.sum(), absent)
        values: Floats = self.frame[name].to_numpy(float, na_value=nan)[self.has_row]
        return values

    def curve(self, name: str) -> Curve:
        return self.curve_of(self.column(name))

    def curve_of(self, values: Floats) -> Curve:
        return Curve(self.rounds, values).where(~np.isnan(values))


def measures(
    rounds: pd.DataFrame, diverged: bool, variant: VariantEntry, problem: Problem
) -> dict[str, Any]:
    """Measure an ended run by the same rules as the other runs of its problem."""
    warmup, training = Phase(rounds, "warmup"), Phase(rounds, "train")
    found: dict[str, Any] = {}
    if not diverged:
        found |= final_metrics(training or warmup, problem.mixing_period(variant))
        found |= mean_accuracies(warmup, training, problem)
        found |= cost_per_round(training)
        found["start_accuracy"] = start_accuracy(warmup, training)
        found |= column_metric(warmup, training, variant, problem)
    target = problem.study.settings.get("target")
    # A warm-up's epochs are no rounds.
    has_rounds = bool(variant.rounds) if diverged else bool(training)
    if target is not None and has_rounds:
        found |= cost_to_target(training, target, problem, diverged)
    return found


def on_validation(rounds: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Return a run's rounds with the validation split in place of the test set.

    A plug-in may give the column of the study's metric such a twin too.
    """
    replacements: dict[str, Any] = dict.fromkeys([*SCORES, "loss"], nan)
    for name in [*SCORES, metric_of(problem.study.settings).curve]:
        twin = rounds.get(f"validation_{name}")
        if twin is not None and twin.notna().any():
            replacements[name] = twin
    return rounds.assign(**replacements)


def mixing_steps(steps: list[int], period: int) -> list[int]:
    """Return those of a phase's steps that leave an anchor: its 1st, 6th, 11th and so on.

    `steps` starts with the untrained model's. In a warm-up, a step may be a round of many epochs.
    """
    return steps[1::period]


def last_tenth(curve: Curve, end: float, mixing: list[int]) -> float:
    """Return the mean over the last tenth of the rounds, which one lucky round cannot move far.

    A residual connection makes a sawtooth, and its result is the model at a mixing step. So if the
    last tenth holds two or more of those, only they count.
    """
    tenth = curve.where(end - curve.rounds < max(end / 10, 1))
    mixed = tenth.among(mixing)
    return mixed.mean if len(mixed.values) > 1 else tenth.mean


def final_metrics(phase: Phase, mixing_period: int | None) -> dict[str, Any]:
    """Measure the last phase of a run that came to its end."""
    mixing = mixing_steps(phase.rounds.tolist(), mixing_period) if mixing_period else []
    found: dict[str, Any] = {}
    for name in [*METRICS, "pseudo_share", "pseudo_precision"]:
        found[f"final_{name}"] = phase.column(name)[-1]
    for name in SCORES:
        found[f"last_tenth_{name}"] = last_tenth(phase.curve(name), phase.rounds[-1], mixing)
    accuracy = phase.curve("accuracy")
    if len(accuracy.values):
        found["best_accuracy"] = accuracy.values.max()
        found["best_round"] = accuracy.rounds[accuracy.values.argmax()]
    return found | {"mean_fall": mean_fall(accuracy.values)}


def mean_accuracies(warmup: Phase, training: Phase, problem: Problem) -> dict[str, float]:
    """A run that ends before the horizon keeps its last accuracy."""
    if not training:
        epochs = warmup.curve("accuracy")
        return {"mean_accuracy": epochs.where(epochs.rounds > 0).mean}
    trained = training.curve("accuracy").held_until(problem.tested_rounds)
    early = trained.where(trained.rounds <= problem.early_rounds)
    return {"mean_accuracy": trained.mean, "mean_accuracy_first_100": early.mean}


def column_metric(
    warmup: Phase, training: Phase, variant: VariantEntry, problem: Problem
) -> dict[str, float]:
    """Measure the column of rounds.csv that the study names as its metric, if it names one."""
    stated = problem.study.settings.get("metric")
    if not isinstance(stated, dict):
        return {}
    name = stated["column"]
    if name in TESTED:
        curve = tests_to_horizon(warmup, training, name, problem)
        total = curve.values.sum()
    else:
        curve = rounds_to_horizon(training, name, problem)
        beforehand = np.nansum([*warmup.column(name), *training.column(name)[:1]])
        # A run that stopped early would look cheap, so its missing rounds cost its own mean.
        total = beforehand + curve.mean * problem.horizon
    if not (len(curve.values) and np.isfinite(curve.values).all()):
        return {}
    metric = metric_of(problem.study.settings)
    over_rounds = {"last": curve.last, "mean": curve.mean, "sum": total}
    found = {metric.column: over_rounds[stated["over"]]}
    if metric.steady:
        period = problem.mixing_period(variant)
        mixing = mixing_steps(training.rounds.tolist(), period) if period else []
        found[metric.steady.column] = last_tenth(curve, curve.rounds[-1], mixing)
    return found


def tests_to_horizon(warmup: Phase, training: Phase, name: str, problem: Problem) -> Curve:
    """Return the tests that all runs share. A run that ends sooner keeps its last value."""
    if training:
        return training.curve(name).held_until(problem.tested_rounds)
    rounds = np.array(problem.tested_rounds, float)
    return Curve(rounds, np.full(len(rounds), warmup.curve(name).last))


def rounds_to_horizon(training: Phase, name: str, problem: Problem) -> Curve:
    """Return a column from round 1 on. Its blanks stay, as the other rounds may flatter it."""
    curve = Curve(training.rounds, training.column(name))
    return curve.where((curve.rounds > 0) & (curve.rounds <= problem.horizon))


def start_accuracy(warmup: Phase, training: Phase) -> float:
    """Training starts from its round 0, which is the warm-up's last model if it has one."""
    start = (training or warmup).curve("accuracy").among([0])
    return start.last if len(start.values) or not training else warmup.curve("accuracy").last


def cost_per_round(training: Phase) -> dict[str, float]:
    sent = training.column("client_trainings") + training.column("extra_models_sent", absent=0)
    steps = training.column("local_steps") + np.nan_to_num(training.column("server_steps"))
    curves = {
        "models_sent_per_round": training.curve_of(sent),
        "steps_per_round": training.curve_of(steps),
    }
    return {name: curve.where(curve.rounds > 0).mean for name, curve in curves.items()}


def cost_to_target(
    training: Phase, target: float, problem: Problem, diverged: bool
) -> dict[str, Any]:
    """Count what was spent until the target, or else until the horizon.

    A run that diverged has no model to show for it, so it never reached the target.
    """
    horizon = problem.horizon
    counted = [] if diverged else [0, *problem.tested_rounds]
    accuracy = training.curve("accuracy").among(counted)
    first = accuracy.first_at(target)
    steady = accuracy.smoothed(problem.steady_tests).first_at(target)
    end = horizon if first is None else first
    return {
        "target": target,
        "reached_target": first is not None,
        "rounds_to_target": end,
        "reached_target_steadily": steady is not None,
        "steady_rounds_to_target": horizon if steady is None else steady,
        "client_trainings_to_target": spent_until(training.curve("client_trainings"), end),
        "loss_reports_to_target": spent_until(training.curve("loss_reports"), end),
    }


def spent_until(costs: Curve, end: int) -> int | None:
    """A run that stopped early would look cheap, so its missing rounds cost its own mean."""
    spent = costs.where(costs.rounds <= end)
    done = max(spent.rounds, default=0)
    if done == end:
        return int(spent.values.sum())
    return round(float(spent.values.sum() * end / done)) if done else None
