"""Opens a trained run: its rounds, its arrays and its model."""

import io
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd
from numpy.typing import NDArray
from torch import nn

from fedrepro.api.lookup import find_run, tuned_label
from fedrepro.api.prediction import Predictor
from fedrepro.errors import InputError
from fedrepro.jobs.classifier import Classifier
from fedrepro.store.cache import CACHE, Artifact, artifact_with_weights
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import Manifest
from fedrepro.store.rounds import round_name
from fedrepro.store.sealed import EndedRun


@dataclass(repr=False)
class TrainedRun:
    """A trained run has its rounds, its arrays and its model."""

    _run: EndedRun
    _cached: Artifact | None
    """The run's weights are in this folder, if any cache here has them."""
    _train_again: Callable[[], "TrainedRun"] | None = None

    def __repr__(self) -> str:
        last = self._run.rows()[-1]
        return f"<TrainedRun {self._run.record.key}, which ends in {round_name(last)}>"

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """This table has one row for each round."""
        return pd.read_csv(io.BytesIO(self._run.rounds))

    @cached_property
    def details(self) -> dict[str, NDArray[Any]]:
        """The details are the run's arrays, such as `classes` and `selections`."""
        return self._run.arrays()

    @property
    def record(self) -> dict[str, Any]:
        """The record has the run's settings and provenance, and its model's input under `input`."""
        return self._run.record.model_dump()

    def model(self) -> nn.Module:
        """Return the last global model, as the stock architecture, in evaluation mode."""
        return Classifier(self._with_weights(), len(self.details["classes"])).model

    def predict(self, images: str | Path) -> pd.DataFrame:
        """Return a row for each image in a folder: its class, and each class's probability."""
        return pd.concat(self._predictor().batches(Path(images)), ignore_index=True)

    def write_predictions(self, images: str | Path, file: str | Path) -> None:
        """Write what `predict` returns as a CSV file, with only a few rows in memory at a time."""
        self._predictor().write(Path(images), Path(file))

    def _predictor(self) -> Predictor:
        if self._run.record.diverged_round:
            raise InputError("This run diverged, so its model predicts nothing.")
        return Predictor(self._with_weights(), self.details["classes"].tolist())

    def _with_weights(self) -> Artifact:
        """Return the cache's folder with the run's weights. If they are lost, train it again."""
        if not self._cached:
            cause = "This run's weights are in no cache here"
        elif not is_whole(self._cached.weights):
            cause = f"{self._cached.weights} is damaged"
        else:
            return self._cached
        if not self._train_again:
            raise InputError(f"{cause}. `fedrepro.train(…).model()` trains it again.")
        print(f"{cause}, so it is trained again.", flush=True)
        self.__dict__ = vars(self._train_again())  # which also drops the cached properties
        return self._with_weights()


def load_run(
    folder: str | Path, study: str | None = None, method: str | None = None, seed: int | None = None
) -> TrainedRun:
    """Open a finished run of a results folder. Its weights are in the cache that trained it."""
    folder = Path(folder)
    manifest = Manifest.read(folder)
    results = ResultsFolder(folder)
    label = tuned_label(folder, study, method) or method
    run = results.latest(find_run(manifest, study, label, seed).key)
    if not run:
        raise InputError(f"That run has not finished: neither {folder} nor {results.cache} has it.")
    return TrainedRun(run, artifact_with_weights(run.record, results.cache, CACHE))
