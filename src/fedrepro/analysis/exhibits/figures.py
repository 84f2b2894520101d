"""Declares the figures that a manifest calls for."""

from collections.abc import Iterator

from fedrepro.analysis import papers
from fedrepro.analysis.exhibits.exhibit import (
    MOST_PANELS,
    MOST_ROWS,
    Exhibit,
    Placement,
    PlannedStudy,
    Variants,
    drawn_rows,
    every_run,
    planned_studies,
    thinned,
    thinning_remark,
    variants_in,
)
from fedrepro.analysis.metrics import metric_of
from fedrepro.analysis.names import sweeps_of
from fedrepro.analysis.problems import Problem
from fedrepro.analysis.text import sentences
from fedrepro.store.manifest import Manifest, VariantEntry


def figures_of(manifest: Manifest) -> dict[str, Exhibit]:
    """Return the figures by name, in the order of the report."""
    figures: list[Exhibit] = []
    for planned in planned_studies(manifest):
        figures += [figure for figure in study_figures(planned) if figure.runs]
    figures += joint_figures(manifest)
    return {figure.name: figure for figure in figures}


def study_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    """Yield a study's figures, including some for which it has no runs."""
    yield from leading_figures(planned)
    yield from outcome_figures(planned)
    yield from pseudo_label_figures(planned)
    yield from client_figures(planned)


def has_curve(variant: VariantEntry) -> bool:
    return variant.role != "check"


def has_rounds(variant: VariantEntry) -> bool:
    return variant.rounds > 0


def ends_with_warmup(variant: VariantEntry) -> bool:
    return variant.has_warmup and not variant.rounds


def has_cohorts(variant: VariantEntry) -> bool:
    return has_rounds(variant) and has_curve(variant)


def may_give_pseudo_labels(variant: VariantEntry) -> bool:
    return variant.may_record("pseudo labels")


def representative(variants: Variants) -> VariantEntry:
    """Return the variant that stands for the others, which is the first that is no upper bound.

    The upper bound stands for no other method, as its runs have every client labelled.
    """
    for variant in variants:
        if variant.role != "upper bound":
            return variant
    return variants[0]


def leading_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    """Yield the figures that could open a study's part of the report, with the most apt first."""
    study = planned.study
    label_sweeps = [variant for variant in study.variants if "labelled_images" in variant.sweep]
    swept_methods = {variant.method for variant in label_sweeps}
    if all(row.method in swept_methods for row in papers.WITH_FEW_LABELS):
        runs = planned.runs_of(label_sweeps)
        yield planned.exhibit("ever-fewer-labels", "figures.few_labels:ever_fewer", runs, "lead")
    if metric_of(study.settings).is_of_a_column:
        yield curves_by_problem(planned, "measure", "figures.own_measure:own_measure")
    if len(planned.problems) > 1:
        yield curves_by_problem(planned, "problems", "figures.curves:by_problem")
    curves = planned.figure_of_rows("curves", "figures.curves:accuracy", has_curve, "lead")
    if any(map(has_rounds, curves.runs)):
        yield curves
    for name, variants in sweeps_of(study).items():
        yield sweep_figure(planned, f"sweep-{name}", "figures.outcomes:sweep", variants, "lead")
    yield warmup_figure(planned)
    checks = planned.plainest_with("loss changes")
    yield planned.figure_of_one_run("gaussian", "figures.clients:gaussian_check", checks, "lead")


def series_name(variant: VariantEntry, problem: Problem) -> str:
    """Return what a legend calls a variant, where it stands for its row in every problem."""
    overrides = problem.further_overrides(variant)
    return f"{variant.row} ({overrides})" if overrides else variant.row


def curves_by_problem(planned: PlannedStudy, kind: str, maker: str) -> Exhibit:
    """Declare a figure with a panel for each problem.

    The panels share one legend, so the limit on rows holds for all of them together.
    """
    problems = thinned(planned.problems, MOST_PANELS)
    by_name: dict[str, list[VariantEntry]] = {}
    for problem in problems:
        for variant in variants_in(drawn_rows(problem)):
            if has_curve(variant):
                by_name.setdefault(series_name(variant, problem), []).append(variant)
    series = list(by_name.values())
    shown = thinned(series, MOST_ROWS)
    variants = sorted(variants_in(shown), key=lambda variant: variant.problem)
    remark = sentences(
        thinning_remark(problems, planned.problems, "problems"),
        thinning_remark(shown, series, "methods"),
    )
    return planned.exhibit(kind, maker, planned.runs_of(variants), "lead", remark)


def sweep_figure(
    planned: PlannedStudy,
    kind: str,
    maker: str,
    variants: Variants,
    placement: Placement = "detail",
) -> Exhibit:
    shown = thinned(variants, MOST_ROWS)
    remark = thinning_remark(shown, variants, "values")
    return planned.exhibit(kind, maker, planned.runs_of(shown), placement, remark)


def warmup_figure(planned: PlannedStudy) -> Exhibit:
    """Declare a figure of the methods that end with their warm-up, or else of one that has any."""
    maker = "figures.curves:warmup"
    figure = planned.figure_of_rows("warmup", maker, ends_with_warmup, "lead")
    warmed_up = [variant for variant in planned.main_problem.variants if variant.has_warmup]
    if figure.runs or not warmed_up:
        return figure
    return planned.exhibit("warmup", maker, planned.runs_of([representative(warmed_up)]), "lead")


def outcome_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    """Yield the figures of how the runs ended, and what they cost."""
    study = planned.study
    if study.baseline:
        yield forest_figure(planned)
    if study.settings.get("target") is not None:
        yield planned.figure_of_rows("target", "figures.outcomes:cost_to_target", has_rounds)
    if study.has_few_labels:
        last_round = planned.figure_of_rows("last-round", "figures.outcomes:last_round")
        rows = {run.row for run in last_round.runs}
        if len(rows) > 1:
            yield last_round
        sent = planned.figure_of_rows("models-sent", "figures.outcomes:models_sent", has_rounds)
        methods = {run.method for run in sent.runs}
        if len(methods) > 1:
            yield sent
    yield planned.figure_of_rows("confusion", "figures.confusion:confusion")


def forest_figure(planned: PlannedStudy) -> Exhibit:
    """Declare the figure that sets each row against its problem's baseline."""
    lines = []  # Each has the variants of the baseline and of one other row.
    for problem in planned.problems:
        for name, row in problem.rows.items():
            if problem.baseline and name != problem.baseline:
                lines.append(problem.rows[problem.baseline] + row)
    shown = thinned(lines, MOST_ROWS)
    distinct = {variant.label: variant for variant in variants_in(shown)}
    runs = planned.runs_of(distinct.values())
    remark = thinning_remark(shown, lines, "rows")
    return planned.exhibit("comparison", "figures.baseline:forest", runs, "comparison", remark)


def pseudo_label_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    overall = "figures.pseudo_labels:overall"
    yield planned.figure_of_rows("pseudo-labels", overall, may_give_pseudo_labels)
    by_class = "figures.pseudo_labels:by_class"
    candidates = planned.candidates_for("class thresholds", "pseudo labels")
    yield planned.figure_of_one_run("classes", by_class, candidates)
    candidates = planned.plainest_with("client thresholds")
    yield planned.figure_of_one_run("classes-flexmatch", by_class, candidates)


def client_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    """Yield the figures of what the clients hold, and of which of them were selected."""
    study = planned.study
    if any(variant.selects for variant in study.variants):
        yield planned.figure_of_rows("selections", "figures.clients:selections", has_cohorts)
        for name, variants in sweeps_of(study).items():
            kind = f"selections-{name}"
            yield sweep_figure(planned, kind, "figures.clients:swept_selections", variants)
    candidates = planned.candidates_for("entropies")
    yield planned.figure_of_one_run("entropies", "figures.clients:entropies", candidates)
    if study.experiment in papers.REPEATS:
        return
    candidates = planned.candidates_for("embeddings")
    yield planned.figure_of_one_run("embeddings", "figures.clients:embeddings", candidates)
    if study.settings["clients"] > 1 and planned.main_problem.variants:
        candidates = [representative(planned.main_problem.variants)]
        yield planned.figure_of_one_run("partition", "figures.clients:partition", candidates)


def joint_figures(manifest: Manifest) -> Iterator[Exhibit]:
    """Yield the figures that belong to no one study."""
    if papers.shows_toy_case(manifest.studies):
        yield Exhibit("toy-case", "figures.toy:toy_case", {}, "claims")
    if manifest.has_overview:
        yield Exhibit("effects", "figures.effects:effects", every_run(manifest.studies), "overview")
