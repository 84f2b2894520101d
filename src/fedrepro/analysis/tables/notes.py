"""Writes the sentences that several tables' legends and figures' captions share.

A function returns no text where there is nothing to say, and `sentences` then leaves it out.
"""

from collections.abc import Iterable

from fedrepro.analysis.comparison import Comparison, study_comparisons
from fedrepro.analysis.metrics import ACCURACY, LAST_TENTH, ROUNDS_TO_TARGET, Metric
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.study_results import StudyResults, VariantResults
from fedrepro.analysis.tables import phrases
from fedrepro.analysis.tables.cells import GRID_UNFINISHED
from fedrepro.analysis.tables.phrases import baselines_of, problems_in
from fedrepro.analysis.text import sentences
from fedrepro.columns import IDENTITY

SPREAD = "Mean ± standard deviation over seeds."


def on_global_model(study: StudyResults, metric: Metric = ACCURACY) -> str:
    """Name the methods whose personal models the metric does not score."""
    methods = phrases.personal_methods(study)
    if not (methods and metric.tests_global_model):
        return ""
    return f"For {methods}, this is the global model, and not the clients' personal ones."


def on_client_accuracy(study: StudyResults) -> str:
    """Say how a client's accuracy is found."""
    mix = "the test recall of each class, weighted by that client's mix of classes"
    if any(data.test_sites for data in study.entry.data_sets):
        note = f"A client's accuracy is that on its site's test images. Without any, it is {mix}."
    else:
        note = f"A client's accuracy is {mix}."
    methods = phrases.personal_methods(study)
    if methods:
        note += f" For {methods}, each client has its personal model."
    return note


def on_direction(metric: Metric) -> str:
    return "Higher is better." if metric.sign > 0 else "Lower is better."


def on_metric(study: StudyResults) -> str:
    """Say what the heading of a study's metric leaves open."""
    direction = on_direction(study.metric) if study.metric.is_of_a_column else ""
    return sentences(direction, on_unrecorded_metric(study))


def on_unrecorded_metric(study: StudyResults) -> str:
    """Say which finished runs lack the study's metric, and what they have instead."""
    metric = study.metric
    runs = []
    for variant in study.variants:
        seeds = variant.seeds_lacking(metric)
        if seeds:
            noun = "seed" if len(seeds) == 1 else "seeds"
            runs.append(f"{variant.label} ({noun} {', '.join(map(str, seeds))})")
    if not runs:
        return ""
    opening = f"There is no {metric.words} for {'; '.join(runs)}"
    if not metric.is_of_a_column:
        return f"{opening}, as those runs were stored without their clients' scores."
    return (
        f"{opening}, as those runs lack a number for {metric.curve} in some or all rounds. "
        f"The study's runs have the columns {', '.join(recorded_columns(study))}."
    )


def recorded_columns(study: StudyResults) -> list[str]:
    """Return the columns of rounds.csv in which any of a study's runs has measured something."""
    names = set()
    for variant in study.variants:
        names |= set(variant.rounds.dropna(axis="columns", how="all").columns)
    return sorted(names - {*IDENTITY, "key", "phase", "round"})


def on_last_tenth(problems: list[Problem]) -> str:
    note = "The last tenth is the mean over that part of the rounds, or of a warm-up's epochs."
    if not any(problem.shortest_periods for problem in problems):
        return note
    return (
        f"{note} Where it holds two or more mixing steps of a residual connection, it is taken "
        "over those, for the rivals too. We made that rule after seeing our own results."
    )


def on_censoring(problems: list[Problem]) -> str:
    """Say how a run counts if it never reaches the target, and what the steady count is."""
    horizon = phrases.horizon(problems)
    windows = [problem.steady_tests for problem in problems]
    window = phrases.counts(windows, "test")
    return (
        f"A run that diverges, or that has not reached the target after {horizon}, counts at that "
        "many. So a mean is a lower bound unless every run reached it. "
        f"The steady count waits until the mean of {window} in a row reaches the target."
    )


def censoring_reminder(study: StudyResults) -> str:
    """Say briefly how a run counts that never reached the target, if the study has one."""
    if all(variant[ROUNDS_TO_TARGET.reached].all() for variant in study.variants):
        return ""
    horizon = phrases.horizon(problems_in(study))
    return f"A run that diverged, or never reached its target, counts as {horizon}."


def on_steady_twin(metric: Metric, problems: list[Problem]) -> str:
    """Explain a metric's steady twin, if it has one."""
    if metric.reached:
        return on_censoring(problems)
    if metric.steady or metric is LAST_TENTH:
        return on_last_tenth(problems)
    return ""


def on_bold(compared: list[Comparison]) -> str:
    """Say which cells are bold."""
    metrics = [comparison.metric for comparison in compared]
    twins = phrases.alternatives(metric.steady.words for metric in metrics if metric.steady)
    if twins:
        note = f"The best mean is bold once all runs are in, if it is also the best in {twins}."
    else:
        note = "The best mean is bold once all runs are in."
    if any(comparison.lacks_a_rival for comparison in compared):
        note += " None is bold where a rival's is not recorded."
    if any(comparison.problem.untuned for comparison in compared):
        note += " A swept value that no validation split chose is never bold."
    return note


def on_lost_runs(studies: Iterable[StudyResults], metrics: Iterable[Metric] = (ACCURACY,)) -> str:
    """Say how the runs count that have diverged or failed, if there are any."""
    variants: list[VariantResults] = []
    for study in studies:
        variants += study.variants
    notes = []
    if any(variant.seeds("diverged") for variant in variants):
        notes += [on_divergence(metric) for metric in metrics]
    if any(variant.seeds("failed") for variant in variants):
        notes.append("A method has no mean while one of its runs has failed.")
    return sentences(*dict.fromkeys(notes))


def on_divergence(metric: Metric) -> str:
    if metric.withholds_diverged:
        return f"A method with a diverged run has no {metric.words}, and ranks last by it."
    return "A diverged run counts as an accuracy of 0."


def on_differences(study: StudyResults) -> str:
    """Say how each method's difference from the baseline is found."""
    metric = study.metric
    compared = study_comparisons(study)
    baseline = phrases.baseline_name(compared)
    return sentences(
        f"Each method's {metric.words} less that of {baseline}{metric.in_units},",
        "paired by seed, with its 95 % t interval.",
        on_direction(metric),
        on_global_model(study, metric),
        on_unrecorded_metric(study),
        on_baselines(compared),
        on_steady_twin(metric, problems_in(study)),
        on_lost_runs([study], [metric]),
    )


def on_baselines(compared: list[Comparison]) -> str:
    """Say which baselines have runs that have not finished, and which override a setting."""
    notes = []
    for baseline in baselines_of(compared):
        variant = baseline.variant
        trouble = variant.unfinished_text if variant else GRID_UNFINISHED.lower()
        if trouble:
            notes.append(f"The baseline {baseline.label}: {trouble}.")
        if variant and variant.entry.overrides and len(compared) > 1:
            notes.append(f"One baseline is {variant.name}.")
    return sentences(*notes)


def joint_caveat(studies: list[StudyResults]) -> str:
    """Return the configuration's note, and each remark once, with the studies that it concerns."""
    names_by_remark: dict[str, list[str]] = {}
    for study in studies:
        if study.remarks:
            names_by_remark.setdefault(study.remarks, []).append(study.name)
    remarks = [f"{', '.join(names)}: {remark}" for remark, names in names_by_remark.items()]
    return sentences(studies[0].note, *remarks)
