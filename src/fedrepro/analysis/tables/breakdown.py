"""The last model's results for each class, each site and each client."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from fedrepro.analysis.scores import ALL, Scores
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Table
from fedrepro.analysis.tables.study import SPREAD
from fedrepro.analysis.text import counted, number
from fedrepro.data.summary import NO_SITE

MEASURES = {
    "accuracy": ("Accuracy (%)", 100, 1),
    "recall": ("Recall (%)", 100, 1),
    "precision": ("Precision (%)", 100, 1),
    "auc": ("AUC", 1, 3),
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


def breakdown_tables(study: StudyResults) -> list[Table]:
    classes = gathered(study, lambda v, _, s: s.by_class().assign(Class=v.classes))
    if classes.empty:
        return []
    whole, of_sites = classes[classes["Site"] == ALL], classes[classes["Site"] != ALL]
    tables = [summary(study, "by-class", whole, ["Class"], BY_CLASS), confusion_table(study)]
    if len(of_sites):
        sites = gathered(study, lambda _, __, scores: scores.overall().to_frame().T)
        sites = sites[sites["Site"] != ALL]
        lowest = "The site with the lowest mean accuracy, however few its images."
        tables += [
            summary(study, "worst-site", worst(sites), ["Site"], f"{lowest} {MACRO}"),
            summary(study, "by-site", sites, ["Site"], MACRO),
            summary(study, "by-site-and-class", of_sites, ["Site", "Class"], BY_CLASS),
        ]
    if study.entry.has_simulated_clients:
        clients = gathered(study, over_clients)
        legend = (
            "A client's accuracy is the test recall of each class, weighted by that client's mix "
            "of classes. Spread is the standard deviation over clients."
        )
        tables.append(summary(study, "by-client", clients[clients["Site"] == ALL], [], legend))
    return tables


def left_out(study: StudyResults) -> str:
    """Scores are made from the cache, and a site's are made again when its images change."""
    wanted = 1 + len(study.entry.test_sites)
    counts = {
        each.label: sum(len(each.scores.get(seed, ())) < wanted for seed in each.seeds("finished"))
        for each in filter(None, study.entrants.values())
    }
    runs = "; ".join(
        f"{counted(count, 'run')} of {name}" for name, count in counts.items() if count
    )
    what = "class or site" if study.entry.test_sites else "class"
    return runs and f"Results by {what} are missing for {runs}, as no cache here has the weights."


def gathered(
    study: StudyResults, rows: Callable[[VariantResults, int, Scores], pd.DataFrame]
) -> pd.DataFrame:
    """The rows for each method, seed and site."""
    frames = [
        rows(variant, seed, scores).assign(Method=variant.label, Site=site)
        for variant in filter(None, study.entrants.values())
        for seed, by_site in variant.scores.items()
        for site, scores in by_site.items()
    ]
    return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()


def worst(sites: pd.DataFrame) -> pd.DataFrame:
    means = (
        sites[sites["Site"] != NO_SITE].groupby(["Method", "Site"], sort=False)["accuracy"].mean()
    )
    lowest = means.groupby("Method", sort=False).idxmin()
    return sites[sites.set_index(["Method", "Site"]).index.isin(lowest)]


def over_clients(variant: VariantResults, seed: int, scores: Scores) -> pd.DataFrame:
    each = pd.Series(scores.by_client(variant.arrays(seed)["class_counts"]))
    row = {"lowest": each.min(), "median": each.median(), "highest": each.max()}
    return pd.DataFrame([row | {"spread": each.std(ddof=0)}])


def summary(
    study: StudyResults, kind: str, rows: pd.DataFrame, keys: list[str], legend: str
) -> Table:
    """A mean over seeds for each method and value of `keys`."""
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
    return from_frames(study, kind, cells, numbers, f"{SPREAD} {legend}")


def confusion_table(study: StudyResults) -> Table:
    def rows(variant: VariantResults, _: int, scores: Scores) -> pd.DataFrame:
        headings = [f"As {name}" for name in variant.classes]
        return pd.DataFrame(scores.confusion, columns=headings).assign(Class=variant.classes)

    counts = gathered(study, rows).replace({"Site": {ALL: "(all)"}})
    keys = ["Method", "Site", "Class"] if study.entry.test_sites else ["Method", "Class"]
    means = counts.groupby(keys, sort=False).mean(numeric_only=True)
    means = means[means.any(axis=1)]
    legend = "The test images of each class, by what they were taken for. Means over seeds."
    return from_frames(study, "confusion", means.map(number), means, legend)


def from_frames(
    study: StudyResults, kind: str, cells: pd.DataFrame, numbers: pd.DataFrame, legend: str
) -> Table:
    text = cells.reset_index().astype(str)
    return Table(
        f"{study.slug}_{kind}",
        f"{study.name}: {kind.replace('-', ' ')} ({study.description})",
        list(text.columns),
        text.to_numpy().tolist(),
        study.caveat,
        f"{legend} All is at the last round of the finished runs. {left_out(study)}".strip(),
        text_columns=range(cells.index.nlevels),
        numbers=numbers.reset_index(),
        adapted=study.adapted,
    )
