"""The cells and the sentences that several tables share."""

from collections.abc import Iterable

from fedrepro.analysis.comparison import Comparison, values
from fedrepro.analysis.metrics import ROUNDS_TO_TARGET, Metric
from fedrepro.analysis.names import settings_text
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Mark
from fedrepro.analysis.text import MISSING, counted, sentences, spread

SPREAD = "Mean ± standard deviation over seeds."
WAITING = "Its grid is unfinished"


def mean_cell(variant: VariantResults | None, metric: Metric) -> str:
    return spread(values(variant, metric), digits=metric.digits)


def reached(variant: VariantResults, metric: Metric = ROUNDS_TO_TARGET) -> str:
    """Say how many of its ended runs got to the target."""
    outcomes = variant[metric.reached]
    return f"{outcomes.sum():.0f} of {len(outcomes)}" if len(outcomes) else MISSING


def with_trouble(variant: VariantResults, cell: str) -> str:
    said = [words for words in (cell, variant.trouble) if words not in ("", MISSING)]
    return "; ".join(said) or MISSING


def marks_of(study: StudyResults) -> dict[str, Mark]:
    return {
        variant.label: Mark(settings_text(variant.entry.overrides), variant.entry.adapted)
        for variant in study.variants
    }


def target_words(study: StudyResults) -> str:
    return f"{100 * (study.target or 0):.4g} %"


def one_of(counts: set[int], noun: str) -> str:
    """Name a count that may differ between problems, such as `200 rounds or 500 rounds`."""
    return " or ".join(counted(count, noun) for count in sorted(counts))


def early_words(studies: list[StudyResults]) -> str:
    """Name the rounds that early accuracy is a mean over, such as `rounds 1–100`."""
    ends = sorted({problem.early_rounds for problem in problems_in(studies)})
    return "rounds " + " or ".join(f"1–{end}" for end in ends)


def censoring_reminder(study: StudyResults) -> str:
    if all(variant[ROUNDS_TO_TARGET.reached].all() for variant in study.variants):
        return ""
    horizon = one_of({problem.horizon for problem in problems_in([study])}, "round")
    return f"A run that diverged, or never reached its target, counts as {horizon}."


def problems_in(studies: Iterable[StudyResults]) -> list[Problem]:
    return list(dict.fromkeys(variant.problem for study in studies for variant in study.variants))


def tenth_words(problems: list[Problem]) -> str:
    words = "The last tenth is the mean over that part of the rounds, or of a warm-up's epochs."
    if not any(problem.shortest_periods for problem in problems):
        return words
    return (
        f"{words} Where it holds two or more mixing steps of a residual connection, it is taken "
        "over those, for the rivals too. We made that rule after seeing our own results."
    )


def censoring_words(problems: list[Problem]) -> str:
    horizon = one_of({problem.horizon for problem in problems}, "round")
    window = one_of({problem.steady_tests for problem in problems}, "test")
    return (
        f"A run that diverges, or that has not reached the target after {horizon}, counts at that "
        "many. So a mean is a lower bound unless every run reached it. "
        f"The steady count waits until the mean of {window} in a row reaches the target."
    )


def steady_words(metric: Metric, problems: list[Problem]) -> str:
    """Explain a metric's steady twin, if it has one."""
    if metric.reached:
        return censoring_words(problems)
    return tenth_words(problems) if metric.steady else ""


def bold_words(comparisons: list[Comparison]) -> str:
    words = "The best mean is bold once all runs are in"
    twins = dict.fromkeys(c.metric.steady.words for c in comparisons if c.metric.steady)
    words += f", if it is also the best in {' or '.join(twins)}." if twins else "."
    if any(comparison.problem.untuned for comparison in comparisons):
        words += " A swept value that no validation split chose is never bold."
    return words


def lost_words(studies: Iterable[StudyResults]) -> str:
    """Say what became of the runs that did not finish, if there are any."""
    variants = [variant for study in studies for variant in study.variants]
    words = []
    if any(variant.seeds("diverged") for variant in variants):
        words.append("A diverged run counts as an accuracy of 0.")
    if any(variant.seeds("failed") for variant in variants):
        words.append("A method has no mean while one of its runs has failed.")
    return sentences(*words)


def joint_caveat(studies: list[StudyResults]) -> str:
    """Return the file's note, and each remark once, with the studies that it concerns."""
    concerned: dict[str, list[str]] = {}
    for study in studies:
        if study.remarks:
            concerned.setdefault(study.remarks, []).append(study.name)
    remarks = [f"{', '.join(names)}: {remark}" for remark, names in concerned.items()]
    return sentences(studies[0].note, *remarks)
