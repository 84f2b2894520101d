"""Finds the text that defined a class or a function in a cell.

Python keeps no link from a class to its text. So each definition of that name is run again, and
the one that gives the same thing is taken. That also finds a class which was changed afterwards.
"""

import ast
import inspect
import linecache
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from types import FunctionType
from typing import Any

from fedrepro.errors import InputError
from fedrepro.notebook.likeness import is_alike, undecorated

Code = type | FunctionType
DefiningNode = ast.ClassDef | ast.FunctionDef | ast.Lambda
Scope = dict[str, Any]
"""A scope has the value of each variable that some code can see."""
LAMBDA = "<lambda>"


@dataclass(frozen=True)
class Definition:
    """A definition is a `class`, a `def` or a `lambda` in the text of a cell or a file."""

    file: str
    node: DefiningNode

    @property
    def name(self) -> str:
        return getattr(self.node, "name", LAMBDA)

    @property
    def text(self) -> str:
        """The text keeps its comments, unless it is indented or only a part of its lines."""
        is_indented = self.node.col_offset > 0
        if isinstance(self.node, ast.Lambda) or is_indented:
            return ast.unparse(self.node)
        first_line = min(node.lineno for node in [self.node, *self.node.decorator_list])
        lines = linecache.getlines(self.file)[first_line - 1 : self.node.end_lineno]
        return "".join(lines).rstrip()

    def run(self, scope: Scope) -> Any:
        """Return what the definition would give now. The scope stays as it is."""
        scope = dict(scope)
        # `from __future__ import annotations` leaves its compiler flag in the scope.
        flags = getattr(scope.get("annotations"), "compiler_flag", 0)
        if isinstance(self.node, ast.Lambda):
            return eval(compile(ast.Expression(self.node), self.file, "eval", flags), scope)
        exec(compile(ast.Module([self.node], []), self.file, "exec", flags), scope)
        return scope[self.name]


def is_code(value: object) -> bool:
    """Return whether a value is a class, or a function with or without decorators."""
    return isinstance(undecorated(value), Code)


def functions_in(code: Code) -> list[FunctionType]:
    """Return a function itself, or the methods that were written in a class's body."""
    members = vars(code).values() if isinstance(code, type) else [code]
    functions = filter(inspect.isfunction, map(undecorated, members))
    name = code.__qualname__
    return [function for function in functions if function.__code__.co_qualname.startswith(name)]


def scope_of(code: Code, fallback: Scope) -> Scope:
    """Return what the names in a definition stand for now. `fallback` stands in for its module."""
    functions = functions_in(code)
    module = sys.modules.get(code.__module__)
    module_scope = vars(module) if module else fallback
    scope = dict(module_scope)
    for function in functions:
        scope |= function.__globals__
    scope |= enclosing_variables(code)
    for function in functions:
        scope |= closure_variables(function)
    return scope


def enclosing_variables(code: Code) -> Scope:
    """Return the variables of the function that defined some code, if that is still running."""
    enclosing_function = code.__qualname__.rpartition(".<locals>.")[0]
    for caller in inspect.stack(context=0):
        if caller.frame.f_code.co_qualname == enclosing_function:
            return dict(caller.frame.f_locals)
    return {}


def closure_variables(function: FunctionType) -> Scope:
    variables = {}
    cells = function.__closure__ or ()
    for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
        with suppress(ValueError):  # it has no value yet
            variables[name] = cell.cell_contents
    return variables


def sources_of(scope: Scope) -> list[str]:
    """Return the names of a script's file, and of the cells that were run, the latest first."""
    sources = []
    if "__file__" in scope:
        sources.append(scope["__file__"])
    for name, entry in reversed(list(linecache.cache.items())):
        match entry:
            case (_, None, *_):  # a file has a date after its size, and a cell has none
                sources.append(name)
    return sources


def nodes_in(files: list[str]) -> Iterator[tuple[str, ast.AST]]:
    """Yield every node of these files or cells, with the name of the one that it is in."""
    for file in files:
        try:
            tree = ast.parse("".join(linecache.getlines(file)))
        except SyntaxError:  # a cell that failed is kept too
            continue
        for node in ast.walk(tree):
            yield file, node


def definition_of(code: Code, scope: Scope) -> Definition:
    """Return the definition that gives this very class or function when it is run again."""
    name = code.__name__
    candidates = definitions_named_like(code, scope)
    if not candidates:
        raise InputError(
            f"Python has not kept the text of {name}. Define it in a cell of Jupyter or IPython "
            "with no %%magic, or in a file, by `class` or `def`."
        )
    if name == LAMBDA:
        candidates = lambdas_on_line_of(functions_in(code)[0], candidates)
    cause = "it, or something that its definition used, was changed after it was defined"
    for definition in candidates:
        try:
            if is_alike(definition.run(scope), code):
                return definition
        except Exception as error:
            cause = f"its definition now raises {error!r}"
    raise InputError(
        f"{name} cannot be made again from its text, as {cause}. Put all that belongs to it in "
        "its definition, and run that again."
    )


def definitions_named_like(code: Code, scope: Scope) -> list[Definition]:
    """Return the definitions with the code's name, from wherever its text may be."""
    files = [function.__code__.co_filename for function in functions_in(code)]
    distinct_files = list(dict.fromkeys(files))
    # A class without methods says nothing of its file.
    nodes = nodes_in(distinct_files or sources_of(scope))
    definitions = [Definition(file, node) for file, node in nodes if isinstance(node, DefiningNode)]
    return [definition for definition in definitions if definition.name == code.__name__]


def lambdas_on_line_of(function: FunctionType, lambdas: list[Definition]) -> list[Definition]:
    """Return the lambda, if any, on the line where a function starts. Several are refused."""
    line = function.__code__.co_firstlineno
    on_line = [definition for definition in lambdas if definition.node.lineno == line]
    if len(on_line) > 1:
        raise InputError(f"line {line} has several lambdas. Give each a name of its own, by `def`.")
    return on_line
