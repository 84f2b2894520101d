"""Scores from logits. Classes that the labels lack are left out of the means over classes."""

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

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


def ranking_scores(logits: Tensor) -> NDArray[np.float64]:
    """Classes × images, in the order of the probabilities.

    Log probabilities near 0 round to a tie, so those above ½ are given as log odds.
    """
    values = np.ascontiguousarray(logits.cpu().numpy().T, np.float64)
    first = values.argmax(0), np.arange(values.shape[1])
    with np.errstate(invalid="ignore"):  # a diverged model's
        others = values - values[first]
        scores, others[first] = others.copy(), -np.inf
        second = others.max(0)
        odds = -second - np.log(np.exp(others - second).sum(0))
        scores -= np.logaddexp(0, -odds)
    scores[first] = np.where(odds > 0, odds, scores[first])
    return np.asarray(scores)


def auc(scores: NDArray[np.float64], positive: NDArray[np.bool_]) -> float:
    """The chance that a positive outscores a negative. A tie counts half. NaN with no negative."""
    hits, ranked = np.sort(scores.compress(positive)), np.sort(scores)
    ranks = (np.searchsorted(ranked, hits, "left") + np.searchsorted(ranked, hits, "right")) / 2
    negatives = len(ranked) - len(hits)
    return float((ranks.mean() - len(hits) / 2) / negatives) if negatives else np.nan


def score(logits: Tensor, labels: Labels) -> dict[str, float]:
    scores = ranking_scores(logits)
    correct = logits.cpu().numpy().argmax(1) == labels
    present = np.flatnonzero(np.bincount(labels))
    return {
        "accuracy": float(correct.mean()),
        "balanced_accuracy": balanced_accuracy(correct, labels),
        "auc": float(np.mean([auc(scores[label], labels == label) for label in present])),
        "loss": float(cross_entropies(log_probabilities(logits), labels).mean(dtype=np.float64)),
    }
