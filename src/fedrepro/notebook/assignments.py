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
HARMLESS_PACKAGES = (
    "argparse",
    "collections",
    "functools",
    "pathlib",
    "types",
    "torch.nn",
    "torchvision.transforms",
)
"""An assignment may call these packages' classes, but not their functions."""
HARMLESS_BUILTINS = (dict, float, frozenset, int, list, range, set, str, tuple)
HARMLESS_FUNCTIONS = (
    "collections:namedtuple",
    "numpy:array",
    "torch:device",
    "torch:tensor",
    "torch.cuda:is_available",
)


def global_names(text: str, *, in_functions: bool) -> list[str]:
    """Return the names that some code takes from outside.

    Without `in_functions`, these are only the names that it needs as it is defined.
    """
    names = set()
    tables = [symtable.symtable(text, "a cell", "exec")]
    while tables:
        table = tables.pop()
        for symbol in table.get_symbols():
            if symbol.is_referenced() and symbol.is_global():
                names.add(symbol.get_name())
        for inner_table in table.get_children():
            if in_functions or inner_table.get_type() == "class":
                tables.append(inner_table)
    return sorted(names)


def assignment_of(name: str, scope: Scope, dependants: tuple[str, ...] = ()) -> str | None:
    """Return the text of the latest assignment that still gives a variable's value, if any does.

    `dependants` are the variables whose own assignments need this one, which rules out a circle.
    """
    for file, node in nodes_in(sources_of(scope)):
        expression = expression_assigned_to(name, node)
        if expression is None:
            continue
        with suppress(Exception):  # it may need a variable that is gone
            if not is_safe_to_rerun(expression, scope, (*dependants, name)):
                continue
            code = compile(ast.Expression(expression), file, "eval")
            if is_alike(eval(code, dict(scope)), scope[name]):
                return f"{name} = {ast.unparse(expression)}"
    return None


def expression_assigned_to(name: str, node: ast.AST) -> ast.expr | None:
    """Return the right-hand side, if the node is an assignment to this name."""
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return None
    targets = node.targets if isinstance(node, ast.Assign) else [node.target]
    if name in map(ast.unparse, targets):
        return node.value
    return None


def is_safe_to_rerun(expression: ast.expr, scope: Scope, dependants: tuple[str, ...]) -> bool:
    """Return whether an expression has no side effect, and uses no data."""
    for node in ast.walk(expression):
        if isinstance(node, ast.GeneratorExp):  # nothing shows how far it has been used up
            return False
        if isinstance(node, ast.Call) and not is_harmless(value_named_by(node.func, scope)):
            return False
    names = global_names(ast.unparse(expression), in_functions=True)
    return all(needs_no_data(name, scope, dependants) for name in names if name in scope)


def needs_no_data(name: str, scope: Scope, dependants: tuple[str, ...]) -> bool:
    """Return whether a variable can be written as code: an import, a number or a definition."""
    if name in dependants:
        return False
    value = scope[name]
    if isinstance(value, ModuleType | int | float) or is_importable(value) or is_code(value):
        return True
    return assignment_of(name, scope, dependants) is not None


def value_named_by(node: ast.expr, scope: Scope) -> Any:
    """Return what a name such as `nn.Linear` stands for, and None for any other expression."""
    if isinstance(node, ast.Name):
        return scope.get(node.id, getattr(builtins, node.id, None))
    if isinstance(node, ast.Attribute):
        return getattr(value_named_by(node.value, scope), node.attr, None)
    return None


def is_harmless(called: Any) -> bool:
    """Return whether calling a class or a function is known to have no side effect."""
    if isinstance(called, type) and is_harmless_class(called):
        return True
    return any(called is resolve_name(name) for name in HARMLESS_FUNCTIONS)


def is_harmless_class(called: type) -> bool:
    is_a_record = dataclasses.is_dataclass(called) or issubclass(called, BaseModel)
    if is_a_record or called in HARMLESS_BUILTINS:
        return True
    return any(f"{called.__module__}.".startswith(f"{package}.") for package in HARMLESS_PACKAGES)
