"""Checks the later selectors and the optimisers against tables that others have published."""

from itertools import chain

from fedrepro.analysis import text
from fedrepro.analysis.claims.judgement import Case, Claim
from fedrepro.analysis.claims.questions import (
    CENSORED,
    RowPairs,
    assess_against_published,
    assess_gains,
    compared_by,
    needing,
)
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import BEST_ACCURACY, ROUNDS_TO_TARGET
from fedrepro.analysis.papers import FEDCOR, POWD, RAND, PaperRow
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.study_results import StudyResults
from fedrepro.analysis.verdicts import MIN_SEEDS, Assessment, Gain

HICS = PaperRow("HiCS-FL", "hics")
CLUSTERED = PaperRow("Clustered", "clustered")
DIVFL = PaperRow("DivFL", "divfl")
SELECTORS = [HICS, POWD, FEDCOR, CLUSTERED, RAND, DIVFL]
PUBLISHED_ROUNDS = {
    "HiCS-FL": 60,
    "Pow-d": 79,
    "FedCor": 88,
    "Clustered": 114,
    "Rand": 149,
    "DivFL": 478,
}
"""These are the rounds to 75 % on Fashion-MNIST, in Table 2 of Chen and Vikalo (2024)."""

OPTIMISERS = [
    PaperRow("FedAvg", "random"),
    PaperRow("FedProx", "random", {"optimiser": "fedprox"}),
    PaperRow("SCAFFOLD", "random", {"optimiser": "scaffold"}),
]
PUBLISHED_ACCURACIES = {"FedAvg": 88.09, "FedProx": 88.15, "SCAFFOLD": 88.44}
"""These are in per cent, from Flower's run of NIID-Bench on Fashion-MNIST."""
TOLERANCE = 1  # point of accuracy


def claim_of_order(statement: str, pairs: RowPairs) -> Claim:
    """Return the claim that the first selector of each pair needs fewer rounds than the second."""

    @compared_by(ROUNDS_TO_TARGET, needing(*chain.from_iterable(pairs)), CENSORED)
    def needs_fewer_rounds(study: StudyResults, comparison: Comparison) -> Assessment | None:
        gains = []
        for row, rival in pairs:
            saved = comparison.gains(row.variant(study), rival.variant(study))
            gains.append(Gain(f"for {row.name} than {rival.name}", t_interval(saved)))
        return assess_gains(gains, "fewer rounds", digits=0)

    published = [published_saving(row, rival) for row, rival in pairs]
    criterion = (
        "Rounds to 75 % accuracy, restricted to the round budget. Only the order is judged, as no "
        "configuration of that table was released."
    )
    case = Case("Fashion-MNIST", ["hics/fashion-mnist"], needs_fewer_rounds, published)
    return Claim(statement, criterion, [case])


def published_saving(row: PaperRow, rival: PaperRow) -> str:
    saved = PUBLISHED_ROUNDS[rival.name] - PUBLISHED_ROUNDS[row.name]
    return f"{saved} fewer rounds for {row.name} than {rival.name}"


@compared_by(BEST_ACCURACY, needing(*OPTIMISERS))
def is_near_published(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge whether each optimiser's best accuracy is near the published one."""
    accuracies = {row.name: comparison.outcomes(row.variant(study)) for row in OPTIMISERS}
    seed_counts = [len(by_seed) for by_seed in accuracies.values()]
    if max(seed_counts) == 0:
        return None
    lines = [f"{name} {text.spread(by_seed, digits=2)} %" for name, by_seed in accuracies.items()]
    if min(seed_counts) < MIN_SEEDS:
        return Assessment(lines, "inconclusive")
    gaps = [abs(accuracies[name].mean() - PUBLISHED_ACCURACIES[name]) for name in accuracies]
    return assess_against_published(study, lines, max(gaps) <= TOLERANCE)


HICS_CLAIMS = [
    claim_of_order(
        "HiCS-FL is the fastest of six selectors",
        [(HICS, rival) for rival in SELECTORS if rival is not HICS],
    ),
    claim_of_order(
        "Pow-d, FedCor and clustered sampling are faster than Rand",
        [(POWD, RAND), (FEDCOR, RAND), (CLUSTERED, RAND)],
    ),
    claim_of_order(
        "DivFL is the slowest of the six",
        [(row, DIVFL) for row in SELECTORS if row is not DIVFL],
    ),
]
NIID_BENCH_CLAIMS = [
    Claim(
        "FedAvg, FedProx and SCAFFOLD reach the published accuracies",
        f"The best test accuracy over the rounds, as published. Holds if each mean of {MIN_SEEDS} "
        f"or more seeds is within {TOLERANCE} point of it.",
        [
            Case(
                "Fashion-MNIST",
                ["niid-bench/fashion-mnist"],
                is_near_published,
                [f"{name} {accuracy} %" for name, accuracy in PUBLISHED_ACCURACIES.items()],
            )
        ],
    )
]
