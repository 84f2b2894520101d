"""What the templates may quote from the joint report.

A method is named by its label, and a metric by its name in `METRICS`. Accuracies are in per cent.
"""

from pathlib import Path

import pandas as pd

from fedrepro import load_results
from fedrepro.analysis import metrics, papers
from fedrepro.analysis.claims import judge_claims
from fedrepro.analysis.claims.cbafed import published_gain
from fedrepro.analysis.claims.judgement import Evidence, Judgement
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.statistics import Interval, distance_from_gaussian, speed_up, t_interval
from fedrepro.analysis.study_results import StudyResults, results_by_study
from fedrepro.declarations import ARRAYS

METRICS = {
    "last round": metrics.ACCURACY,
    "last tenth": metrics.LAST_TENTH,
    "all rounds": metrics.MEAN_ACCURACY,
    "first 100 rounds": metrics.EARLY_ACCURACY,
    "first touch": metrics.ROUNDS_TO_TARGET,
    "steady count": metrics.STEADY_ROUNDS,
}
PAPERS_ROWS = {
    "Central": papers.CENTRAL,
    "FedAvg lower bound": papers.LOWER,
    **{row.name: row for row in papers.METHODS},
}


class Study:
    """One study of the joint report, with the verdicts that it has a part in."""

    def __init__(self, results: StudyResults, judgements: list[Judgement]) -> None:
        self.results = results
        self.judgements = judgements
        self.variants = {variant.label: variant for variant in results.variants}
        self.settings = results.entry.settings
        self.seeds = len({run.seed for run in results.entry.runs})

    def outcomes(self, label: str, metric: str = "last round") -> "pd.Series[float]":
        """Return a method's result at each seed."""
        return self.variants[label].outcomes(METRICS[metric])

    def mean(self, label: str, metric: str = "last round") -> float:
        return float(self.outcomes(label, metric).mean())

    def published(self, label: str) -> float:
        """Return the paper's accuracy for this method and data, even if this study is reduced."""
        study = self.results.entry
        row = PAPERS_ROWS[label]
        return papers.printed_accuracy(study.experiment, study.paper_dataset, row)

    def gains(self, label: str, rival: str, metric: str = "last round") -> "pd.Series[float]":
        """Return by how much a method is better than its rival at each seed."""
        pair = [self.variants[label], self.variants[rival]]
        return Comparison.among(pair, METRICS[metric]).gains(*pair)

    def gain(self, label: str, rival: str, metric: str = "last round") -> Interval:
        return t_interval(self.gains(label, rival, metric))

    def gain_over_rounds(self, label: str, rival: str, phase: str, first: int) -> Interval:
        """Return the gain in mean accuracy over every round of a phase from `first` on."""
        ours = self.curves(label, phase).loc[first:].mean()
        theirs = self.curves(rival, phase).loc[first:].mean()
        return t_interval(ours - theirs)

    def speed_up(self, label: str, rival: str, metric: str) -> float:
        """Return how many per cent more rounds the rival takes."""
        return 100 * speed_up(self.outcomes(rival, metric), self.outcomes(label, metric)).mean

    def best(self, labels: list[str], metric: str = "last round") -> str:
        """Return the one of these methods that has the best mean."""
        variants = [self.variants[label] for label in labels]
        return Comparison.among(variants, METRICS[metric]).best_first[0].label

    def curves(self, label: str, phase: str = "train", column: str = "accuracy") -> pd.DataFrame:
        """Return a column of rounds.csv in per cent, as rounds × seeds."""
        return 100 * self.variants[label].curves(phase, column)

    def distances_from_gaussian(self, label: str) -> list[float]:
        """Return how far the changes in the losses are from a Gaussian, at each seed."""
        name = ARRAYS["loss changes"]
        by_seed = self.variants[label].arrays_by_seed(name)
        return [distance_from_gaussian(arrays[name]) for _, arrays in by_seed]

    def evidence(self, statement: str) -> Evidence:
        """Return what this study found of the one claim that begins with these words."""
        claimed = [j for j in self.judgements if j.claim.statement.startswith(statement)]
        [judgement] = claimed
        [evidence] = [e for e in judgement.evidence if e.study is self.results]
        return evidence

    def verdict(self, statement: str) -> str:
        return self.evidence(statement).assessment.direction


class JointReport:
    """The report over all that is published, read from its results folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.results = load_results(folder)
        self.studies = {study.name: study for study in results_by_study(self.results)}
        self.judgements = judge_claims(list(self.studies.values()))

    def study(self, name: str) -> Study:
        return Study(self.studies[name], self.judgements)

    def table(self, name: str) -> pd.DataFrame:
        """Return the cells of one of the report's tables as text, indexed by its first column."""
        table = pd.read_csv(self.folder / "tables" / f"{name}.csv", dtype=str, index_col=0)
        return table.rename(index=lambda label: label.removesuffix(" †"))

    def published_gain(self, dataset: str) -> float:
        """Return CBAFed's gain over the lower bound in its paper's Table 1."""
        return published_gain(papers.TABLE_1.experiment, dataset, papers.CBAFED, papers.LOWER)

    @property
    def open_questions(self) -> dict[str, str]:
        """The title of each configuration that has runs missing, by the name of its file."""
        return {missing.source: missing.title for missing in self.results.manifest.outstanding}

    def verdicts(self, judgement: Judgement, reduced: bool) -> dict[str, list[str]]:
        """Return the settings that gave each verdict, in reduced studies or in the others."""
        settings: dict[str, set[str]] = {}
        for evidence in judgement.evidence:
            if evidence.reduced == reduced:
                settings.setdefault(evidence.assessment.direction, set()).add(evidence.setting)
        return {verdict: sorted(names) for verdict, names in settings.items()}
