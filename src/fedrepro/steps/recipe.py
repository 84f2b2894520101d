"""From a frozen job to the objects that it names."""

from collections.abc import Iterable
from contextlib import chdir
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import nn

from fedrepro.engine.build import Builder
from fedrepro.engine.loop import Recipe
from fedrepro.engine.training import Training
from fedrepro.errors import InputError
from fedrepro.plan import plugins
from fedrepro.plan.fingerprint import Fingerprinter, name_of, own_code
from fedrepro.plan.job import Job
from fedrepro.plan.keys import OWN
from fedrepro.plan.reads import Recorder
from fedrepro.plan.registry import MODELS, TIMM, Reference
from fedrepro.store.cache import CACHE, Artifact, optional


def builder_of(reference: Reference, model: str, weights: Path | None = None) -> Builder:
    builder: Builder = reference.load()
    source, _, name = model.partition("/")
    options: dict[str, Any] = {"name": name, "weights": weights} if source == "timm" else {}
    return partial(builder, **options)


def recipe_of(job: Job) -> Recipe:
    def part(role: str) -> Any:
        values = {name: value for name, value in job.settings[role].items() if name != "class"}
        return job.references[role].load().create(values)

    weights = job.input("weights").weights if "weights" in job.inputs else None
    training = Training(**job.settings["training"])
    if weights:
        from fedrepro.models.timm_model import normalisation  # timm takes seconds to import

        theirs = normalisation(training.model.removeprefix("timm/"))
        unset = {name: value for name, value in theirs.items() if getattr(training, name) is None}
        training = training.model_copy(update=unset)
    builder = builder_of(job.references["model"], training.model, weights)
    return Recipe(job.settings["seed"], training, builder, part("method"), part("selector"))


def rebuilt_model(run: Artifact, shape: tuple[int, int, int], classes: int) -> nn.Module:
    """A stored run's architecture. It is refused if what that is made from has changed."""

    def refuse(changed: Iterable[object]) -> None:
        for file in changed:
            raise InputError(f"{file} has changed since this run. Restore it, or train again.")

    job, record = Job.read(run), run.read_record()
    name, reference = job.settings["training"]["model"], job.references["model"]
    project = next(each.parents[1] for each in run.folder.parents if each.name == CACHE.name)
    if not reference.folder:  # ours may have moved since
        reference = Reference(MODELS.get(name, TIMM))
    elif place := optional(run.job).get("place"):  # and so may the project
        reference = Reference(reference.target, str((project / place[0]).resolve().parent))

    plugins.forget()
    files = Fingerprinter().files([reference.source])
    for path, digest in files.items():
        file = name_of(path)
        is_own = own_code({file: digest}) or job.code.get(file, "").startswith(OWN)
        refuse([path] if is_own and digest not in job.files.get(file, digest) else [])
    now = replace(
        job, modules=[], references={"model": reference}, files=Fingerprinter()([reference.source])
    )
    with chdir(project), (recorder := Recorder(now)).recording():
        model = builder_of(reference, name)(shape, classes)
    if "place" in record:  # else nothing was recorded
        reads = record.get("reads", {})
        refuse(file for file in recorder.opened if reads.get(file) != recorder.reads[file])
    return model
