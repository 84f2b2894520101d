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
from fedrepro.notebook.imports import (
    import_of,
    is_importable,
    submodule_imports,
    users_file,
    users_folders,
)
from fedrepro.notebook.likeness import undecorated
from fedrepro.notebook.stale_modules import check_modules_match_files
from fedrepro.notebook.values import literal_of, pickled
from fedrepro.plugins.locations import IMPORT_FOLDERS_SUFFIX
from fedrepro.plugins.syntax import logic_digest
from fedrepro.privacy import GROUP_AND_OTHERS, deny_permissions
from fedrepro.store.cache import NOTEBOOK_CODE


def reference_to(code: Any, setting: str) -> str:
    """Return a class or a function as `file.py:name`, and write that file if there is none.

    A lambda is named after the setting that it is given for.
    """
    name = setting if code.__name__ == LAMBDA else code.__name__
    file = defining_file(code)
    with within(name):
        if file is None:
            plugin = CodeFile()
            plugin.add(name, code, scope={})
            file = plugin.write(name)
        check_modules_match_files(file)
    return f"{file}:{name}"


def defining_file(code: Any) -> pathlib.Path | None:
    """Return the user's file that defines some code, if that can be run alone, as a plug-in."""
    if not is_importable(code):
        return None
    file = users_file(code.__module__)
    is_single_file = file is not None and file.name == f"{code.__module__}.py"
    return file if is_single_file else None


def is_provided_by_python(name: str, scope: Scope) -> bool:
    """Return whether Python itself gives every file this name."""
    if name not in scope or name.startswith("__"):
        return True
    # IPython has a wrapper of `open` in its scope.
    return hasattr(builtins, name) and undecorated(scope[name]) is getattr(builtins, name)


def is_assignment(statement: str) -> bool:
    return isinstance(ast.parse(statement).body[0], ast.Assign)


class CodeFile:
    """A code file collects the statements that give some names the values that a notebook has.

    Its text depends only on what was added, and not on the order in which cells were run.
    """

    def __init__(self) -> None:
        self.values: dict[str, object] = {}
        """The file gives each of these names its value."""
        self.imports: set[str] = set()
        self.constants: set[str] = set()
        """These assignments need nothing but the imports, so their order is free."""
        self.definitions: list[str] = []
        """These statements run in this order, after the constants."""
        self.data_files: dict[str, bytes] = {}

    def add(self, name: str, value: Any, scope: Scope) -> None:
        """Give a name in the file the value that it has in `scope`."""
        if name in self.values:
            if self.values[name] is not value:
                raise InputError(f"it uses two things that are named `{name}`. Rename one.")
            return
        self.values[name] = value
        if isinstance(value, ModuleType) or is_importable(value):
            self.imports.add(import_of(name, value))
            return
        assignment = assignment_of(name, scope) if name in scope else None
        if assignment:
            self.add_statement(assignment, scope)
        elif is_code(value):
            self.add_code(name, value, scope)
        else:
            expression = literal_of(value, scope) or self.add_data(name, value)
            self.constants.add(f"{name} = {expression}")

    def add_code(self, name: str, code: Any, outer_scope: Scope) -> None:
        """Add the definition of a class or a function from a cell."""
        is_alias = code.__name__ not in (name, LAMBDA)
        if is_alias:
            self.add(code.__name__, code, outer_scope)
            self.definitions.append(f"{name} = {code.__name__}")
            return
        scope = scope_of(undecorated(code), outer_scope)
        statement = definition_of(code, scope).text
        if code.__name__ == LAMBDA:
            statement = f"{name} = {statement}"
        if scope.get("annotations") is __future__.annotations:
            self.imports.add("from __future__ import annotations")
        self.add_statement(statement, scope)

    def add_statement(self, statement: str, scope: Scope) -> None:
        """Add a statement after what it needs at once, and before what only its functions need."""
        all_names = global_names(statement, in_functions=True)
        if "globals" in all_names:
            raise InputError("it calls `globals`, which hides what it uses. Name each variable.")
        if not all_names and is_assignment(statement):
            self.constants.add(statement)
            return
        needed_at_once = global_names(statement, in_functions=False)
        self.add_used_names(needed_at_once, scope, statement)
        self.definitions.append(statement)
        self.add_used_names(all_names, scope, statement)

    def add_used_names(self, names: list[str], scope: Scope, statement: str) -> None:
        """Add the names that a statement uses, and the submodules that it reaches through them."""
        for name in names:
            if is_provided_by_python(name, scope):
                continue
            value = scope[name]
            self.add(name, value, scope)
            if isinstance(value, ModuleType) and value.__name__ == name:
                self.imports |= submodule_imports(name, statement)

    def add_data(self, name: str, value: Any) -> str:
        """Put a value in a data file, which is never published. Return the code that reads it."""
        if type(value) in (set, frozenset):  # whose order differs from one process to the next
            items = self.add_data(name, sorted(value, key=repr))
            return f"{type(value).__name__}({items})"
        content = pickled(name, value)
        file = f"{name}-{sha256(content).hexdigest()[:16]}.pickle"
        self.data_files[file] = content
        self.add("pathlib", pathlib, scope={})
        self.add("pickle", pickle, scope={})
        return f'pickle.loads(pathlib.Path(__file__).with_name("{file}").read_bytes())'

    @property
    def text(self) -> str:
        future_imports = {line for line in self.imports if "__future__" in line}
        imports = sorted(future_imports) + sorted(self.imports - future_imports)
        blocks = ["\n".join(imports), "\n".join(sorted(self.constants)), *self.definitions]
        return "\n\n\n".join(filter(None, blocks)) + "\n"

    def write(self, name: str) -> pathlib.Path:
        """Write the file and its data, and return its path.

        Each version has a folder of its own, so that no job finds its code changed.
        """
        version = logic_digest(ast.parse(self.text))
        path = NOTEBOOK_CODE.absolute() / version / f"{name}.py"
        update_text(path, self.text)
        write_json(path.with_suffix(IMPORT_FOLDERS_SUFFIX), users_folders())
        if self.data_files:
            deny_permissions(path.parent, GROUP_AND_OTHERS)
        for file, content in self.data_files.items():
            update_bytes(path.with_name(file), content)
        return path
