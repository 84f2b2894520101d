"""Train one run, or open a trained one, from Python."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
from numpy.typing import NDArray
from torch import nn

from fedrepro.errors import InputError, suggestion
from fedrepro.manifest import Manifest, RunEntry
from fedrepro.plan.bundle import config_file
from fedrepro.plan.config import load_config
from fedrepro.plan.fingerprint import Fingerprinter
from fedrepro.plan.job import Job
from fedrepro.plan.planner import make_plan
from fedrepro.steps.download import download
from fedrepro.steps.harness import Work, perform
from fedrepro.steps.partition import partition
from fedrepro.steps.prepare import prepare
from fedrepro.steps.recipe import builder_of
from fedrepro.steps.session import Session
from fedrepro.steps.weights import weights
from fedrepro.store import CACHE, Artifact, run_artifact

GROUNDWORK: dict[str, Work] = {"data": prepare, "partition": partition, "weights": weights}
LOADED: dict[str, str] = {}


@dataclass(frozen=True)
class TrainedRun:
    _artifact: Artifact

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """One row a round."""
        return pd.read_csv(self._artifact.rounds)

    @cached_property
    def details(self) -> dict[str, NDArray[Any]]:
        """Its arrays, such as `classes` and `selections`."""
        with np.load(self._artifact.details) as arrays:
            return dict(arrays)

    @cached_property
    def record(self) -> dict[str, Any]:
        """Its settings and provenance. `input` has the shape, mean and std that its model takes."""
        return self._artifact.read_record()

    def model(self) -> nn.Module:
        """The last global model, as the stock architecture, in evaluation mode."""
        channels, height, width = self.record["input"]["shape"]
        job = Job.read(self._artifact)
        source = job.references["model"].source
        if (
            isinstance(source, Path)
            and Fingerprinter()([source])[source.name] != job.code[source.name]
        ):
            raise InputError(f"{source} has changed since this run. Restore it, or train again.")
        model = builder_of(job)((channels, height, width), len(self.details["classes"]))
        model.load_state_dict(safetensors.torch.load_file(self._artifact.weights))
        return model.eval()


def train(config: str | Path, study: str, method: str, seed: int) -> TrainedRun:
    """Make one run of a configuration in this process, through the cache under `results/`."""
    plan = make_plan(load_config(config_file(config)))
    run = plan.jobs[f"run/{find_run(plan.manifest, study, method, seed).key}"]
    for job in plan.unfinished([run]):
        make(job)
    return TrainedRun(run.artifact)


def make(job: Job) -> None:
    for file, digest in job.code.items():
        if file.startswith("fedrepro/") and LOADED.setdefault(file, digest) != digest:
            raise InputError(f"{file} has changed since this Python loaded it. Restart Python.")
    job.freeze()
    if job.kind == "data":
        download(job)
    perform(job, GROUNDWORK.get(job.kind, lambda job: Session(job).complete()))


def load_run(folder: str | Path, study: str, method: str, seed: int) -> TrainedRun:
    """A finished run of a results folder, from the cache beside that folder."""
    key = find_run(Manifest.read(Path(folder)), study, method, seed).key
    artifact = run_artifact(Path(folder).resolve().parent / CACHE.name, key)
    if not artifact.complete:
        raise InputError(f"That run has not finished, or {artifact.folder} is gone.")
    return TrainedRun(artifact)


def find_run(manifest: Manifest, study: str, method: str, seed: int) -> RunEntry:
    """`method` is a label, or a method's name if the study lists it once."""
    studies = {each.name: each.runs for each in manifest.studies}
    if study not in studies:
        raise InputError(f"There is no study '{study}'. {suggestion(study, studies)}")
    runs = [run for run in studies[study] if run.seed == seed]
    if not runs:
        raise InputError(f"Study '{study}' has no seed {seed}.")
    found = [run for run in runs if run.label == method]
    found = found or [run for run in runs if run.method == method]
    if len(found) != 1:
        labels = "; ".join(run.label for run in runs)
        raise InputError(f"'{method}' names {len(found)} runs. Use one of these labels: {labels}")
    return found[0]
