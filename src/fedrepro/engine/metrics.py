"""Scores from logits. Classes that the labels lack are left out of the means over classes."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from fedrepro.auc import auc, ranking_scores

Labels = NDArray[np.int64]
Scores = NDArray[np.float32]


def log_probabilities(logits: Tensor) -> Scores:
    """Classes × images, the layout in which sums over a few classes are fast."""
    return logits.T.contiguous().log_softmax(0).cpu().numpy()


def cross_entropies(scores: Scores, labels: Labels) -> Scores:
    return -scores[labels, np.arange(len(labels))]


def image_losses(logits: Tensor, labels: Labels) -> NDArray[np.float64]:
    """Cross-entropy. For the label -1, the entropy: what a calibrated model expects that to be."""
    scores, unlabelled = log_probabilities(logits), labels < 0
    losses = cross_entropies(scores, labels).astype(np.float64)
    losses[unlabelled] = -(np.exp(scores[:, unlabelled]) * scores[:, unlabelled]).sum(0)
    return losses


def balanced_accuracy(correct: NDArray[np.bool_], labels: Labels) -> float:
    counts = np.bincount(labels)
    return float((np.bincount(labels, correct)[counts > 0] / counts[counts > 0]).mean())


def class_recalls(logits: Scores, labels: Labels) -> NDArray[np.float64]:
    """Return the share of each class's images that are classed rightly, or NaN if it has none."""
    classes = logits.shape[1]
    is_answered = ~np.isnan(logits).any(1)  # or a model that diverged would be right on class 0
    correct = is_answered & (logits.argmax(1) == labels)
    with np.errstate(invalid="ignore"):
        return np.bincount(labels, correct, classes) / np.bincount(labels, minlength=classes)


def score(logits: Tensor, labels: Labels) -> dict[str, float]:
    values = logits.cpu().numpy()
    scores, correct = ranking_scores(values), values.argmax(1) == labels
    present = np.flatnonzero(np.bincount(labels))
    return {
        "accuracy": float(correct.mean()),
        "balanced_accuracy": balanced_accuracy(correct, labels),
        "auc": float(np.mean([auc(scores[label], labels == label) for label in present])),
        "loss": float(cross_entropies(log_probabilities(logits), labels).mean(dtype=np.float64)),
    }
