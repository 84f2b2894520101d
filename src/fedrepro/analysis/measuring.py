"""Computes the numbers in a run's row of runs.csv from the run's rounds."""

from math import nan
from typing import Any

import numpy as np
import pandas as pd

from fedrepro.analysis.metrics import metric_of
from fedrepro.analysis.phases import Curve, Phase, RunPhases
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.statistics import mean_fall
from fedrepro.columns import FINAL, SCORES, TESTED
from fedrepro.store.manifest import VariantEntry

Cells = dict[str, Any]
"""These are some cells of a run's row, by column."""


def measure_run(
    rounds: pd.DataFrame, diverged: bool, variant: VariantEntry, problem: Problem
) -> Cells:
    """Measure an ended run by the same rules as the other runs of its problem."""
    run = RunPhases(rounds)
    cells: Cells = {}
    if diverged:
        # It may have diverged in its warm-up, so only the plan tells whether it was to have rounds.
        has_rounds = variant.rounds > 0
    else:
        has_rounds = not run.ends_with_warmup
        mixing_period = problem.mixing_period(variant)
        cells |= final_metrics(run.last, mixing_period)
        cells |= mean_accuracies(run, problem)
        cells |= cost_per_round(run.training)
        cells["start_accuracy"] = start_accuracy(run)
        cells |= column_metric(run, mixing_period, problem)
    target = problem.study.settings.get("target")
    # A warm-up's epochs are no rounds.
    if target is not None and has_rounds:
        cells |= cost_to_target(run.training, target, problem, diverged)
    return cells


def on_validation(rounds: pd.DataFrame, problem: Problem) -> pd.DataFrame:
    """Return a run's rounds with the validation split in place of the test set.

    A plug-in may also record the column of the study's metric on the validation split.
    """
    replacements: dict[str, Any] = dict.fromkeys([*SCORES, "loss"], nan)
    for name in [*SCORES, metric_of(problem.study.settings).curve]:
        validated = rounds.get(f"validation_{name}")
        if validated is not None and validated.notna().any():
            replacements[name] = validated
    return rounds.assign(**replacements)


def mixing_steps(steps: list[int], period: int | None) -> list[int]:
    """Return those of a phase's steps that leave an anchor: its 1st, 6th, 11th and so on.

    `steps` starts with the untrained model's. In a warm-up, a step may be a round of many epochs.
    """
    return steps[1::period] if period else []


def last_tenth(curve: Curve, end: float, mixing_rounds: list[int]) -> float:
    """Return the mean over the last tenth of the rounds, which one lucky round cannot move far.

    A residual connection makes a sawtooth, and its result is the model at a mixing step. So if the
    last tenth holds two or more of those, only they count.
    """
    tenth = curve.where(end - curve.rounds < max(end / 10, 1))
    mixed = tenth.at(mixing_rounds)
    return mixed.mean if len(mixed.values) > 1 else tenth.mean


def final_metrics(phase: Phase, mixing_period: int | None) -> Cells:
    """Measure the last phase of a run that came to its end."""
    mixing_rounds = mixing_steps(phase.rounds.tolist(), mixing_period)
    cells: Cells = {final: phase.column(name)[-1] for name, final in FINAL.items()}
    for name in SCORES:
        cells[f"last_tenth_{name}"] = last_tenth(phase.curve(name), phase.rounds[-1], mixing_rounds)
    accuracy = phase.curve("accuracy")
    if not accuracy.is_empty:
        cells["best_accuracy"] = accuracy.values.max()
        cells["best_round"] = accuracy.rounds[accuracy.values.argmax()]
    cells["mean_fall"] = mean_fall(accuracy.values)
    return cells


def mean_accuracies(run: RunPhases, problem: Problem) -> Cells:
    """Average the accuracy up to the horizon, and over the early rounds."""
    if run.ends_with_warmup:
        return {"mean_accuracy": run.warmup.curve("accuracy").after_round_0().mean}
    accuracy = tests_to_horizon(run, "accuracy", problem)
    early_accuracy = accuracy.until(problem.early_rounds)
    return {"mean_accuracy": accuracy.mean, "mean_accuracy_first_100": early_accuracy.mean}


def column_metric(run: RunPhases, mixing_period: int | None, problem: Problem) -> Cells:
    """Measure the column of rounds.csv that the study names as its metric, if it names one."""
    metric = metric_of(problem.study.settings)
    if not metric.is_of_a_column:
        return {}
    name = metric.curve
    if name in TESTED:
        curve = tests_to_horizon(run, name, problem)
        total = curve.values.sum()
    else:
        curve = counts_to_horizon(run, name, problem)
        # A run that stopped early would look cheap, so its missing rounds cost its own mean.
        total = count_before_round_1(run, name) + curve.mean * problem.horizon
    if curve.is_empty or not np.isfinite(curve.values).all():
        return {}
    summaries = {"last": curve.last, "mean": curve.mean, "sum": total}
    over = problem.study.settings["metric"]["over"]
    cells = {metric.column: summaries[over]}
    if metric.steady:
        mixing_rounds = mixing_steps(run.training.rounds.tolist(), mixing_period)
        cells[metric.steady.column] = last_tenth(curve, curve.rounds[-1], mixing_rounds)
    return cells


def tests_to_horizon(run: RunPhases, name: str, problem: Problem) -> Curve:
    """Return a column at the tests that all runs share. A shorter run keeps its last value."""
    if run.ends_with_warmup:
        rounds = np.array(problem.tested_rounds, float)
        return Curve(rounds, np.full(len(rounds), run.warmup.curve(name).last))
    return run.training.curve(name).latest_at(problem.tested_rounds)


def counts_to_horizon(run: RunPhases, name: str, problem: Problem) -> Curve:
    """Return a column from round 1 on. Its blanks stay, as the other rounds may flatter it."""
    curve = Curve(run.training.rounds, run.training.column(name))
    return curve.after_round_0().until(problem.horizon)


def count_before_round_1(run: RunPhases, name: str) -> float:
    """Return a column's sum over the warm-up and round 0."""
    counts = list(run.warmup.column(name))
    if not run.ends_with_warmup:
        counts.append(run.training.column(name)[0])
    return float(np.nansum(counts))


def start_accuracy(run: RunPhases) -> float:
    """Return the accuracy that the last phase starts from.

    Training that has no test in its round 0 starts from the warm-up's last model.
    """
    round_0 = run.last.curve("accuracy").at([0])
    if round_0.is_empty and not run.ends_with_warmup:
        return run.warmup.curve("accuracy").last
    return round_0.last


def cost_per_round(training: Phase) -> Cells:
    """Average the models that were sent in a round, and the optimiser steps that were taken."""
    sent = training.column("client_trainings") + training.column("extra_models_sent", if_absent=0)
    steps = training.column("local_steps") + np.nan_to_num(training.column("server_steps"))
    return {
        "models_sent_per_round": training.curve_of(sent).after_round_0().mean,
        "steps_per_round": training.curve_of(steps).after_round_0().mean,
    }


def cost_to_target(training: Phase, target: float, problem: Problem, diverged: bool) -> Cells:
    """Count what was spent until the target, or else until the horizon.

    A run that diverged has no model to show for it, so it never reached the target.
    """
    counted_rounds = [] if diverged else [0, *problem.tested_rounds]
    accuracy = training.curve("accuracy").at(counted_rounds)
    first_touch = accuracy.first_round_at(target)
    steady_touch = accuracy.smoothed(problem.steady_tests).first_round_at(target)
    rounds = problem.horizon if first_touch is None else first_touch
    steady_rounds = problem.horizon if steady_touch is None else steady_touch
    return {
        "target": target,
        "reached_target": first_touch is not None,
        "rounds_to_target": rounds,
        "reached_target_steadily": steady_touch is not None,
        "steady_rounds_to_target": steady_rounds,
        "client_trainings_to_target": spent_until(training.curve("client_trainings"), rounds),
        "loss_reports_to_target": spent_until(training.curve("loss_reports"), rounds),
    }


def spent_until(costs: Curve, end: int) -> int | None:
    """Sum the costs up to a round.

    A run that stopped early would look cheap, so its missing rounds cost its own mean.
    """
    spent = costs.until(end)
    rounds_done = max(spent.rounds, default=0)
    if rounds_done == end:
        return int(spent.values.sum())
    if rounds_done == 0:
        return None
    return round(float(spent.values.sum() * end / rounds_done))
