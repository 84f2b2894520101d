"""A configuration and its studies as the manifest names and describes them."""

import os
from pathlib import Path
from shlex import quote

from fedrepro.config.comparison import (
    PosedProblem,
    Summaries,
    baseline_labels,
    posed_problems,
    tuned_sweeps,
)
from fedrepro.config.effects import keeps_every_label, labelled_count
from fedrepro.config.measurable import check_metric, with_default_metric
from fedrepro.config.parts import DEFAULTS
from fedrepro.config.presets import Values, is_plain, preset
from fedrepro.config.studies import Config, Study, load_study
from fedrepro.config.variants import PROBLEM, DataNames, Variant, problem_values
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.spec import DataSpec
from fedrepro.data.summary import Summary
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

IN_RUNS = {"methods", "method_settings", "optimiser"}
ROUNDING = {"threads", "fast_paths", "deterministic"}
SCIENCE = {*PartitionSettings.model_fields, *Training.model_fields, "partition_seed"}
SCIENCE -= {"precision", *ROUNDING}
SCENARIO = {
    *("labels", "labelled_images", "labelled_clients"),
    *("partition", "concentration", "concentrations", "shards_per_client"),
}
"""A study that changes one of these is the user's own. One with fewer clients is only reduced."""


def study_entry(
    study: Study, variants: list[Variant], runs: dict[str, dict[int, Job]], summaries: Summaries
) -> StudyEntry:
    """`runs` has each run's job, by its label and its seed."""
    study = with_default_metric(study, variants)
    problems = posed_problems(variants, summaries)
    tuned = tuned_sweeps(problems)
    baseline = baseline_labels(study, problems)
    check_metric(study, problems, baseline)
    entries = {
        variant.label: dict(variant_entry(variant, problem, position))
        for position, problem in enumerate(problems)
        for variant in problem.variants
    }
    data = summaries(study.dataset)
    settings = settings_of(study, data)
    published = load_study({"extends": study.extends}, Path())
    changed = changed_settings(study, settings, published)
    has_other_data = study.dataset.official_name != published.dataset.name
    methods = {variant.name for variant in variants}
    has_a_paper = not is_plain(study.extends)
    return StudyEntry(
        **dict(data_entry(study.dataset, data, problems)),
        name=study.name,
        note=study.note,
        preset=study.extends,
        experiment=preset(study.extends)[1],
        paper_dataset=published.dataset.kind,
        reductions=reductions(study, changed, published, methods) if has_a_paper else [],
        changed=list(changed),
        own=not has_a_paper or has_other_data or not SCENARIO.isdisjoint(changed),
        settings=settings,
        problems=problem_entries(study, problems),
        baseline=baseline,
        tuned=tuned,
        runs=[
            RunEntry(
                **entries[variant.label],
                key=job.key,
                seed=seed,
                is_built_in=job.is_built_in,
            )
            for variant in variants
            for seed, job in runs[variant.label].items()
        ],
    )


def settings_of(study: Study, data: Summary) -> Values:
    settings = study.model_dump(mode="json", exclude=IN_RUNS | {"dataset", "baseline", "note"})
    if data.sites:
        settings |= {"partition": "sites", "clients": len(data.sites)}
        for name in ("shards_per_client", "concentration", "concentrations", "min_client_size"):
            del settings[name]
    if keeps_every_label(study, data) and study.labelled_clients is not None:
        settings["labelled_clients"] = data.labelled_sites
    return settings


def variant_entry(variant: Variant, problem: PosedProblem, position: int) -> VariantEntry:
    """Describe a variant by what its parts declare of themselves."""
    study, method = variant.study, variant.method
    named = type(variant.parts["method"].component)
    has_selector = not study.has_few_labels or "selector" in variant.parts
    return VariantEntry(
        method=variant.name,
        label=variant.label,
        typed_label=variant.naming.typed,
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
        role=named.compared_as,
        colour=vars(named).get("colour", ""),
        round_name=method.round_name,
        outputs=[output for part in variant.components for output in part.shown_outputs],
        has_own_code=variant.has_own_code,
        has_personal_models=method.has_personal_models,
    )


def selector_name(variant: Variant) -> str:
    """A selector may be named as an entry's `method`, or beside it."""
    named = (part.name for part in variant.parts.values() if isinstance(part.component, Selector))
    return next(named, DEFAULTS["selector"])


def hidden_overrides(variant: Variant) -> Values:
    """Return the study's settings that a variant changes, and that its label leaves out."""
    of_the_study = (PROBLEM | Training.model_fields.keys()) - variant.parts["method"].plain.keys()
    hidden = of_the_study - ROUNDING - variant.naming.values.keys()
    return {name: value for name, value in variant.changes.items() if name in hidden}


def problem_entries(study: Study, problems: list[PosedProblem]) -> list[ProblemEntry]:
    posed = [problem.variants[0].problem for problem in problems]
    varying = [name for name, first in posed[0].items() if any(p[name] != first for p in posed)]
    entries = []
    for problem, values in zip(problems, posed, strict=True):
        entry = ProblemEntry(
            settings={name: values[name] for name in varying},
            is_the_studys=values == problem_values(study, DataNames()),
        )
        if problem.study.dataset != study.dataset:
            entry.other_data = data_entry(problem.study.dataset, problem.data, problems)
        entries.append(entry)
    return entries


def data_entry(spec: DataSpec, data: Summary, problems: list[PosedProblem]) -> DataEntry:
    uses = [use_of_data(each.study, data) for each in problems if each.study.dataset == spec]
    return DataEntry(
        dataset=spec.describe(),
        data_title=spec.shown_title,
        built_in=spec.model_dump(mode="json", exclude_defaults=True) if spec.name else None,
        own_images=spec.is_own,
        splits_lesions=spec.split_by == "image",
        data=data.in_words(),
        use_of_data=joint_uses(uses),
        test_sites=data.test_sites,
    )


def use_of_data(study: Study, data: Summary) -> dict[str, str]:
    """The lines of a data set's summary that depend on the study."""
    partition = Path(study.partition).name
    how = "as given" if study.has_own_partition else "simulated"
    clients = "one a site" if data.sites else f"{study.clients:,} {how} ({partition})"
    if labels := study.labels:
        clients += f", with {labels.describe()}"
    elif study.labelled_clients is not None:
        clients += f", {labelled_count(study, data):,} with labels"
    elif data.unlabelled:
        clients += ", without the unlabelled images"
    lines = {"Clients": clients}
    if study.validation:
        count = round(study.validation * (data.train - data.unlabelled))
        lines["Validation"] = f"about {count:,} of the training images, drawn for each seed"
    return lines


def changed_settings(study: Study, ours: Values, published: Study) -> dict[str, str]:
    """Say of each setting that is not the paper's what it is, and what the paper's is."""
    has_same_data = study.dataset.official_name == published.dataset.name
    compared = SCIENCE if has_same_data else SCIENCE - {"mean", "std"}
    theirs = published.model_dump(mode="json", include=compared)
    return {
        name: f"{ours[name]}, not {value}"
        for name, value in theirs.items()
        if ours.get(name, value) != value
    }


def reductions(
    study: Study, changed: dict[str, str], published: Study, methods: set[str]
) -> list[str]:
    """Return each way in which a study is not the paper's experiment."""
    found = []
    if study.dataset != (data := published.dataset.as_published()):
        found.append(f"data: {study.dataset.describe()}, not {data.describe()}")
    found += [f"{name}: {change}" for name, change in changed.items()]
    for method in sorted(methods):
        plain = published.method_settings.get(method, {})
        for key, value in study.method_settings.get(method, {}).items():
            if key not in plain or plain[key] != value:
                found.append(f"{key} of {method}: {value}")
    return found


def typed_name(config: Config) -> str:
    """The scale's name, or the way to the file from the current folder."""
    path = config.path
    return path.stem if path.parent == CONFIG and path.stem in SCALES else os.path.relpath(path)


def command_of(config: Config) -> str:
    if config.is_inline:
        return "snakemake"
    name = typed_name(config)
    return f"fedrepro run {quote(config.path.name if name.startswith(os.pardir) else name)}"
