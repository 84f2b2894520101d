"""Makes the cells that several tables share, and the marks beside their labels."""

from fedrepro.analysis.comparison import shown_values
from fedrepro.analysis.metrics import ROUNDS_TO_TARGET, STEPS, Metric
from fedrepro.analysis.names import settings_text
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables.table import Mark
from fedrepro.analysis.text import MISSING, spread

GRID_UNFINISHED = "Its grid is unfinished"
NOT_RECORDED = "not recorded"


def mean_cell(variant: VariantResults | None, metric: Metric) -> str:
    """Return the mean over seeds ± the standard deviation, or say that it was not recorded."""
    if variant and variant.seeds_lacking(metric):
        return NOT_RECORDED
    return spread(shown_values(variant, metric), digits=metric.digits)


def reached_cell(variant: VariantResults, metric: Metric = ROUNDS_TO_TARGET) -> str:
    """Say how many of a variant's ended runs got to the target, such as `2 of 3`."""
    reached = variant[metric.reached]
    if reached.empty:
        return MISSING
    return f"{reached.sum():.0f} of {len(reached)}"


def mean_and_reached_cell(variant: VariantResults | None, metric: Metric) -> str:
    """Return the mean. If it counts any censored run, say too how many reached the target."""
    cell = mean_cell(variant, metric)
    if not (variant and metric.reached) or cell == MISSING or variant[metric.reached].all():
        return cell
    return f"{cell} ({reached_cell(variant, metric)} reached)"


def with_unfinished_runs(variant: VariantResults, cell: str) -> str:
    """Add to a cell which of the variant's runs have diverged, have failed or are pending."""
    parts = [part for part in (cell, variant.unfinished_text) if part not in ("", MISSING)]
    return "; ".join(parts) or MISSING


def mean_steps(variant: VariantResults | None) -> float:
    """Return the training steps of one round, as a mean over seeds. It is NaN if unknown."""
    return float(shown_values(variant, STEPS).mean())


def marks_of(study: StudyResults, tests_global_model: bool) -> dict[str, Mark]:
    """Return the mark of each of a study's labels."""
    marks = {}
    for variant in study.variants:
        marks[variant.label] = Mark(
            overrides=settings_text(variant.entry.overrides),
            adapted=variant.entry.adapted,
            hides_personal_models=tests_global_model and variant.entry.has_personal_models,
        )
    return marks
