"""Writes a class or a function as a plug-in's file, with all that it uses and nothing else."""

import __future__

import ast
import builtins
import pathlib
import pickle
from hashlib import sha256
from types import ModuleType
from typing import Any

from fedrepro.errors import InputError, within
from fedrepro.files import update_bytes, update_text, write_json
from fedrepro.notebook.assignments import assignment_of, global_names
from fedrepro.notebook.definitions import LAMBDA, Scope, definition_of, is_code, scope_of
from fedrepro.notebook.helpers import check_helpers
from fedrepro.notebook.imports import (
    import_of,
    is_importable,
    submodule_imports,
    users_file,
    users_folders,
)
from fedrepro.notebook.likeness import as_written
from fedrepro.notebook.values import literal_of, pickled
from fedrepro.plugins.fingerprint import IMPORT_FOLDERS, canonical
from fedrepro.privacy import GROUP_AND_OTHERS, close
from fedrepro.store.cache import NOTEBOOK_CODE


def reference_to(code: Any, setting: str) -> str:
    """Return it as `file.py:name`. A lambda is named after the setting that it is given for."""
    name = setting if code.__name__ == LAMBDA else code.__name__
    file = users_file(code.__module__) if is_importable(code) else None
    with within(name):
        if not (file and file.name == f"{code.__module__}.py"):
            plugin = CodeFile()
            plugin.add(name, code, {})
            file = plugin.write(name)
        check_helpers(file)
    return f"{file}:{name}"


def is_provided(name: str, scope: Scope) -> bool:
    """Whether Python itself gives a file this name. IPython has a wrapper of `open`."""
    if name not in scope or name.startswith("__"):
        return True
    return hasattr(builtins, name) and as_written(scope[name]) is getattr(builtins, name)


def is_a_definition(text: str) -> bool:
    return not isinstance(ast.parse(text).body[0], ast.Assign)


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
            return
        assignment = assignment_of(name, scope) if name in scope else None
        if assignment:
            self.add_statement(assignment, scope)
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
        self.add_statement(text, scope)

    def add_statement(self, text: str, scope: Scope) -> None:
        """It comes after what it needs at once. What only its functions need may follow it."""
        names = global_names(text, in_functions=True)
        if "globals" in names:
            raise InputError("it calls `globals`, which hides what it uses. Name each variable.")
        if names or is_a_definition(text):
            self.add_all(global_names(text, in_functions=False), scope, text)
            self.definitions.append(text)
            self.add_all(names, scope, text)
        else:
            self.constants.add(text)

    def add_all(self, names: list[str], scope: Scope, text: str) -> None:
        for name in names:
            if is_provided(name, scope):
                continue
            value = scope[name]
            self.add(name, value, scope)
            if isinstance(value, ModuleType) and value.__name__ == name:
                self.imports |= submodule_imports(name, text)

    def add_data(self, name: str, value: Any) -> str:
        """Return the expression that reads the value from a file, which is never published."""
        if type(value) in (set, frozenset):  # whose order differs from one process to the next
            return f"{type(value).__name__}({self.add_data(name, sorted(value, key=repr))})"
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
