"""States CBAFed's claims, and how each is judged."""

from itertools import chain, pairwise
from math import isnan
from typing import NamedTuple

import pandas as pd

from fedrepro.analysis import papers
from fedrepro.analysis.claims.judgement import Case, Claim, Judge
from fedrepro.analysis.claims.questions import (
    COUNTED_AGAINST,
    DIVERGED_FALL_RULE,
    RowPairs,
    assess_gains,
    compared_by,
    gain_in_steadiness,
    needing,
)
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import ACCURACY, MEAN_FALL, MODELS_SENT
from fedrepro.analysis.papers import CBAFED, DATASETS, LOWER, RESIDUAL, PaperRow, PaperTable
from fedrepro.analysis.statistics import mean_fall, t_interval
from fedrepro.analysis.study_results import BySeed, StudyResults, VariantResults, no_values
from fedrepro.analysis.verdicts import Assessment, Gain, verdict

COLLAPSE = 5  # points of accuracy
SENSITIVITY_RANGE = 2  # points of accuracy
POOR = 10  # points of accuracy
VERY_FEW = 30  # labelled images
SHARE_SENT = 66  # per cent of RSCFed's models
AFTER_LAST_ROUND = "Test accuracy after the last round."


class TableSetting(NamedTuple):
    """This is one setting for which the paper's Tables 1 to 3 give every method's accuracy."""

    name: str
    preset: str
    table: PaperTable
    dataset: str


TABLE_1_SETTINGS = [
    TableSetting(name, f"cbafed/{dataset}", papers.TABLE_1, dataset)
    for dataset, name in DATASETS.items()
]
TABLE_SETTINGS = [
    *TABLE_1_SETTINGS,
    TableSetting("SVHN, ViT-Tiny", "cbafed/svhn-vit", papers.TABLE_2, "svhn"),
    TableSetting(
        "CIFAR-10, two labelled clients", "cbafed/cifar10-two-labelled", papers.TABLE_3, "cifar10"
    ),
]


def published_gain(experiment: str, dataset: str, row: PaperRow, rival: PaperRow) -> float:
    """Return by how many points the paper has a row ahead of its rival, or NaN."""
    accuracy = papers.printed_accuracy(experiment, dataset, row)
    rivals_accuracy = papers.printed_accuracy(experiment, dataset, rival)
    return accuracy - rivals_accuracy


def pair_names(pairs: RowPairs) -> list[str]:
    """Name each pair. A claim names its own method, so that is spelt out only where it varies."""
    first_rows = {row.name for row, _ in pairs}
    if len(first_rows) > 1:
        return [f"({row.name} over {rival.name})" for row, rival in pairs]
    return [f"over {rival.name}" for _, rival in pairs]


def beats(pairs: RowPairs, table: PaperTable | None = None) -> Judge:
    """Return a judge of whether the first row of each pair ends more accurate than the second.

    It judges the size too, where the paper's `table` gives one.
    """

    @compared_by(ACCURACY, needing(*chain.from_iterable(pairs)))
    def is_more_accurate(study: StudyResults, comparison: Comparison) -> Assessment | None:
        gains = []
        for (row, rival), name in zip(pairs, pair_names(pairs), strict=True):
            measured = comparison.gains(row.variant(study), rival.variant(study))
            excess = None
            if table:
                published = published_gain(table.experiment, study.entry.paper_dataset, row, rival)
                if not isnan(published):
                    excess = t_interval(measured - published)
            gains.append(Gain(name, t_interval(measured), excess=excess))
        return assess_gains(gains, "points")

    return is_more_accurate


def fall_between_mixes(variant: VariantResults | None) -> BySeed:
    """Return the mean fall of the warm-up's accuracy between mixing epochs, in points."""
    if not variant:
        return no_values()
    mixed = variant.curves("warmup").filter(variant.mixing_epochs, axis=0)
    falls = {seed: 100 * mean_fall(mixed[seed]) for seed in variant.seeds("finished")}
    return pd.Series(falls, dtype=float).dropna()


@compared_by(MEAN_FALL, needing(RESIDUAL, LOWER), COUNTED_AGAINST)
def warmup_is_steadier(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether the warm-up's accuracy falls less with the residual connection."""
    gain = gain_in_steadiness(study, RESIDUAL, LOWER, fall_between_mixes)
    return assess_gains([gain], "points less fall", digits=2)


def accuracy_after_warmup(variant: VariantResults | None) -> BySeed:
    """Return the accuracy that training starts from, in per cent."""
    if not variant:
        return no_values()
    # A diverged run has it only in its rounds.
    warmup = variant.rounds[variant.rounds["phase"] == "warmup"]
    last_epochs = warmup.groupby("seed")["accuracy"].last()
    return 100 * variant["start_accuracy"].combine_first(last_epochs)


@compared_by(ACCURACY, needing(*papers.PER_BATCH))
def per_batch_labels_collapse(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether labelling each batch anew loses much of the warm-up's accuracy."""
    losses = []
    for row in papers.PER_BATCH:
        variant = row.variant(study)
        lost = accuracy_after_warmup(variant) - comparison.outcomes(variant)
        losses.append(Gain(f"for {row.name}", t_interval(lost), needed=COLLAPSE))
    return assess_gains(losses, "points lost")


def sensitivity_sweeps(study: StudyResults) -> list[VariantResults]:
    variants = []
    for setting in papers.SENSITIVITY:
        variants += papers.sweep_of(study, setting)
    return variants


def means_on_published_grid(
    study: StudyResults, comparison: Comparison, setting: str
) -> list[float]:
    """Return the mean accuracy at each of the paper's values of a setting that has results."""
    grid = papers.printed_sweep(setting)
    means = []
    for variant in papers.sweep_of(study, setting):
        accuracies = comparison.outcomes(variant)
        if variant.entry.sweep[setting] in grid and len(accuracies):
            means.append(accuracies.mean())
    return means


@compared_by(ACCURACY, sensitivity_sweeps)
def is_insensitive(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether the accuracy is flat over each grid. That holds only if all of them ran."""
    lines = []
    ranges = []
    has_every_value = True
    for setting in papers.SENSITIVITY:
        means = means_on_published_grid(study, comparison, setting)
        if len(means) < len(papers.printed_sweep(setting)):
            has_every_value = False
        if len(means) > 1:
            points = max(means) - min(means)
            ranges.append(points)
            lines.append(f"{points:.2f} points over {len(means)} values of {setting}")
    if not ranges:
        return None
    is_flat = max(ranges) <= SENSITIVITY_RANGE
    if is_flat and not has_every_value:
        return Assessment(lines, "inconclusive")
    return Assessment(lines, verdict(is_flat))


@compared_by(MODELS_SENT, needing(CBAFED, papers.RSCFED), "had no count")
def sends_fewer_models(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether CBAFed sends no more than the published share of RSCFed's models."""
    ours = comparison.outcomes(CBAFED.variant(study)).mean()
    theirs = comparison.outcomes(papers.RSCFED.variant(study)).mean()
    share = 100 * ours / theirs
    if isnan(share):
        return None
    line = f"{share:.1f} %: {ours:.1f} models a round against {theirs:.1f}"
    return Assessment([line], verdict(share <= SHARE_SENT + 1))


def with_all_and_very_few_labels(study: StudyResults) -> list[VariantResults | None]:
    variants = []
    for row in papers.WITH_FEW_LABELS:
        by_count = papers.by_labelled_images(study, row)
        variants += [by_count.get("all"), by_count.get(VERY_FEW)]
    return variants


@compared_by(ACCURACY, with_all_and_very_few_labels, spans_problems=True)
def is_poor_with_very_few_labels(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether each method loses much of its accuracy when very few labels are left."""
    losses = []
    for row in papers.WITH_FEW_LABELS:
        by_count = papers.by_labelled_images(study, row)
        lost = comparison.gains(by_count.get("all"), by_count.get(VERY_FEW))
        losses.append(Gain(f"for {row.name}", t_interval(lost), needed=POOR))
    return assess_gains(losses, "points lost")


def published_gains(pairs: RowPairs, table: PaperTable, dataset: str) -> list[str]:
    """Return a line for each of the pairs whose gain the paper's table gives."""
    lines = []
    for (row, rival), name in zip(pairs, pair_names(pairs), strict=True):
        gain = published_gain(table.experiment, dataset, row, rival)
        if not isnan(gain):
            lines.append(f"{gain:.2f} points {name}")
    return lines


def published_range(setting: str) -> str:
    accuracies = papers.printed_sweep(setting).values()
    return f"{max(accuracies) - min(accuracies):.2f} points over {setting}"


def cases_in_tables(row: PaperRow, rivals: list[PaperRow]) -> list[Case]:
    """Return the cases in which Tables 1 to 3 have a row beat these rivals."""
    pairs = [(row, rival) for rival in rivals]
    cases = []
    for setting in TABLE_SETTINGS:
        published = published_gains(pairs, setting.table, setting.dataset)
        cases.append(Case(setting.name, [setting.preset], beats(pairs, setting.table), published))
    return cases


def ablation_case(dataset: str) -> Case:
    """Return the case in which each row of Table 4 beats the row before it."""
    pairs = [(after, before) for before, after in pairwise(papers.ABLATION)]
    presets = [f"cbafed/{dataset}-ablation", f"cbafed/{dataset}"]
    published = published_gains(pairs, papers.TABLE_4, dataset)
    return Case(DATASETS[dataset], presets, beats(pairs, papers.TABLE_4), published)


def warmup_cases(judge: Judge) -> list[Case]:
    return [
        Case("SVHN, ResNet-18", ["cbafed/svhn-warmup"], judge),
        Case("SVHN, ViT-Tiny", ["cbafed/svhn-vit-warmup"], judge),
    ]


CLAIMS = [
    Claim(
        "CBAFed beats the other semi-supervised methods and the lower bound",
        AFTER_LAST_ROUND,
        cases_in_tables(
            CBAFED, [LOWER, papers.FEDIRM, papers.CONSIST, papers.CONSIST_FIXED, papers.RSCFED]
        ),
        about=CBAFED,
    ),
    Claim(
        "FedAvg+ beats the lower bound",
        AFTER_LAST_ROUND,
        cases_in_tables(RESIDUAL, [LOWER]),
        about=RESIDUAL,
    ),
    Claim(
        "Fed-Consist+ beats Fed-Consist",
        AFTER_LAST_ROUND,
        cases_in_tables(papers.CONSIST_FIXED, [papers.CONSIST]),
        about=papers.CONSIST_FIXED,
    ),
    Claim(
        "Each part of CBAFed adds accuracy",
        f"{AFTER_LAST_ROUND} Each row of Table 4 is compared with the row before it.",
        [ablation_case("cifar10"), ablation_case("cifar100"), ablation_case("fashion-mnist")],
        about=CBAFED,
    ),
    Claim(
        "The residual connection raises the warm-up's accuracy",
        "Test accuracy after the last epoch.",
        warmup_cases(beats([(RESIDUAL, LOWER)])),
        about=RESIDUAL,
    ),
    Claim(
        "The residual connection steadies the warm-up's accuracy",
        "The mean fall in test accuracy from one mixing epoch to the next, taken at the same "
        f"epochs without the connection. {DIVERGED_FALL_RULE}",
        warmup_cases(warmup_is_steadier),
        about=RESIDUAL,
    ),
    Claim(
        "Per-batch pseudo labels collapse",
        "Accuracy lost between the warm-up and the last round. Holds if both intervals lie above "
        f"{COLLAPSE} points, and does not if either lies below.",
        [Case("SVHN", ["cbafed/svhn-strategies"], per_batch_labels_collapse)],
    ),
    Claim(
        "Fixed pseudo labels with one epoch are the best strategy",
        AFTER_LAST_ROUND,
        [
            Case(
                "SVHN",
                ["cbafed/svhn-strategies"],
                beats([(papers.FIXED_ONCE, rival) for rival in papers.OTHER_STRATEGIES]),
            )
        ],
        about=papers.FIXED_ONCE,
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
                is_insensitive,
                [published_range(setting) for setting in papers.SENSITIVITY],
            )
        ],
        about=CBAFED,
    ),
    Claim(
        "CBAFed's thresholds beat FlexMatch's on non-IID clients",
        f"{AFTER_LAST_ROUND} The paper gives no experiment, so this one is ours.",
        [
            Case(
                "Fashion-MNIST",
                [
                    "cbafed/fashion-mnist-flexmatch",
                    "cbafed/fashion-mnist-ablation",
                    "cbafed/fashion-mnist",
                ],
                beats([(papers.WITH_THRESHOLDS, papers.FLEXMATCH)]),
            )
        ],
        about=CBAFED,
    ),
    Claim(
        "With very few labels the warm-up is poor, and so is the result",
        f"Accuracy lost when the labelled client keeps only {VERY_FEW} images. Holds if both "
        f"intervals lie above {POOR} points, and does not if either lies below. The paper gives no "
        "experiment, so this one is ours.",
        [Case("Fashion-MNIST", ["cbafed/fashion-mnist-very-few"], is_poor_with_very_few_labels)],
        about=CBAFED,
    ),
    Claim(
        "CBAFed sends fewer models a round than RSCFed",
        "Holds if its share of RSCFed's count is at most 1 point above the published share.",
        [
            Case(
                "Any data set",
                [setting.preset for setting in TABLE_SETTINGS],
                sends_fewer_models,
                [f"{SHARE_SENT} %"],
            )
        ],
        about=CBAFED,
    ),
]
