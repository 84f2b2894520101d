"""Tells users' code from ours, and makes the errors that name the file at fault."""

import inspect
import traceback
from pathlib import Path

from fedrepro.engine.weights import Weights
from fedrepro.errors import InputError
from fedrepro.paths import PACKAGE

LOOP_MODULE = "fedrepro.engine.loop"


def is_built_in(component: object) -> bool:
    """Return whether a selector, method or optimiser is one of ours."""
    return type(component).__module__.startswith("fedrepro.")


def error_in(component: object, problem: str) -> InputError:
    """Return an error that names the file and the class of a selector, method or optimiser."""
    kind = type(component)
    file = Path(inspect.getfile(kind))
    return InputError(f"{file.name}: {kind.__name__} {problem}.")


def error_at_running_line(problem: str) -> InputError:
    """Return an error that names the line of users' code which is running, if any is."""
    import torch  # planning loads this module, and must not wait for torch

    libraries = (str(PACKAGE), *torch.__path__)
    for frame, line in traceback.walk_stack(inspect.currentframe()):
        if frame.f_globals.get("__name__") == LOOP_MODULE:
            break  # what lies further out has started the run, and is no hook
        file = frame.f_code.co_filename
        if not file.startswith(libraries):
            return InputError(f"{file}, line {line}: {problem}.")
    return InputError(f"{problem}.")


def check_tensors(
    optimiser: object, hook: str, returned: object, like: Weights, may_omit: bool
) -> None:
    """Refuse what an optimiser's hook returned, unless its names and shapes are those of `like`."""
    if not are_shaped_like(returned, like, may_omit):
        problem = f"must return tensors from {hook}, named and shaped as it got them"
        raise error_in(optimiser, problem)


def are_shaped_like(tensors: object, like: Weights, may_omit: bool) -> bool:
    if not isinstance(tensors, dict):
        return False
    for name, tensor in tensors.items():
        if name not in like or getattr(tensor, "shape", None) != like[name].shape:
            return False
    return may_omit or len(tensors) == len(like)
