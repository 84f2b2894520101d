"""A finished run's results by class and by site, from its logits on the test set."""

import json
from dataclasses import dataclass, replace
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
ALL = ""
"""Stands for the whole test set, among the names of sites."""


@dataclass(frozen=True)
class Scores:
    """Of one model on some test images."""

    confusion: NDArray[np.int64]
    """True class × predicted class."""
    auc: NDArray[np.float64]
    """Of each class against the rest."""

    @classmethod
    def of(cls, logits: NDArray[Any], labels: NDArray[np.int64]) -> Self:
        confusion = np.zeros((logits.shape[1],) * 2, np.int64)
        np.add.at(confusion, (labels, logits.argmax(1)), 1)
        ranked = enumerate(ranking_scores(logits))
        return cls(confusion, np.array([auc(each, labels == label) for label, each in ranked]))

    def by_class(self) -> pd.DataFrame:
        """A class with no image has no recall. One that is never predicted has the precision 0."""
        hits, images = self.confusion.diagonal(), pd.Series(self.confusion.sum(1))
        precision = hits / self.confusion.sum(0).clip(1)
        frame = {"images": images, "recall": hits / images, "precision": precision, "auc": self.auc}
        return pd.DataFrame(frame)

    def overall(self) -> "pd.Series[float]":
        """With means over the classes that have images."""
        present, images = self.by_class().query("images > 0"), self.confusion.sum()
        return pd.Series(
            {"images": images, "accuracy": self.confusion.trace() / images}
            | present[["recall", "precision", "auc"]].mean().to_dict()
        )

    def by_client(self, class_counts: NDArray[np.int64]) -> NDArray[np.float64]:
        """The accuracy to expect on each client's mix of the classes that were tested."""
        recall = self.by_class()["recall"].dropna()
        counts = class_counts[:, recall.index]
        counts = counts[counts.any(axis=1)]
        return np.asarray(counts @ recall.to_numpy() / counts.sum(axis=1))

    def stored(self) -> dict[str, Any]:
        aucs = [None if np.isnan(each) else round(each, 6) for each in self.auc]
        return {"confusion": self.confusion.tolist(), "auc": aucs}


def name_of(sites: Sites) -> str:
    """Two studies can share a run, and give its test images other sites."""
    return sha256(json.dumps(sites).encode()).hexdigest()[:16]


def read_scores(run: EndedRun, sites: Sites) -> dict[str, Scores]:
    """Return them by site, as far as the run has them."""
    if "all" not in run.scores:
        return {}
    found = {ALL: run.scores["all"]} | run.scores.get(name_of(sites), {})
    return {
        site: Scores(np.array(each["confusion"]), np.array(each["auc"], float))
        for site, each in found.items()
    }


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
            scores = computed(cached.logits, wanted)
    return replace(run, scores=scores)


def computed(path: Path, wanted: dict[str, Sites]) -> dict[str, Any]:
    with np.load(path) as arrays:
        logits, labels = arrays["logits"], arrays["labels"]
    return {"all": Scores.of(logits, labels).stored()} | {
        name: {site: Scores.of(logits[at], labels[at]).stored() for site, at in sites.items()}
        for name, sites in wanted.items()
    }
