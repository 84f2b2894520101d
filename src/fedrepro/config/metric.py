"""A study's `metric` is a name, or a column of rounds.csv."""

from collections.abc import Mapping
from typing import Literal, get_args

from pydantic import field_validator

from fedrepro.config.reading import validated
from fedrepro.engine.history import ALLOWED_NAME
from fedrepro.errors import InputError, suggestion
from fedrepro.settings import Settings

MetricName = Literal[
    "accuracy",
    "balanced_accuracy",
    "auc",
    "last_tenth_accuracy",
    "mean_accuracy",
    "client_accuracy",
    "rounds_to_target",
]
NO_MEASURES = ("study", "method", "label", "seed", "key", "phase", "round")
"""These columns of rounds.csv identify a row, and measure nothing."""
HOW_TO_NAME_A_COLUMN = (
    "For a column of rounds.csv, write {column: NAME, over: last, mean or sum, "
    "better: lower or higher}."
)


class ColumnMetric(Settings):
    """This metric judges runs by a column of rounds.csv."""

    column: str
    """A column of rounds.csv, such as `train_loss`, or one that your code counts."""
    over: Literal["last", "mean", "sum"]
    """How a run's rounds become one number."""
    better: Literal["lower", "higher"]
    """Which of two values wins."""

    @field_validator("column")
    @classmethod
    def _can_be_measured(cls, typed: str) -> str:
        if not ALLOWED_NAME.fullmatch(typed):
            raise ValueError(f"{typed!r} is no name of letters, digits, spaces and _ . -")
        if typed in NO_MEASURES:
            raise ValueError(f"'{typed}' names a row of rounds.csv, and measures nothing.")
        return typed

    @field_validator("over", "better", mode="before")
    @classmethod
    def _any_case(cls, typed: object) -> object:
        return typed.strip().lower() if isinstance(typed, str) else typed


def read_metric(typed: object) -> str | ColumnMetric:
    """Validate a metric only as the form that it is typed in, so that errors speak of that form."""
    if isinstance(typed, Mapping):
        try:
            return validated(ColumnMetric, typed)
        except InputError as error:
            raise ValueError(f"{error} {HOW_TO_NAME_A_COLUMN}") from error
    name = str(typed).strip().lower()
    if name not in get_args(MetricName):
        nearest = suggestion(name, get_args(MetricName))
        raise ValueError(f"there is no metric {typed!r}. {nearest} {HOW_TO_NAME_A_COLUMN}")
    return name
