"""Computes scores from logits. A mean over classes leaves out any class that the labels lack."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fedrepro.auc import auc, ranking_scores

Labels = NDArray[np.int64]
Floats = NDArray[np.float32]


def log_probabilities(logits: Tensor) -> Floats:
    """Return the log probabilities as classes × images, so that sums over classes are fast."""
    return logits.T.contiguous().log_softmax(0).cpu().numpy()


def cross_entropies(logs: Floats, labels: Labels) -> Floats:
    """Return each image's cross-entropy, from what `log_probabilities` gives."""
    return -logs[labels, np.arange(len(labels))]


def image_losses(logits: Tensor, labels: Labels) -> NDArray[np.float64]:
    """Return each image's cross-entropy.

    For the label -1 it is the entropy, which is the loss that a calibrated model expects.
    """
    logs = log_probabilities(logits)
    losses = cross_entropies(logs, labels).astype(np.float64)
    is_unlabelled = labels < 0
    unlabelled_logs = logs[:, is_unlabelled]
    losses[is_unlabelled] = -(np.exp(unlabelled_logs) * unlabelled_logs).sum(0)
    return losses


def balanced_accuracy(correct: NDArray[np.bool_], labels: Labels) -> float:
    """Return the mean recall of the classes that have any image."""
    images = np.bincount(labels)
    hits = np.bincount(labels, correct)
    is_present = images > 0
    return float((hits[is_present] / images[is_present]).mean())


def class_recalls(logits: Floats, labels: Labels) -> NDArray[np.float64]:
    """Return the share of each class's images that are classed rightly, or NaN if it has none."""
    classes = logits.shape[1]
    is_answered = ~np.isnan(logits).any(1)  # or a model that diverged would be right on class 0
    correct = is_answered & (logits.argmax(1) == labels)
    with np.errstate(invalid="ignore"):
        return np.bincount(labels, correct, classes) / np.bincount(labels, minlength=classes)


def score(logits: Tensor, labels: Labels) -> dict[str, float]:
    """Return a model's scores, by the names of their columns in rounds.csv."""
    on_host = logits.cpu().numpy()
    correct = on_host.argmax(1) == labels
    rankings = ranking_scores(on_host)
    present_classes = np.flatnonzero(np.bincount(labels))
    aucs = [auc(rankings[label], labels == label) for label in present_classes]
    losses = cross_entropies(log_probabilities(logits), labels)
    return {
        "accuracy": float(correct.mean()),
        "balanced_accuracy": balanced_accuracy(correct, labels),
        "auc": float(np.mean(aucs)),
        "loss": float(losses.mean(dtype=np.float64)),
    }
