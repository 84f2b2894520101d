"""Chooses a sweep's value on the validation split."""

from dataclasses import dataclass
from functools import cached_property

from fedrepro.analysis.metrics import ACCURACY, Metric
from fedrepro.analysis.statistics import highest
from fedrepro.analysis.study_results import VariantResults


@dataclass(frozen=True, eq=False)
class Tuning:
    """A tuning chooses among the values of one sweep, without a look at the test set."""

    grid: list[VariantResults]
    """The grid has a variant for each value of the sweep."""
    study_metric: Metric

    @cached_property
    def metric(self) -> Metric:
        """Tuning uses the study's metric, or accuracy if a run has no validation value of that."""
        is_recorded = all(variant.is_validated(self.study_metric) for variant in self.grid)
        return self.study_metric if is_recorded else ACCURACY

    @cached_property
    def chosen(self) -> VariantResults | None:
        """The value with the best mean is chosen, once all of the grid's runs have ended.

        A tie goes to the better accuracy and then to the lower key, so the order has no say.
        """
        if not all(variant.has_ended for variant in self.grid):
            return None
        best = self.grid
        for metric in (self.metric, ACCURACY):
            means = {
                variant: metric.sign * variant.validation_outcomes(metric).mean()
                for variant in best
            }
            leaders = highest(means, metric.resolution)
            if leaders:
                best = leaders
        return min(best, key=lambda variant: variant.runs["key"].iloc[0])
