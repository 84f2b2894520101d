"""FedCor's claims, and how each is judged."""

from math import ceil, sqrt
from statistics import median_low

import pandas as pd

from fedrepro.analysis import metrics, papers, statistics, text
from fedrepro.analysis.claims import measures, toy
from fedrepro.analysis.claims.judgement import Case, Claim, Judge
from fedrepro.analysis.claims.measures import assessed, compared_by, needing
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.papers import DATASETS, FEDCOR, FEDCOR_DATA
from fedrepro.analysis.statistics import Interval, speed_up, t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.verdicts import Assessment, Gain, verdict
from fedrepro.declarations import ARRAYS

RIVALS = papers.SELECTORS[1:]
SPEED_UPS = {"fashion-mnist": (34, 99), "cifar10": (26, 51)}
"""The ranges in FedCor's abstract, in per cent."""
REFIT_COST, CENTRAL_SHORTFALL = 2, 1  # points of accuracy
CLOSE, FAR, COHORTS = 0.033, 0.05, 1000
"""Of Gaussian samples of that many values, 99 % are close. Uniform ones lie at about 0.067."""
TOY = Case("Our toy case", [], lambda study: None)


def least_speed_up(study: StudyResults, comparison: Comparison) -> tuple[str, Interval] | None:
    """Return the best rival, and FedCor's speed-up over it."""
    found = []
    for rival in RIVALS:
        theirs = comparison.outcomes(rival.variant(study))
        theirs, ours = theirs.align(comparison.outcomes(FEDCOR.variant(study)), join="inner")
        if len(ours):
            found.append((rival.name, speed_up(theirs, ours)))
    return min(found, key=lambda each: each[1].mean, default=None)


@compared_by(metrics.ROUNDS_TO_TARGET, needing(*papers.SELECTORS), measures.CENSORED)
def faster(study: StudyResults, comparison: Comparison) -> Assessment | None:
    if not (found := least_speed_up(study, comparison)):
        return None
    best, gain = found
    reached = pd.concat(variant[comparison.metric.reached] for variant in comparison.variants)
    tally = f"{reached.sum():.0f} of {len(reached)} runs reached the target"
    if not reached.any():  # Equal budgets would pass for a measured lack of speed-up.
        return Assessment([tally], "inconclusive", "inconclusive")
    fedcor = FEDCOR.variant(study)
    published = SPEED_UPS[study.entry.paper_dataset][0] / 100 * comparison.outcomes(fedcor)
    gains = []
    for rival in RIVALS:
        saved = comparison.gains(fedcor, rival.variant(study))
        excess = t_interval(saved - published) if rival.name == best else None
        gains.append(Gain(f"than {rival.name}", t_interval(saved), excess=excess))
    speed = f"Speed-up {text.number(100 * gain.mean, 0)} % over {best}, the best rival"
    return assessed(gains, "fewer rounds", speed, tally, digits=0)


@compared_by(metrics.MEAN_FALL, needing(*papers.SELECTORS), measures.AGAINST)
def steadier(study: StudyResults, comparison: Comparison) -> Assessment | None:
    gains = [measures.less_fall(study, FEDCOR, rival, comparison.outcomes) for rival in RIVALS]
    return assessed(gains, "points less fall", digits=2)


@compared_by(metrics.MEAN_ACCURACY, lambda study: papers.sweep_of(study, "refit_every", "fedcor"))
def rare_refits(study: StudyResults, comparison: Comparison) -> Assessment | None:
    periods = {variant: variant.entry.sweep["refit_every"] for variant in comparison.variants}
    periods = {variant: every for variant, every in periods.items() if every != "never"}
    default = next((variant for variant in periods if not variant.entry.changes), None)
    if default is None:
        return None
    gains = [
        Gain(f"at Δt = {every}", t_interval(comparison.gains(variant, default)), -REFIT_COST)
        for variant, every in periods.items()
        if every > periods[default]
    ]
    return assessed(gains, "points")


def embedding_shares(variant: VariantResults) -> pd.DataFrame:
    """For each seed, how often the nearest embedding has a client's main label, and chance."""
    shares = {}
    for seed, arrays in variant.details(ARRAYS["embeddings"]):
        labels = arrays["class_counts"].argmax(axis=1)
        nearest = statistics.nearest_share(arrays[ARRAYS["embeddings"]], labels)
        shares[seed] = [nearest, statistics.chance_share(labels)]
    return pd.DataFrame.from_dict(shares, orient="index", columns=["nearest", "chance"]) * 100


@compared_by(metrics.MEAN_ACCURACY, needing(FEDCOR), "counted as no better than chance")
def embeddings_alike(study: StudyResults, comparison: Comparison) -> Assessment | None:
    if not (variant := FEDCOR.variant(study)) or (shares := embedding_shares(variant)).empty:
        return None
    gains = measures.or_if_diverged(variant, shares["nearest"] - shares["chance"], 0)
    remark = f"Same main label for {text.spread(shares['nearest'], digits=0)} % of clients"
    return assessed([Gain("over chance", t_interval(gains))], "points", remark)


@compared_by(metrics.MEAN_ACCURACY, needing(papers.GAUSSIAN_CHECK), "counted as not close")
def gaussian(study: StudyResults, comparison: Comparison) -> Assessment | None:
    if not (variant := papers.GAUSSIAN_CHECK.variant(study)):
        return None
    array = ARRAYS["loss changes"]
    samples = {seed: arrays[array] for seed, arrays in variant.details(array)}
    distances = {seed: statistics.distance_from_gaussian(each) for seed, each in samples.items()}
    every = [*distances.values(), *(1 for _ in variant.seeds("diverged"))]
    if not every:
        return None
    # A smaller sample lies further off by chance alone.
    far = FAR * max([1, *(sqrt(COHORTS / len(sample)) for sample in samples.values())])
    lines = [f"Distance {text.number(each, 3)} (seed {seed})" for seed, each in distances.items()]
    deciding = median_low(every)
    if deciding > far:
        nearness = (
            f"A limit of {ceil(1000 * deciding) / 1000} for our {far:.3g} would undo this verdict"
        )
        return Assessment([*lines, nearness], "does not hold")
    return Assessment(lines, "holds" if max(every) < CLOSE else "inconclusive")


def toy_case() -> Assessment:
    picks = toy.picks()
    falls = {way: toy.expected_fall(picked) for way, picked in picks.items()}
    lines = [
        f"{way}: {' and '.join(toy.CLIENTS[k] for k in picked)}, expected fall {falls[way]:.2f}"
        for way, picked in picks.items()
    ]
    return Assessment(lines, verdict(falls["By correlation"] > falls["By loss"]))


@compared_by(metrics.ACCURACY, needing(papers.CENTRAL))
def central(study: StudyResults, comparison: Comparison) -> Assessment | None:
    ours = comparison.outcomes(papers.CENTRAL.variant(study))
    if ours.empty:
        return None
    printed = papers.printed("fedcor/central", study.entry.paper_dataset, papers.CENTRAL)
    line = f"{text.spread(ours, digits=2)} % from {text.counted(len(ours), 'seed')}"
    return Assessment([line], verdict(ours.mean() >= printed - CENTRAL_SHORTFALL))


def _selection(judge: Judge, speed_ups: bool = False) -> list[Case]:
    return [
        Case(
            DATASETS[data],
            [f"fedcor/{data}-{partition}"],
            judge,
            ["Speed-ups of {} to {} %".format(*SPEED_UPS[data])] if speed_ups else [],
            name,
        )
        for data in FEDCOR_DATA
        for partition, name in papers.PARTITIONS.items()
    ]


def _on_2spc(suffix: str, judge: Judge) -> list[Case]:
    return [
        Case(DATASETS[data], [f"fedcor/{data}-{suffix}", f"fedcor/{data}-2spc"], judge, (), "2SPC")
        for data in FEDCOR_DATA
    ]


CLAIMS = [
    Claim(
        "FedCor converges faster than Pow-d, AFL and Rand",
        "Rounds to a target accuracy chosen by this project, restricted to the round budget. "
        "Both the first touch and the steady count must agree. "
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
            for data in FEDCOR_DATA
        ],
    ),
]
