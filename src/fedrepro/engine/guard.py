"""What an algorithm's parts must keep to. A breach is reported with the file that has it."""

from __future__ import annotations

import traceback
from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import contextmanager
from copy import deepcopy
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import ArrayLike

from fedrepro.engine.algorithm import Choice, Cohort, Component, Method, error_in, is_built_in
from fedrepro.engine.feedback import Trace
from fedrepro.engine.history import TAKEN_ARRAYS, storable
from fedrepro.engine.weights import Weights, copy_of
from fedrepro.errors import InputError
from fedrepro.paths import PACKAGE

if TYPE_CHECKING:
    from fedrepro.engine.server import Server

SHOWN = (
    "weights",
    "sizes",
    "shares",
    "labelled",
    "round",
    "clients",
    "classes",
    "training",
    "itself",
    "with_labels",
)


@contextmanager
def guarded(component: Component, server: Server) -> Iterator[None]:
    """Compares values, as nothing makes a tensor read-only."""
    shown = () if is_built_in(component) else SHOWN
    before = {name: deepcopy(getattr(server, name)) for name in shown}
    with server.leaving_traces(isinstance(component, Method)):
        yield
    for name, value in before.items():
        if not same(value, getattr(server, name)):
            problem = f"changed server.{name}, which is only to be read. Change a copy"
            raise error_in(component, problem)


def refusal_here(problem: str) -> InputError:
    """Return an error that names the line of users' code which is running, if any is."""
    libraries = (str(PACKAGE), *torch.__path__)
    for frame, line in traceback.walk_stack(None):
        file = frame.f_code.co_filename
        if frame.f_globals.get("__name__") == "fedrepro.engine.loop":  # which called that code
            break
        if not file.startswith(libraries):
            return InputError(f"{file}, line {line}: {problem}.")
    return InputError(f"{problem}.")


def same(before: Any, now: Any) -> bool:
    if type(before) is not type(now):
        return False
    if isinstance(before, dict):
        return before.keys() == now.keys() and all(same(before[k], now[k]) for k in before)
    return torch.equal(before, now) if torch.is_tensor(before) else np.array_equal(before, now)


def check_cohort(selector: Component, chosen: Choice, clients: int, count: int) -> Cohort:
    """Return the cohort in id order, so that the order of picking cannot change the rounding."""
    if isinstance(chosen, Mapping) and not are_weights(list(chosen.values())):
        raise error_in(selector, "must give each client that it selects a weight above 0")
    ids: Any = list(chosen) if isinstance(chosen, Mapping | Set) else chosen
    cohort = np.array(ids.tolist() if hasattr(ids, "tolist") else ids)
    if cohort.shape == (0,):
        return cohort.astype(np.int64)
    if cohort.dtype.kind not in "iu" or cohort.ndim != 1:
        problem = "it must return a list of whole numbers"
    elif len(cohort) > count:
        problem = f"`clients_per_round` allows only {count}"
    elif cohort.min() < 0 or cohort.max() >= clients:
        problem = f"ids run from 0 to {clients - 1}"
    elif len(np.unique(cohort)) < len(cohort):
        problem = "that has duplicates"
    else:
        return np.sort(cohort).astype(np.int64)
    raise error_in(selector, f"selected {np.array2string(cohort, threshold=20)}, but {problem}")


def are_weights(values: list[float]) -> bool:
    weights = storable(values)
    if weights is None or weights.ndim != 1 or weights.dtype.kind not in "iuf":
        return False
    return all(0 < weight < np.inf for weight in values)


def check_weights(method: Component, weights: Weights, earlier: Weights) -> Weights:
    if not isinstance(weights, dict) or shapes(weights) != shapes(earlier):
        raise error_in(method, "must end a round with weights like server.weights")
    return weights if is_built_in(method) else copy_of(weights)  # users' code may change them yet


def misfit_in(given: object, like: Weights) -> str | None:
    """Say what keeps `given` from being a model's whole weights, if anything does."""
    if not isinstance(given, Mapping):
        return f"it returned {type(given).__name__}"
    for name in given:
        if name not in like:
            return f"it returned '{name}', which the model lacks"
    for name, tensor in like.items():
        if name not in given:
            return f"it left out '{name}'"
        if not torch.is_tensor(given[name]) or given[name].shape != tensor.shape:
            return f"'{name}' is no tensor of shape {tuple(tensor.shape)}"
    return None


def uncorrected(optimiser: Component) -> str:
    name = optimiser.label or type(optimiser).__name__
    return (
        f"trains a client's model by itself, so {name} cannot correct its steps. Train "
        "`client.model` with `client.step(loss)`, or `client.step()` for gradients that you made"
    )


def has_moved(weights: Weights, received: Weights) -> bool:
    return not all(torch.allclose(weights[name], received[name]) for name in received)


def escapes_correction(traces: list[Trace], received: Weights, mean: Weights) -> bool:
    """Whether parameters were trained with no step of ours, in one turn or in the whole round."""
    stepless = [trace for trace in traces if not trace.steps]
    for trace in stepless:
        if trace.has_gradients and trace.weights and has_moved(trace.weights, received):
            return True
    return len(stepless) == len(traces) > 0 and has_moved(mean, received)


def check_tensors(owner: Component, hook: str, given: Any, like: Weights, every: bool) -> None:
    is_like = isinstance(given, dict) and shapes(given).items() <= shapes(like).items()
    if not is_like or (every and len(given) < len(like)):
        raise error_in(owner, f"must return tensors from {hook}, named and shaped as it got them")


def shapes(weights: Weights) -> dict[str, object]:
    return {name: getattr(each, "shape", None) for name, each in weights.items()}


def kept(component: Component, details: Any, others: Collection[str]) -> dict[str, ArrayLike]:
    """They come after the last round, when a refusal would cost the whole run."""
    arrays: dict[str, ArrayLike] = {}
    for given, value in (details if isinstance(details, dict) else {"details": details}).items():
        name, array = str(given), storable(value)
        while name in others or name in arrays or name in TAKEN_ARRAYS:
            name += "_own"
        arrays[name] = np.array(repr(value)) if array is None else array
        if array is None or name != given:
            how = "as text, since it is no array" if array is None else f"as '{name}'"
            print(error_in(component, f"gave the detail '{given}', which is stored {how}"))
    return arrays
