"""What selectors and methods must keep to. A breach is reported with the file that has it."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from fedrepro.engine.parts import Cohort, Part, blamed, is_built_in
from fedrepro.errors import InputError

if TYPE_CHECKING:
    from fedrepro.engine.weights import Weights


def check_counts(parts: Iterable[Part], clients: int, count: int) -> None:
    if count > clients:
        raise InputError(f"clients_per_round: {count} is more than the {clients} clients.")
    for part in parts:
        try:
            part.check(clients, count)
        except ValueError as error:
            raise InputError(str(error)) from error


def check_cohort(selector: Part, chosen: ArrayLike, clients: int, count: int) -> Cohort:
    """The cohort in id order, so that the order of picking cannot change the rounding."""
    cohort = np.array(chosen.tolist() if hasattr(chosen, "tolist") else chosen)
    if cohort.dtype.kind not in "iu" or cohort.shape != (count,):
        problem = f"it must return {count} whole numbers"
    elif cohort.min() < 0 or cohort.max() >= clients:
        problem = f"ids run from 0 to {clients - 1}"
    elif len(np.unique(cohort)) < count:
        problem = "that has duplicates"
    else:
        return np.sort(cohort).astype(np.int64)
    raise blamed(selector, f"selected {np.array2string(cohort, threshold=20)}, but {problem}")


def check_weights(method: Part, weights: "Weights", earlier: "Weights") -> "Weights":
    if not isinstance(weights, dict) or shapes(weights) != shapes(earlier):
        raise blamed(method, "must end a round with weights like server.weights")
    # Users' tensors may be a working copy's, which the next client overwrites.
    return weights if is_built_in(method) else {k: v.detach().clone() for k, v in weights.items()}


def shapes(weights: "Weights") -> dict[str, object]:
    return {name: getattr(each, "shape", None) for name, each in weights.items()}
