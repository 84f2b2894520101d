"""Compiles users' code so that the paths which it hands to any function can be seen.

Python tells us when it opens a file, but a library in C does not. So each call `f(a, b)` becomes
`prepared(f, a, b)()`. That adds no frame, so `super()`, `locals()` and tracebacks work as usual.
"""

import ast
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import partial
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from fedrepro.plugins.fingerprint import is_users

PREPARED = "__fedrepro_prepared__"
COMPILERS = ("jit", "vectorize")
"""A decorator with such a name, as numba's, compiles a function's bytecode as it was written."""

Watcher = Callable[[object, list[str]], AbstractContextManager[None]]
"""Gets a function and the paths that it is handed. The call takes place in its block."""
WATCHERS: list[Watcher] = []


def paths_among(arguments: Iterable[object]) -> Iterator[str]:
    for argument in arguments:
        if isinstance(argument, str | os.PathLike):
            path = os.fsdecode(argument)
            if "\0" not in path and path.isprintable() and os.access(path, os.F_OK):
                yield path
        elif type(argument) in (list, tuple):
            assert isinstance(argument, Sequence)
            if argument and isinstance(argument[0], str | os.PathLike):
                yield from paths_among(argument)


def prepared(function: Any, /, *arguments: Any, **options: Any) -> Any:
    if not callable(function):
        return function  # so that calling it fails as usual
    call = partial(function, *arguments, **options)
    paths = list(paths_among([*arguments, *options.values()])) if WATCHERS else []
    if not paths:
        return call

    def watched() -> Any:
        with WATCHERS[-1](function, paths):
            return call()

    return watched


class Preparing(ast.NodeTransformer):
    def visit_Call(self, call: ast.Call) -> ast.Call:
        self.generic_visit(call)
        if not (call.args or call.keywords):
            return call
        preparing = ast.Call(ast.Name(PREPARED, ast.Load()), [call.func, *call.args], call.keywords)
        return ast.copy_location(ast.Call(ast.copy_location(preparing, call), [], []), call)

    def visit_FunctionDef(self, function: ast.FunctionDef) -> ast.AST:
        decorators = " ".join(map(ast.unparse, function.decorator_list))
        if any(name in decorators for name in COMPILERS):
            return function
        return self.generic_visit(function)


def compiled(path: Path) -> CodeType:
    tree = Preparing().visit(ast.parse(path.read_bytes(), path))
    return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)


def execute(path: Path, module: ModuleType) -> None:
    vars(module)[PREPARED] = prepared
    exec(compiled(path), vars(module))


class HelperLoader(SourceFileLoader):
    """It uses no cached bytecode, which is checked to the second, and so can miss an edit."""

    def exec_module(self, module: ModuleType) -> None:
        execute(Path(self.path), module)


class HelperFinder:
    """Finds a module as Python's other finders do, and has a user's loaded in our way."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = [finder for finder in sys.meta_path if finder is not cls]
        specs = (finder.find_spec(name, path, target) for finder in others)
        spec = next(filter(None, specs), None)
        is_source = spec and type(spec.loader) is SourceFileLoader
        if spec and spec.origin and is_source and is_users(Path(spec.origin).resolve()):
            spec.loader = HelperLoader(name, spec.origin)
        return spec
