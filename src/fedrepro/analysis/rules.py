"""How each kind of claim is judged on one study. A rule gives None if the study cannot test it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from math import isnan

import pandas as pd

from fedrepro.analysis import papers, text, verdicts
from fedrepro.analysis.papers import Row
from fedrepro.analysis.statistics import (
    chance_share,
    mean_fall,
    nearest_share,
    skewness_and_kurtosis,
    speed_up,
    t_interval,
)
from fedrepro.analysis.studies import Arm, Study
from fedrepro.analysis.verdicts import Comparison, Verdict

Measure = Callable[[Arm], "pd.Series[float]"]
"""A value for each seed, where more is better."""

SPEED_UPS = {"fashion-mnist": (34, 99), "cifar10": (26, 51)}
"""The ranges in FedCor's abstract, in per cent."""
REFIT_COST, COLLAPSE, CENTRAL_SHORTFALL, SENSITIVITY_RANGE = 2, 5, 1, 2  # points of accuracy
MAX_SKEWNESS, MAX_KURTOSIS = 0.5, 1
MODELS_SENT = 66  # per cent of RSCFed's


@dataclass(frozen=True)
class Finding:
    ours: list[str]
    direction: Verdict
    size: Verdict | None = None


def _accuracy(arm: Arm, column: str = "final_accuracy") -> "pd.Series[float]":
    """In points. A diverged run scores 0, since dropping it would flatter its method."""
    return (100 * arm[column]).reindex(arm.seeds("finished", "diverged"), fill_value=0)


def _measured(study: Study, row: Row, measure: Measure) -> "pd.Series[float]":
    arm = row.arm(study)
    return measure(arm) if arm else pd.Series(dtype=float)


def _paired(study: Study, row: Row, rival: Row, measure: Measure, words: str) -> Comparison:
    gains = _measured(study, row, measure) - _measured(study, rival, measure)
    return Comparison(f"{words} {rival.name}", t_interval(gains))


def _finding(
    comparisons: Sequence[Comparison], unit: str, *remarks: str, digits: int = 1
) -> Finding | None:
    if not any(each.gain.n for each in comparisons):
        return None
    lines = [
        f"{text.interval(each.gain, digits)} {unit} {each.rival}"
        if each.gain.n
        else f"Not measured: {unit} {each.rival}"
        for each in comparisons
    ]
    fewest, *more = sorted({each.gain.n for each in comparisons} - {0})
    lines.append(
        f"From {fewest} to {more[-1]} seeds" if more else f"From {text.counted(fewest, 'seed')}"
    )
    return Finding([*lines, *remarks], verdicts.direction(comparisons), verdicts.size(comparisons))


def published_gain(experiment: str, dataset: str, row: Row, rival: Row) -> float:
    return papers.printed(experiment, dataset, row) - papers.printed(experiment, dataset, rival)


def pair_names(pairs: Sequence[tuple[Row, Row]]) -> list[str]:
    """A claim names its own method, so the first row is spelt out only where it varies."""
    varies = len({row.name for row, _ in pairs}) > 1
    return [f"({a.name} over {b.name})" if varies else f"over {b.name}" for a, b in pairs]


def beats(pairs: Sequence[tuple[Row, Row]], experiment: str, study: Study) -> Finding | None:
    """The first row of each pair ends more accurate than the second."""
    comparisons = []
    for (row, rival), name in zip(pairs, pair_names(pairs), strict=True):
        gains = _measured(study, row, _accuracy) - _measured(study, rival, _accuracy)
        printed = published_gain(experiment, study.entry.paper_dataset, row, rival)
        excess = None if isnan(printed) else t_interval(gains - printed)
        comparisons.append(Comparison(name, t_interval(gains), excess=excess))
    arms = {row.arm(study) for pair in pairs for row in pair}
    diverged = sum(len(arm.seeds("diverged")) for arm in arms if arm)
    remarks = [f"{text.counted(diverged, 'diverged run')} scored 0"] if diverged else []
    return _finding(comparisons, "points", *remarks)


ABLATION_STEPS = [(after, before) for before, after in pairwise(papers.ABLATION)]


def faster(study: Study) -> Finding | None:
    rounds = {
        row.name: _measured(study, row, lambda arm: arm["rounds_to_target"])
        for row in papers.SELECTORS
    }
    ours = rounds.pop(papers.FEDCOR.name)
    shared = {name: theirs.align(ours, join="inner") for name, theirs in rounds.items()}
    speed_ups = {n: speed_up(a.mean(), b.mean()) for n, (a, b) in shared.items() if len(a)}
    if not speed_ups:
        return None
    best = min(speed_ups, key=lambda name: speed_ups[name])
    factor = 1 + SPEED_UPS[study.entry.paper_dataset][0] / 100
    comparisons = [
        Comparison(
            f"than {name}",
            t_interval(theirs - ours),
            excess=t_interval(theirs - factor * ours) if name == best else None,
        )
        for name, theirs in rounds.items()
    ]
    reached = pd.concat(
        _measured(study, row, lambda arm: arm["reached_target"]) for row in papers.SELECTORS
    )
    remarks = [
        f"Speed-up {text.number(100 * speed_ups[best], 0)} % over {best}, the best baseline",
        f"{reached.sum():.0f} of {len(reached)} runs reached the target",
    ]
    if not reached.any():  # Equal budgets would pass for a measured lack of speed-up.
        return Finding(remarks[1:], "inconclusive", "inconclusive")
    return _finding(comparisons, "fewer rounds", *remarks, digits=0)


def steadier(study: Study) -> Finding | None:
    comparisons = [
        _paired(study, papers.FEDCOR, rival, lambda arm: -100 * arm["mean_fall"], "than")
        for rival in papers.SELECTORS[1:]
    ]
    return _finding(comparisons, "points less fall", digits=2)


def rare_refits(study: Study) -> Finding | None:
    arms = papers.sensitivity_arms(study, "refit_every", "fedcor")
    default = next((arm for arm in arms if not arm.changes), None)
    if default is None or default.sweep["refit_every"] == "never":
        return None
    comparisons = [
        Comparison(
            f"at Δt = {every}",
            t_interval(_accuracy(arm, "mean_accuracy") - _accuracy(default, "mean_accuracy")),
            needed=-REFIT_COST,
        )
        for arm in arms
        if (every := arm.sweep["refit_every"]) != "never" and every > default.sweep["refit_every"]
    ]
    return _finding(comparisons, "points")


def embedding_shares(arm: Arm) -> pd.DataFrame:
    """For each seed, how often the nearest embedding has a client's main label, and chance."""
    shares = {}
    for seed, arrays in arm.details("embeddings"):
        labels = arrays["class_counts"].argmax(axis=1)
        shares[seed] = [nearest_share(arrays["embeddings"], labels), chance_share(labels)]
    return pd.DataFrame.from_dict(shares, orient="index", columns=["nearest", "chance"]) * 100


def embeddings_alike(study: Study) -> Finding | None:
    if not (arm := papers.FEDCOR.arm(study)) or (shares := embedding_shares(arm)).empty:
        return None
    comparison = Comparison("over chance", t_interval(shares["nearest"] - shares["chance"]))
    remark = f"Same main label for {text.spread(shares['nearest'], digits=0)} % of clients"
    return _finding([comparison], "points", remark)


def gaussian(study: Study) -> Finding | None:
    if not (arm := study.find("gaussian-check")):
        return None
    shapes = {
        seed: skewness_and_kurtosis(arrays["loss_change_component"])
        for seed, arrays in arm.details("loss_change_component")
    }
    lines = [
        f"Skewness {text.number(skew, 2)}, excess kurtosis {text.number(tails, 2)} (seed {seed})"
        for seed, (skew, tails) in shapes.items()
    ]
    close = {abs(s) <= MAX_SKEWNESS and abs(k) <= MAX_KURTOSIS for s, k in shapes.values()}
    if len(close) == 2:
        return Finding(lines, "inconclusive")
    return Finding(lines, _verdict(all(close))) if shapes else None


def toy_case() -> Finding:
    from fedrepro.analysis import toy

    picks = toy.picks()
    falls = {way: toy.expected_fall(picked) for way, picked in picks.items()}
    lines = [
        f"{way}: {' and '.join(toy.CLIENTS[k] for k in picked)}, expected fall {falls[way]:.2f}"
        for way, picked in picks.items()
    ]
    return Finding(lines, _verdict(falls["By correlation"] > falls["By loss"]))


def central(study: Study) -> Finding | None:
    ours = _measured(study, papers.CENTRAL, _accuracy)
    if ours.empty:
        return None
    printed = papers.printed("fedcor/central", study.entry.paper_dataset, papers.CENTRAL)
    line = f"{text.spread(ours, digits=2)} % from {text.counted(len(ours), 'seed')}"
    return Finding([line], _verdict(ours.mean() >= printed - CENTRAL_SHORTFALL))


def steadier_warmup(study: Study) -> Finding | None:
    def steadiness(arm: Arm) -> "pd.Series[float]":
        mixed = study.at_mixing(arm)
        falls = {seed: mean_fall(mixed[seed]) for seed in arm.seeds("finished")}
        return -100 * pd.Series(falls, dtype=float)

    comparison = _paired(study, papers.RESIDUAL, papers.LOWER, steadiness, "than")
    return _finding([comparison], "points less fall", digits=2)


def collapse(study: Study) -> Finding | None:
    def lost(arm: Arm) -> "pd.Series[float]":
        return 100 * (arm["start_accuracy"] - arm["final_accuracy"])

    comparisons = [
        Comparison(f"for {row.name}", t_interval(_measured(study, row, lost)), needed=COLLAPSE)
        for row in papers.PER_BATCH
    ]
    return _finding(comparisons, "points lost")


def insensitive(study: Study) -> Finding | None:
    lines, ranges, whole = [], [], True
    for setting in papers.SENSITIVITY:
        grid = papers.printed_sweep(setting)
        arms = [a for a in papers.sensitivity_arms(study, setting) if a.sweep[setting] in grid]
        means = pd.Series([_accuracy(arm).mean() for arm in arms], dtype=float).dropna()
        whole &= len(means) >= len(grid)
        if len(means) > 1:
            ranges.append(means.max() - means.min())
            lines.append(f"{ranges[-1]:.2f} points over {len(means)} values of {setting}")
    if not ranges:
        return None
    flat = max(ranges) <= SENSITIVITY_RANGE
    return Finding(lines, "inconclusive" if flat and not whole else _verdict(flat))


def models_sent(study: Study) -> Finding | None:
    ours, theirs = (
        _measured(study, row, lambda arm: arm["models_sent_per_round"]).mean()
        for row in (papers.CBAFED, papers.RSCFED)
    )
    if isnan(share := 100 * ours / theirs):
        return None
    line = f"{share:.1f} %: {ours:.1f} models a round against {theirs:.1f}"
    return Finding([line], _verdict(share <= MODELS_SENT + 1))


def _verdict(holds: bool) -> Verdict:
    return "holds" if holds else "does not hold"
