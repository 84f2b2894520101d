"""Checks the cohorts, weights and details that hooks return."""

from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from fedrepro.engine.algorithm import Choice, Cohort, Component, Method, Selector
from fedrepro.engine.history import TAKEN_ARRAYS, as_storable_array
from fedrepro.engine.users_code import error_in, is_built_in
from fedrepro.engine.weights import Weights, copy_of


def checked_cohort(selector: Selector, choice: Choice, clients: int, count: int) -> Cohort:
    """Return the cohort in id order, so that the order of picking cannot change the rounding."""
    if isinstance(choice, Mapping) and not are_positive_numbers(list(choice.values())):
        raise error_in(selector, "must give each client that it selects a weight above 0")
    cohort = ids_in(choice)
    problem = problem_with_cohort(cohort, clients, count)
    if problem:
        raise error_in(selector, f"selected {np.array2string(cohort, threshold=20)}, but {problem}")
    return np.sort(cohort).astype(np.int64)


def are_positive_numbers(values: list[float]) -> bool:
    array = as_storable_array(values)
    if array is None or array.ndim != 1 or array.dtype.kind not in "iuf":
        return False
    return all(0 < value < np.inf for value in values)


def ids_in(choice: Choice) -> NDArray[Any]:
    if isinstance(choice, Mapping | Set):
        return np.array(list(choice))
    if hasattr(choice, "tolist"):  # NumPy cannot read a tensor that is on a GPU
        return np.array(choice.tolist())
    return np.array(choice)


def problem_with_cohort(cohort: NDArray[Any], clients: int, count: int) -> str | None:
    if cohort.shape == (0,):
        return None
    if cohort.dtype.kind not in "iu" or cohort.ndim != 1:
        return "it must return a list of whole numbers"
    if len(cohort) > count:
        return f"`clients_per_round` allows only {count}"
    if cohort.min() < 0 or cohort.max() >= clients:
        return f"ids run from 0 to {clients - 1}"
    if len(np.unique(cohort)) < len(cohort):
        return "that has duplicates"
    return None


def checked_weights(method: Method, weights: Weights, like: Weights) -> Weights:
    """Return the weights with which a method has ended a round, or refuse them."""
    if problem_with_weights(weights, like):
        raise error_in(method, "must end a round with weights like server.weights")
    if is_built_in(method):
        return weights
    return copy_of(weights)  # users' code may change them yet


def problem_with_weights(returned: object, like: Weights) -> str | None:
    """Say what keeps a hook's result from being a model's whole weights, if anything does."""
    if not isinstance(returned, Mapping):
        return f"it returned {type(returned).__name__}"
    for name in returned:
        if name not in like:
            return f"it returned '{name}', which the model lacks"
    for name, tensor in like.items():
        if name not in returned:
            return f"it left out '{name}'"
        if not torch.is_tensor(returned[name]) or returned[name].shape != tensor.shape:
            return f"'{name}' is no tensor of shape {tuple(tensor.shape)}"
    return None


def storable_details(
    component: Component, details: object, taken_names: Collection[str]
) -> dict[str, ArrayLike]:
    """Return a hook's details as arrays with unused names, and warn of each that had to change.

    Nothing is refused, because details come after the last round, when that would cost the run.
    """
    if not isinstance(details, dict):
        details = {"details": details}
    arrays: dict[str, ArrayLike] = {}
    for key, value in details.items():
        name = unused_name(str(key), {*TAKEN_ARRAYS, *taken_names, *arrays})
        array = as_storable_array(value)
        warning = f"gave the detail '{key}', which is stored"
        if array is None:
            array = np.array(repr(value))
            print(error_in(component, f"{warning} as text, since it is no array"))
        elif name != key:
            print(error_in(component, f"{warning} as '{name}'"))
        arrays[name] = array
    return arrays


def unused_name(name: str, taken_names: Collection[str]) -> str:
    while name in taken_names:
        name += "_own"
    return name
