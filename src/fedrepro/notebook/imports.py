"""Writes the statements that import what a notebook has imported."""

import ast
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from fedrepro.plugins.locations import is_users, users_search_path


def users_folders() -> list[str]:
    """Return the user's own folders among those that this Python imports from."""
    return [str(folder) for folder in users_search_path() if folder.is_dir()]


def users_file(module: str) -> Path | None:
    """Return the user's file that importing a module starts with, if there is one."""
    top_module = module.partition(".")[0]
    spec = PathFinder.find_spec(top_module, users_folders())
    if not spec or top_module == "fedrepro":
        return None
    if spec.origin:
        return Path(spec.origin)
    folders = list(spec.submodule_search_locations or ())  # a namespace package has only folders
    return Path(folders[0])


def module_of(value: Any) -> str:
    """Return the name of the module that defines a class or a function."""
    module: str | None = getattr(value, "__module__", None)
    if module:
        return module
    # A method in C, such as `random.random`, names no module, but the class of its object does.
    owner = getattr(value, "__self__", None)
    return type(owner).__module__


def is_importable(value: Any) -> bool:
    """Return whether another process can import this class or function by its name."""
    module = module_of(value)
    name = getattr(value, "__name__", None)
    if module == "__main__" or not isinstance(name, str):
        return False
    if users_file(module):  # its module may have been loaded again since
        return name.isidentifier() and name == getattr(value, "__qualname__", None)
    loaded = sys.modules.get(module)
    file = getattr(loaded, "__file__", None)
    if file and is_users(Path(file)):  # it lies where no import would find it
        return False
    return getattr(loaded, name, None) is value


def public_module_of(value: Any) -> str:
    """Return the outermost package that offers a class or a function, as inner ones may move."""
    parts = module_of(value).split(".")
    for depth in range(1, len(parts)):
        package = ".".join(parts[:depth])
        if getattr(sys.modules.get(package), value.__name__, None) is value:
            return package
    return module_of(value)


def import_of(name: str, value: Any) -> str:
    """Return the statement that imports a module, a class or a function under this name."""
    if isinstance(value, ModuleType):
        statement = f"import {value.__name__}"
    else:
        statement = f"from {public_module_of(value)} import {value.__name__}"
    return statement if name == value.__name__ else f"{statement} as {name}"


def submodule_imports(package: str, text: str) -> set[str]:
    """Return the imports of a package's submodules that some code uses.

    They are needed because `import sklearn`, for one, does not give `sklearn.metrics`.
    """
    attributes = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)]
    names = {name for name in map(ast.unparse, attributes) if name.startswith(f"{package}.")}
    modules = {package}
    for name in sorted(names):  # so that a parent comes before its children
        parent = name.rpartition(".")[0]
        if parent not in modules:
            continue
        folders = getattr(import_module(parent), "__path__", [])
        if PathFinder.find_spec(name, list(folders)):
            modules.add(name)
    return {f"import {module}" for module in modules - {package}}
