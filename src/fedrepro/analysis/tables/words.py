"""The cells and the sentences that several tables share."""

from collections.abc import Iterable

from fedrepro.analysis.columns import IDENTITY
from fedrepro.analysis.comparison import Comparison, values
from fedrepro.analysis.metrics import ACCURACY, LAST_TENTH, ROUNDS_TO_TARGET, Metric
from fedrepro.analysis.names import settings_text
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.analysis.tables.formats import Mark
from fedrepro.analysis.text import MISSING, counted, sentences, spread

SPREAD = "Mean ± standard deviation over seeds."
WAITING = "Its grid is unfinished"
NOT_RECORDED = "not recorded"


def mean_cell(variant: VariantResults | None, metric: Metric) -> str:
    if variant and variant.lacking(metric):
        return NOT_RECORDED
    return spread(values(variant, metric), digits=metric.digits)


def reached(variant: VariantResults, metric: Metric = ROUNDS_TO_TARGET) -> str:
    """Say how many of its ended runs got to the target."""
    outcomes = variant[metric.reached]
    return f"{outcomes.sum():.0f} of {len(outcomes)}" if len(outcomes) else MISSING


def with_trouble(variant: VariantResults, cell: str) -> str:
    said = [words for words in (cell, variant.trouble) if words not in ("", MISSING)]
    return "; ".join(said) or MISSING


def marks_of(study: StudyResults, tests_global_model: bool) -> dict[str, Mark]:
    return {
        variant.label: Mark(
            settings_text(variant.entry.overrides),
            variant.entry.adapted,
            hides_personal_models=tests_global_model and variant.entry.has_personal_models,
        )
        for variant in study.variants
    }


def personal_labels(study: StudyResults) -> str:
    """Name the methods whose clients have personal models."""
    personal = [variant for variant in study.variants if variant.entry.has_personal_models]
    return "; ".join(dict.fromkeys(variant.entry.title for variant in personal))


def global_model_words(study: StudyResults, metric: Metric = ACCURACY) -> str:
    labels = personal_labels(study)
    if not (labels and metric.tests_global_model):
        return ""
    return f"For {labels}, this is the global model, and not the clients' personal ones."


def client_words(study: StudyResults) -> str:
    """Say how a client's accuracy is found."""
    mix = "the test recall of each class, weighted by that client's mix of classes"
    said = f"A client's accuracy is {mix}."
    if any(data.test_sites for data in study.entry.data_sets):
        said = f"A client's accuracy is that on its site's test images. Without any, it is {mix}."
    labels = personal_labels(study)
    return f"{said} For {labels}, each client has its personal model." if labels else said


def direction_words(metric: Metric) -> str:
    return "Higher is better." if metric.sign > 0 else "Lower is better."


def metric_remarks(study: StudyResults) -> str:
    """Say what the heading of a study's metric leaves open."""
    direction = direction_words(study.metric) if study.metric.is_of_a_column else ""
    return sentences(direction, lacking_words(study))


def lacking_words(study: StudyResults) -> str:
    """Say which finished runs lack the study's metric, and what they have instead."""
    metric = study.metric
    runs = []
    for variant in study.variants:
        seeds = variant.lacking(metric)
        if seeds:
            noun = "seed" if len(seeds) == 1 else "seeds"
            runs.append(f"{variant.label} ({noun} {', '.join(map(str, seeds))})")
    if not runs:
        return ""
    said = f"There is no {metric.words} for {'; '.join(runs)}"
    if not metric.is_of_a_column:
        return f"{said}, as those runs were stored without their clients' scores."
    return (
        f"{said}, as those runs lack a number for {metric.curve} in some or all rounds. "
        f"The study's runs have the columns {', '.join(recorded_columns(study))}."
    )


def recorded_columns(study: StudyResults) -> list[str]:
    names = set()
    for variant in study.variants:
        names |= set(variant.rounds.dropna(axis="columns", how="all").columns)
    return sorted(names - {*IDENTITY, "key", "phase", "round"})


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
    return tenth_words(problems) if metric.steady or metric is LAST_TENTH else ""


def bold_words(comparisons: list[Comparison]) -> str:
    words = "The best mean is bold once all runs are in"
    twins = dict.fromkeys(c.metric.steady.words for c in comparisons if c.metric.steady)
    words += f", if it is also the best in {' or '.join(twins)}." if twins else "."
    if any(comparison.lacks_a_rival for comparison in comparisons):
        words += " None is bold where a rival's is not recorded."
    if any(comparison.problem.untuned for comparison in comparisons):
        words += " A swept value that no validation split chose is never bold."
    return words


def lost_words(studies: Iterable[StudyResults], metrics: Iterable[Metric] = (ACCURACY,)) -> str:
    """Say what became of the runs that did not finish, if there are any."""
    variants = [variant for study in studies for variant in study.variants]
    words: list[str] = []
    if any(variant.seeds("diverged") for variant in variants):
        words += dict.fromkeys(map(diverged_words, metrics))
    if any(variant.seeds("failed") for variant in variants):
        words.append("A method has no mean while one of its runs has failed.")
    return sentences(*words)


def diverged_words(metric: Metric) -> str:
    if metric.withholds_diverged:
        return f"A method with a diverged run has no {metric.words}, and ranks last by it."
    return "A diverged run counts as an accuracy of 0."


def joint_caveat(studies: list[StudyResults]) -> str:
    """Return the file's note, and each remark once, with the studies that it concerns."""
    concerned: dict[str, list[str]] = {}
    for study in studies:
        if study.remarks:
            concerned.setdefault(study.remarks, []).append(study.name)
    remarks = [f"{', '.join(names)}: {remark}" for remark, names in concerned.items()]
    return sentences(studies[0].note, *remarks)
