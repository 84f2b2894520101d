"""Ranks methods over several comparisons."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fedrepro.analysis.comparison import Comparison


@dataclass(frozen=True)
class Ranking:
    """A ranking is over some methods, and some comparisons that each have every one of them."""

    methods: list[str]
    comparisons: list[Comparison]

    @property
    def size(self) -> tuple[int, int]:
        """Size is the number of methods. The number of comparisons only breaks a tie."""
        return len(self.methods), len(self.comparisons)

    def mean_ranks(self, steady: bool = False) -> dict[str, float]:
        """Return each method's mean rank. It is NaN while one of the runs is missing."""
        comparisons = self.comparisons
        if steady:
            comparisons = [comparison.steady for comparison in comparisons]
        ranks = [comparison.ranks(self.methods) for comparison in comparisons]
        return dict(zip(self.methods, np.mean(ranks, axis=0), strict=True))


def ranked_methods(comparison: Comparison) -> frozenset[str]:
    """Return the names of the rows that a comparison can rank."""
    rows = [row for row in comparison.rows if row.is_ranked]
    if comparison.metric.reached:
        # A method that ends with its warm-up has no rounds to be ranked by.
        rows = [row for row in rows if row.entry.rounds]
    return frozenset(row.name for row in rows)


def widest_ranking(comparisons: list[Comparison]) -> Ranking | None:
    """Return the most methods that two comparisons share, with all comparisons that have them.

    The plan decides this, and never the results. There is no answer if two are equally large.
    """
    methods_of = {comparison: ranked_methods(comparison) for comparison in comparisons}
    if len(comparisons) > 1:
        shared_sets = {one & other for one, other in combinations(methods_of.values(), 2)}
    else:
        shared_sets = set(methods_of.values())
    candidates = []
    for methods in shared_sets:
        if len(methods) > 1:
            sharing = [
                comparison for comparison in comparisons if methods <= methods_of[comparison]
            ]
            candidates.append(Ranking(sorted(methods), sharing))
    largest_size = max((candidate.size for candidate in candidates), default=None)
    largest = [candidate for candidate in candidates if candidate.size == largest_size]
    return largest[0] if len(largest) == 1 else None
