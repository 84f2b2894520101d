"""Makes the tables of the last model's results for each class, each site and each client.

Each starts from a frame of `measurements`, with a row for each method, seed and class or site,
and takes the mean over the seeds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fedrepro.analysis.client_accuracy import client_accuracies
from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.scores import ALL, Scores
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import notes, phrases
from fedrepro.analysis.tables.cells import marks_of
from fedrepro.analysis.tables.table import Table
from fedrepro.analysis.text import counted, number, sentences
from fedrepro.data.summary import NO_SITE

Measurement = dict[Any, Any]
"""A measurement is one row of a frame, with its cells by column."""


class ScoreFormat(NamedTuple):
    """A score is shown under a heading, times a scale, with so many decimals."""

    heading: str
    scale: int = 100
    digits: int = 1


SCORE_FORMATS = {
    "accuracy": ScoreFormat("Accuracy (%)"),
    "recall": ScoreFormat("Recall (%)"),
    "precision": ScoreFormat("Precision (%)"),
    "auc": ScoreFormat("AUC", scale=1, digits=3),
    "mean": ScoreFormat("Mean (%)"),
    "lowest": ScoreFormat("Lowest (%)"),
    "median": ScoreFormat("Median (%)"),
    "highest": ScoreFormat("Highest (%)"),
    "spread": ScoreFormat("Spread (points)"),
}
CLASS_NOTE = (
    "AUC is that of a class against the rest. A class that is never predicted has precision 0."
)
SITE_NOTE = "Recall, precision and AUC are means over the classes that a site has."


@dataclass(frozen=True)
class Scoring:
    """A scoring is one run's scores on one site's test images, or on all of them."""

    variant: VariantResults
    site: str
    scores: Scores


def by_class(study: StudyResults) -> Table | None:
    whole = [scoring for scoring in scorings_of(study) if scoring.site == ALL]
    measurements = measure(whole, class_scores)
    if measurements.empty:
        return None
    table = mean_table(study, "by class", measurements, ["Class"], CLASS_NOTE)
    return replace(table, marks=marks_of(study, tests_global_model=True))


def by_site_and_class(study: StudyResults) -> Table | None:
    measurements = measure(site_scorings_of(study), class_scores)
    if measurements.empty:
        return None
    with_images = measurements[measurements["images"] > 0]
    legend = sentences(CLASS_NOTE, note_on_site_models(study))
    return mean_table(study, "by site and class", with_images, ["Site", "Class"], legend)


def by_site(study: StudyResults) -> Table | None:
    measurements = measure(site_scorings_of(study), overall_scores)
    if measurements.empty:
        return None
    legend = sentences(SITE_NOTE, note_on_site_models(study))
    return mean_table(study, "by site", measurements, ["Site"], legend)


def worst_site(study: StudyResults) -> Table | None:
    measurements = measure(site_scorings_of(study), overall_scores)
    if measurements.empty:
        return None
    worst = of_worst_sites(measurements)
    if worst.empty:
        return None
    legend = sentences(
        "The site with the lowest mean accuracy, however few its images.",
        SITE_NOTE,
        note_on_site_models(study),
    )
    return mean_table(study, "worst site", worst, ["Site"], legend)


def by_client(study: StudyResults) -> Table | None:
    measurements = []
    for variant in chosen_variants(study):
        for seed in variant["client_accuracy"].index:
            measurements.append({"Method": variant.label} | client_statistics(variant, seed))
    if not measurements:
        return None
    legend = f"{notes.on_client_accuracy(study)} Spread is the standard deviation over clients."
    return mean_table(study, "by client", pd.DataFrame(measurements), [], legend)


def confusion(study: StudyResults) -> Table | None:
    """Tabulate the test images of each class, by the class that the model took them for."""
    counts = measure(scorings_of(study), confusion_counts)
    if counts.empty:
        return None
    has_sites = any(variant.data.test_sites for variant in study.variants)
    keys = ["Method", "Site", "Class"] if has_sites else ["Method", "Class"]
    counts = counts.replace({"Site": {ALL: "(all)"}})
    means = counts.groupby(keys, sort=False).mean(numeric_only=True)
    means = means[means.any(axis=1)]  # A site may have no image of some class.
    legend = "The test images of each class, by what they were taken for. Means over seeds."
    if has_sites and phrases.personal_methods(study):
        legend += f" {note_on_site_models(study)}"
        legend += " So is the whole test set, which is listed as (all)."
    table = table_of(study, "confusion", means.map(number), means, legend)
    return replace(table, marks=marks_of(study, tests_global_model=not has_sites))


def scorings_of(study: StudyResults) -> list[Scoring]:
    """Return the scorings of each finished run, on the whole test set and on each site."""
    scorings = []
    for variant in chosen_variants(study):
        for scores_by_site in variant.scores.values():
            for site, scores in scores_by_site.items():
                scorings.append(Scoring(variant, site, scores))
    return scorings


def site_scorings_of(study: StudyResults) -> list[Scoring]:
    return [scoring for scoring in scorings_of(study) if scoring.site != ALL]


def measure(
    scorings: list[Scoring], measurements_of: Callable[[Scoring], list[Measurement]]
) -> pd.DataFrame:
    """Return the measurements of all scorings, each with its method and its site."""
    rows = []
    for scoring in scorings:
        for measurement in measurements_of(scoring):
            rows.append(measurement | {"Method": scoring.variant.label, "Site": scoring.site})
    return pd.DataFrame(rows)


def class_scores(scoring: Scoring) -> list[Measurement]:
    return scoring.scores.by_class().assign(Class=scoring.variant.classes).to_dict("records")


def overall_scores(scoring: Scoring) -> list[Measurement]:
    return [scoring.scores.overall().to_dict()]


def confusion_counts(scoring: Scoring) -> list[Measurement]:
    """Return a measurement for each true class, with a column for each predicted one."""
    classes = scoring.variant.classes
    headings = [f"As {name}" for name in classes]
    measurements = []
    for name, counts in zip(classes, scoring.scores.confusion, strict=True):
        predicted = dict(zip(headings, counts, strict=True))
        measurements.append(predicted | {"Class": name})
    return measurements


def client_statistics(variant: VariantResults, seed: int) -> Measurement:
    """Describe how the accuracy of one run varies over its clients."""
    accuracies = client_accuracies(
        variant.arrays(seed),
        variant.scores.get(seed, {}),
        list(variant.data.test_sites),
        variant.entry.has_personal_models,
    )
    return {
        "mean": accuracies.mean(),
        "lowest": accuracies.min(),
        "median": np.median(accuracies),
        "highest": accuracies.max(),
        "spread": accuracies.std(),
    }


def of_worst_sites(measurements: pd.DataFrame) -> pd.DataFrame:
    """Keep, for each method, the measurements of the site with the lowest mean accuracy."""
    of_named_sites = measurements[measurements["Site"] != NO_SITE]
    means = of_named_sites.groupby(["Method", "Site"], sort=False)["accuracy"].mean()
    worst = means.groupby("Method", sort=False).idxmin()
    is_worst = measurements.set_index(["Method", "Site"]).index.isin(worst)
    return measurements[is_worst]


def mean_table(
    study: StudyResults, subject: str, measurements: pd.DataFrame, keys: list[str], legend: str
) -> Table:
    """Tabulate each score's mean over seeds, for each method and each value of `keys`."""
    groups = measurements.groupby(["Method", *keys], sort=False)
    numbers = pd.DataFrame()
    cells = pd.DataFrame()
    if "images" in measurements:
        numbers["Images"] = groups["images"].first().astype(int)
        cells["Images"] = numbers["Images"].map("{:,}".format)
    for score, (heading, scale, digits) in SCORE_FORMATS.items():
        if score not in measurements:
            continue
        means = scale * groups[score].mean()
        deviations = scale * groups[score].std()
        numbers[heading] = means
        numbers[f"{heading} SD"] = deviations
        cells[heading] = spread_cells(means, deviations, digits)
    numbers["Seeds"] = groups.size()
    cells["Seeds"] = groups.size()
    return table_of(study, subject, cells, numbers, sentences(notes.SPREAD, legend))


def spread_cells(
    means: "pd.Series[float]", deviations: "pd.Series[float]", digits: int
) -> "pd.Series[str]":
    """Write each mean ± its standard deviation. A single seed has no deviation."""
    cells = []
    for mean, deviation in zip(means, deviations, strict=True):
        cell = number(mean, digits)
        if not np.isnan(deviation):
            cell += f" ± {number(deviation, digits)}"
        cells.append(cell)
    return pd.Series(cells, means.index)


def table_of(
    study: StudyResults, subject: str, cells: pd.DataFrame, numbers: pd.DataFrame, legend: str
) -> Table:
    """Make a table of two frames. The levels of their index become its first columns."""
    text = cells.reset_index().astype(str)
    return Table(
        title=phrases.title(study, subject),
        header=list(text.columns),
        rows=text.to_numpy().tolist(),
        caveat=study.caveat,
        legend=sentences(
            legend, "All is at the last round of the finished runs.", note_on_unscored_runs(study)
        ),
        text_columns=range(cells.index.nlevels),
        numbers=numbers.reset_index(),
        marks=marks_of(study, tests_global_model=False),
    )


def note_on_site_models(study: StudyResults) -> str:
    """Say which model a site is scored with, if some method has personal models."""
    methods = phrases.personal_methods(study)
    if not methods:
        return ""
    return (
        f"For {methods}, each site is scored with its personal model. A site that has no client is "
        "scored with the global model."
    )


def note_on_unscored_runs(study: StudyResults) -> str:
    """Say which finished runs these tables leave out, as they have no scores.

    Scores are made from the cache, and a site's are made again when its images change.
    """
    variants = chosen_variants(study)
    runs = []
    for variant in variants:
        seeds = unscored_seeds(variant)
        if seeds:
            runs.append(f"{counted(len(seeds), 'run')} of {variant.label}")
    if not runs:
        return ""
    has_sites = any(variant.data.test_sites for variant in variants)
    parts = "class or site" if has_sites else "class"
    return (
        f"Results by {parts} are missing for {'; '.join(runs)}, as no cache here has the weights."
    )


def unscored_seeds(variant: VariantResults) -> list[int]:
    """Return the finished seeds that lack the scores of the whole test set, or of some site."""
    expected = 1 + len(variant.data.test_sites)
    finished = variant.seeds("finished")
    return [seed for seed in finished if len(variant.scores.get(seed, {})) < expected]
