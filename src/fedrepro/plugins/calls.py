"""Compiles users' code so that the paths which it hands to a library can be seen.

Python tells us when it opens a file, but a library in C does not. So each call `f(a, b)` becomes
`prepared(f, a, b)()`. Only a call that hands a path to a library gains a frame by that, so
`super()` and `eval` work as usual.
"""

import ast
import os
import re
import sys
from collections.abc import Callable, Sequence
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

FILE_NAME = re.compile(r"[^\s@]*(/|\.\w+)")
LONGEST_PATH = 4096

Watcher = Callable[[list[Path]], AbstractContextManager[None]]
"""Gets the paths that a library is handed. The call takes place in its block."""
WATCHERS: list[Watcher] = []


def as_path(value: object) -> Path | None:
    """Return the path that a value stands for, if there is one, or it looks like a file's name."""
    if isinstance(value, os.PathLike):
        return Path(os.fsdecode(value))
    if not (isinstance(value, str | bytes) and 0 < len(value) < LONGEST_PATH):
        return None
    text = os.fsdecode(value)
    is_path = text.isprintable() and (FILE_NAME.fullmatch(text) or os.access(text, os.F_OK))
    return Path(text) if is_path else None


def is_folder(path: Path) -> bool:
    """`Path.is_dir` would be recorded, as if users' code had looked for it."""
    return os.access(path / "..", os.F_OK)


def paths_among(arguments: list[Any]) -> list[Path]:
    """A list may hold files, but a folder's name in one is more likely a column's or a key."""
    lists = [each for each in arguments if type(each) in (list, tuple) and each]
    listed = [as_path(item) for items in lists if as_path(items[0]) for item in items]
    files = [path for path in listed if path and not is_folder(path)]
    return [*filter(None, map(as_path, arguments)), *files]


def home_of(function: Any) -> str:
    """Return the top package of the code that a call runs, or nothing if it does not say."""
    if isinstance(function, partial):
        return home_of(function.func)
    inherited = function.__init__ if isinstance(function, type) else None  # type: ignore[misc]
    module = getattr(inherited, "__module__", None) or getattr(function, "__module__", None)
    owner = getattr(function, "__self__", None)
    if not module and owner is not None and not isinstance(owner, ModuleType):
        module = (owner if isinstance(owner, type) else type(owner)).__module__
    return str(module or "").partition(".")[0]


def is_a_librarys(function: object) -> bool:
    """What Python's own modules open is reported anyway, and users' functions are prepared too."""
    home = home_of(function)
    if home == "fedrepro" or home in sys.stdlib_module_names - {"ctypes"}:
        return False
    file = getattr(sys.modules.get(home), "__file__", None)
    return not (file and is_users(Path(file)))


def prepared(function: Any, /, *arguments: Any, **options: Any) -> Any:
    if not callable(function):
        return function  # so that calling it fails as usual
    call = partial(function, *arguments, **options)
    given = [*arguments, *options.values()]
    paths = paths_among(given) if WATCHERS else []
    # The library's function may itself be an argument, as in `map(read, paths)`.
    if not (paths and any(map(is_a_librarys, filter(callable, [function, *given])))):
        return call

    def watched() -> Any:
        with WATCHERS[-1](paths):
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
