"""FedCor's claims, and how each is judged."""

from math import sqrt

import pandas as pd

from fedrepro.analysis import papers, statistics, text
from fedrepro.analysis.claims import measures, toy
from fedrepro.analysis.claims.judgement import Case, Claim, Judge
from fedrepro.analysis.claims.measures import (
    Accuracy,
    accuracy,
    also_by_last_tenth,
    assessed,
    measured,
    needing,
    once_finished,
)
from fedrepro.analysis.claims.verdicts import Assessment, Comparison, verdict
from fedrepro.analysis.papers import DATASETS
from fedrepro.analysis.statistics import Interval, speed_up, t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults

SPEED_UPS = {"fashion-mnist": (34, 99), "cifar10": (26, 51)}
"""The ranges in FedCor's abstract, in per cent."""
REFIT_COST, CENTRAL_SHORTFALL = 2, 1  # points of accuracy
CLOSE, FAR, COHORTS = 0.033, 0.05, 1000
"""Of Gaussian samples of that many values, 99 % are close. Uniform ones lie at about 0.067."""
_FEDCOR_DATA = ["fashion-mnist", "cifar10"]
TOY = Case("Our toy case", [], lambda study: None)


def least_speed_up(study: StudyResults) -> tuple[str, Interval] | None:
    """The best rival, and FedCor's speed-up over it."""
    ours, *theirs = (measured(study, row, "rounds_to_target") for row in papers.SELECTORS)
    shared = (each.align(ours, join="inner") for each in theirs)
    rivals = zip(papers.SELECTORS[1:], shared, strict=True)
    found = [(row.name, speed_up(*pair)) for row, pair in rivals if len(pair[0])]
    return min(found, key=lambda each: each[1].mean, default=None)


@once_finished(
    needing(*papers.SELECTORS), "counted at the whole budget, unless at the target before"
)
def faster(study: StudyResults) -> Assessment | None:
    if not (found := least_speed_up(study)):
        return None
    best, gain = found
    rounds = {row.name: measured(study, row, "rounds_to_target") for row in papers.SELECTORS}
    ours = rounds.pop(papers.FEDCOR.name)
    factor = 1 + SPEED_UPS[study.entry.paper_dataset][0] / 100
    comparisons = [
        Comparison(
            f"than {name}",
            t_interval(theirs - ours),
            excess=t_interval(theirs - factor * ours) if name == best else None,
        )
        for name, theirs in rounds.items()
    ]
    reached = pd.concat(measured(study, row, "reached_target") for row in papers.SELECTORS)
    remarks = [
        f"Speed-up {text.number(100 * gain.mean, 0)} % over {best}, the best rival",
        f"{reached.sum():.0f} of {len(reached)} runs reached the target",
    ]
    if not reached.any():  # Equal budgets would pass for a measured lack of speed-up.
        return Assessment(remarks[1:], "inconclusive", "inconclusive")
    return assessed(comparisons, "fewer rounds", *remarks, digits=0)


@once_finished(needing(*papers.SELECTORS), measures.AGAINST)
def steadier(study: StudyResults) -> Assessment | None:
    comparisons = [
        measures.less_fall(study, papers.FEDCOR, rival, "mean_fall")
        for rival in papers.SELECTORS[1:]
    ]
    return assessed(comparisons, "points less fall", digits=2)


@once_finished(lambda study: papers.sweep_of(study, "refit_every", "fedcor"))
def rare_refits(study: StudyResults) -> Assessment | None:
    variants = papers.sweep_of(study, "refit_every", "fedcor")
    default = next((each for each in variants if not each.changes), None)
    if default is None or default.sweep["refit_every"] == "never":
        return None
    comparisons = [
        Comparison(
            f"at Δt = {every}",
            t_interval(accuracy(each, "mean_accuracy") - accuracy(default, "mean_accuracy")),
            needed=-REFIT_COST,
        )
        for each in variants
        if (every := each.sweep["refit_every"]) != "never" and every > default.sweep["refit_every"]
    ]
    return assessed(comparisons, "points")


def embedding_shares(variant: VariantResults) -> pd.DataFrame:
    """For each seed, how often the nearest embedding has a client's main label, and chance."""
    shares = {}
    for seed, arrays in variant.details("embeddings"):
        labels = arrays["class_counts"].argmax(axis=1)
        nearest = statistics.nearest_share(arrays["embeddings"], labels)
        shares[seed] = [nearest, statistics.chance_share(labels)]
    return pd.DataFrame.from_dict(shares, orient="index", columns=["nearest", "chance"]) * 100


@once_finished(needing(papers.FEDCOR), "counted as no better than chance")
def embeddings_alike(study: StudyResults) -> Assessment | None:
    if not (variant := papers.FEDCOR.variant(study)) or (shares := embedding_shares(variant)).empty:
        return None
    gains = measures.or_if_diverged(variant, shares["nearest"] - shares["chance"], 0)
    comparison = Comparison("over chance", t_interval(gains))
    remark = f"Same main label for {text.spread(shares['nearest'], digits=0)} % of clients"
    return assessed([comparison], "points", remark)


@once_finished(lambda study: [study.find("gaussian-check")], "counted as not close")
def gaussian(study: StudyResults) -> Assessment | None:
    if not (variant := study.find("gaussian-check")):
        return None
    samples = {
        seed: arrays["loss_change_component"]
        for seed, arrays in variant.details("loss_change_component")
    }
    distances = {seed: statistics.distance_from_gaussian(each) for seed, each in samples.items()}
    if not (every := [*distances.values(), *(1 for _ in variant.seeds("diverged"))]):
        return None
    # A smaller sample lies further off by chance alone.
    far = FAR * max([1, *(sqrt(COHORTS / len(each)) for each in samples.values())])
    lines = [f"Distance {text.number(each, 3)} (seed {seed})" for seed, each in distances.items()]
    if sum(each > far for each in every) > len(every) / 2:
        return Assessment(lines, "does not hold")
    return Assessment(lines, "holds" if max(every) < CLOSE else "inconclusive")


def toy_case() -> Assessment:
    picks = toy.picks()
    falls = {way: toy.expected_fall(picked) for way, picked in picks.items()}
    lines = [
        f"{way}: {' and '.join(toy.CLIENTS[k] for k in picked)}, expected fall {falls[way]:.2f}"
        for way, picked in picks.items()
    ]
    return Assessment(lines, verdict(falls["By correlation"] > falls["By loss"]))


@once_finished(needing(papers.CENTRAL))
@also_by_last_tenth
def central(study: StudyResults, accuracy: Accuracy) -> Assessment | None:
    ours = measured(study, papers.CENTRAL, accuracy)
    if ours.empty:
        return None
    printed = papers.printed("fedcor/central", study.entry.paper_dataset, papers.CENTRAL)
    line = f"{text.spread(ours, digits=2)} % from {text.counted(len(ours), 'seed')}"
    return Assessment([line], verdict(ours.mean() >= printed - CENTRAL_SHORTFALL))


def _selection(judge: Judge, speed_ups: bool = False) -> list[Case]:
    return [
        Case(
            f"{DATASETS[data]} {name}",
            [f"fedcor/{data}-{partition}"],
            judge,
            ["Speed-ups of {} to {} %".format(*SPEED_UPS[data])] if speed_ups else [],
        )
        for data in _FEDCOR_DATA
        for partition, name in papers.PARTITIONS.items()
    ]


def _on_2spc(suffix: str, judge: Judge) -> list[Case]:
    return [
        Case(f"{DATASETS[data]} 2SPC", [f"fedcor/{data}-{suffix}", f"fedcor/{data}-2spc"], judge)
        for data in _FEDCOR_DATA
    ]


CLAIMS = [
    Claim(
        "FedCor converges faster than Pow-d, AFL and Rand",
        "Rounds to a target accuracy chosen by this project, restricted to the round budget. "
        "The size is the low end of the abstract's range, against the best rival.",
        _selection(faster, speed_ups=True),
    ),
    Claim(
        "FedCor converges more steadily than all three",
        "The mean fall in test accuracy from one evaluation to the next. A rise counts as 0. "
        + measures.DIVERGED,
        _selection(steadier),
    ),
    Claim(
        "Rare refits cost little",
        "Mean accuracy over all rounds at each longer Δt, less that at the default. Holds if every "
        f"interval lies above −{REFIT_COST} points, and does not if any lies below.",
        _on_2spc("refits", rare_refits),
    ),
    Claim(
        "The embeddings capture which clients are alike",
        "The share of clients whose nearest embedding has the same main label, against chance.",
        _selection(embeddings_alike),
    ),
    Claim(
        "Loss changes are close to Gaussian",
        "The largest distance between the distribution function of their first principal "
        f"component and a fitted Gaussian's. Holds if every seed is under {CLOSE}, and does not "
        f"if most are over {FAR}. We changed to this rule after seeing our data, as one on "
        "skewness and kurtosis had passed a sample with three peaks.",
        _on_2spc("gaussian", gaussian),
    ),
    Claim(
        "Picking by loss alone wastes a pick that correlation saves",
        "Holds if FedCor's two picks promise a larger fall in global loss than the two clients "
        "of highest loss. An illustration, with no training.",
        [TOY],
    ),
    Claim(
        "Central training reaches the published accuracy",
        f"Holds if the last epoch's mean is at most {CENTRAL_SHORTFALL} point short of it.",
        [
            Case(
                DATASETS[data],
                [f"fedcor/{data}-central"],
                central,
                [f"{papers.printed('fedcor/central', data, papers.CENTRAL):.2f} %"],
            )
            for data in _FEDCOR_DATA
        ],
    ),
]
