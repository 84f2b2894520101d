"""Computes each client's accuracy at the last round, with the model that the client would use."""

import numpy as np
from numpy.typing import NDArray

from fedrepro.analysis.scores import ALL, Arrays, Scores, clients_of
from fedrepro.analysis.statistics import Floats


def on_class_mixes(recalls: Floats, class_counts: NDArray[np.int64]) -> Floats:
    """Weight the recalls by each client's mix of the classes that were tested.

    `recalls` has one row for all clients, or a row for each. A client with no such class gets NaN.
    """
    tested_counts = np.where(np.isnan(recalls), 0, class_counts)
    hits = (tested_counts * np.nan_to_num(recalls)).sum(axis=1)
    with np.errstate(invalid="ignore"):
        return np.asarray(hits / tested_counts.sum(axis=1))


def client_accuracies(
    details: Arrays, scores: dict[str, Scores], sites: list[str], is_personal: bool
) -> Floats:
    """Score each client on its site's test images, or else on its mix of classes.

    `sites` are those with test images. The result is empty if the run lacks a score that it
    needs, as neither the global model nor a mix of classes may stand in for that.
    """
    recalls = details.get("client_recalls")
    if not is_personal and ALL in scores:
        recalls = scores[ALL].recalls
    if recalls is None:
        return np.empty(0)
    accuracies = on_class_mixes(recalls, details["class_counts"])
    for site in sites:
        for client in clients_of(site, details):
            if site not in scores:
                return np.empty(0)
            accuracies[client] = scores[site].clients.get(client, scores[site].accuracy)
    return accuracies[~np.isnan(accuracies)]


def validation_accuracies(details: Arrays) -> Floats:
    """Score each client on its mix of the validation split's classes."""
    if "validation_client_recalls" not in details:
        return np.empty(0)
    accuracies = on_class_mixes(details["validation_client_recalls"], details["class_counts"])
    return accuracies[~np.isnan(accuracies)]


def mean_over_clients(accuracies: Floats) -> float:
    """Return the mean in which each client counts once, however few its images."""
    return float(accuracies.mean()) if len(accuracies) else np.nan
