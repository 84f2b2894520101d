"""The words in which a method tells the tables and figures what it is."""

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
"""What a method's runs record beside their accuracy, for a table or a figure to show."""

ARRAYS: dict[Output, str] = {
    "pseudo labels": "pseudo_counts",
    "relabelling": "first_round_precision",
    "class thresholds": "thresholds",
    "client thresholds": "thresholds",
    "embeddings": "embeddings",
    "entropies": "entropies",
    "loss changes": "loss_change_component",
}
"""The array of a run's details that holds each output."""
