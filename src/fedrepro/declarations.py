"""Defines the terms in which a method describes itself to the tables and figures."""

from typing import Literal

ComparedAs = Literal["rival", "lower bound", "upper bound", "check"]
"""Only rivals are ranked. The upper bound has every label, and a check tests an assumption."""

Output = Literal[
    "pseudo labels",
    "relabelling",
    "class thresholds",
    "client thresholds",
    "embeddings",
    "entropies",
    "loss changes",
]
"""An output is something that a run records beside its accuracy, for a table or figure to show."""

ARRAYS: dict[Output, str] = {
    "pseudo labels": "pseudo_counts",
    "relabelling": "first_round_precision",
    "class thresholds": "thresholds",
    "client thresholds": "thresholds",
    "embeddings": "embeddings",
    "entropies": "entropies",
    "loss changes": "loss_change_component",
}
"""Each output is held in one array of a run's details."""
