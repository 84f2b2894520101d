"""Finds the assignment that gave a variable its value, where that is code and involves no data."""

import ast
import builtins
import dataclasses
import symtable
from contextlib import suppress
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

from pydantic import BaseModel

from fedrepro.notebook.definitions import Scope, is_code, nodes_in, sources_of
from fedrepro.notebook.imports import is_importable
from fedrepro.notebook.likeness import is_alike

# An assignment is run again to see if it still holds, so it may call only what has no side effect.
HARMLESS_CLASSES = (
    *("argparse", "collections", "functools", "pathlib", "types"),
    *("torch.nn", "torchvision.transforms"),
)
HARMLESS_BUILTINS = (dict, float, frozenset, int, list, range, set, str, tuple)
HARMLESS_FUNCTIONS = (
    *("collections:namedtuple", "numpy:array"),
    *("torch:device", "torch:tensor", "torch.cuda:is_available"),
)


def global_names(text: str, *, in_functions: bool) -> list[str]:
    """Return the names that a text takes from outside, in all of it or just as it is defined."""
    names = set()
    tables = [symtable.symtable(text, "a cell", "exec")]
    while tables:
        table = tables.pop()
        used = [symbol for symbol in table.get_symbols() if symbol.is_referenced()]
        names |= {symbol.get_name() for symbol in used if symbol.is_global()}
        tables += [t for t in table.get_children() if in_functions or t.get_type() == "class"]
    return sorted(names)


def assignment_of(name: str, scope: Scope, pending: tuple[str, ...] = ()) -> str | None:
    """Return the latest one that still gives its value. `pending` are the names that need it."""
    for file, node in nodes_in(sources_of(scope)):
        if not (isinstance(node, ast.Assign | ast.AnnAssign) and node.value):
            continue
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if name not in map(ast.unparse, targets):
            continue
        with suppress(Exception):  # it may need a variable that is gone
            if is_plain(node.value, scope, (*pending, name)):
                value = eval(compile(ast.Expression(node.value), file, "eval"), dict(scope))
                if is_alike(value, scope[name]):
                    return f"{name} = {ast.unparse(node.value)}"
    return None


def is_plain(expression: ast.expr, scope: Scope, pending: tuple[str, ...]) -> bool:
    for node in ast.walk(expression):
        if isinstance(node, ast.GeneratorExp):  # nothing shows how far it has been used up
            return False
        if isinstance(node, ast.Call) and not is_harmless(named_by(node.func, scope)):
            return False
    names = global_names(ast.unparse(expression), in_functions=True)
    return all(needs_no_data(name, scope, pending) for name in names if name in scope)


def needs_no_data(name: str, scope: Scope, pending: tuple[str, ...]) -> bool:
    if name in pending:
        return False
    value = scope[name]
    if isinstance(value, ModuleType | int | float) or is_importable(value) or is_code(value):
        return True
    return assignment_of(name, scope, pending) is not None


def named_by(node: ast.expr, scope: Scope) -> Any:
    """Return what a name such as `nn.Linear` stands for, and None for any other expression."""
    if isinstance(node, ast.Name):
        return (vars(builtins) | scope).get(node.id)
    if isinstance(node, ast.Attribute):
        return getattr(named_by(node.value, scope), node.attr, None)
    return None


def is_harmless(called: Any) -> bool:
    if isinstance(called, type):
        is_a_record = dataclasses.is_dataclass(called) or issubclass(called, BaseModel)
        homes = tuple(f"{module}." for module in HARMLESS_CLASSES)
        if is_a_record or called in HARMLESS_BUILTINS or f"{called.__module__}.".startswith(homes):
            return True
    return any(called is resolve_name(name) for name in HARMLESS_FUNCTIONS)
