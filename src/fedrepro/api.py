"""Train one run, or open a trained one, from Python."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import pandas as pd
import safetensors.torch
from numpy.typing import NDArray
from torch import nn

from fedrepro.errors import InputError, suggestion
from fedrepro.plan.bundle import config_file
from fedrepro.plan.config import load_config
from fedrepro.plan.job import Job
from fedrepro.plan.planner import make_plan
from fedrepro.plan.reads import Recorder
from fedrepro.plan.status import damage
from fedrepro.privacy import without_paths
from fedrepro.steps.download import download
from fedrepro.steps.harness import Work, perform
from fedrepro.steps.partition import partition
from fedrepro.steps.prepare import prepare
from fedrepro.steps.recipe import rebuilt_model
from fedrepro.steps.session import Session
from fedrepro.steps.weights import weights
from fedrepro.store.cache import CACHE, REUSED, Artifact, Result, optional, run_artifact
from fedrepro.store.checks import as_csv, is_whole
from fedrepro.store.folder import ResultsFolder, cache_beside
from fedrepro.store.manifest import Manifest, RunEntry

GROUNDWORK: dict[str, Work] = {"data": prepare, "partition": partition, "weights": weights}
FIRST_DIGESTS: dict[str, str] = {}


@dataclass
class TrainedRun:
    _result: Result
    _cached: Artifact | None
    """The folder that has its weights."""
    _train_again: Callable[[], "TrainedRun"] | None = None

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """One row a round."""
        return pd.read_csv(io.StringIO(as_csv(self._result.rows)))

    @cached_property
    def details(self) -> dict[str, NDArray[Any]]:
        """Its arrays, such as `classes` and `selections`."""
        with np.load(self._result.files["details.npz"]) as arrays:
            return dict(arrays)

    @property
    def record(self) -> dict[str, Any]:
        """Its settings and provenance. `input` has the shape, mean and std that its model takes."""
        return self._result.record

    def model(self) -> nn.Module:
        """The last global model, as the stock architecture, in evaluation mode."""
        cached = self._cached
        if not (cached and is_whole(cached.weights)):
            cause = (
                f"{cached.weights} is damaged"
                if cached
                else "This run's weights are in no cache here"
            )
            if not self._train_again:
                raise InputError(f"{cause}. `fedrepro.train(…).model()` trains it again.")
            print(f"{cause}, so it is trained again.", flush=True)
            self.__dict__ = vars(self._train_again())
            return self.model()
        channels, height, width = self.record["input"]["shape"]
        model = rebuilt_model(cached, (channels, height, width), len(self.details["classes"]))
        model.load_state_dict(safetensors.torch.load_file(cached.weights))
        return model.eval()


def with_weights(result: Result, *caches: Path) -> Artifact | None:
    """Where the weights of this very training are."""
    roots = (each for cache in caches for each in (cache, cache / REUSED))
    found = (run_artifact(root.absolute(), result.record["key"]) for root in roots)
    return next(
        (a for a in found if a.weights.exists() and optional(a.record) == result.record), None
    )


def train(config: str | Path, study: str, method: str, seed: int) -> TrainedRun:
    """Make one run of a configuration in this process, through the cache under `results/`."""
    path = config_file(config)

    def trained(again: bool) -> TrainedRun:
        plan = make_plan(load_config(path))
        name = f"run/{find_run(plan.manifest, study, method, seed).key}"
        plan = plan.forced(lambda job: again and job.name == name, uuid4().hex[:16])
        run = plan.jobs[name]
        for line in damage(plan):
            print(line, flush=True)
        for job in plan.jobs.values():
            job.close()
        run.make_folder(run.artifact)
        run.artifact.pin.touch()
        for job in plan.unfinished([run]):
            plan.finder.supply(job)
            make(job)
        result = plan.finder.result(run)
        assert result
        if run.name in plan.finder.borrowed and plan.is_elsewhere(run):
            plan.finder.copy_weights(run)
        elif run.artifact.complete:
            run.freeze()
        return TrainedRun(result, with_weights(result, CACHE), lambda: trained(again=True))

    return trained(again=False)


def make(job: Job) -> None:
    for file, digest in job.files.items():
        if file.startswith("fedrepro/") and FIRST_DIGESTS.setdefault(file, digest) != digest:
            raise InputError(f"{file} has changed since this Python loaded it. Restart Python.")
    job.freeze()
    if job.kind == "data":
        download(job)
    perform(job, GROUNDWORK.get(job.kind, train_here))


def train_here(job: Job) -> dict[str, Any]:
    with (recorder := Recorder(job)).recording():
        return Session(job, recorder).complete()


def load_run(folder: str | Path, study: str, method: str, seed: int) -> TrainedRun:
    """A finished run of a results folder. Its weights are in the cache that trained it."""
    folder = Path(folder)
    key, beside = find_run(Manifest.read(folder), study, method, seed).key, cache_beside(folder)
    if not (result := ResultsFolder(folder, beside).latest(key)):
        raise InputError(f"That run has not finished: neither {folder} nor {beside} has it.")
    return TrainedRun(result, with_weights(result, beside, CACHE))


def find_run(manifest: Manifest, study: str, method: str, seed: int) -> RunEntry:
    """`method` is a label, or a method's name if the study lists it once."""
    studies = {each.name: each.runs for each in manifest.studies}
    if study not in studies:
        raise InputError(f"There is no study '{study}'. {suggestion(study, studies)}")
    runs = [run for run in studies[study] if run.seed == seed]
    if not runs:
        raise InputError(f"Study '{study}' has no seed {seed}.")
    spellings = (method, without_paths(method))
    found = [run for run in runs if run.label in spellings]
    found = found or [run for run in runs if run.method in spellings]
    if len(found) != 1:
        labels = "; ".join(run.label for run in runs)
        raise InputError(f"'{method}' names {len(found)} runs. Use one of these labels: {labels}")
    return found[0]
