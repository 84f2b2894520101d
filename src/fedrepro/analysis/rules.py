"""How each kind of claim is judged on one study. A rule gives None if the study cannot test it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import wraps
from itertools import pairwise
from math import isnan
from typing import ParamSpec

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
"""A value for each seed."""

SPEED_UPS = {"fashion-mnist": (34, 99), "cifar10": (26, 51)}
"""The ranges in FedCor's abstract, in per cent."""
REFIT_COST, COLLAPSE, CENTRAL_SHORTFALL, SENSITIVITY_RANGE = 2, 5, 1, 2  # points of accuracy
MAX_SKEWNESS, MAX_KURTOSIS = 0.5, 1
MODELS_SENT = 66  # per cent of RSCFed's
AGAINST = "counted against the method"


@dataclass(frozen=True)
class Finding:
    ours: list[str]
    direction: Verdict
    size: Verdict | None = None


Given = ParamSpec("Given")
Rule = Callable[Given, Finding | None]


def _judging(
    arms_of: Callable[..., Iterable[Arm | None]], diverged_runs: str = "scored 0"
) -> Callable[[Rule[Given]], Rule[Given]]:
    """Hold back a rule's verdict until all runs of its arms are in: the slowest tend to be last."""

    def decorate(rule: Rule[Given]) -> Rule[Given]:
        @wraps(rule)
        def judge(*args: Given.args, **kwargs: Given.kwargs) -> Finding | None:
            if not (finding := rule(*args, **kwargs)):
                return None
            arms = list(dict.fromkeys(filter(None, arms_of(*args))))
            awaited = [
                f"{arm.label}: {ended} of {len(arm.runs)} runs are in"
                for arm in arms
                if (ended := len(arm.seeds("finished", "diverged"))) < len(arm.runs)
            ]
            if awaited:
                return Finding(awaited, "unfinished")
            diverged = sum(len(arm.seeds("diverged")) for arm in arms)
            remark = f"{text.counted(diverged, 'diverged run')} {diverged_runs}"
            return replace(finding, ours=[*finding.ours, remark]) if diverged else finding

        return judge

    return decorate


def _arms(*rows: Row) -> Callable[[Study], list[Arm | None]]:
    return lambda study: [row.arm(study) for row in rows]


def _or_if_diverged(
    arm: Arm | None, values: "pd.Series[float]", score: float
) -> "pd.Series[float]":
    """Dropping a diverged run would flatter its method."""
    lost = pd.Series(score, arm.seeds("diverged") if arm else [], dtype=float)
    return lost.combine_first(values)


def _accuracy(arm: Arm, column: str = "final_accuracy") -> "pd.Series[float]":
    """In points."""
    return _or_if_diverged(arm, 100 * arm[column], 0)


def _measured(study: Study, row: Row, measure: Measure) -> "pd.Series[float]":
    arm = row.arm(study)
    return measure(arm) if arm else pd.Series(dtype=float)


def _less_fall(study: Study, row: Row, rival: Row, fall: Measure) -> Comparison:
    ours, theirs = (100 * _measured(study, each, fall) for each in (row, rival))
    # A rival's fall of 100 would widen the interval, and so count for the rival.
    worst = max([*ours, *theirs], default=100)
    ours = _or_if_diverged(row.arm(study), ours, 100)
    theirs = _or_if_diverged(rival.arm(study), theirs, worst)
    return Comparison(f"than {rival.name}", t_interval(theirs - ours))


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


@_judging(lambda pairs, _, study: [row.arm(study) for pair in pairs for row in pair])
def beats(pairs: Sequence[tuple[Row, Row]], experiment: str, study: Study) -> Finding | None:
    """The first row of each pair ends more accurate than the second."""
    comparisons = []
    for (row, rival), name in zip(pairs, pair_names(pairs), strict=True):
        gains = _measured(study, row, _accuracy) - _measured(study, rival, _accuracy)
        printed = published_gain(experiment, study.entry.paper_dataset, row, rival)
        excess = None if isnan(printed) else t_interval(gains - printed)
        comparisons.append(Comparison(name, t_interval(gains), excess=excess))
    return _finding(comparisons, "points")


ABLATION_STEPS = [(after, before) for before, after in pairwise(papers.ABLATION)]


@_judging(_arms(*papers.SELECTORS), "counted at the whole budget, unless at the target before")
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


@_judging(_arms(*papers.SELECTORS), AGAINST)
def steadier(study: Study) -> Finding | None:
    comparisons = [
        _less_fall(study, papers.FEDCOR, rival, lambda arm: arm["mean_fall"])
        for rival in papers.SELECTORS[1:]
    ]
    return _finding(comparisons, "points less fall", digits=2)


@_judging(lambda study: papers.sensitivity_arms(study, "refit_every", "fedcor"))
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


@_judging(_arms(papers.FEDCOR), "counted as no better than chance")
def embeddings_alike(study: Study) -> Finding | None:
    if not (arm := papers.FEDCOR.arm(study)) or (shares := embedding_shares(arm)).empty:
        return None
    gains = _or_if_diverged(arm, shares["nearest"] - shares["chance"], 0)
    comparison = Comparison("over chance", t_interval(gains))
    remark = f"Same main label for {text.spread(shares['nearest'], digits=0)} % of clients"
    return _finding([comparison], "points", remark)


@_judging(lambda study: [study.find("gaussian-check")], "counted as not close")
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
    close |= {False for _ in arm.seeds("diverged")}
    if len(close) == 2:
        return Finding(lines, "inconclusive")
    return Finding(lines, _verdict(all(close))) if close else None


def toy_case() -> Finding:
    from fedrepro.analysis import toy

    picks = toy.picks()
    falls = {way: toy.expected_fall(picked) for way, picked in picks.items()}
    lines = [
        f"{way}: {' and '.join(toy.CLIENTS[k] for k in picked)}, expected fall {falls[way]:.2f}"
        for way, picked in picks.items()
    ]
    return Finding(lines, _verdict(falls["By correlation"] > falls["By loss"]))


@_judging(_arms(papers.CENTRAL))
def central(study: Study) -> Finding | None:
    ours = _measured(study, papers.CENTRAL, _accuracy)
    if ours.empty:
        return None
    printed = papers.printed("fedcor/central", study.entry.paper_dataset, papers.CENTRAL)
    line = f"{text.spread(ours, digits=2)} % from {text.counted(len(ours), 'seed')}"
    return Finding([line], _verdict(ours.mean() >= printed - CENTRAL_SHORTFALL))


@_judging(_arms(papers.RESIDUAL, papers.LOWER), AGAINST)
def steadier_warmup(study: Study) -> Finding | None:
    def fall(arm: Arm) -> "pd.Series[float]":
        mixed = study.at_mixing(arm)
        falls = {seed: mean_fall(mixed[seed]) for seed in arm.seeds("finished")}
        return pd.Series(falls, dtype=float).dropna()

    comparison = _less_fall(study, papers.RESIDUAL, papers.LOWER, fall)
    return _finding([comparison], "points less fall", digits=2)


@_judging(_arms(*papers.PER_BATCH))
def collapse(study: Study) -> Finding | None:
    def lost(arm: Arm) -> "pd.Series[float]":
        warmup = arm.rounds[arm.rounds["phase"] == "warmup"].groupby("seed")["accuracy"].last()
        return 100 * arm["start_accuracy"].combine_first(warmup) - _accuracy(arm)

    comparisons = [
        Comparison(f"for {row.name}", t_interval(_measured(study, row, lost)), needed=COLLAPSE)
        for row in papers.PER_BATCH
    ]
    return _finding(comparisons, "points lost")


@_judging(lambda study: [a for s in papers.SENSITIVITY for a in papers.sensitivity_arms(study, s)])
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


@_judging(_arms(papers.CBAFED, papers.RSCFED), "had no count")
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
