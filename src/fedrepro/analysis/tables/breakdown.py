"""The last model's results for each class, each site and each client."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fedrepro.analysis.clients import client_accuracies
from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.scores import ALL, Scores
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables import words
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.text import counted, number, sentences
from fedrepro.data.summary import NO_SITE

Record = dict[Any, Any]
Rows = Callable[[VariantResults, int, Scores], list[Record]]

MEASURES = {
    "accuracy": ("Accuracy (%)", 100, 1),
    "recall": ("Recall (%)", 100, 1),
    "precision": ("Precision (%)", 100, 1),
    "auc": ("AUC", 1, 3),
    "mean": ("Mean (%)", 100, 1),
    "lowest": ("Lowest (%)", 100, 1),
    "median": ("Median (%)", 100, 1),
    "highest": ("Highest (%)", 100, 1),
    "spread": ("Spread (points)", 100, 1),
}
"""Each one's heading, scale and digits."""
BY_CLASS = (
    "AUC is that of a class against the rest. A class that is never predicted has precision 0."
)
MACRO = "Recall, precision and AUC are means over the classes that a site has."


def by_class(study: StudyResults) -> Table | None:
    rows = gathered(study, class_rows, by_site=False)
    table = summary(study, "by class", rows, ["Class"], BY_CLASS)
    return table and replace(table, marks=words.marks_of(study, tests_global_model=True))


def by_site_and_class(study: StudyResults) -> Table | None:
    rows = gathered(study, class_rows, by_site=True)
    legend = sentences(BY_CLASS, site_model_words(study))
    return summary(study, "by site and class", rows, ["Site", "Class"], legend)


def by_site(study: StudyResults) -> Table | None:
    rows = gathered(study, site_rows, by_site=True)
    return summary(study, "by site", rows, ["Site"], sentences(MACRO, site_model_words(study)))


def worst_site(study: StudyResults) -> Table | None:
    sites = gathered(study, site_rows, by_site=True)
    if sites.empty:
        return None
    lowest = "The site with the lowest mean accuracy, however few its images."
    legend = sentences(lowest, MACRO, site_model_words(study))
    return summary(study, "worst site", worst(sites), ["Site"], legend)


def by_client(study: StudyResults) -> Table | None:
    rows = []
    for variant in chosen_variants(study):
        for seed in variant["client_accuracy"].index:
            rows.append({"Method": variant.label} | over_clients(variant, seed))
    legend = f"{words.client_words(study)} Spread is the standard deviation over clients."
    return summary(study, "by client", pd.DataFrame(rows), [], legend)


def site_model_words(study: StudyResults) -> str:
    labels = words.personal_labels(study)
    if not labels:
        return ""
    return (
        f"For {labels}, each site is scored with its personal model. A site that has no client is "
        "scored with the global model."
    )


def left_out(study: StudyResults) -> str:
    """Scores are made from the cache, and a site's are made again when its images change."""
    lacking, what = [], "class"
    for variant in chosen_variants(study):
        wanted = 1 + len(variant.data.test_sites)
        count = sum(len(variant.scores.get(s, ())) < wanted for s in variant.seeds("finished"))
        if count:
            lacking.append(f"{counted(count, 'run')} of {variant.label}")
        if variant.data.test_sites:
            what = "class or site"
    if not lacking:
        return ""
    return (
        f"Results by {what} are missing for {'; '.join(lacking)}, as no cache here has the weights."
    )


def gathered(study: StudyResults, rows: Rows, by_site: bool | None) -> pd.DataFrame:
    """Return the rows of each method and seed: for each site, for the whole test set, or both."""
    found = [
        row | {"Method": variant.label, "Site": site}
        for variant in chosen_variants(study)
        for seed, sites in variant.scores.items()
        for site, scores in sites.items()
        if by_site in (None, site != ALL)
        for row in rows(variant, seed, scores)
    ]
    return pd.DataFrame(found)


def class_rows(variant: VariantResults, seed: int, scores: Scores) -> list[Record]:
    return scores.by_class().assign(Class=variant.classes).to_dict("records")


def site_rows(variant: VariantResults, seed: int, scores: Scores) -> list[Record]:
    return [scores.overall().to_dict()]


def worst(sites: pd.DataFrame) -> pd.DataFrame:
    means = (
        sites[sites["Site"] != NO_SITE].groupby(["Method", "Site"], sort=False)["accuracy"].mean()
    )
    lowest = means.groupby("Method", sort=False).idxmin()
    return sites[sites.set_index(["Method", "Site"]).index.isin(lowest)]


def over_clients(variant: VariantResults, seed: int) -> Record:
    clients = client_accuracies(
        variant.arrays(seed),
        variant.scores.get(seed, {}),
        list(variant.data.test_sites),
        variant.entry.has_personal_models,
    )
    return {
        "mean": clients.mean(),
        "lowest": clients.min(),
        "median": np.median(clients),
        "highest": clients.max(),
        "spread": clients.std(),
    }


def summary(
    study: StudyResults, title: str, rows: pd.DataFrame, keys: list[str], legend: str
) -> Table | None:
    """Tabulate a mean over seeds for each method and value of `keys`."""
    if rows.empty:
        return None
    groups = (rows[rows["images"] > 0] if "Class" in keys[1:] else rows).groupby(
        ["Method", *keys], sort=False
    )
    counts = {"Images": groups["images"].first().astype(int)} if "images" in rows else {}
    numbers, cells = pd.DataFrame(counts), pd.DataFrame(counts).map("{:,}".format)
    for name in (each for each in MEASURES if each in rows):
        heading, scale, digits = MEASURES[name]
        means, deviations = scale * groups[name].mean(), scale * groups[name].std()
        numbers[heading], numbers[f"{heading} SD"] = means, deviations
        cells[heading] = pd.Series(
            [
                number(mean, digits) + ("" if np.isnan(sd) else f" ± {number(sd, digits)}")
                for mean, sd in zip(means, deviations, strict=True)
            ],
            means.index,
        )
    numbers["Seeds"] = cells["Seeds"] = groups.size()
    return from_frames(study, title, cells, numbers, f"{words.SPREAD} {legend}")


def confusion_rows(variant: VariantResults, seed: int, scores: Scores) -> list[Record]:
    headings = [f"As {name}" for name in variant.classes]
    return [
        {**dict(zip(headings, counts, strict=True)), "Class": name}
        for name, counts in zip(variant.classes, scores.confusion, strict=True)
    ]


def confusion(study: StudyResults) -> Table | None:
    counts = gathered(study, confusion_rows, by_site=None)
    if counts.empty:
        return None
    has_sites = any(variant.data.test_sites for variant in study.variants)
    keys = ["Method", "Site", "Class"] if has_sites else ["Method", "Class"]
    counts = counts.replace({"Site": {ALL: "(all)"}})
    means = counts.groupby(keys, sort=False).mean(numeric_only=True)
    means = means[means.any(axis=1)]
    legend = "The test images of each class, by what they were taken for. Means over seeds."
    if has_sites and words.personal_labels(study):
        legend += f" {site_model_words(study)} So is the whole test set, which is listed as (all)."
    table = from_frames(study, "confusion", means.map(number), means, legend)
    return replace(table, marks=words.marks_of(study, tests_global_model=not has_sites))


def from_frames(
    study: StudyResults, title: str, cells: pd.DataFrame, numbers: pd.DataFrame, legend: str
) -> Table:
    text = cells.reset_index().astype(str)
    return Table(
        f"{study.name}: {title} ({study.description})",
        list(text.columns),
        text.to_numpy().tolist(),
        study.caveat,
        f"{legend} All is at the last round of the finished runs. {left_out(study)}".strip(),
        text_columns=range(cells.index.nlevels),
        numbers=numbers.reset_index(),
        marks=words.marks_of(study, tests_global_model=False),
    )
