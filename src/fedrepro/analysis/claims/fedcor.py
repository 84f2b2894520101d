"""States FedCor's claims, and how each is judged."""

from collections.abc import Callable, Sequence
from itertools import product
from math import ceil, sqrt
from statistics import median_low

import pandas as pd

from fedrepro.analysis import metrics, papers, statistics, text
from fedrepro.analysis.claims import toy
from fedrepro.analysis.claims.judgement import Case, Claim, Judge
from fedrepro.analysis.claims.questions import (
    COUNTED_AGAINST,
    DIVERGED_FALL_RULE,
    assess_against_published,
    assess_gains,
    compared_by,
    gain_in_steadiness,
    needing,
    with_diverged_runs,
)
from fedrepro.analysis.claims.speed_up import is_faster, published_speed_ups
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.papers import DATASETS, FEDCOR, FEDCOR_DATA, FEDCORS_RIVALS, PARTITIONS
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.verdicts import Assessment, Gain, verdict
from fedrepro.declarations import ARRAYS

REFIT_COST = 2  # points of accuracy
CENTRAL_SHORTFALL = 1  # point of accuracy

# Of Gaussian samples of this size, 99 % lie close to a Gaussian. Uniform ones lie at about 0.067.
USUAL_SAMPLE_SIZE = 1000
CLOSE = 0.033
FAR = 0.05
LARGEST_DISTANCE = 1

TOY = Case("Our toy case", presets=[], judge=lambda study: None)
"""No study tests this case. `assess_toy_case` does."""


@compared_by(metrics.MEAN_FALL, needing(*papers.SELECTORS), COUNTED_AGAINST)
def is_steadier(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether FedCor's accuracy falls less between tests than each rival's."""
    gains = [
        gain_in_steadiness(study, FEDCOR, rival, comparison.outcomes) for rival in FEDCORS_RIVALS
    ]
    return assess_gains(gains, "points less fall", digits=2)


def refit_sweep(study: StudyResults) -> list[VariantResults]:
    return papers.sweep_of(study, "refit_every", FEDCOR.method)


@compared_by(metrics.MEAN_ACCURACY, refit_sweep)
def rare_refits_cost_little(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge what each period between refits costs, if it is longer than the default."""
    periods = {variant: variant.entry.sweep["refit_every"] for variant in comparison.variants}
    refitted = [variant for variant, period in periods.items() if period != "never"]
    unchanged = [variant for variant in refitted if not variant.entry.changes]
    if not unchanged:
        return None
    default = unchanged[0]
    gains = []
    for variant in refitted:
        if periods[variant] > periods[default]:
            change = t_interval(comparison.gains(variant, default))
            gains.append(Gain(f"at Δt = {periods[variant]}", change, needed=-REFIT_COST))
    return assess_gains(gains, "points")


def embedding_shares(variant: VariantResults) -> pd.DataFrame:
    """Return, by seed and in per cent, how often the nearest embedding has a client's main label.

    The column `nearest` has what was measured, and `chance` what chance alone would give.
    """
    shares = {}
    for seed, arrays in variant.arrays_by_seed(ARRAYS["embeddings"]):
        main_labels = arrays["class_counts"].argmax(axis=1)
        nearest = statistics.nearest_share(arrays[ARRAYS["embeddings"]], main_labels)
        shares[seed] = [nearest, statistics.chance_share(main_labels)]
    return pd.DataFrame.from_dict(shares, orient="index", columns=["nearest", "chance"]) * 100


@compared_by(metrics.MEAN_ACCURACY, needing(FEDCOR), "counted as no better than chance")
def embeddings_show_likeness(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether clients with the same main label get alike embeddings."""
    variant = FEDCOR.variant(study)
    if not variant:
        return None
    shares = embedding_shares(variant)
    if shares.empty:
        return None
    over_chance = with_diverged_runs(variant, shares["nearest"] - shares["chance"], score=0)
    remark = f"Same main label for {text.spread(shares['nearest'], digits=0)} % of clients"
    return assess_gains([Gain("over chance", t_interval(over_chance))], "points", remark)


@compared_by(metrics.MEAN_ACCURACY, needing(papers.GAUSSIAN_CHECK), "counted as not close")
def loss_changes_are_gaussian(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether every seed lies close to a Gaussian, or most lie far from one."""
    variant = papers.GAUSSIAN_CHECK.variant(study)
    if not variant:
        return None
    array = ARRAYS["loss changes"]
    distances: list[float] = [LARGEST_DISTANCE] * len(variant.seeds("diverged"))
    far = FAR
    lines = []
    for seed, arrays in variant.arrays_by_seed(array):
        distance = statistics.distance_from_gaussian(arrays[array])
        distances.append(distance)
        lines.append(f"Distance {text.number(distance, 3)} (seed {seed})")
        # A smaller sample lies further off by chance alone.
        far = max(far, FAR * sqrt(USUAL_SAMPLE_SIZE / len(arrays[array])))
    if not distances:
        return None
    median = median_low(distances)
    if median > far:
        undoing_limit = ceil(1000 * median) / 1000
        lines.append(f"A limit of {undoing_limit} for our {far:.3g} would undo this verdict")
        return Assessment(lines, "does not hold")
    if max(distances) < CLOSE:
        return Assessment(lines, "holds")
    return Assessment(lines, "inconclusive")


def assess_toy_case() -> Assessment:
    """Judge whether picking by correlation promises a larger fall in loss than picking by loss."""
    falls = {}
    lines = []
    for way, picked in toy.picks().items():
        falls[way] = toy.expected_fall(picked)
        names = " and ".join(toy.CLIENTS[client] for client in picked)
        lines.append(f"{way}: {names}, expected fall {falls[way]:.2f}")
    return Assessment(lines, verdict(falls["By correlation"] > falls["By loss"]))


def published_central_accuracy(dataset: str) -> float:
    return papers.printed_accuracy(papers.CENTRAL_TABLE.experiment, dataset, papers.CENTRAL)


@compared_by(metrics.ACCURACY, needing(papers.CENTRAL))
def central_is_as_published(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether central training comes near the paper's accuracy, or exceeds it."""
    accuracies = comparison.outcomes(papers.CENTRAL.variant(study))
    if accuracies.empty:
        return None
    needed = published_central_accuracy(study.entry.paper_dataset) - CENTRAL_SHORTFALL
    line = f"{text.spread(accuracies, digits=2)} % from {text.counted(len(accuracies), 'seed')}"
    return assess_against_published(study, [line], accuracies.mean() >= needed)


def cases_on_every_partition(
    judge: Judge, published_on: Callable[[str], Sequence[str]] | None = None
) -> list[Case]:
    """Return a case for each data set and partition of the paper's main comparison."""
    cases = []
    for dataset, partition in product(FEDCOR_DATA, PARTITIONS):
        presets = [f"fedcor/{dataset}-{partition}"]
        published = published_on(dataset) if published_on else ()
        cases.append(Case(DATASETS[dataset], presets, judge, published, PARTITIONS[partition]))
    return cases


def cases_on_2spc(experiment: str, judge: Judge) -> list[Case]:
    """Return a case for each data set, which its own preset or that of 2SPC can test."""
    cases = []
    for dataset in FEDCOR_DATA:
        presets = [f"fedcor/{dataset}-{experiment}", f"fedcor/{dataset}-2spc"]
        cases.append(Case(DATASETS[dataset], presets, judge, partition=PARTITIONS["2spc"]))
    return cases


def central_case(dataset: str) -> Case:
    published = [f"{published_central_accuracy(dataset):.2f} %"]
    presets = [f"fedcor/{dataset}-central"]
    return Case(DATASETS[dataset], presets, central_is_as_published, published)


CLAIMS = [
    Claim(
        "FedCor converges faster than Pow-d, AFL and Rand",
        "Rounds to a target accuracy chosen by this project, restricted to the round budget. "
        "Both the first touch and the steady count must agree. "
        "The size is the low end of the abstract's range, against the best rival. It is not "
        "refuted if that rival missed the target more often, nor confirmed if FedCor did.",
        cases_on_every_partition(is_faster, published_speed_ups),
        about=FEDCOR,
    ),
    Claim(
        "FedCor converges more steadily than all three",
        "The mean fall in test accuracy from one evaluation to the next. A rise counts as 0. "
        f"{DIVERGED_FALL_RULE}",
        cases_on_every_partition(is_steadier),
        about=FEDCOR,
    ),
    Claim(
        "Rare refits cost little",
        "Mean accuracy over all rounds at each longer Δt, less that at the default. Holds if every "
        f"interval lies above −{REFIT_COST} points, and does not if any lies below.",
        cases_on_2spc("refits", rare_refits_cost_little),
        about=FEDCOR,
    ),
    Claim(
        "The embeddings capture which clients are alike",
        "The share of clients whose nearest embedding has the same main label, against chance.",
        cases_on_every_partition(embeddings_show_likeness),
        about=FEDCOR,
    ),
    Claim(
        "Loss changes are close to Gaussian",
        "The largest distance between the distribution function of their first principal "
        f"component and a fitted Gaussian's. Holds if every seed is under {CLOSE}, and does not "
        f"if most are over {FAR}. We changed to this rule after seeing our data, as one on "
        "skewness and kurtosis had passed a sample with three peaks.",
        cases_on_2spc("gaussian", loss_changes_are_gaussian),
        about=papers.GAUSSIAN_CHECK,
    ),
    Claim(
        "Picking by loss alone wastes a pick that correlation saves",
        "Holds if FedCor's two picks promise a larger fall in global loss than the two clients "
        "of highest loss. An illustration, with no training.",
        [TOY],
        about=FEDCOR,
    ),
    Claim(
        "Central training reaches the published accuracy",
        f"Holds if the last epoch's mean is at most {CENTRAL_SHORTFALL} point short of it.",
        [central_case(dataset) for dataset in FEDCOR_DATA],
    ),
]
