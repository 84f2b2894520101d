"""Writes the values that a cell's code reads: as code if a cell spells them out, else as data."""

import ast
import io
import pickle
import sys
from contextlib import suppress
from math import isfinite
from types import FunctionType
from typing import Any

import numpy as np

from fedrepro.errors import InputError
from fedrepro.notebook.definitions import Scope, nodes_in, sources_of
from fedrepro.notebook.imports import is_importable


def literal_of(value: object, scope: Scope) -> str | None:
    """Return the text of a number, or of a value that some cell spells out."""
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, float) and not isfinite(value):
        return f'float("{value}")'
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    if type(value) not in (str, bytes, tuple, list, set, dict):
        return None
    wanted = repr(value)
    for _, node in nodes_in(sources_of(scope)):
        with suppress(ValueError, TypeError):  # it is no literal
            if isinstance(node, ast.expr) and repr(ast.literal_eval(node)) == wanted:
                return ast.unparse(node)
    return None


class SteadyPickler(pickle.Pickler):
    """This pickler gives the same bytes in each process, unlike torch's way with tensors."""

    def reducer_override(self, value: Any) -> Any:
        torch = sys.modules.get("torch")
        if torch and type(value) is torch.Tensor:
            return torch.from_numpy, (value.detach().cpu().numpy(),)
        if isinstance(value, type | FunctionType) and not is_importable(value):
            raise pickle.PicklingError(f"it needs {value.__name__}, which a cell defines")
        return NotImplemented


def pickled(name: str, value: object) -> bytes:
    """Return a variable's value as a pickle, or refuse it if no other process could read it."""
    content = io.BytesIO()
    try:
        SteadyPickler(content).dump(value)
    except (pickle.PicklingError, TypeError, AttributeError) as error:
        raise InputError(
            f"it uses `{name}`, which cannot be handed to another process: {error}. "
            "Make that where it is used, or in `start`."
        ) from error
    return content.getvalue()
