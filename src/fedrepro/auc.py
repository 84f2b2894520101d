"""The area under the ROC curve, for a round's row and for the results by class."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def ranking_scores(logits: NDArray[Any]) -> NDArray[np.float64]:
    """Classes × images, in the order of the probabilities.

    Log probabilities near 0 round to a tie, so those above ½ are given as log odds.
    """
    values = np.ascontiguousarray(logits.T, np.float64)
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
    """The chance that a positive outscores a negative. A tie counts half. NaN without both."""
    hits, ranked = np.sort(scores.compress(positive)), np.sort(scores)
    if not 0 < len(hits) < len(ranked):
        return np.nan
    ranks = (np.searchsorted(ranked, hits, "left") + np.searchsorted(ranked, hits, "right")) / 2
    return float((ranks.mean() - len(hits) / 2) / (len(ranked) - len(hits)))
