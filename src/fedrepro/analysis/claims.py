"""The papers' claims: what each says, where it is tested, and what the results make of it."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import isnan

from fedrepro.analysis import papers, rules
from fedrepro.analysis.papers import DATASETS, Row
from fedrepro.analysis.rules import Finding
from fedrepro.analysis.studies import Study
from fedrepro.analysis.verdicts import Verdict


@dataclass(frozen=True)
class Case:
    """One setting in which a paper makes a claim."""

    setting: str
    presets: list[str]
    """A study that extends any of these can test it."""
    judge: Callable[[Study], Finding | None]
    published: Sequence[str] = ()


@dataclass(frozen=True)
class Claim:
    paper: str
    statement: str
    rule: str
    cases: list[Case]


@dataclass(frozen=True)
class Evidence:
    """What one study found in one case."""

    case: Case
    study: Study | None
    """None for the toy case, which trains nothing."""
    finding: Finding

    @property
    def reduced(self) -> bool:
        return bool(self.study and self.study.entry.reductions)


@dataclass(frozen=True)
class Judgement:
    claim: Claim
    evidence: list[Evidence]

    @property
    def untested(self) -> list[Case]:
        return [c for c in self.claim.cases if not any(e.case is c for e in self.evidence)]

    @property
    def tally(self) -> Counter[Verdict]:
        return Counter(map(self.verdict, self.claim.cases))

    @property
    def reduced_tally(self) -> Counter[Verdict]:
        return Counter(each.finding.direction for each in self.evidence if each.reduced)

    def verdict(self, case: Case) -> Verdict:
        """The paper's claim in one case. Reduced studies have no say in it."""
        found = {e.finding.direction for e in self.evidence if e.case is case and not e.reduced}
        if "unfinished" in found:
            return "unfinished"
        # A study with too few seeds or rivals does not undo one that decides.
        decided = found - {"inconclusive"}
        return decided.pop() if len(decided) == 1 else "inconclusive" if found else "not run"


def judge(studies: list[Study]) -> list[Judgement]:
    def evidence(case: Case) -> list[Evidence]:
        if case is _TOY and any(papers.FEDCOR.arm(study) for study in studies):
            return [Evidence(case, None, rules.toy_case())]
        testing = (s for s in studies if s.entry.preset in case.presets and not s.own)
        findings = [(study, case.judge(study)) for study in testing]
        found = [Evidence(case, study, finding) for study, finding in findings if finding]
        return sorted(found, key=lambda each: each.reduced)

    return [Judgement(claim, [e for c in claim.cases for e in evidence(c)]) for claim in CLAIMS]


_FEDCOR_DATA = ["fashion-mnist", "cifar10"]
_PARTITIONS = {"2spc": "2SPC", "1spc": "1SPC", "dir": "Dir"}
_TOY = Case("Our toy case", [], lambda study: None)

# Each setting's name, preset, experiment and data set.
_TABLES = [
    *((name, data, "cbafed/table-1", data) for data, name in DATASETS.items()),
    ("SVHN, ViT-Tiny", "svhn-vit", "cbafed/table-2", "svhn"),
    ("CIFAR-10, two labelled clients", "cifar10-two-labelled", "cbafed/table-3", "cifar10"),
]


def _selection(rule: Callable[[Study], Finding | None], speed_ups: bool = False) -> list[Case]:
    return [
        Case(
            f"{DATASETS[data]} {name}",
            [f"fedcor/{data}-{partition}"],
            rule,
            ["Speed-ups of {} to {} %".format(*rules.SPEED_UPS[data])] if speed_ups else [],
        )
        for data in _FEDCOR_DATA
        for partition, name in _PARTITIONS.items()
    ]


def _on_2spc(suffix: str, rule: Callable[[Study], Finding | None]) -> list[Case]:
    return [
        Case(f"{DATASETS[data]} 2SPC", [f"fedcor/{data}-{suffix}", f"fedcor/{data}-2spc"], rule)
        for data in _FEDCOR_DATA
    ]


def _beats(
    setting: str, presets: list[str], experiment: str, data: str, pairs: list[tuple[Row, Row]]
) -> Case:
    gains = [rules.published_gain(experiment, data, *pair) for pair in pairs]
    named = zip(gains, rules.pair_names(pairs), strict=True)
    return Case(
        setting,
        [f"cbafed/{preset}" for preset in presets],
        partial(rules.beats, pairs, experiment),
        [f"{gain:.2f} points {name}" for gain, name in named if not isnan(gain)],
    )


def _in_tables(row: Row, *rivals: Row) -> list[Case]:
    pairs = [(row, rival) for rival in rivals]
    return [_beats(name, [preset], table, data, pairs) for name, preset, table, data in _TABLES]


def _warmups(rule: Callable[[Study], Finding | None]) -> list[Case]:
    return [
        Case(name, [f"cbafed/{preset}-warmup"], rule)
        for name, preset in [("SVHN, ResNet-18", "svhn"), ("SVHN, ViT-Tiny", "svhn-vit")]
    ]


def _published_range(setting: str) -> str:
    accuracies = papers.printed_sweep(setting).values()
    return f"{max(accuracies) - min(accuracies):.2f} points over {setting}"


_LAST_ROUND = "Test accuracy after the last round."
_DIVERGED = (
    "A diverged run counts as a fall of 100 points or, if it is a rival's, as the worst that was "
    "measured."
)

CLAIMS = [
    Claim(
        "FedCor",
        "FedCor converges faster than Pow-d, AFL and Rand",
        "Rounds to a target accuracy chosen by this project, restricted to the round budget. "
        "The size is the low end of the abstract's range, against the best baseline.",
        _selection(rules.faster, speed_ups=True),
    ),
    Claim(
        "FedCor",
        "FedCor converges more steadily than all three",
        "The mean fall in test accuracy from one evaluation to the next. A rise counts as 0. "
        + _DIVERGED,
        _selection(rules.steadier),
    ),
    Claim(
        "FedCor",
        "Rare refits cost little",
        "Mean accuracy over all rounds at each longer Δt, less that at the default. Holds if every "
        f"interval lies above −{rules.REFIT_COST} points, and does not if any lies below.",
        _on_2spc("refits", rules.rare_refits),
    ),
    Claim(
        "FedCor",
        "The embeddings capture which clients are alike",
        "The share of clients whose nearest embedding has the same main label, against chance.",
        _selection(rules.embeddings_alike),
    ),
    Claim(
        "FedCor",
        "Loss changes are close to Gaussian",
        f"Holds if their first principal component has skewness within ±{rules.MAX_SKEWNESS} and "
        f"excess kurtosis within ±{rules.MAX_KURTOSIS} at every seed, and does not if at none.",
        _on_2spc("gaussian", rules.gaussian),
    ),
    Claim(
        "FedCor",
        "Picking by loss alone wastes a pick that correlation saves",
        "Holds if FedCor's two picks promise a larger fall in global loss than the two clients "
        "of highest loss. An illustration, with no training.",
        [_TOY],
    ),
    Claim(
        "FedCor",
        "Central training reaches the published accuracy",
        f"Holds if the last epoch's mean is at most {rules.CENTRAL_SHORTFALL} point short of it.",
        [
            Case(
                DATASETS[data],
                [f"fedcor/{data}-central"],
                rules.central,
                [f"{papers.printed('fedcor/central', data, papers.CENTRAL):.2f} %"],
            )
            for data in _FEDCOR_DATA
        ],
    ),
    Claim(
        "CBAFed",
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
    Claim(
        "CBAFed",
        "FedAvg+ beats the lower bound",
        _LAST_ROUND,
        _in_tables(papers.RESIDUAL, papers.LOWER),
    ),
    Claim(
        "CBAFed",
        "Fed-Consist+ beats Fed-Consist",
        _LAST_ROUND,
        _in_tables(papers.CONSIST_FIXED, papers.CONSIST),
    ),
    Claim(
        "CBAFed",
        "Each part of CBAFed adds accuracy",
        f"{_LAST_ROUND} Each row of Table 4 is compared with the row before it.",
        [
            _beats(
                DATASETS[data],
                [f"{data}-ablation", data],
                "cbafed/table-4",
                data,
                rules.ABLATION_STEPS,
            )
            for data in ["cifar10", "cifar100", "fashion-mnist"]
        ],
    ),
    Claim(
        "CBAFed",
        "The residual connection raises the warm-up's accuracy",
        "Test accuracy after the last epoch.",
        _warmups(partial(rules.beats, [(papers.RESIDUAL, papers.LOWER)], "cbafed/figure-2")),
    ),
    Claim(
        "CBAFed",
        "The residual connection steadies the warm-up's accuracy",
        "The mean fall in test accuracy from one mixing epoch to the next, taken at the same "
        f"epochs without the connection. {_DIVERGED}",
        _warmups(rules.steadier_warmup),
    ),
    Claim(
        "CBAFed",
        "Per-batch pseudo labels collapse",
        "Accuracy lost between the warm-up and the last round. Holds if both intervals lie above "
        f"{rules.COLLAPSE} points, and does not if either lies below.",
        [Case("SVHN", ["cbafed/svhn-strategies"], rules.collapse)],
    ),
    Claim(
        "CBAFed",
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
        "CBAFed",
        "Accuracy is insensitive to the thresholds and the tail cut-off",
        f"Holds if mean accuracy varies by at most {rules.SENSITIVITY_RANGE} points over each of "
        "the paper's three grids, and does not if it varies by more over any. The published "
        "ranges are read off its Figure 4.",
        [
            Case(
                "Fashion-MNIST",
                ["cbafed/fashion-mnist-sensitivity", "cbafed/fashion-mnist"],
                rules.insensitive,
                [_published_range(setting) for setting in papers.SENSITIVITY],
            )
        ],
    ),
    Claim(
        "CBAFed",
        "CBAFed sends fewer models a round than RSCFed",
        "Holds if its share of RSCFed's count is at most 1 point above the published share.",
        [
            Case(
                "Ten clients",
                [f"cbafed/{preset}" for _, preset, _, _ in _TABLES],
                rules.models_sent,
                [f"{rules.MODELS_SENT} %"],
            )
        ],
    ),
]
