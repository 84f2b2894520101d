"""From a frozen job to the objects that it names."""

from functools import partial
from pathlib import Path
from typing import Any

from fedrepro.engine.algorithm import ROLES
from fedrepro.engine.loop import Recipe
from fedrepro.engine.rehearsal import Builder
from fedrepro.engine.training import Training
from fedrepro.jobs.job import Job
from fedrepro.plugins.loading import Reference


def builder_of(reference: Reference, model: str, weights: Path | None = None) -> Builder:
    builder: Builder = reference.load()
    source, _, name = model.partition("/")
    options: dict[str, Any] = {"name": name, "weights": weights} if source == "timm" else {}
    return partial(builder, **options)


def component_of(job: Job, role: str) -> Any:
    values = {name: value for name, value in job.settings[role].items() if name != "class"}
    return job.references[role].load().create(values)


def recipe_of(job: Job) -> Recipe:
    weights = job.input("weights").weights if "weights" in job.inputs else None
    training = Training(**job.settings["training"])
    if weights:
        from fedrepro.models.timm_model import normalisation  # timm takes seconds to import

        theirs = normalisation(training.model.removeprefix("timm/"))
        unset = {name: value for name, value in theirs.items() if getattr(training, name) is None}
        training = training.model_copy(update=unset)
    builder = builder_of(job.references["model"], training.model, weights)
    components = {role: component_of(job, role) for role in ROLES if role in job.settings}
    if scenario := job.settings.get("scenario"):
        components["method"].scenario = scenario
    return Recipe(job.settings["seed"], training, builder, **components)
