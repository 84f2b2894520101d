"""From one run's rounds to its row of runs.csv."""

from dataclasses import dataclass
from math import nan
from typing import Any

import pandas as pd

from fedrepro.analysis.results import METRICS
from fedrepro.analysis.statistics import mean_fall

EARLY_ROUNDS = 100


@dataclass(frozen=True)
class Metric:
    """What a study compares its methods by."""

    words: str
    column: str
    """In runs.csv."""
    scale: float = 100
    digits: int = 1
    sign: int = 1
    """Negative if less is better."""

    @property
    def resolution(self) -> float:
        """Results are stored to six decimals, so anything closer is a tie."""
        return 2.5e-6 * self.scale

    def leaders(self, means: "pd.Series[float]") -> "pd.Series[bool]":
        return self.sign * means > (self.sign * means).max() - self.resolution

    @property
    def heading(self) -> str:
        return self.words[0].upper() + self.words[1:] + " (%)" * (self.scale == 100)

    @property
    def in_units(self) -> str:
        return ", in points" * (self.scale == 100)


CHOICES = {
    "accuracy": Metric("accuracy", "final_accuracy"),
    "balanced_accuracy": Metric("balanced accuracy", "final_balanced_accuracy"),
    "auc": Metric("macro AUC", "final_auc", 1, 3),
    "mean_accuracy": Metric("mean accuracy over the rounds", "mean_accuracy"),
    "rounds_to_target": Metric("rounds to target", "rounds_to_target", 1, 0, -1),
}
LAST_TENTH = Metric("mean accuracy over the last tenth of the rounds", "last_tenth_accuracy")


def on_validation(
    metric: Metric, rounds: pd.DataFrame, run: "pd.Series[Any]", budget: int
) -> float:
    """An ended run's metric, with the validation split in place of the test set."""
    names = ("accuracy", "balanced_accuracy", "auc")
    rounds = rounds.assign(**{name: rounds.get(f"validation_{name}", nan) for name in names})
    rounds = rounds.astype(dict.fromkeys(names, float))
    diverged = run["status"] == "diverged"
    if metric.column != "rounds_to_target":
        return 0 if diverged else metric.scale * float(final_metrics(rounds)[metric.column])
    if pd.isna(run["target"]):
        return nan
    return float(
        cost_to_target(rounds, run["target"], budget if diverged else run["round"])[metric.column]
    )


def last_tenth(curve: "pd.Series[float]") -> float:
    """The mean over the last tenth of the rounds, which one lucky round cannot move far."""
    end = curve.index.max()
    return float(curve[end - curve.index < max(end / 10, 1)].mean())


def final_metrics(rounds: pd.DataFrame) -> dict[str, Any]:
    """The metrics of a run that came to its end. A diverged one has none."""
    training = rounds["phase"] == "train"
    phase = rounds[training] if training.any() else rounds
    curve = phase.set_index("round")["accuracy"].dropna()
    trained = curve[curve.index > 0]
    early = trained[trained.index <= EARLY_ROUNDS].mean() if training.any() else None
    # Training starts from the warm-up's last model, or else from round 0.
    before = rounds[(rounds["round"] == 0) | (rounds["phase"] != phase["phase"].iloc[0])]
    costs = rounds[training & (rounds["round"] > 0)]
    sent = costs["client_trainings"] + costs.get("extra_models_sent", 0)
    last = phase.iloc[-1]
    return {
        **{f"final_{name}": last[name] for name in [*METRICS, "pseudo_share", "pseudo_precision"]},
        "last_tenth_accuracy": last_tenth(curve),
        "best_accuracy": curve.max(),
        "best_round": curve.idxmax(),
        "start_accuracy": next(reversed(before["accuracy"].dropna().tolist()), None),
        "mean_accuracy": trained.mean(),
        "mean_accuracy_first_100": early,
        "mean_fall": mean_fall(curve),
        "models_sent_per_round": sent.astype(float).mean(),
    }


def cost_to_target(rounds: pd.DataFrame, target: float, budget: int) -> dict[str, Any]:
    """What was spent up to the first round at or above `target`, or else in the whole budget."""
    phase = rounds[rounds["phase"] == "train"]
    hits = phase.loc[phase["accuracy"] >= target, "round"]
    reached = not hits.empty
    end = int(hits.iloc[0]) if reached else budget
    spent = phase[phase["round"] <= end]
    # A run that diverged would otherwise look cheap: charge its lost rounds at its own rate.
    done = max(spent["round"], default=0)
    scale = end / done if done else 1
    return {
        "target": target,
        "reached_target": reached,
        "rounds_to_target": end,
        **{
            f"{cost}_to_target": round(spent[cost].sum() * scale) if done or reached else None
            for cost in ("client_trainings", "loss_reports")
        },
    }
