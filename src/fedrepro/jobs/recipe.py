"""Turns a frozen job into the objects that it names."""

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
    """Return the function that builds a model from an image's shape and the number of classes."""
    builder: Builder = reference.load()
    library, _, name = model.partition("/")
    options: dict[str, Any] = {}
    if library == "timm":
        options = {"name": name, "weights": weights}
    return partial(builder, **options)


def component_of(job: Job, role: str) -> Any:
    """Return the job's selector, method or optimiser, with its settings."""
    settings = {name: value for name, value in job.settings[role].items() if name != "class"}
    return job.references[role].load().create(settings)


def with_pretrained_normalisation(training: Training) -> Training:
    """Fill in any `mean` or `std` that is not set with the one that the weights were trained on."""
    from fedrepro.models.timm_model import normalisation  # timm takes seconds to import

    published = normalisation(training.model.removeprefix("timm/"))
    unset = {name: value for name, value in published.items() if getattr(training, name) is None}
    return training.model_copy(update=unset)


def recipe_of(job: Job) -> Recipe:
    """Return all that the engine needs to train a job, other than its data."""
    weights = job.input("weights").weights if "weights" in job.input_signatures else None
    training = Training(**job.settings["training"])
    if weights:
        training = with_pretrained_normalisation(training)
    builder = builder_of(job.references["model"], training.model, weights)
    components = {role: component_of(job, role) for role in ROLES if role in job.settings}
    scenario = job.settings.get("scenario")
    if scenario:
        components["method"].scenario = scenario
    return Recipe(job.settings["seed"], training, builder, **components)
