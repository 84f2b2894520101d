"""The figures that a manifest calls for."""

from collections.abc import Iterator
from dataclasses import replace

from fedrepro.analysis import papers
from fedrepro.analysis.exhibits.exhibit import (
    MOST_PANELS,
    MOST_ROWS,
    Exhibit,
    Place,
    PlannedStudy,
    Variants,
    drawn_rows,
    every_run,
    flat,
    planned_studies,
    thinned,
    thinning,
)
from fedrepro.analysis.names import settings_text, sweeps_of
from fedrepro.analysis.problems import Problem
from fedrepro.store.manifest import Manifest, VariantEntry


def figures_of(manifest: Manifest) -> dict[str, Exhibit]:
    figures: list[Exhibit] = []
    for planned in planned_studies(manifest):
        figures += [figure for figure in study_figures(planned) if figure.runs]
    figures += joint_figures(manifest)
    return {figure.name: figure for figure in figures}


def study_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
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


def usual_first(variants: Variants) -> Variants:
    """The upper bound stands for no other method, as its runs have every client labelled."""
    return sorted(variants, key=lambda variant: variant.role == "upper bound")


def leading_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    study = planned.study
    fewer = [variant for variant in study.variants if "labelled_images" in variant.sweep]
    if {variant.method for variant in fewer} >= {row.method for row in papers.WITH_FEW_LABELS}:
        maker = "figures.few_labels:ever_fewer"
        yield planned.exhibit("ever-fewer-labels", maker, planned.runs_of(fewer), "lead")
    if isinstance(study.settings.get("metric"), dict):
        yield curves_by_problem(planned, "measure", "figures.own_measure:own_measure")
    if len(planned.problems) > 1:
        yield curves_by_problem(planned, "problems", "figures.curves:by_problem")
    curves = planned.side_by_side("curves", "figures.curves:accuracy", has_curve, "lead")
    if any(run.rounds for run in curves.runs):
        yield curves
    for name, variants in sweeps_of(study).items():
        yield sweep_figure(planned, f"sweep-{name}", "figures.outcomes:sweep", variants, "lead")
    yield warmup_figure(planned)
    checks = planned.declaring("loss changes")
    gaussian = planned.one_run("gaussian", "figures.clients:gaussian_check", checks)
    yield replace(gaussian, place="lead")


def series_name(variant: VariantEntry, problem: Problem) -> str:
    """Return what a legend calls a variant, where it stands for its row in every problem."""
    posed = problem.entry.settings
    hidden = {name: value for name, value in variant.overrides.items() if name not in posed}
    return f"{variant.row} ({settings_text(hidden)})" if hidden else variant.row


def curves_by_problem(planned: PlannedStudy, kind: str, maker: str) -> Exhibit:
    """Its panels share one legend, so the limit on rows holds for all of them together."""
    problems = thinned(planned.problems, MOST_PANELS)
    series: dict[str, list[VariantEntry]] = {}
    for problem in problems:
        for variant in filter(has_curve, flat(drawn_rows(problem))):
            series.setdefault(series_name(variant, problem), []).append(variant)
    rows = list(series.values())
    shown = thinned(rows, MOST_ROWS)
    variants = sorted(flat(shown), key=lambda variant: variant.problem)
    exhibit = planned.exhibit(kind, maker, planned.runs_of(variants), "lead")
    remarks = [thinning(problems, planned.problems, "problems"), thinning(shown, rows, "methods")]
    return replace(exhibit, remark=" ".join(filter(None, remarks)))


def sweep_figure(
    planned: PlannedStudy, kind: str, maker: str, variants: Variants, place: Place = "detail"
) -> Exhibit:
    shown = thinned(variants, MOST_ROWS)
    exhibit = planned.exhibit(kind, maker, planned.runs_of(shown), place)
    return replace(exhibit, remark=thinning(shown, variants, "values"))


def warmup_figure(planned: PlannedStudy) -> Exhibit:
    """It shows the methods that end with their warm-up, or else the first one that has any."""
    maker = "figures.curves:warmup"
    alone = planned.side_by_side("warmup", maker, ends_with_warmup, "lead")
    if alone.runs:
        return alone
    warmed = [variant for variant in planned.main_problem.variants if variant.has_warmup]
    return planned.exhibit("warmup", maker, planned.runs_of(usual_first(warmed)[:1]), "lead")


def outcome_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    study = planned.study
    if study.baseline:
        yield forest(planned)
    if study.settings.get("target") is not None:
        yield planned.side_by_side("target", "figures.outcomes:cost_to_target", has_rounds)
    if study.has_few_labels:
        last = planned.side_by_side("last-round", "figures.outcomes:last_round")
        if len({run.row for run in last.runs}) > 1:
            yield last
        sent = planned.side_by_side("models-sent", "figures.outcomes:models_sent", has_rounds)
        if len({run.method for run in sent.runs}) > 1:
            yield sent
    yield planned.side_by_side("confusion", "figures.comparison:confusion")


def forest(planned: PlannedStudy) -> Exhibit:
    pairs = [
        (problem.rows[problem.baseline], row)
        for problem in planned.problems
        if problem.baseline
        for name, row in problem.rows.items()
        if name != problem.baseline
    ]
    shown = thinned(pairs, MOST_ROWS)
    variants = {variant.label: variant for pair in shown for variant in flat(pair)}
    runs = planned.runs_of(variants.values())
    exhibit = planned.exhibit("comparison", "figures.comparison:forest", runs, "comparison")
    return replace(exhibit, remark=thinning(shown, pairs, "rows"))


def pseudo_label_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    overall = "figures.pseudo_labels:overall"
    yield planned.side_by_side("pseudo-labels", overall, may_give_pseudo_labels)
    by_class = "figures.pseudo_labels:by_class"
    candidates = planned.recording("class thresholds", "pseudo labels")
    yield planned.one_run("classes", by_class, candidates)
    yield planned.one_run("classes-flexmatch", by_class, planned.declaring("client thresholds"))


def client_figures(planned: PlannedStudy) -> Iterator[Exhibit]:
    study = planned.study
    if any(variant.selects for variant in study.variants):
        maker = "figures.clients:selections"
        yield planned.side_by_side("selections", maker, has_cohorts)
        maker = "figures.clients:swept_selections"
        for name, variants in sweeps_of(study).items():
            yield sweep_figure(planned, f"selections-{name}", maker, variants)
    yield planned.one_run("entropies", "figures.clients:entropies", planned.recording("entropies"))
    if study.experiment in papers.REPEATS:
        return
    maker = "figures.clients:embeddings"
    yield planned.one_run("embeddings", maker, planned.recording("embeddings"))
    if study.settings["clients"] > 1:
        usual = usual_first(planned.main_problem.variants)[:1]
        yield planned.one_run("partition", "figures.clients:partition", usual)


def joint_figures(manifest: Manifest) -> Iterator[Exhibit]:
    if papers.shows_toy_case(manifest.studies):
        yield Exhibit("toy-case", "figures.toy:toy_case", {}, "claims")
    if manifest.has_overview:
        yield Exhibit("effects", "figures.effects:effects", every_run(manifest.studies), "overview")
