"""Computes the area under the ROC curve, for a round's row and for the results by class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def ranking_scores(logits: NDArray[Any]) -> NDArray[np.float64]:
    """Return scores, classes × images, that are in the same order as the probabilities.

    They are log probabilities. Those near 0 would round to a tie, so a probability above ½ is
    given as its log odds.
    """
    by_class = np.ascontiguousarray(logits.T, np.float64)
    images = np.arange(by_class.shape[1])
    likeliest = (by_class.argmax(0), images)
    with np.errstate(invalid="ignore"):  # a diverged model's logits are not finite
        scores = by_class - by_class[likeliest]
        others = scores.copy()
        others[likeliest] = -np.inf
        runner_up = others.max(0)
        log_odds = -runner_up - np.log(np.exp(others - runner_up).sum(0))
        scores -= np.logaddexp(0, -log_odds)
    scores[likeliest] = np.where(log_odds > 0, log_odds, scores[likeliest])
    return np.asarray(scores)


def auc(scores: NDArray[np.float64], positive: NDArray[np.bool_]) -> float:
    """Return the chance that a positive outscores a negative, or NaN if either kind is absent.

    A tie counts half.
    """
    positives = np.sort(scores.compress(positive))
    ranked = np.sort(scores)
    if not 0 < len(positives) < len(ranked):
        return np.nan
    below = np.searchsorted(ranked, positives, "left")
    not_above = np.searchsorted(ranked, positives, "right")
    ranks = (below + not_above) / 2
    return float((ranks.mean() - len(positives) / 2) / (len(ranked) - len(positives)))
