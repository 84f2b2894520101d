"""The mean rank of methods over several comparisons."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fedrepro.analysis.comparison import Comparison


@dataclass(frozen=True)
class Block:
    """Some methods, and some comparisons that each have every one of them."""

    methods: list[str]
    comparisons: list[Comparison]

    @property
    def size(self) -> tuple[int, int]:
        return len(self.methods), len(self.comparisons)

    def mean_ranks(self, steady: bool = False) -> dict[str, float]:
        """Return each method's mean rank. It is NaN while a run of the block is missing."""
        compared = [each.steady if steady else each for each in self.comparisons]
        ranks = np.array([comparison.ranks(self.methods) for comparison in compared])
        return dict(zip(self.methods, ranks.mean(axis=0), strict=True))


def ranked_methods(comparison: Comparison) -> frozenset[str]:
    """A method that ends with its warm-up has no rounds to be ranked by."""
    counts_rounds = bool(comparison.metric.reached)
    rows = (row for row in comparison.rows if row.candidates[0].entry.rounds or not counts_rounds)
    return frozenset(row.name for row in rows if row.is_ranked)


def largest_block(comparisons: list[Comparison]) -> Block | None:
    """Return the most methods that two comparisons share, with all comparisons that have them.

    The plan decides this, and never the results. There is no block if two are equally large.
    """
    methods = [ranked_methods(comparison) for comparison in comparisons]
    shared = {one & other for one, other in combinations(methods, 2)} or set(methods)
    blocks = []
    for names in (names for names in shared if len(names) > 1):
        having = [each for each, own in zip(comparisons, methods, strict=True) if names <= own]
        blocks.append(Block(sorted(names), having))
    size = max((block.size for block in blocks), default=None)
    largest = [block for block in blocks if block.size == size]
    return largest[0] if len(largest) == 1 else None
