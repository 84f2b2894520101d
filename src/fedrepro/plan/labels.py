"""What the manifest says about studies, beside their runs."""

import os
from pathlib import Path
from shlex import quote

from fedrepro.data.partition import PartitionSettings
from fedrepro.engine.training import Training
from fedrepro.errors import InputError, suggestion
from fedrepro.plan.bundle import CONFIG, SCALES
from fedrepro.plan.config import Config, Study, load_study
from fedrepro.plan.presets import preset
from fedrepro.store.manifest import RunEntry, StudyEntry

NUMERICS = {"evaluate_every", "precision", "threads", "fast_paths"}
SCIENCE = {*PartitionSettings.model_fields, *Training.model_fields, "partition_seed"} - NUMERICS


def study_entry(study: Study, runs: list[RunEntry]) -> StudyEntry:
    published = load_study({"extends": study.extends}, Path())
    return StudyEntry(
        name=study.name,
        preset=study.extends,
        experiment=preset(study.extends)[1],
        paper_dataset=published.dataset.kind,
        dataset=study.dataset.describe(),
        own_images=bool(study.dataset.images),
        reductions=reductions(study, published, {run.method for run in runs}),
        settings=study.model_dump(mode="json", exclude={"dataset", "methods", "method_settings"}),
        runs=runs,
    )


def reductions(study: Study, published: Study, methods: set[str]) -> list[str]:
    """Each way in which a study is not the paper's experiment."""
    found = []
    if study.dataset != published.dataset:
        found.append(f"data: {study.dataset.describe()}, not {published.dataset.describe()}")
    compared = SCIENCE - ({"mean", "std"} if study.dataset.images else set())
    ours, theirs = (each.model_dump(mode="json", include=compared) for each in (study, published))
    found += [f"{key}: {ours[key]}, not {theirs[key]}" for key in ours if ours[key] != theirs[key]]
    for method in sorted(methods):
        plain = published.method_settings.get(method, {})
        for key, value in study.method_settings.get(method, {}).items():
            if key not in plain or plain[key] != value:
                found.append(f"{key} of {method}: {value}")
    return found


def chosen_studies(studies: list[StudyEntry], only: str | list[str]) -> list[StudyEntry]:
    """The studies that `only` names, by their own name, their paper or their experiment."""
    tags = {
        each.name: {each.name.lower(), each.paper, each.experiment, each.experiment.split("/")[1]}
        for each in studies
    }
    known = set().union(*tags.values())
    if isinstance(only, str):
        only = [only] if only.lower() in known else only.split(",")
    wanted = {name.strip().lower() for name in only}
    for name in wanted - known:
        raise InputError(
            f"only: no paper, experiment or study is '{name}'. {suggestion(name, known)}"
        )
    return [each for each in studies if not wanted or wanted & tags[each.name]]


def typed_name(config: Config) -> str:
    """The scale's name, or the way to the file from the current folder."""
    path = config.path
    return path.stem if path.parent == CONFIG and path.stem in SCALES else os.path.relpath(path)


def command_of(config: Config) -> str:
    name = typed_name(config)
    return f"fedrepro run {quote(config.path.name if name.startswith(os.pardir) else name)}"
