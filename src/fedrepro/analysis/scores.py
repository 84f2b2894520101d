"""A finished run's results by class and by site, from its logits on the test set."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fedrepro.auc import auc, ranking_scores
from fedrepro.store.cache import with_weights
from fedrepro.store.integrity import is_whole
from fedrepro.store.manifest import Manifest
from fedrepro.store.sealed import EndedRun

Sites = dict[str, list[int]]
Arrays = Mapping[str, NDArray[Any]]
ALL = ""
"""Stands for the whole test set, among the names of sites."""


@dataclass(frozen=True)
class Scores:
    """Of one model on some test images."""

    confusion: NDArray[np.int64]
    """True class × predicted class."""
    auc: NDArray[np.float64]
    """Of each class against the rest."""
    clients: dict[int, float] = field(default_factory=dict)
    """On a site's images, the accuracy of each of its clients' personal models."""

    @classmethod
    def of(cls, logits: NDArray[Any], labels: NDArray[np.int64]) -> Self:
        confusion = np.zeros((logits.shape[1],) * 2, np.int64)
        np.add.at(confusion, (labels, logits.argmax(1)), 1)
        ranked = enumerate(ranking_scores(logits))
        return cls(confusion, np.array([auc(each, labels == label) for label, each in ranked]))

    @property
    def accuracy(self) -> float:
        return float(self.confusion.trace() / self.confusion.sum())

    @property
    def recalls(self) -> NDArray[np.float64]:
        """A class with no image has NaN."""
        with np.errstate(invalid="ignore"):
            return np.asarray(self.confusion.diagonal() / self.confusion.sum(1))

    def by_class(self) -> pd.DataFrame:
        """A class that is never predicted has the precision 0."""
        images = self.confusion.sum(1)
        precision = self.confusion.diagonal() / self.confusion.sum(0).clip(1)
        frame = {"images": images, "recall": self.recalls, "precision": precision, "auc": self.auc}
        return pd.DataFrame(frame)

    def overall(self) -> "pd.Series[float]":
        """With means over the classes that have images."""
        present = self.by_class().query("images > 0")
        return pd.Series(
            {"images": self.confusion.sum(), "accuracy": self.accuracy}
            | present[["recall", "precision", "auc"]].mean().to_dict()
        )

    def stored(self) -> dict[str, Any]:
        aucs = [None if np.isnan(value) else round(value, 6) for value in self.auc]
        stored: dict[str, Any] = {"confusion": self.confusion.tolist(), "auc": aucs}
        if self.clients:
            stored["clients"] = [list(pair) for pair in self.clients.items()]
        return stored

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        clients = dict(stored.get("clients", []))
        return cls(np.array(stored["confusion"]), np.array(stored["auc"], float), clients)


def clients_of(site: str, details: Arrays) -> list[int]:
    """A site may have no client, or two if only some of its images have labels."""
    return [client for client, name in enumerate(details.get("sites", ())) if name == site]


def name_of(sites: Sites) -> str:
    """Two studies can share a run, and give its test images other sites."""
    return sha256(json.dumps(sites).encode()).hexdigest()[:16]


def read_scores(run: EndedRun, sites: Sites, is_personal: bool) -> dict[str, Scores]:
    """Return them by site, as far as the run has them."""
    if "all" not in run.scores:
        return {}
    stored = run.scores.get(name_of(sites), {})
    by_site = {site: Scores.from_stored(stored[site]) for site in stored}
    if is_personal and by_site and lacks_personal_scores(by_site, run.arrays()):
        by_site = {}
    return {ALL: Scores.from_stored(run.scores["all"])} | by_site


def lacks_personal_scores(by_site: dict[str, Scores], details: Arrays) -> bool:
    """Logits that were made again from the stored weights are only the global model's."""
    return any(clients_of(site, details) and not by_site[site].clients for site in by_site)


def sites_by_run(manifest: Manifest) -> dict[str, dict[str, Sites]]:
    """Return each way in which a study divides a run's test set, by the run's key and its name."""
    wanted: dict[str, dict[str, Sites]] = {key: {} for key in manifest.keys}
    for study in manifest.studies:
        names = [name_of(data.test_sites) for data in study.data_sets]
        for run in study.runs:
            if sites := study.data_of(run).test_sites:
                wanted[run.key][names[run.problem]] = sites
    return wanted


def with_scores(run: EndedRun, wanted: dict[str, Sites], cache: Path) -> EndedRun:
    """Give a run the scores that it lacks, if the cache has its logits."""
    scores = {name: run.scores[name] for name in ("all", *wanted) if name in run.scores}
    if scores.keys() != {"all", *wanted} and not run.record.diverged_round:
        cached = with_weights(run.record, cache)
        if cached and is_whole(cached.logits):
            scores = computed(cached.logits, wanted, run.arrays())
    return replace(run, scores=scores)


def computed(path: Path, wanted: dict[str, Sites], details: Arrays) -> dict[str, Any]:
    with np.load(path) as file:
        tested = dict(file)
    scores = {"all": Scores.of(tested["logits"], tested["labels"]).stored()}
    for name, sites in wanted.items():
        scores[name] = {
            site: site_scores(tested, images, clients_of(site, details), details).stored()
            for site, images in sites.items()
        }
    return scores


def site_scores(tested: Arrays, images: list[int], clients: list[int], details: Arrays) -> Scores:
    """Score a site's own model on its images, or the global model if it has none.

    Of a site's two clients, the larger stands for it.
    """
    labels = tested["labels"][images]
    if not (clients and "personal_logits" in tested):
        return Scores.of(tested["logits"][images], labels)
    own = {
        client: Scores.of(tested["personal_logits"][client, images], labels) for client in clients
    }
    largest = max(clients, key=lambda client: details["sizes"][client])
    return replace(own[largest], clients={client: own[client].accuracy for client in clients})
