"""Describes the numbers by which runs are compared. `measuring.py` computes them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from fedrepro.analysis.statistics import Resolution
from fedrepro.columns import FINAL, TESTED

PER_CENT = 100


@dataclass(frozen=True)
class Metric:
    """A metric is a column of runs.csv, with all that is needed to compare it and to show it."""

    words: str
    """A sentence calls the metric by these words."""
    column: str
    scale: float = PER_CENT
    """The column is multiplied by this before it is compared or shown."""
    digits: int | None = 1
    """So many decimals are shown. With None, they suit the size of each number."""
    sign: int = 1
    """The sign is 1 if more is better, and -1 if less is."""
    if_diverged: float | None = 0
    """A diverged run counts as this value, since leaving it out would flatter its method."""
    steady: "Metric | None" = None
    """The steady twin is a metric that one lucky round cannot move. A conclusion needs both."""
    reached: str = ""
    """A count up to the target names the column that says whether a run got there."""
    curve: str = ""
    """This column of rounds.csv, if any, shows the metric over the rounds."""
    needs_every_run: bool = False
    """If every run is needed, a method has no mean once one of its ended runs has no value."""
    tests_global_model: bool = True
    """A metric that tests the global model may fall far short of what personal models score."""

    @property
    def is_of_a_column(self) -> bool:
        """A metric that a study made of a column of rounds.csv may be of any size."""
        return self.digits is None

    @property
    def resolution(self) -> Resolution:
        """The resolution says how close two values must be to tie.

        Fractions are stored to six decimals. Numbers of any size tie within a millionth.
        """
        if self.is_of_a_column:
            return Resolution(relative=1e-6)
        return Resolution(absolute=2.5e-6 * self.scale)

    @property
    def withholds_diverged(self) -> bool:
        """Where no number can stand for a diverged run, a method that has one gets no mean."""
        return self.needs_every_run and self.if_diverged is None

    @property
    def heading(self) -> str:
        """The heading names the metric above a table's column or on a figure's axis."""
        capitalised = self.words[0].upper() + self.words[1:]
        return f"{capitalised} (%)" if self.scale == PER_CENT else capitalised

    @property
    def in_units(self) -> str:
        """These words give the unit of a difference in the metric, if that has a unit."""
        return ", in points" if self.scale == PER_CENT else ""


def at_last_round(words: str, curve: str, scale: float = PER_CENT, digits: int = 1) -> Metric:
    """Return the metric of a score at the last round, whose steady twin is the last tenth."""
    tenth = Metric(f"{words} over the last tenth", f"last_tenth_{curve}", scale, digits)
    return Metric(words, FINAL[curve], scale, digits, steady=tenth, curve=curve)


def cost_of_a_round(words: str, column: str, digits: int) -> Metric:
    return Metric(
        words, column, scale=1, digits=digits, sign=-1, if_diverged=None, tests_global_model=False
    )


def up_to_target(words: str, column: str, reached: str, steady: Metric | None = None) -> Metric:
    """Return the metric of a count up to the target.

    A diverged run needs no stand-in here, as it is stored as one that never got there.
    """
    return Metric(
        words, column, scale=1, digits=0, sign=-1, if_diverged=None, steady=steady, reached=reached
    )


ACCURACY = at_last_round("accuracy", "accuracy")
BALANCED_ACCURACY = at_last_round("balanced accuracy", "balanced_accuracy")
AUC = at_last_round("macro AUC", "auc", scale=1, digits=3)
assert ACCURACY.steady
LAST_TENTH = ACCURACY.steady
MEAN_ACCURACY = Metric("mean accuracy over the rounds", "mean_accuracy")
EARLY_ACCURACY = Metric("early accuracy", "mean_accuracy_first_100")
BEST_ACCURACY = Metric("best accuracy", "best_accuracy")
VALIDATION_ACCURACY = Metric("validation accuracy", "final_validation_accuracy")
CLIENT_ACCURACY = Metric(
    "client accuracy", "client_accuracy", needs_every_run=True, tests_global_model=False
)

STEADY_ROUNDS = up_to_target(
    "steady rounds to target", "steady_rounds_to_target", "reached_target_steadily"
)
ROUNDS_TO_TARGET = up_to_target(
    "rounds to target", "rounds_to_target", "reached_target", STEADY_ROUNDS
)
CLIENT_TRAININGS = up_to_target(
    "client trainings to target", "client_trainings_to_target", "reached_target"
)
LOSS_REPORTS = up_to_target("loss reports to target", "loss_reports_to_target", "reached_target")

MEAN_FALL = Metric("mean fall", "mean_fall", digits=2, sign=-1, if_diverged=None)
MODELS_SENT = cost_of_a_round("models sent per round", "models_sent_per_round", digits=1)
STEPS = cost_of_a_round("steps per round", "steps_per_round", digits=0)
PSEUDO_SHARE = Metric("unlabelled images kept", "final_pseudo_share", if_diverged=None)
PSEUDO_PRECISION = Metric("their labels' precision", "final_pseudo_precision", if_diverged=None)

CHOICES = {
    "accuracy": ACCURACY,
    "balanced_accuracy": BALANCED_ACCURACY,
    "auc": AUC,
    "last_tenth_accuracy": LAST_TENTH,
    "mean_accuracy": MEAN_ACCURACY,
    "client_accuracy": CLIENT_ACCURACY,
    "rounds_to_target": ROUNDS_TO_TARGET,
}
"""A study's `metric` can name any of these."""
OVER_WORDS = {"last": "last", "mean": "mean", "sum": "total"}
SIGNS = {"higher": 1, "lower": -1}


def metric_of_column(column: str, over: str, better: str) -> Metric:
    """Return the metric that a study makes of a column of rounds.csv, in that column's units."""
    metric = Metric(
        f"{OVER_WORDS[over]} {column}",
        f"{column}_{over}",
        scale=1,
        digits=None,
        sign=SIGNS[better],
        if_diverged=None,
        curve=column,
        needs_every_run=True,
        tests_global_model=column in TESTED,
    )
    if over != "last":
        return metric
    tenth = replace(metric, words=f"{column} over the last tenth", column=f"{column}_last_tenth")
    return replace(metric, steady=tenth)


def metric_of(settings: Mapping[str, Any]) -> Metric:
    """Return the metric of a study with these settings."""
    stated = settings.get("metric", "accuracy")
    if isinstance(stated, str):
        return CHOICES[stated]
    return metric_of_column(**stated)
