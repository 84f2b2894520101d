"""From one run's rounds to its row of runs.csv."""

from math import nan
from typing import Any

import pandas as pd

from fedrepro.analysis.problems import Problem
from fedrepro.analysis.results import METRICS, SCORES
from fedrepro.analysis.statistics import mean_fall
from fedrepro.store.manifest import VariantEntry


def measures(
    rounds: pd.DataFrame, diverged: bool, variant: VariantEntry, problem: Problem
) -> dict[str, Any]:
    """Measure an ended run by the same rules as the other runs of its problem."""
    found: dict[str, Any] = {}
    if not diverged:
        found |= final_metrics(rounds, problem, problem.mixing_period(variant))
    target = problem.study.settings.get("target")
    # A warm-up's epochs are no rounds.
    has_rounds = bool(variant.rounds) if diverged else (rounds["phase"] == "train").any()
    if target is not None and has_rounds:
        training = rounds[rounds["phase"] == "train"].set_index("round")
        found |= cost_to_target(training, target, problem, diverged)
    return found


def on_validation(rounds: pd.DataFrame) -> pd.DataFrame:
    """Return the rounds with the validation split in place of the test set."""
    scores = {name: rounds.get(f"validation_{name}", nan) for name in SCORES}
    return rounds.assign(**scores).astype(dict.fromkeys(SCORES, float))


def mixing_steps(steps: list[int], period: int) -> list[int]:
    """Return those of a phase's steps that leave an anchor: its 1st, 6th, 11th and so on.

    `steps` starts with the untrained model's. In a warm-up, a step may be a round of many epochs.
    """
    return steps[1::period]


def last_tenth(curve: "pd.Series[float]", mixing: list[int]) -> float:
    """Return the mean over the last tenth of the rounds, which one lucky round cannot move far.

    A residual connection makes a sawtooth, and its result is the model at a mixing step. So if the
    last tenth holds two or more of those, only they count.
    """
    end = curve.index.max()
    tenth = curve[end - curve.index < max(end / 10, 1)].dropna()
    mixed = tenth[tenth.index.isin(mixing)]
    return float(mixed.mean() if len(mixed) > 1 else tenth.mean())


def final_metrics(
    rounds: pd.DataFrame, problem: Problem, mixing_period: int | None
) -> dict[str, Any]:
    """Measure a run that came to its end."""
    is_training = rounds["phase"] == "train"
    is_last_phase = rounds["phase"] == rounds["phase"].iloc[-1]
    phase = rounds[is_last_phase].set_index("round")
    mixing = mixing_steps(phase.index.tolist(), mixing_period) if mixing_period else []
    curve = phase["accuracy"].dropna()
    if is_training.any():
        # A run that ends before the horizon keeps its last accuracy.
        trained = curve.reindex(problem.tested_rounds, method="ffill")
        early = trained[trained.index <= problem.early_rounds]
    else:
        trained, early = curve[curve.index > 0], curve[:0]
    # Training starts from the warm-up's last model, or else from round 0.
    before = rounds.loc[(rounds["round"] == 0) | ~is_last_phase, "accuracy"].dropna()
    last = phase.iloc[-1]
    return {
        **{f"final_{name}": last[name] for name in [*METRICS, "pseudo_share", "pseudo_precision"]},
        **{f"last_tenth_{name}": last_tenth(phase[name], mixing) for name in SCORES},
        "best_accuracy": curve.max(),
        "best_round": curve.idxmax() if len(curve) else None,
        "start_accuracy": before.iloc[-1] if len(before) else None,
        "mean_accuracy": trained.mean(),
        "mean_accuracy_first_100": early.mean(),
        "mean_fall": mean_fall(curve),
        **cost_per_round(rounds[is_training & (rounds["round"] > 0)]),
    }


def cost_per_round(rounds: pd.DataFrame) -> dict[str, float]:
    sent = rounds["client_trainings"] + rounds.get("extra_models_sent", 0)
    steps = rounds.reindex(columns=["local_steps", "server_steps"]).astype(float)
    return {
        "models_sent_per_round": sent.astype(float).mean(),
        "steps_per_round": (steps["local_steps"] + steps["server_steps"].fillna(0)).mean(),
    }


def first_at(curve: "pd.Series[float]", target: float) -> int | None:
    hits = curve.index[curve >= target]
    return int(hits[0]) if len(hits) else None


def cost_to_target(
    training: pd.DataFrame, target: float, problem: Problem, diverged: bool
) -> dict[str, Any]:
    """Count what was spent until the target, or else until the horizon.

    A run that diverged has no model to show for it, so it never reached the target.
    """
    horizon = problem.horizon
    counted = [] if diverged else [0, *problem.tested_rounds]
    curve = training.loc[training.index.isin(counted), "accuracy"].dropna()
    first = first_at(curve, target)
    steady = first_at(curve.rolling(problem.steady_tests).mean().round(9), target)
    end = horizon if first is None else first
    return {
        "target": target,
        "reached_target": first is not None,
        "rounds_to_target": end,
        "reached_target_steadily": steady is not None,
        "steady_rounds_to_target": horizon if steady is None else steady,
        "client_trainings_to_target": spent_until(training["client_trainings"], end),
        "loss_reports_to_target": spent_until(training["loss_reports"], end),
    }


def spent_until(costs: "pd.Series[int]", end: int) -> int | None:
    """A run that stopped early would look cheap, so its missing rounds cost its own mean."""
    spent = costs[costs.index <= end]
    done = max(spent.index, default=0)
    if done == end:
        return int(spent.sum())
    return round(spent.sum() * end / done) if done else None
