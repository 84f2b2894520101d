"""CBAFed's claims, and how each is judged."""

from collections.abc import Sequence
from itertools import pairwise
from math import isnan

import pandas as pd

from fedrepro.analysis import papers
from fedrepro.analysis.claims import measures
from fedrepro.analysis.claims.judgement import Case, Claim, Judge
from fedrepro.analysis.claims.measures import assessed, compared_by, needing
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import ACCURACY, MEAN_FALL, MODELS_SENT
from fedrepro.analysis.papers import DATASETS, PaperRow
from fedrepro.analysis.statistics import mean_fall, t_interval
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.verdicts import Assessment, Gain, verdict

Pairs = Sequence[tuple[PaperRow, PaperRow]]

COLLAPSE, SENSITIVITY_RANGE, POOR = 5, 2, 10  # points of accuracy
VERY_FEW = 30  # labelled images
SHARE_SENT = 66  # per cent of RSCFed's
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

    @compared_by(ACCURACY, needing(*(row for pair in pairs for row in pair)))
    def judge(study: StudyResults, comparison: Comparison) -> Assessment | None:
        gains = []
        for (row, rival), name in zip(pairs, pair_names(pairs), strict=True):
            ours = comparison.gains(row.variant(study), rival.variant(study))
            printed = published_gain(experiment, study.entry.paper_dataset, row, rival)
            excess = None if isnan(printed) else t_interval(ours - printed)
            gains.append(Gain(name, t_interval(ours), excess=excess))
        return assessed(gains, "points")

    return judge


def fall_between_mixes(variant: VariantResults | None) -> "pd.Series[float]":
    if not variant:
        return pd.Series(dtype=float)
    mixed = variant.curves("warmup").filter(variant.mixing_epochs, axis=0)
    falls = {seed: 100 * mean_fall(mixed[seed]) for seed in variant.seeds("finished")}
    return pd.Series(falls, dtype=float).dropna()


@compared_by(MEAN_FALL, needing(papers.RESIDUAL, papers.LOWER), measures.AGAINST)
def steadier_warmup(study: StudyResults, comparison: Comparison) -> Assessment | None:
    gain = measures.less_fall(study, papers.RESIDUAL, papers.LOWER, fall_between_mixes)
    return assessed([gain], "points less fall", digits=2)


def start_accuracy(variant: VariantResults | None) -> "pd.Series[float]":
    """Return it in per cent. A diverged run has it only in its rounds."""
    if not variant:
        return pd.Series(dtype=float)
    warmup = variant.rounds[variant.rounds["phase"] == "warmup"]
    last_epochs = warmup.groupby("seed")["accuracy"].last()
    return 100 * variant["start_accuracy"].combine_first(last_epochs)


@compared_by(ACCURACY, needing(*papers.PER_BATCH))
def collapse(study: StudyResults, comparison: Comparison) -> Assessment | None:
    losses = []
    for row in papers.PER_BATCH:
        variant = row.variant(study)
        lost = start_accuracy(variant) - comparison.outcomes(variant)
        losses.append(Gain(f"for {row.name}", t_interval(lost), needed=COLLAPSE))
    return assessed(losses, "points lost")


def sensitivity_sweeps(study: StudyResults) -> list[VariantResults]:
    return [each for setting in papers.SENSITIVITY for each in papers.sweep_of(study, setting)]


@compared_by(ACCURACY, sensitivity_sweeps)
def insensitive(study: StudyResults, comparison: Comparison) -> Assessment | None:
    lines, ranges, is_whole = [], [], True
    for setting in papers.SENSITIVITY:
        grid = papers.printed_sweep(setting)
        variants = [v for v in papers.sweep_of(study, setting) if v.entry.sweep[setting] in grid]
        means = pd.Series([comparison.outcomes(v).mean() for v in variants], dtype=float).dropna()
        is_whole &= len(means) >= len(grid)
        if len(means) > 1:
            ranges.append(means.max() - means.min())
            lines.append(f"{ranges[-1]:.2f} points over {len(means)} values of {setting}")
    if not ranges:
        return None
    is_flat = max(ranges) <= SENSITIVITY_RANGE
    return Assessment(lines, "inconclusive" if is_flat and not is_whole else verdict(is_flat))


@compared_by(MODELS_SENT, needing(papers.CBAFED, papers.RSCFED), "had no count")
def models_sent(study: StudyResults, comparison: Comparison) -> Assessment | None:
    ours = comparison.outcomes(papers.CBAFED.variant(study)).mean()
    theirs = comparison.outcomes(papers.RSCFED.variant(study)).mean()
    if isnan(share := 100 * ours / theirs):
        return None
    line = f"{share:.1f} %: {ours:.1f} models a round against {theirs:.1f}"
    return Assessment([line], verdict(share <= SHARE_SENT + 1))


def all_and_fewest(study: StudyResults, row: PaperRow) -> list[VariantResults | None]:
    variants = papers.by_labelled_images(study, row)
    return [variants.get("all"), variants.get(VERY_FEW)]


def extremes(study: StudyResults) -> list[VariantResults | None]:
    return [variant for row in papers.WITH_FEW_LABELS for variant in all_and_fewest(study, row)]


@compared_by(ACCURACY, extremes, spans_problems=True)
def poor_with_very_few(study: StudyResults, comparison: Comparison) -> Assessment | None:
    losses = []
    for row in papers.WITH_FEW_LABELS:
        lost = comparison.gains(*all_and_fewest(study, row))
        losses.append(Gain(f"for {row.name}", t_interval(lost), needed=POOR))
    return assessed(losses, "points lost")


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
                [f"{SHARE_SENT} %"],
            )
        ],
    ),
]
