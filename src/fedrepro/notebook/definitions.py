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
from fedrepro.notebook.likeness import as_written, is_alike

Defined = type | FunctionType
Node = ast.ClassDef | ast.FunctionDef | ast.Lambda
Scope = dict[str, Any]
LAMBDA = "<lambda>"


@dataclass(frozen=True)
class Definition:
    file: str
    node: Node

    @property
    def name(self) -> str:
        return getattr(self.node, "name", LAMBDA)

    @property
    def text(self) -> str:
        """It keeps its comments, unless it is only a part of its lines or is indented."""
        if isinstance(self.node, ast.Lambda) or self.node.col_offset:
            return ast.unparse(self.node)
        first = min(part.lineno for part in [self.node, *self.node.decorator_list])
        lines = linecache.getlines(self.file)[first - 1 : self.node.end_lineno]
        return "".join(lines).rstrip()

    def run(self, scope: Scope) -> Any:
        """Return what it would define now. The scope stays as it is."""
        scope = dict(scope)
        flags = getattr(scope.get("annotations"), "compiler_flag", 0)  # from __future__
        if isinstance(self.node, ast.Lambda):
            return eval(compile(ast.Expression(self.node), self.file, "eval", flags), scope)
        exec(compile(ast.Module([self.node], []), self.file, "exec", flags), scope)
        return scope[self.name]


def is_code(value: object) -> bool:
    return isinstance(as_written(value), type | FunctionType)


def functions_in(defined: Defined) -> list[FunctionType]:
    """Return a function itself, or the methods that were written in a class's body."""
    members = vars(defined).values() if isinstance(defined, type) else [defined]
    functions = [member for member in map(as_written, members) if inspect.isfunction(member)]
    name = defined.__qualname__
    return [function for function in functions if function.__code__.co_qualname.startswith(name)]


def scope_of(defined: Defined, otherwise: Scope) -> Scope:
    """Return what the names in a definition stand for now."""
    functions = functions_in(defined)
    module = sys.modules.get(defined.__module__)
    scope = dict(vars(module) if module else otherwise)
    for function in functions:
        scope |= function.__globals__
    scope |= enclosing_variables(defined)
    for function in functions:
        cells = function.__closure__ or ()
        for name, cell in zip(function.__code__.co_freevars, cells, strict=True):
            with suppress(ValueError):  # it has no value yet
                scope[name] = cell.cell_contents
    return scope


def enclosing_variables(defined: Defined) -> Scope:
    """Return the variables of the function that made it, if that function is still running."""
    maker = defined.__qualname__.rpartition(".<locals>.")[0]
    frames = (info.frame for info in inspect.stack(context=0))
    return next((dict(frame.f_locals) for frame in frames if frame.f_code.co_qualname == maker), {})


def sources_of(scope: Scope) -> list[str]:
    """Return the names of a script's file, and of the cells that were run, the latest first."""
    cells = [name for name, entry in linecache.cache.items() if entry[1:2] == (None,)]  # undated
    script = [scope["__file__"]] if "__file__" in scope else []
    return [*script, *reversed(cells)]


def nodes_in(files: list[str]) -> Iterator[tuple[str, ast.AST]]:
    for file in files:
        with suppress(SyntaxError):  # a cell that failed is kept too
            tree = ast.parse("".join(linecache.getlines(file)))
            yield from ((file, node) for node in ast.walk(tree))


def definition_of(defined: Defined, scope: Scope) -> Definition:
    name = defined.__name__
    files = dict.fromkeys(function.__code__.co_filename for function in functions_in(defined))
    nodes = nodes_in(list(files) or sources_of(scope))
    definitions = [Definition(file, node) for file, node in nodes if isinstance(node, Node)]
    namesakes = [definition for definition in definitions if definition.name == name]
    if not namesakes:
        raise InputError(
            f"Python has not kept the text of {name}. Define it in a cell of Jupyter or IPython "
            "with no %%magic, or in a file, by `class` or `def`."
        )
    if name == LAMBDA:
        namesakes = on_its_line(namesakes, functions_in(defined)[0])
    cause = "it, or something that its definition used, was changed after it was defined"
    for definition in namesakes:
        try:
            if is_alike(definition.run(scope), defined):
                return definition
        except Exception as error:
            cause = f"its definition now raises {error!r}"
    raise InputError(
        f"{name} cannot be made again from its text, as {cause}. Put all that belongs to it in "
        "its definition, and run that again."
    )


def on_its_line(lambdas: list[Definition], function: FunctionType) -> list[Definition]:
    line = function.__code__.co_firstlineno
    found = [definition for definition in lambdas if definition.node.lineno == line]
    if len(found) > 1:
        raise InputError(f"line {line} has several lambdas. Give each a name of its own, by `def`.")
    return found
