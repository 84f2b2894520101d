"""Checks of the later selectors and the optimisers against tables that others have published."""

from collections.abc import Sequence

from fedrepro.analysis import text
from fedrepro.analysis.claims.judgement import Case, Claim
from fedrepro.analysis.claims.measures import CENSORED, assessed, compared_by, needing
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import BEST_ACCURACY, ROUNDS_TO_TARGET
from fedrepro.analysis.papers import PaperRow
from fedrepro.analysis.statistics import t_interval
from fedrepro.analysis.studies import StudyResults
from fedrepro.analysis.verdicts import MIN_SEEDS, Assessment, Gain, verdict

HICS, POWD, FEDCOR, CLUSTERED, RAND, DIVFL = SELECTORS = [
    PaperRow("HiCS-FL", "hics"),
    PaperRow("Pow-d", "powd"),
    PaperRow("FedCor", "fedcor"),
    PaperRow("Clustered", "clustered"),
    PaperRow("Rand", "random"),
    PaperRow("DivFL", "divfl"),
]
ROUNDS = {"HiCS-FL": 60, "Pow-d": 79, "FedCor": 88, "Clustered": 114, "Rand": 149, "DivFL": 478}
"""To 75 % on Fashion-MNIST, in Table 2 of Chen and Vikalo (2024)."""

OPTIMISERS = [
    PaperRow("FedAvg", "random"),
    PaperRow("FedProx", "random", {"optimiser": "fedprox"}),
    PaperRow("SCAFFOLD", "random", {"optimiser": "scaffold"}),
]
FLOWERS = {"FedAvg": 88.09, "FedProx": 88.15, "SCAFFOLD": 88.44}
"""In per cent, from Flower's run of NIID-Bench on Fashion-MNIST."""
TOLERANCE = 1  # point of accuracy


def in_order(statement: str, pairs: Sequence[tuple[PaperRow, PaperRow]]) -> Claim:
    """The first selector of each pair needs fewer rounds than the second."""

    @compared_by(ROUNDS_TO_TARGET, needing(*(row for pair in pairs for row in pair)), CENSORED)
    def judge(study: StudyResults, comparison: Comparison) -> Assessment | None:
        gains = []
        for row, rival in pairs:
            saved = comparison.gains(row.variant(study), rival.variant(study))
            gains.append(Gain(f"for {row.name} than {rival.name}", t_interval(saved)))
        return assessed(gains, "fewer rounds", digits=0)

    published = [
        f"{ROUNDS[b.name] - ROUNDS[a.name]} fewer rounds for {a.name} than {b.name}"
        for a, b in pairs
    ]
    criterion = (
        "Rounds to 75 % accuracy, restricted to the round budget. Only the order is judged, as no "
        "configuration of that table was released."
    )
    case = Case("Fashion-MNIST", ["hics/fashion-mnist"], judge, published)
    return Claim(statement, criterion, [case])


@compared_by(BEST_ACCURACY, needing(*OPTIMISERS))
def near_published(study: StudyResults, comparison: Comparison) -> Assessment | None:
    best = {row.name: comparison.outcomes(row.variant(study)) for row in OPTIMISERS}
    if all(each.empty for each in best.values()):
        return None
    lines = [f"{name} {text.spread(each, digits=2)} %" for name, each in best.items()]
    if min(map(len, best.values())) < MIN_SEEDS:
        return Assessment(lines, "inconclusive")
    gaps = (abs(each.mean() - FLOWERS[name]) for name, each in best.items())
    return Assessment(lines, verdict(max(gaps) <= TOLERANCE))


HICS_CLAIMS = [
    in_order("HiCS-FL is the fastest of six selectors", [(HICS, each) for each in SELECTORS[1:]]),
    in_order(
        "Pow-d, FedCor and clustered sampling are faster than Rand",
        [(each, RAND) for each in (POWD, FEDCOR, CLUSTERED)],
    ),
    in_order("DivFL is the slowest of the six", [(each, DIVFL) for each in SELECTORS[:-1]]),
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
                near_published,
                [f"{name} {value} %" for name, value in FLOWERS.items()],
            )
        ],
    )
]
