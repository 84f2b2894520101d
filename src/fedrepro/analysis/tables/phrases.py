"""Writes the phrases that tables and figures share in their titles, headings and notes."""

from collections.abc import Iterable

from fedrepro.analysis.comparison import Comparison, Row
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.study_results import StudyResults
from fedrepro.analysis.text import counted


def title(study: StudyResults, subject: str) -> str:
    """Return the title of a table or a figure that belongs to one study."""
    return f"{study.name}: {subject} ({study.description})"


def alternatives(texts: Iterable[str]) -> str:
    """Join texts with `or`, each of them once."""
    return " or ".join(dict.fromkeys(texts))


def counts(numbers: Iterable[int], noun: str) -> str:
    """Name a count that may differ between problems, such as `200 rounds or 500 rounds`."""
    return alternatives(counted(count, noun) for count in sorted(numbers))


def target_accuracy(study: StudyResults) -> str:
    """Name a study's target, such as `69 %`."""
    return f"{100 * (study.target or 0):.4g} %"


def horizon(problems: list[Problem]) -> str:
    """Name the rounds up to which runs are compared, such as `500 rounds`."""
    horizons = [problem.horizon for problem in problems]
    return counts(horizons, "round")


def early_rounds(problems: list[Problem]) -> str:
    """Name the rounds that early accuracy is a mean over, such as `rounds 1–100`."""
    ends = sorted(problem.early_rounds for problem in problems)
    spans = alternatives(f"1–{end}" for end in ends)
    return f"rounds {spans}"


def personal_methods(study: StudyResults) -> str:
    """Name the methods whose clients have personal models. Without any, return no text."""
    entries = [variant.entry for variant in study.variants]
    titles = [entry.title for entry in entries if entry.has_personal_models]
    return "; ".join(dict.fromkeys(titles))


def baseline_name(comparisons: list[Comparison]) -> str:
    """Name what the methods are compared with. Each problem may have a baseline of its own."""
    baselines = baselines_of(comparisons)
    if len(baselines) > 1:
        names = alternatives(baseline.name for baseline in baselines)
        return f"{names} in the same problem"
    [baseline] = baselines
    return baseline.variant.name if baseline.variant else baseline.name


def baselines_of(comparisons: list[Comparison]) -> list[Row]:
    return [comparison.baseline for comparison in comparisons if comparison.baseline]


def problems_in(*studies: StudyResults) -> list[Problem]:
    """Return the problems of the variants that these studies show, each of them once."""
    problems = []
    for study in studies:
        problems += [variant.problem for variant in study.variants]
    return list(dict.fromkeys(problems))
