"""Computes a finished run's results by class and by site, from its logits on the test set.

A sealed run stores them under `all` for the whole test set, and under a digest for each way in
which a study divides that into sites.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedrepro.analysis.statistics import Floats
from fedrepro.auc import auc, ranking_scores
from fedrepro.store.cache import artifact_with_weights
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import Manifest
from fedrepro.store.sealed import EndedRun

Sites = dict[str, list[int]]
"""These are the positions of each site's images in the test set."""
Arrays = Mapping[str, NDArray[Any]]

ALL = ""
"""This stands for the whole test set, among the names of sites."""
STORED_ALL = "all"
"""This stands for the whole test set in a sealed run, among the digests of sites."""


@dataclass(frozen=True)
class Scores:
    """Scores say how well one model does on some test images."""

    confusion: NDArray[np.int64]
    """The matrix counts the images of each true class (a row) and predicted class (a column)."""
    auc: Floats
    """Each class has an AUC against the rest."""
    clients: dict[int, float] = field(default_factory=dict)
    """Each of a site's clients has the accuracy of its personal model on the site's images."""

    @classmethod
    def of(cls, logits: NDArray[Any], labels: NDArray[np.int64]) -> Self:
        """Score the logits (images × classes) of a model against the images' labels."""
        classes = logits.shape[1]
        confusion = np.zeros((classes, classes), np.int64)
        np.add.at(confusion, (labels, logits.argmax(1)), 1)
        ranking = ranking_scores(logits)
        aucs = [auc(ranking[label], labels == label) for label in range(classes)]
        return cls(confusion, np.array(aucs))

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def recalls(self) -> Floats:
        """Each class has a recall, which is NaN if the class has no image."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.confusion.diagonal() / self.confusion.sum(1))

    def by_class(self) -> pd.DataFrame:
        """Return a row for each class. A class that is never predicted has the precision 0."""
        images = self.confusion.sum(1)
        precision = self.confusion.diagonal() / self.confusion.sum(0).clip(1)
        frame = {"images": images, "recall": self.recalls, "precision": precision, "auc": self.auc}
        return pd.DataFrame(frame)

    def overall(self) -> "pd.Series[float]":
        """Return the images, the accuracy, and the means over the classes that have images."""
        present = self.by_class().query("images > 0")
        means = present[["recall", "precision", "auc"]].mean().to_dict()
        return pd.Series({"images": self.confusion.sum(), "accuracy": self.accuracy} | means)

    def stored(self) -> dict[str, Any]:
        """Return the scores in a form that JSON can hold."""
        aucs = [stored_number(value) for value in self.auc]
        stored: dict[str, Any] = {"confusion": self.confusion.tolist(), "auc": aucs}
        if self.clients:
            stored["clients"] = [list(pair) for pair in self.clients.items()]
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        clients = dict(stored.get("clients", []))
        return cls(np.array(stored["confusion"]), np.array(stored["auc"], float), clients)


def stored_number(value: float) -> float | None:
    return None if np.isnan(value) else round(value, 6)


def clients_of(site: str, details: Arrays) -> list[int]:
    """Return a site's clients. It may have none, or two if only some of its images have labels."""
    return [client for client, name in enumerate(details.get("sites", ())) if name == site]


def digest_of_sites(sites: Sites) -> str:
    """Name one division into sites. Two studies can share a run, and give it other sites."""
    return sha256(json.dumps(sites).encode()).hexdigest()[:16]


def read_scores(run: EndedRun, sites: Sites, is_personal: bool) -> dict[str, Scores]:
    """Return a run's scores on `ALL` the test set and on each site, as far as it has them."""
    if STORED_ALL not in run.scores:
        return {}
    stored = run.scores.get(digest_of_sites(sites), {})
    by_site = {site: Scores.from_stored(stored[site]) for site in stored}
    if is_personal and by_site and lacks_personal_scores(by_site, run.arrays()):
        by_site = {}
    return {ALL: Scores.from_stored(run.scores[STORED_ALL])} | by_site


def lacks_personal_scores(by_site: dict[str, Scores], details: Arrays) -> bool:
    """Return whether a site with clients has only the global model's scores.

    That happens if the logits were made again from the stored weights.
    """
    return any(clients_of(site, details) and not by_site[site].clients for site in by_site)


def sites_by_run(manifest: Manifest) -> dict[str, dict[str, Sites]]:
    """Return the ways in which the studies divide each run's test set, by key and by digest."""
    divisions: dict[str, dict[str, Sites]] = {key: {} for key in manifest.keys}
    for study in manifest.studies:
        digests = [digest_of_sites(data.test_sites) for data in study.data_sets]
        for run in study.runs:
            sites = study.data_of(run).test_sites
            if sites:
                divisions[run.key][digests[run.problem]] = sites
    return divisions


def with_scores(run: EndedRun, divisions: dict[str, Sites], cache: Path) -> EndedRun:
    """Give a run just the scores of these divisions. Any that it lacks need its cached logits."""
    needed = [STORED_ALL, *divisions]
    scores = {name: run.scores[name] for name in needed if name in run.scores}
    if len(scores) < len(needed) and not run.record.diverged_round:
        cached = artifact_with_weights(run.record, cache)
        if cached and is_whole(cached.logits):
            scores = compute_scores(cached.logits, divisions, run.arrays())
    return replace(run, scores=scores)


def compute_scores(logits: Path, divisions: dict[str, Sites], details: Arrays) -> dict[str, Any]:
    """Return all of a run's scores in their stored form, from the file of its logits."""
    with np.load(logits) as file:
        test = dict(file)
    scores = {STORED_ALL: Scores.of(test["logits"], test["labels"]).stored()}
    for digest, sites in divisions.items():
        scores[digest] = {}
        for site, images in sites.items():
            scores[digest][site] = score_site(test, site, images, details).stored()
    return scores


def score_site(test: Arrays, site: str, images: list[int], details: Arrays) -> Scores:
    """Score a site's own model on its images, or the global model if it has none.

    Of a site's two clients, the larger stands for it.
    """
    labels = test["labels"][images]
    clients = clients_of(site, details)
    if not clients or "personal_logits" not in test:
        return Scores.of(test["logits"][images], labels)
    logits = test["personal_logits"]
    scores = {client: Scores.of(logits[client, images], labels) for client in clients}
    accuracies = {client: scores[client].accuracy for client in clients}
    largest = max(clients, key=lambda client: details["sizes"][client])
    return replace(scores[largest], clients=accuracies)
