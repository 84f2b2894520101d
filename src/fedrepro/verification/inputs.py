"""What it takes to train a stored run again, as far as that is at hand. Nothing is downloaded."""

from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import numpy as np

from fedrepro.config.registry import METHODS, OPTIMISERS, model_reference
from fedrepro.data import catalog
from fedrepro.data.dealing import Dealing
from fedrepro.data.download.search import find
from fedrepro.data.partition import Partition, PartitionSettings, make_partition
from fedrepro.data.prepared import Prepared
from fedrepro.data.spec import SAMPLE, DataSpec
from fedrepro.engine.algorithm import ROLES
from fedrepro.engine.loop import Recipe
from fedrepro.files import optional
from fedrepro.jobs.job import Job
from fedrepro.jobs.recipe import recipe_of
from fedrepro.plan.keys import class_id
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import CACHE, artifacts_in, run_artifact
from fedrepro.store.copies import fetched_checksum
from fedrepro.store.record import TrainingRecord
from fedrepro.verification.stored import StoredRun

TARGETS = (*METHODS.values(), *OPTIMISERS.values(), "fedrepro.engine.algorithm:Method")
BUILT_IN = [Reference(each) for each in TARGETS]


class NotChecked(Exception):
    """Says why."""


def recipe(record: TrainingRecord) -> Recipe:
    """Code that another's folder names is never run. A user's own cache says where theirs is."""
    settings, known = record.settings, {class_id(each): each for each in BUILT_IN}
    cached = run_artifact(CACHE, record.key)
    references = Job.read(cached).references if cached.frozen_job else {}
    references = {role: each for role, each in references.items() if each.folder}
    names = {role: settings[role]["class"] for role in ROLES if role in settings}
    for role, name in (names | {"model": settings["training"]["model"]}).items():
        if role == "model" and ".py" not in name:
            references[role] = model_reference(name, Path())[0]
        elif name in known:
            references[role] = known[name]
        elif role not in references or not Path(references[role].source).exists():
            raise NotChecked(f"its code, {name}, is not at hand")
    job = Job("run", settings, {}, {}, "", [], references)
    if checksum := record.provenance.pretrained_checksum:
        fetched = artifacts_in(CACHE / "weights")
        fitting = (each for each in fetched if fetched_checksum(each) == checksum)
        if not (weights := next(fitting, None)):
            raise NotChecked("its pretrained weights are not at hand")
        needs = {"weights": f"weights/{weights.folder.name}"}
        job = replace(job, inputs=needs, needs=needs)
    return recipe_of(job)


def partition(run: StoredRun, data: Prepared) -> Partition:
    stored = run.record.partition
    settings = PartitionSettings(**stored["partition"])
    if "dealing" in stored:
        dealing = cached_dealing(stored)
        return make_partition(data, settings, stored["seed"], every_label=False, dealing=dealing)
    made = make_partition(data, settings, stored["seed"])
    # Where sites lack labels, only the result shows whether the study hid the other sites' too.
    if data.sites is None or np.array_equal(made.labelled, run.ended.arrays()["labelled"]):
        return made
    return make_partition(data, settings, stored["seed"], every_label=False)


def cached_dealing(settings: dict[str, Any]) -> Dealing:
    for artifact in artifacts_in(CACHE / "partition"):
        if artifact.frozen_job and artifact.frozen_job.settings == settings:
            dealing = Job.read(artifact).dealing
            assert dealing
            return dealing
    raise NotChecked("its partition, which is a user's own, is not at hand")


def checksum_in(prepared: Path) -> str | None:
    return optional(prepared / "dataset.json").get("checksum")


class DataFinder:
    """Prepares a built-in data set afresh, and else looks for one that is prepared already."""

    def __init__(self, data_dir: Path | None, scratch: Path) -> None:
        self.folders = [each for each in (data_dir, CACHE / "downloads") if each]
        self.scratch, self.prepared = scratch, cache(self.prepare)

    def prepare(self, spec: DataSpec, sides: tuple[int, int]) -> Path | None:
        assert spec.name
        is_sample = spec.name == SAMPLE
        source = catalog.SAMPLE_FOLDER if is_sample else find(spec.name, self.folders, self.scratch)
        if not source:
            return None
        folder = Path(mkdtemp(dir=self.scratch))
        catalog.prepare(spec, source, self.scratch / "memo", folder, sides)
        return folder

    def of(self, run: StoredRun, caches: list[Path]) -> Path:
        """Return the folder in which the run's data is prepared."""
        record, afresh = run.record, None
        checksum, training = record.provenance.data_checksum, record.settings["training"]
        if run.data and run.data.built_in:
            spec = DataSpec.model_validate(run.data.built_in)
            sides = training["image_size"] + training["crop_margin"], training["image_size"]
            afresh = self.prepared(spec, sides if catalog.decoded(spec) else (0, 0))
        if afresh and checksum_in(afresh) == checksum:
            return afresh
        for stored in (each for folder in caches for each in artifacts_in(folder / "data")):
            if checksum_in(stored.folder) == checksum and stored.complete:
                return stored.folder
        problem = "differs from the copy here" if afresh else "is not at hand"
        name = f", {run.data.dataset}," if run.data else ""
        raise NotChecked(f"its data{name} {problem}")
