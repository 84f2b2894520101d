"""A configuration and its studies as the manifest names and describes them."""

import os
from pathlib import Path
from shlex import quote

from fedrepro.config.comparison import baseline_labels, check_metric, tuned_sweeps
from fedrepro.config.effects import keeps_every_label, labelled_count
from fedrepro.config.presets import Values, preset
from fedrepro.config.studies import Config, Study, load_study
from fedrepro.config.variants import Variant
from fedrepro.data.partition import PartitionSettings
from fedrepro.data.summary import Summary
from fedrepro.engine.training import Training
from fedrepro.paths import CONFIG, SCALES
from fedrepro.store.manifest import RunEntry, StudyEntry

IN_RUNS = {"methods", "method_settings", "optimiser"}
NUMERICS = {"precision", "threads", "fast_paths", "deterministic"}
SCIENCE = {*PartitionSettings.model_fields, *Training.model_fields, "partition_seed"} - NUMERICS


def study_entry(
    study: Study, variants: list[Variant], runs: list[RunEntry], data: Summary
) -> StudyEntry:
    tuned = tuned_sweeps(variants, data)
    baseline = baseline_labels(study, variants, tuned)
    check_metric(study, variants, [*baseline, *(each for grid in tuned.values() for each in grid)])
    published = load_study({"extends": study.extends}, Path())
    settings = study.model_dump(mode="json", exclude=IN_RUNS | {"dataset", "baseline", "note"})
    if data.sites:
        settings |= {"partition": "sites", "clients": len(data.sites)}
        for name in ("shards_per_client", "concentration", "concentrations", "min_client_size"):
            del settings[name]
    if keeps_every_label(study, data) and study.labelled_clients is not None:
        settings["labelled_clients"] = data.labelled_sites
    return StudyEntry(
        name=study.name,
        note=study.note,
        preset=study.extends,
        experiment=preset(study.extends)[1],
        paper_dataset=published.dataset.kind,
        dataset=study.dataset.describe(),
        own_images=bool(study.dataset.images),
        reductions=reductions(study, settings, published, {run.method for run in runs}),
        settings=settings,
        data=data.in_words(),
        use_of_data=use_of_data(study, data),
        test_sites=data.test_sites,
        baseline=baseline,
        tuned=tuned,
        runs=runs,
    )


def use_of_data(study: Study, data: Summary) -> dict[str, str]:
    """The lines of a data set's summary that depend on the study."""
    clients = "one a site" if data.sites else f"{study.clients:,} simulated ({study.partition})"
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


def reductions(study: Study, ours: Values, published: Study, methods: set[str]) -> list[str]:
    """Each way in which a study is not the paper's experiment."""
    found = []
    if study.dataset != (data := published.dataset.as_published()):
        found.append(f"data: {study.dataset.describe()}, not {data.describe()}")
    same_data = study.dataset.official_name == data.name
    theirs = published.model_dump(
        mode="json", include=SCIENCE - (set() if same_data else {"mean", "std"})
    )
    found += [
        f"{key}: {ours[key]}, not {value}"
        for key, value in theirs.items()
        if ours.get(key, value) != value
    ]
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
