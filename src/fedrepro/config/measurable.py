"""Gives a study its default metric, and refuses a metric that its runs cannot be judged by."""

from fedrepro.columns import OUR_COLUMNS
from fedrepro.config.metric import NO_MEASURES, ColumnMetric
from fedrepro.config.problems import PosedProblem
from fedrepro.config.sections import Study
from fedrepro.config.variants import Variant, has_rounds
from fedrepro.errors import InputError, suggestion, within

UNTUNABLE = {
    "loss": "it is measured on the test set alone",
    "pseudo_precision": "it is measured with the labels that are hidden",
}
"""These columns may not choose a sweep's value, each for the reason that is given."""


def with_default_metric(study: Study, variants: list[Variant]) -> Study:
    """Default to `client_accuracy` where the global model's would misjudge personal models."""
    is_personal = any(variant.method.has_personal_models for variant in variants)
    if is_personal and "metric" not in study.stated:
        return study.model_copy(update={"metric": "client_accuracy"})
    return study


def check_metric(study: Study, problems: list[PosedProblem], baseline: list[str]) -> None:
    """Refuse a metric that the runs cannot be judged by. `baseline` has the baseline's labels."""
    with within("metric"):
        if isinstance(study.metric, ColumnMetric):
            check_recorded(study.metric.column, problems)
            check_tunable(study.metric.column, problems)
        elif study.metric == "rounds_to_target":
            check_rounds_to_target(study, problems, baseline)


def check_rounds_to_target(study: Study, problems: list[PosedProblem], baseline: list[str]) -> None:
    if study.target is None:
        raise InputError("rounds_to_target needs a `target`.")
    for problem in problems:
        for variant in problem.variants:
            is_needed = variant.label in baseline or problem.is_tuned(variant)
            if is_needed and not has_rounds(variant.method):
                raise InputError(
                    f"{variant.label} ends with its warm-up, so it has no rounds to target. "
                    "It can be neither the baseline nor tuned by them."
                )


def check_recorded(column: str, problems: list[PosedProblem]) -> None:
    """Refuse a column that no run will have.

    Only training shows what a user's code counts, so a study with such code may name any column.
    """
    if column not in OUR_COLUMNS and not any(problem.has_own_code for problem in problems):
        nearest = suggestion(column, OUR_COLUMNS.difference(NO_MEASURES))
        raise InputError(
            f"no built-in method records '{column}', and the study has no code of yours that "
            f"could count it. {nearest}"
        )
    is_of_validation = column in OUR_COLUMNS and column.startswith("validation_")
    if is_of_validation and not all(problem.has_validation for problem in problems):
        raise InputError(f"'{column}' needs a validation split. Set `validation`.")


def check_tunable(column: str, problems: list[PosedProblem]) -> None:
    """Refuse to tune a sweep by a column that is measured on data which no method may see."""
    for problem in problems:
        tuned = [variant for variant in problem.variants if problem.is_tuned(variant)]
        if tuned and column in UNTUNABLE:
            raise InputError(
                f"'{column}' cannot tune the sweep of {tuned[0].title}, as {UNTUNABLE[column]}. "
                "Choose another metric, or list just one value."
            )
