"""Describes a configuration and its studies, as entries of the manifest."""

import os
from pathlib import Path
from shlex import quote

from fedrepro.config.clients import keeps_every_label, labelled_count
from fedrepro.config.measurable import check_metric, with_default_metric
from fedrepro.config.overrides import PROBLEM_SETTINGS, DataNames, problem_values
from fedrepro.config.parts import DEFAULT_PARTNERS
from fedrepro.config.presets import Values, is_plain, preset
from fedrepro.config.problems import (
    PosedProblem,
    Summaries,
    baseline_labels,
    posed_problems,
    tuned_sweeps,
)
from fedrepro.config.sections import Study
from fedrepro.config.studies import Config, load_study
from fedrepro.config.variants import Variant
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
from fedrepro.declarations import Output
from fedrepro.engine.algorithm import Selector
from fedrepro.engine.training import Training
from fedrepro.jobs.job import Job
from fedrepro.paths import CONFIG, SCALES
from fedrepro.store.manifest import (
    DataEntry,
    ProblemEntry,
    RunEntry,
    StudyEntry,
    VariantEntry,
    joint_uses,
)

DESCRIBED_ELSEWHERE = {"methods", "method_settings", "optimiser", "dataset", "baseline", "note"}
"""A study's entry has these settings in its runs or in fields of their own."""
ROUNDING = {"threads", "fast_paths", "deterministic"}
"""These settings change only how a run rounds."""
EXPERIMENTAL = {*PartitionSettings.model_fields, *Training.model_fields, "partition_seed"}
EXPERIMENTAL -= {"precision", *ROUNDING}
"""A study that changes one of these departs from its paper's experiment."""
SCENARIO = {
    *("labels", "labelled_images", "labelled_clients"),
    *("partition", "concentration", "concentrations", "shards_per_client"),
}
"""A study that changes one of these is the user's own. One with fewer clients is only reduced."""


def study_entry(
    study: Study, variants: list[Variant], runs: dict[str, dict[int, Job]], summaries: Summaries
) -> StudyEntry:
    """Describe a study. `runs` has each run's job, by its label and its seed."""
    study = with_default_metric(study, variants)
    problems = posed_problems(variants, summaries)
    tuned = tuned_sweeps(problems)
    baseline = baseline_labels(study, problems)
    check_metric(study, problems, baseline)

    data = summaries(study.dataset)
    settings = settings_of(study, data)
    published = load_study({"extends": study.extends}, Path())
    changed = changed_settings(study, settings, published)
    if is_plain(study.extends):  # so there is no paper to depart from
        departures = []
        poses_other_problem = True
    else:
        departures = reductions(study, changed, published, variants)
        has_other_scenario = not SCENARIO.isdisjoint(changed)
        poses_other_problem = has_other_scenario or not has_same_data(study, published)
    _, experiment = preset(study.extends)
    return StudyEntry(
        **dict(data_entry(study.dataset, data, problems)),
        name=study.name,
        note=study.note,
        preset=study.extends,
        experiment=experiment,
        paper_dataset=published.dataset.kind,
        reductions=departures,
        changed=list(changed),
        poses_other_problem=poses_other_problem,
        settings=settings,
        problems=problem_entries(study, problems),
        baseline=baseline,
        tuned=tuned,
        runs=run_entries(variants, problems, runs),
    )


def run_entries(
    variants: list[Variant], problems: list[PosedProblem], runs: dict[str, dict[int, Job]]
) -> list[RunEntry]:
    """Describe each run, in the order of the variants and then of the seeds."""
    fields_by_label = {}
    for position, problem in enumerate(problems):
        for variant in problem.variants:
            fields_by_label[variant.label] = dict(variant_entry(variant, problem, position))
    entries = []
    for variant in variants:
        fields = fields_by_label[variant.label]
        for seed, job in runs[variant.label].items():
            entries.append(RunEntry(**fields, key=job.key, seed=seed, is_built_in=job.is_built_in))
    return entries


def settings_of(study: Study, data: Summary) -> Values:
    """Return the study's settings as they take effect on its data, which may name the clients."""
    settings = study.model_dump(mode="json", exclude=DESCRIBED_ELSEWHERE)
    if data.sites:
        settings |= {"partition": "sites", "clients": len(data.sites)}
        for name in ("shards_per_client", "concentration", "concentrations", "min_client_size"):
            del settings[name]
    if keeps_every_label(study, data) and study.labelled_clients is not None:
        settings["labelled_clients"] = data.labelled_sites
    return settings


def variant_entry(variant: Variant, problem: PosedProblem, position: int) -> VariantEntry:
    """Describe a variant by what its parts declare of themselves."""
    study = variant.study
    method = variant.method
    named_class = type(variant.listed_part.component)
    outputs: list[Output] = []
    for component in variant.components:
        outputs += component.shown_outputs
    has_selector = not study.has_few_labels or "selector" in variant.parts
    return VariantEntry(
        method=variant.name,
        label=variant.label,
        typed_label=variant.naming.typed_label,
        title=variant.title,
        row=problem.rows[variant.label],
        problem=position,
        changes=variant.changes,
        sweep=variant.sweep,
        overrides=hidden_overrides(variant),
        adapted=method.home not in (None, study.scenario),
        rounds=method.adapt(variant.training).rounds,
        evaluate_every=study.evaluate_every,
        has_warmup=bool(method.warmup()),
        mixing_period=method.mixing_period(),
        selector=selector_name(variant),
        selects=has_selector and study.clients_per_round is not None,
        role=named_class.compared_as,
        colour=vars(named_class).get("colour", ""),  # a subclass does not inherit it
        round_name=method.round_name,
        outputs=outputs,
        has_own_code=variant.has_own_code,
        has_personal_models=method.has_personal_models,
    )


def selector_name(variant: Variant) -> str:
    """Return the name of the selector, which an entry may give as its `method` or beside that."""
    for part in variant.parts.values():
        if isinstance(part.component, Selector):
            return part.name
    return DEFAULT_PARTNERS["selector"]


def hidden_overrides(variant: Variant) -> Values:
    """Return the study's settings that a variant changes, and that its label leaves out."""
    own_settings = variant.listed_part.defaults.keys()
    study_settings = (PROBLEM_SETTINGS | Training.model_fields.keys()) - own_settings
    hidden = study_settings - ROUNDING - variant.naming.settings.keys()
    return {name: value for name, value in variant.changes.items() if name in hidden}


def problem_entries(study: Study, problems: list[PosedProblem]) -> list[ProblemEntry]:
    """Describe each of a study's problems by the settings in which they differ."""
    values_of_problems = [problem.variants[0].problem for problem in problems]
    varying = varying_settings(values_of_problems)
    entries = []
    for problem, values in zip(problems, values_of_problems, strict=True):
        settings = {name: values[name] for name in varying}
        is_the_studys = values == problem_values(study, DataNames())
        entry = ProblemEntry(settings=settings, is_the_studys=is_the_studys)
        if problem.study.dataset != study.dataset:
            entry.other_data = data_entry(problem.study.dataset, problem.data, problems)
        entries.append(entry)
    return entries


def varying_settings(problems: list[Values]) -> list[str]:
    """Return the names of the settings that are not the same in all the problems."""
    names = []
    for name, first_value in problems[0].items():
        if any(problem[name] != first_value for problem in problems):
            names.append(name)
    return names


def data_entry(spec: DataSpec, data: Summary, problems: list[PosedProblem]) -> DataEntry:
    """Describe a data set, with the use that the problems make of it."""
    studies = [problem.study for problem in problems if problem.study.dataset == spec]
    uses = [use_of_data(study, data) for study in studies]
    built_in = spec.model_dump(mode="json", exclude_defaults=True) if spec.name else None
    return DataEntry(
        dataset=spec.describe(),
        data_title=spec.shown_title,
        built_in=built_in,
        own_images=spec.is_own,
        splits_lesions=spec.split_by == "image",
        data=data.in_words(),
        use_of_data=joint_uses(uses),
        test_sites=data.test_sites,
    )


def use_of_data(study: Study, data: Summary) -> dict[str, str]:
    """Return the lines of a data set's summary that depend on the study, by heading."""
    lines = {"Clients": clients_in_words(study, data) + labels_in_words(study, data)}
    if study.validation:
        count = round(study.validation * (data.train - data.unlabelled))
        lines["Validation"] = f"about {count:,} of the training images, drawn for each seed"
    return lines


def clients_in_words(study: Study, data: Summary) -> str:
    if data.sites:
        return "one a site"
    how = "as given" if study.has_own_partition else "simulated"
    return f"{study.clients:,} {how} ({Path(study.partition).name})"


def labels_in_words(study: Study, data: Summary) -> str:
    """Return a clause on where the labels lie, or "" if every image has one."""
    if study.labels:
        return f", with {study.labels.describe()}"
    if study.labelled_clients is not None:
        return f", {labelled_count(study, data):,} with labels"
    if data.unlabelled:
        return ", without the unlabelled images"
    return ""


def has_same_data(study: Study, published: Study) -> bool:
    return study.dataset.official_name == published.dataset.name


def changed_settings(study: Study, settings: Values, published: Study) -> dict[str, str]:
    """Say of each setting that is not the paper's what it is, and what the paper's is."""
    compared = EXPERIMENTAL
    if not has_same_data(study, published):
        compared = EXPERIMENTAL - {"mean", "std"}
    changes = {}
    for name, papers_value in published.model_dump(mode="json", include=compared).items():
        if name in settings and settings[name] != papers_value:
            changes[name] = f"{settings[name]}, not {papers_value}"
    return changes


def reductions(
    study: Study, changed: dict[str, str], published: Study, variants: list[Variant]
) -> list[str]:
    """Return each way in which a study is not the paper's experiment."""
    lines = []
    papers_data = published.dataset.as_published()
    if study.dataset != papers_data:
        lines.append(f"data: {study.dataset.describe()}, not {papers_data.describe()}")
    lines += [f"{name}: {change}" for name, change in changed.items()]
    methods = {variant.name for variant in variants}
    for method in sorted(methods):
        papers_settings = published.method_settings.get(method, {})
        for name, value in study.method_settings.get(method, {}).items():
            if name not in papers_settings or papers_settings[name] != value:
                lines.append(f"{name} of {method}: {value}")
    return lines


def typed_name(config: Config) -> str:
    """Return the scale's name, or the way to the file from the current folder."""
    path = config.path
    if path.parent == CONFIG and path.stem in SCALES:
        return path.stem
    return os.path.relpath(path)


def command_of(config: Config) -> str:
    """Return the command that runs the configuration. It names no folder above the current one."""
    if config.is_inline:
        return "snakemake"
    name = typed_name(config)
    if name.startswith(os.pardir):
        name = config.path.name
    return f"fedrepro run {quote(name)}"
