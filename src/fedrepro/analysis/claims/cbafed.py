"""CBAFed's claims, and how each is judged."""

from collections.abc import Sequence
from itertools import pairwise
from math import isnan

import pandas as pd

from fedrepro.analysis import papers
from fedrepro.analysis.claims import measures
from fedrepro.analysis.claims.judgement import Case, Claim, Judge
from fedrepro.analysis.claims.measures import (
    Accuracy,
    also_by_last_tenth,
    assessed,
    measured,
    needing,
    once_finished,
)
from fedrepro.analysis.claims.verdicts import Assessment, Comparison, verdict
from fedrepro.analysis.papers import DATASETS, PaperRow
from fedrepro.analysis.statistics import mean_fall, t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults

Pairs = Sequence[tuple[PaperRow, PaperRow]]

COLLAPSE, SENSITIVITY_RANGE, POOR = 5, 2, 10  # points of accuracy
VERY_FEW = 30  # labelled images
MODELS_SENT = 66  # per cent of RSCFed's
ABLATION_STEPS = [(after, before) for before, after in pairwise(papers.ABLATION)]
_LAST_ROUND = "Test accuracy after the last round."
# Each setting's name, preset, experiment and data set.
_TABLES = [
    *((name, data, "cbafed/table-1", data) for data, name in DATASETS.items()),
    ("SVHN, ViT-Tiny", "svhn-vit", "cbafed/table-2", "svhn"),
    ("CIFAR-10, two labelled clients", "cifar10-two-labelled", "cbafed/table-3", "cifar10"),
]


def published_gain(experiment: str, dataset: str, row: PaperRow, rival: PaperRow) -> float:
    return papers.printed(experiment, dataset, row) - papers.printed(experiment, dataset, rival)


def pair_names(pairs: Pairs) -> list[str]:
    """A claim names its own method, so the first row is spelt out only where it varies."""
    varies = len({row.name for row, _ in pairs}) > 1
    return [f"({a.name} over {b.name})" if varies else f"over {b.name}" for a, b in pairs]


def beats(pairs: Pairs, experiment: str) -> Judge:
    """The first row of each pair ends more accurate than the second."""

    @once_finished(needing(*(row for pair in pairs for row in pair)))
    @also_by_last_tenth
    def judge(study: StudyResults, accuracy: Accuracy) -> Assessment | None:
        comparisons = []
        for (row, rival), name in zip(pairs, pair_names(pairs), strict=True):
            gains = measured(study, row, accuracy) - measured(study, rival, accuracy)
            printed = published_gain(experiment, study.entry.paper_dataset, row, rival)
            excess = None if isnan(printed) else t_interval(gains - printed)
            comparisons.append(Comparison(name, t_interval(gains), excess=excess))
        return assessed(comparisons, "points")

    return judge


@once_finished(needing(papers.RESIDUAL, papers.LOWER), measures.AGAINST)
def steadier_warmup(study: StudyResults) -> Assessment | None:
    def fall(variant: VariantResults) -> "pd.Series[float]":
        mixed = study.at_mixing(variant)
        falls = {seed: mean_fall(mixed[seed]) for seed in variant.seeds("finished")}
        return pd.Series(falls, dtype=float).dropna()

    comparison = measures.less_fall(study, papers.RESIDUAL, papers.LOWER, fall)
    return assessed([comparison], "points less fall", digits=2)


@once_finished(needing(*papers.PER_BATCH))
@also_by_last_tenth
def collapse(study: StudyResults, accuracy: Accuracy) -> Assessment | None:
    def lost(variant: VariantResults) -> "pd.Series[float]":
        rounds = variant.rounds
        warmup = rounds[rounds["phase"] == "warmup"].groupby("seed")["accuracy"].last()
        return 100 * variant["start_accuracy"].combine_first(warmup) - accuracy(variant)

    comparisons = [
        Comparison(f"for {row.name}", t_interval(measured(study, row, lost)), needed=COLLAPSE)
        for row in papers.PER_BATCH
    ]
    return assessed(comparisons, "points lost")


@once_finished(
    lambda study: [each for s in papers.SENSITIVITY for each in papers.sweep_of(study, s)]
)
@also_by_last_tenth
def insensitive(study: StudyResults, accuracy: Accuracy) -> Assessment | None:
    lines, ranges, whole = [], [], True
    for setting in papers.SENSITIVITY:
        grid = papers.printed_sweep(setting)
        variants = [each for each in papers.sweep_of(study, setting) if each.sweep[setting] in grid]
        means = pd.Series([accuracy(each).mean() for each in variants], dtype=float).dropna()
        whole &= len(means) >= len(grid)
        if len(means) > 1:
            ranges.append(means.max() - means.min())
            lines.append(f"{ranges[-1]:.2f} points over {len(means)} values of {setting}")
    if not ranges:
        return None
    flat = max(ranges) <= SENSITIVITY_RANGE
    return Assessment(lines, "inconclusive" if flat and not whole else verdict(flat))


@once_finished(needing(papers.CBAFED, papers.RSCFED), "had no count")
def models_sent(study: StudyResults) -> Assessment | None:
    rows = papers.CBAFED, papers.RSCFED
    ours, theirs = (measured(study, row, "models_sent_per_round").mean() for row in rows)
    if isnan(share := 100 * ours / theirs):
        return None
    line = f"{share:.1f} %: {ours:.1f} models a round against {theirs:.1f}"
    return Assessment([line], verdict(share <= MODELS_SENT + 1))


def fewest_and_all(study: StudyResults, row: PaperRow) -> list[VariantResults | None]:
    return [papers.by_labelled_images(study, row).get(count) for count in (VERY_FEW, "all")]


@once_finished(
    lambda study: [each for row in papers.WITH_FEW_LABELS for each in fewest_and_all(study, row)]
)
@also_by_last_tenth
def poor_with_very_few(study: StudyResults, accuracy: Accuracy) -> Assessment | None:
    def lost(row: PaperRow) -> "pd.Series[float]":
        few, every = (
            accuracy(v) if v else pd.Series(dtype=float) for v in fewest_and_all(study, row)
        )
        return every - few

    comparisons = [
        Comparison(f"for {row.name}", t_interval(lost(row)), needed=POOR)
        for row in papers.WITH_FEW_LABELS
    ]
    return assessed(comparisons, "points lost")


def _beats(setting: str, presets: list[str], experiment: str, data: str, pairs: Pairs) -> Case:
    gains = [published_gain(experiment, data, *pair) for pair in pairs]
    named = zip(gains, pair_names(pairs), strict=True)
    published = [f"{gain:.2f} points {name}" for gain, name in named if not isnan(gain)]
    return Case(setting, [f"cbafed/{p}" for p in presets], beats(pairs, experiment), published)


def _in_tables(row: PaperRow, *rivals: PaperRow) -> list[Case]:
    pairs = [(row, rival) for rival in rivals]
    return [_beats(name, [preset], table, data, pairs) for name, preset, table, data in _TABLES]


def _warmups(judge: Judge) -> list[Case]:
    return [
        Case(name, [f"cbafed/{preset}-warmup"], judge)
        for name, preset in [("SVHN, ResNet-18", "svhn"), ("SVHN, ViT-Tiny", "svhn-vit")]
    ]


def _published_range(setting: str) -> str:
    accuracies = papers.printed_sweep(setting).values()
    return f"{max(accuracies) - min(accuracies):.2f} points over {setting}"


CLAIMS = [
    Claim(
        "CBAFed beats the other semi-supervised methods and the lower bound",
        _LAST_ROUND,
        _in_tables(
            papers.CBAFED,
            papers.LOWER,
            papers.FEDIRM,
            papers.CONSIST,
            papers.CONSIST_FIXED,
            papers.RSCFED,
        ),
    ),
    Claim("FedAvg+ beats the lower bound", _LAST_ROUND, _in_tables(papers.RESIDUAL, papers.LOWER)),
    Claim(
        "Fed-Consist+ beats Fed-Consist",
        _LAST_ROUND,
        _in_tables(papers.CONSIST_FIXED, papers.CONSIST),
    ),
    Claim(
        "Each part of CBAFed adds accuracy",
        f"{_LAST_ROUND} Each row of Table 4 is compared with the row before it.",
        [
            _beats(
                DATASETS[data], [f"{data}-ablation", data], "cbafed/table-4", data, ABLATION_STEPS
            )
            for data in ["cifar10", "cifar100", "fashion-mnist"]
        ],
    ),
    Claim(
        "The residual connection raises the warm-up's accuracy",
        "Test accuracy after the last epoch.",
        _warmups(beats([(papers.RESIDUAL, papers.LOWER)], "cbafed/figure-2")),
    ),
    Claim(
        "The residual connection steadies the warm-up's accuracy",
        "The mean fall in test accuracy from one mixing epoch to the next, taken at the same "
        f"epochs without the connection. {measures.DIVERGED}",
        _warmups(steadier_warmup),
    ),
    Claim(
        "Per-batch pseudo labels collapse",
        "Accuracy lost between the warm-up and the last round. Holds if both intervals lie above "
        f"{COLLAPSE} points, and does not if either lies below.",
        [Case("SVHN", ["cbafed/svhn-strategies"], collapse)],
    ),
    Claim(
        "Fixed pseudo labels with one epoch are the best strategy",
        _LAST_ROUND,
        [
            _beats(
                "SVHN",
                ["svhn-strategies"],
                "cbafed/figure-3",
                "svhn",
                [(papers.FIXED_ONCE, rival) for rival in papers.OTHER_STRATEGIES],
            )
        ],
    ),
    Claim(
        "Accuracy is insensitive to the thresholds and the tail cut-off",
        f"Holds if mean accuracy varies by at most {SENSITIVITY_RANGE} points over each of "
        "the paper's three grids, and does not if it varies by more over any. The published "
        "ranges are read off its Figure 4.",
        [
            Case(
                "Fashion-MNIST",
                ["cbafed/fashion-mnist-sensitivity", "cbafed/fashion-mnist"],
                insensitive,
                [_published_range(setting) for setting in papers.SENSITIVITY],
            )
        ],
    ),
    Claim(
        "CBAFed's thresholds beat FlexMatch's on non-IID clients",
        f"{_LAST_ROUND} The paper gives no experiment, so this one is ours.",
        [
            _beats(
                "Fashion-MNIST",
                ["fashion-mnist-flexmatch", "fashion-mnist-ablation", "fashion-mnist"],
                "cbafed/flexmatch",
                "fashion-mnist",
                [(papers.ABLATION[1], papers.FLEXMATCH)],
            )
        ],
    ),
    Claim(
        "With very few labels the warm-up is poor, and so is the result",
        f"Accuracy lost when the labelled client keeps only {VERY_FEW} images. Holds if both "
        f"intervals lie above {POOR} points, and does not if either lies below. The paper gives no "
        "experiment, so this one is ours.",
        [Case("Fashion-MNIST", ["cbafed/fashion-mnist-very-few"], poor_with_very_few)],
    ),
    Claim(
        "CBAFed sends fewer models a round than RSCFed",
        "Holds if its share of RSCFed's count is at most 1 point above the published share.",
        [
            Case(
                "Ten clients",
                [f"cbafed/{preset}" for _, preset, _, _ in _TABLES],
                models_sent,
                [f"{MODELS_SENT} %"],
            )
        ],
    ),
]
