"""Open a trained run: its rounds, its arrays and its model."""

import io
from collections.abc import Callable, Iterable
from contextlib import chdir
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors.torch
from numpy.typing import NDArray
from torch import nn

from fedrepro.config.registry import MODELS, TIMM
from fedrepro.errors import InputError, suggestion
from fedrepro.jobs.job import Job
from fedrepro.jobs.reads import Recorder
from fedrepro.jobs.recipe import builder_of
from fedrepro.plan.keys import OWN
from fedrepro.plugins import loading
from fedrepro.plugins.fingerprint import Fingerprinter, name_of, own_code
from fedrepro.plugins.loading import Reference
from fedrepro.privacy import without_paths
from fedrepro.store.cache import CACHE, REUSED, Artifact, Result, optional, run_artifact
from fedrepro.store.folder import ResultsFolder, cache_beside
from fedrepro.store.integrity import is_whole, rows_as_csv
from fedrepro.store.manifest import Manifest, RunEntry


@dataclass
class TrainedRun:
    _result: Result
    _cached: Artifact | None
    """The folder that has its weights."""
    _train_again: Callable[[], "TrainedRun"] | None = None

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """One row a round."""
        return pd.read_csv(io.StringIO(rows_as_csv(self._result.rows)))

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
            absent = "This run's weights are in no cache here"
            cause = f"{cached.weights} is damaged" if cached else absent
            if not self._train_again:
                raise InputError(f"{cause}. `fedrepro.train(…).model()` trains it again.")
            print(f"{cause}, so it is trained again.", flush=True)
            self.__dict__ = vars(self._train_again())
            return self.model()
        channels, height, width = self.record["input"]["shape"]
        model = rebuilt_model(cached, (channels, height, width), len(self.details["classes"]))
        model.load_state_dict(safetensors.torch.load_file(cached.weights))
        return model.eval()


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

    loading.forget()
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


def with_weights(result: Result, *caches: Path) -> Artifact | None:
    """Where the weights of this very training are."""
    roots = (each for cache in caches for each in (cache, cache / REUSED))
    found = (run_artifact(root.absolute(), result.record["key"]) for root in roots)
    return next(
        (a for a in found if a.weights.exists() and optional(a.record) == result.record), None
    )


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
