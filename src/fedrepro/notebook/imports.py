"""Writes the statements that import what a notebook has imported."""

import ast
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from fedrepro.plugins.fingerprint import PLUGIN_PATHS, is_users


def users_folders() -> list[str]:
    """Return the user's own folders among those that this Python imports from."""
    folders = (Path(entry).resolve() for entry in sys.path if entry not in PLUGIN_PATHS)
    return [str(folder) for folder in folders if folder.is_dir() and is_users(folder)]


def users_file(module: str) -> Path | None:
    """Return the user's file that importing a module starts with, if there is one."""
    spec = PathFinder.find_spec(module.partition(".")[0], users_folders())
    if not spec or module.partition(".")[0] == "fedrepro":
        return None
    return Path(spec.origin or next(iter(spec.submodule_search_locations or ())))


def module_of(value: Any) -> str:
    """A method in C, such as `random.random`, names no module, but the class of its object does."""
    return getattr(value, "__module__", None) or type(getattr(value, "__self__", None)).__module__


def is_importable(value: Any) -> bool:
    """Whether another process can import this class or function by its name."""
    module = module_of(value)
    name = getattr(value, "__name__", None)
    if module == "__main__" or not isinstance(name, str):
        return False
    if users_file(module):  # its module may have been loaded again since
        return name.isidentifier() and name == getattr(value, "__qualname__", None)
    loaded = sys.modules.get(module)
    file = getattr(loaded, "__file__", None)
    is_a_librarys = not (file and is_users(Path(file)))
    return is_a_librarys and getattr(loaded, name, None) is value


def public_home(value: Any) -> str:
    """Return the outermost package that offers it, as the inner ones may move."""
    parts = module_of(value).split(".")
    for depth in range(1, len(parts)):
        package = ".".join(parts[:depth])
        if getattr(sys.modules.get(package), value.__name__, None) is value:
            return package
    return module_of(value)


def import_of(name: str, value: Any) -> str:
    if isinstance(value, ModuleType):
        statement = f"import {value.__name__}"
    else:
        statement = f"from {public_home(value)} import {value.__name__}"
    return statement if name == value.__name__ else f"{statement} as {name}"


def submodule_imports(package: str, text: str) -> set[str]:
    """Return those that the text may need, as `import sklearn` does not give `sklearn.metrics`."""
    attributes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)]
    names = {name for name in map(ast.unparse, attributes) if name.startswith(f"{package}.")}
    modules = {package}
    for name in sorted(names):
        parent = name.rpartition(".")[0]
        folders = getattr(import_module(parent), "__path__", []) if parent in modules else []
        if PathFinder.find_spec(name, list(folders)):
            modules.add(name)
    return {f"import {module}" for module in modules - {package}}
