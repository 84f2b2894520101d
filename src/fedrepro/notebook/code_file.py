"""Writes a class or a function as a plug-in's file, with all that it uses and nothing else."""

import __future__

import ast
import pathlib
import pickle
import symtable
from hashlib import sha256
from types import FunctionType, ModuleType
from typing import Any

from fedrepro.errors import InputError, within
from fedrepro.files import update_bytes, update_text, write_json
from fedrepro.notebook.definitions import LAMBDA, Scope, as_written, definition_of, scope_of
from fedrepro.notebook.imports import (
    import_of,
    is_importable,
    submodule_imports,
    users_file,
    users_folders,
)
from fedrepro.notebook.values import literal_of, pickled
from fedrepro.plugins.fingerprint import IMPORT_FOLDERS, canonical
from fedrepro.privacy import GROUP_AND_OTHERS, close
from fedrepro.store.cache import NOTEBOOK_CODE


def is_code(value: object) -> bool:
    return isinstance(as_written(value), type | FunctionType)


def reference_to(code: Any, setting: str) -> str:
    """Return it as `file.py:name`. A lambda is named after the setting that it is given for."""
    name = setting if code.__name__ == LAMBDA else code.__name__
    file = users_file(code.__module__) if is_importable(code) else None
    if file and file.name == f"{code.__module__}.py":
        return f"{file}:{name}"
    plugin = CodeFile()
    with within(name):
        plugin.add(name, code, {})
    return f"{plugin.write(name)}:{name}"


def global_names(table: symtable.SymbolTable, *, in_functions: bool) -> list[str]:
    """Return the names that a text takes from outside, in all of it or just as it is defined."""
    symbols = table.get_symbols()
    names = [s.get_name() for s in symbols if s.is_referenced() and s.is_global()]
    for inner in table.get_children():
        if in_functions or inner.get_type() == "class":
            names += global_names(inner, in_functions=in_functions)
    return sorted(set(names))


class CodeFile:
    """Its text depends only on what was added, and not on the order in which cells were run."""

    def __init__(self) -> None:
        self.bound: dict[str, object] = {}
        self.imports: set[str] = set()
        self.constants: set[str] = set()
        self.definitions: list[str] = []
        self.data_files: dict[str, bytes] = {}

    def add(self, name: str, value: Any, scope: Scope) -> None:
        """Give a name in the file the value that it has in `scope`."""
        if name in self.bound:
            if self.bound[name] is not value:
                raise InputError(f"it uses two things that are named `{name}`. Rename one.")
            return
        self.bound[name] = value
        if isinstance(value, ModuleType) or is_importable(value):
            self.imports.add(import_of(name, value))
        elif is_code(value):
            self.add_code(name, value, scope)
        else:
            literal = literal_of(value, scope) or self.add_data(name, value)
            self.constants.add(f"{name} = {literal}")

    def add_code(self, name: str, code: Any, outer: Scope) -> None:
        if code.__name__ not in (name, LAMBDA):
            self.add(code.__name__, code, outer)
            self.definitions.append(f"{name} = {code.__name__}")
            return
        scope = scope_of(as_written(code), outer)
        text = definition_of(code, scope).text
        if code.__name__ == LAMBDA:
            text = f"{name} = {text}"
        if scope.get("annotations") is __future__.annotations:
            self.imports.add("from __future__ import annotations")
        table = symtable.symtable(text, name, "exec")
        self.add_all(global_names(table, in_functions=False), scope, text)
        self.definitions.append(text)
        self.add_all(global_names(table, in_functions=True), scope, text)

    def add_all(self, names: list[str], scope: Scope, text: str) -> None:
        for name in names:
            if name in scope and not name.startswith("__"):  # or else Python provides it
                self.add(name, scope[name], scope)
            if isinstance(scope.get(name), ModuleType) and scope[name].__name__ == name:
                self.imports |= submodule_imports(name, text)

    def add_data(self, name: str, value: object) -> str:
        """Return the expression that reads the value from a file, which is never published."""
        content = pickled(name, value)
        file = f"{name}-{sha256(content).hexdigest()[:16]}.pickle"
        self.data_files[file] = content
        self.add("pathlib", pathlib, {})
        self.add("pickle", pickle, {})
        return f'pickle.loads(pathlib.Path(__file__).with_name("{file}").read_bytes())'

    @property
    def text(self) -> str:
        imports = sorted(self.imports, key=lambda line: ("__future__" not in line, line))
        parts = ["\n".join(imports), "\n".join(sorted(self.constants)), *self.definitions]
        return "\n\n\n".join(filter(None, parts)) + "\n"

    def write(self, name: str) -> pathlib.Path:
        """Each version has a folder of its own, so that no job finds its code changed."""
        version = sha256(canonical(ast.parse(self.text)).encode()).hexdigest()[:16]
        path = NOTEBOOK_CODE.absolute() / version / f"{name}.py"
        update_text(path, self.text)
        write_json(path.with_suffix(IMPORT_FOLDERS), users_folders())
        if self.data_files:
            close(path.parent, GROUP_AND_OTHERS)
        for file, content in self.data_files.items():
            update_bytes(path.with_name(file), content)
        return path
