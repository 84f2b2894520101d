"""Methods against a study's baseline, and ranked across studies."""

from dataclasses import dataclass

import pandas as pd

from fedrepro.analysis.statistics import Interval, holm, paired_p, ranks, t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults


@dataclass(frozen=True)
class Difference:
    """A method less the baseline, over the seeds at which both have ended."""

    label: str
    variant: VariantResults | None
    """None for a sweep that cannot be tuned yet."""
    tried: int
    estimate: Interval
    wins: int
    p: float
    holm_p: float


def differences(study: StudyResults) -> list[Difference]:
    if study.baseline is None:
        return []
    metric, entrants = study.metric, dict(study.entrants)
    baseline = study.outcomes(entrants.pop(study.baseline))
    paired = [(study.outcomes(each) - baseline).dropna() for each in entrants.values()]
    ps = [paired_p(each, metric.resolution) for each in paired]
    return [
        Difference(
            variant.label if variant else name,
            variant,
            len(study.entry.tuned.get(name, [name])),
            t_interval(gaps),
            int((metric.sign * gaps > metric.resolution).sum()),
            p,
            corrected,
        )
        for (name, variant), gaps, p, corrected in zip(
            entrants.items(), paired, ps, holm(ps), strict=True
        )
    ]


def mean_ranks(studies: list[StudyResults]) -> "pd.Series[float]":
    """1 is best, and ties share. Only methods with a result in every study are ranked."""
    means = [
        {name: each.metric.sign * each.outcomes(v).mean() for name, v in each.entrants.items()}
        for each in studies
    ]
    table = pd.DataFrame(means, dtype=float).T
    ranked = table.dropna() if len(table.dropna()) > 1 else table.iloc[:0]
    columns = {i: ranks(ranked[i], each.metric.resolution) for i, each in enumerate(studies)}
    return pd.DataFrame(columns, ranked.index).mean(axis=1).reindex(table.index)
