"""Open a trained run: its rounds, its arrays and its model."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from torch import nn

from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.results import load_results
from fedrepro.analysis.studies import studies
from fedrepro.api.prediction import Predictor
from fedrepro.errors import InputError, few_of, suggestion
from fedrepro.jobs.classifier import Classifier
from fedrepro.privacy import without_paths
from fedrepro.store.cache import CACHE, Artifact, with_weights
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry
from fedrepro.store.rounds import round_name
from fedrepro.store.sealed import EndedRun


@dataclass(repr=False)
class TrainedRun:
    _run: EndedRun
    _cached: Artifact | None
    """The folder that has its weights."""
    _train_again: Callable[[], "TrainedRun"] | None = None

    def __repr__(self) -> str:
        last = self._run.rows()[-1]
        return f"<TrainedRun {self._run.record.key}, which ends in {round_name(last)}>"

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """One row a round."""
        return pd.read_csv(io.BytesIO(self._run.rounds))

    @cached_property
    def details(self) -> dict[str, NDArray[Any]]:
        """Its arrays, such as `classes` and `selections`."""
        return self._run.arrays()

    @property
    def record(self) -> dict[str, Any]:
        """Its settings and provenance. `input` has the shape, mean and std that its model takes."""
        return self._run.record.model_dump()

    def model(self) -> nn.Module:
        """The last global model, as the stock architecture, in evaluation mode."""
        return Classifier(self._with_weights(), len(self.details["classes"])).model

    def predict(self, images: str | Path) -> pd.DataFrame:
        """A row for each image in a folder: its class, and the probability of each class."""
        return pd.concat(self._predictor().batches(Path(images)), ignore_index=True)

    def write_predictions(self, images: str | Path, file: str | Path) -> None:
        """The same as a CSV file, with only a few images' rows in memory at a time."""
        self._predictor().write(Path(images), Path(file))

    def _predictor(self) -> Predictor:
        if self._run.record.diverged_round:
            raise InputError("This run diverged, so its model predicts nothing.")
        return Predictor(self._with_weights(), self.details["classes"].tolist())

    def _with_weights(self) -> Artifact:
        if (cached := self._cached) and is_whole(cached.weights):
            return cached
        absent = "This run's weights are in no cache here"
        cause = f"{cached.weights} is damaged" if cached else absent
        if not self._train_again:
            raise InputError(f"{cause}. `fedrepro.train(…).model()` trains it again.")
        print(f"{cause}, so it is trained again.", flush=True)
        self.__dict__ = vars(self._train_again())
        return self._with_weights()


def load_run(
    folder: str | Path, study: str | None = None, method: str | None = None, seed: int | None = None
) -> TrainedRun:
    """A finished run of a results folder. Its weights are in the cache that trained it."""
    folder = Path(folder)
    manifest, held = Manifest.read(folder), ResultsFolder(folder)
    key = find_run(manifest, study, tuned_label(folder, study, method) or method, seed).key
    run = held.latest(key)
    if not run:
        raise InputError(f"That run has not finished: neither {folder} nor {held.cache} has it.")
    return TrainedRun(run, with_weights(run.record, held.cache, CACHE))


def tuned_label(folder: Path, study: str | None, method: str | None) -> str | None:
    """Return the label of the value that was chosen, if `method` names a tuned sweep."""
    entries = [each for each in Manifest.read(folder).studies if study in (None, each.name)]
    if any(run.label == method for entry in entries for run in entry.runs):
        return None
    grids = [(entry.name, *grid) for entry in entries for grid in grids_named(entry, method)]
    if not grids:
        return None
    if len(grids) > 1:
        choices = few_of([f"'{grid}' in {name}" for name, grid, _ in grids])
        raise InputError(f"Several studies or problems tune '{method}'. Choose one: {choices}.")
    [(name, _, labels)] = grids
    [tuning] = [each for each in studies(load_results(folder)) if each.name == name]
    for variant in chosen_variants(tuning):
        if variant.label in labels:
            return variant.label
    raise InputError(f"'{method}' has no chosen value, as its grid is unfinished.")


def grids_named(study: StudyEntry, method: str | None) -> list[tuple[str, list[str]]]:
    """Return the tuned sweeps that have this name, or else this label, each with its grid."""
    if method in study.tuned:
        return [(method, study.tuned[method])]
    titles = {variant.label: variant.title for variant in study.variants}
    return [(name, labels) for name, labels in study.tuned.items() if titles[labels[0]] == method]


def find_run(
    manifest: Manifest, study: str | None, method: str | None, seed: int | None
) -> RunEntry:
    """`method` is a label, or a method's name. Only what singles out a run is needed."""
    names = [each.name for each in manifest.studies]
    if study not in (None, *names):
        raise InputError(f"There is no study '{study}'. {suggestion(str(study), names)}")
    runs = [(s.name, run) for s in manifest.studies if study in (None, s.name) for run in s.runs]
    if not (runs := [(name, run) for name, run in runs if seed in (None, run.seed)]):
        raise InputError(f"{f'Study {study!r}' if study else manifest.name} has no seed {seed}.")
    spellings, labels = (method, without_paths(method)), dict.fromkeys(r.label for _, r in runs)
    found = [(name, run) for name, run in runs if run.label in spellings or method is None]
    found = found or [(name, run) for name, run in runs if run.method in spellings]
    if not found:
        raise InputError(f"'{method}' names no run. Use one of these labels: {'; '.join(labels)}")
    if len({run.key for _, run in found}) > 1:
        choices = zip(*((repr(n), repr(run.label), str(run.seed)) for n, run in found), strict=True)
        asked = (
            f"the {what} ({few_of(dict.fromkeys(values), 20)})"
            for what, values in zip(("study", "method", "seed"), choices, strict=True)
            if len(set(values)) > 1
        )
        raise InputError(f"{len(found)} runs fit. Choose {', and '.join(asked)}.")
    return found[0][1]
