"""Measures FedCor's speed-up over its best rival, and judges it against the published one."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from fedrepro.analysis import papers, text
from fedrepro.analysis.claims.questions import CENSORED, assess_gains, compared_by, needing
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.metrics import ROUNDS_TO_TARGET
from fedrepro.analysis.papers import FEDCOR, FEDCORS_RIVALS, PaperRow
from fedrepro.analysis.statistics import Interval, speed_up, t_interval
from fedrepro.analysis.study_results import BySeed, StudyResults, no_values
from fedrepro.analysis.verdicts import Assessment, Gain, Verdict


class PublishedSpeedUps(NamedTuple):
    """This is the range of the speed-ups that FedCor's abstract gives, in per cent."""

    low: int
    high: int


SPEED_UPS = {"fashion-mnist": PublishedSpeedUps(34, 99), "cifar10": PublishedSpeedUps(26, 51)}


def published_speed_ups(dataset: str) -> list[str]:
    return [f"Speed-ups of {SPEED_UPS[dataset].low} to {SPEED_UPS[dataset].high} %"]


@dataclass(frozen=True)
class SpeedUp:
    """This is FedCor's measured speed-up over one rival.

    A censored run counts at the horizon, though it needs more rounds. So the true speed-up is
    larger if only the rival has such a run, and smaller if only FedCor has.
    """

    rival: PaperRow
    fraction: Interval
    fedcors_censored_runs: int
    rivals_censored_runs: int

    @property
    def in_words(self) -> str:
        per_cent = f"{text.number(100 * self.fraction.mean, 0)} %"
        if self.fedcors_censored_runs and self.rivals_censored_runs:
            return f"{per_cent} within the budget"
        if self.rivals_censored_runs:
            return f"at least {per_cent}"
        if self.fedcors_censored_runs:
            return f"at most {per_cent}"
        return per_cent

    def supports(self, size: Verdict | None) -> bool:
        """Return whether a verdict on the size stands. Censoring must not have favoured it."""
        if size == "holds":
            return self.fedcors_censored_runs <= self.rivals_censored_runs
        if size == "does not hold":
            return self.rivals_censored_runs <= self.fedcors_censored_runs
        return True


def has_reached(study: StudyResults, comparison: Comparison, row: PaperRow) -> BySeed:
    """Return 1 for each seed at which a row reached the target, and 0 where it is censored."""
    variant = row.variant(study)
    return variant[comparison.metric.reached] if variant else no_values()


def is_target_reached(study: StudyResults, comparison: Comparison) -> bool:
    """Return whether any run reached the target. Else equal budgets would pass for no speed-up."""
    return any(has_reached(study, comparison, row).any() for row in papers.SELECTORS)


def speed_ups_over_rivals(study: StudyResults, comparison: Comparison) -> list[SpeedUp]:
    """Return FedCor's speed-up over each rival that it shares a seed with, the least first."""
    our_rounds = comparison.outcomes(FEDCOR.variant(study))
    speed_ups = []
    for rival in FEDCORS_RIVALS:
        their_rounds = comparison.outcomes(rival.variant(study))
        theirs, ours = their_rounds.align(our_rounds, join="inner")
        if ours.empty:
            continue
        we_reached = has_reached(study, comparison, FEDCOR)[ours.index]
        they_reached = has_reached(study, comparison, rival)[ours.index]
        measured = SpeedUp(
            rival=rival,
            fraction=speed_up(theirs, ours),
            fedcors_censored_runs=int((we_reached == 0).sum()),
            rivals_censored_runs=int((they_reached == 0).sum()),
        )
        speed_ups.append(measured)
    return sorted(speed_ups, key=lambda measured: measured.fraction.mean)


def speed_up_line(speed_ups: list[SpeedUp]) -> str:
    """Give the least speed-up. It is the same over all rivals that never reach the target."""
    least = speed_ups[0]
    ties = [other for other in speed_ups if other.fraction.mean == least.fraction.mean]
    best_rivals = [tie.rival.name for tie in ties]
    if len(best_rivals) > 1:
        return f"Speed-up {least.in_words} over each of {', '.join(best_rivals)}"
    return f"Speed-up {least.in_words} over {least.rival.name}, the best rival"


def tally_line(study: StudyResults, comparison: Comparison) -> str:
    """Say how many of each selector's runs reached the target."""
    tallies = []
    for row in papers.SELECTORS:
        reached = has_reached(study, comparison, row)
        if not reached.empty:
            tallies.append(f"{row.name} {reached.sum():.0f} of {len(reached)}")
    return f"Reached the target: {', '.join(tallies)}"


@compared_by(ROUNDS_TO_TARGET, needing(*papers.SELECTORS), CENSORED)
def is_faster(study: StudyResults, comparison: Comparison) -> Assessment | None:
    """Judge the rounds that FedCor saves. The size is judged against its best rival alone."""
    speed_ups = speed_ups_over_rivals(study, comparison)
    if not speed_ups:
        return None
    tally = tally_line(study, comparison)
    if not is_target_reached(study, comparison):
        return Assessment([tally], direction="inconclusive", size="inconclusive")

    least = speed_ups[0]
    fedcor = FEDCOR.variant(study)
    lowest_published_speed_up = SPEED_UPS[study.entry.paper_dataset].low / 100
    published_saving = lowest_published_speed_up * comparison.outcomes(fedcor)
    gains = []
    for rival in FEDCORS_RIVALS:
        saving = comparison.gains(fedcor, rival.variant(study))
        excess = t_interval(saving - published_saving) if rival is least.rival else None
        gains.append(Gain(f"than {rival.name}", t_interval(saving), excess=excess))
    assessment = assess_gains(gains, "fewer rounds", speed_up_line(speed_ups), tally, digits=0)
    if assessment and not least.supports(assessment.size):
        return replace(assessment, size="inconclusive")
    return assessment
