"""Names the things that users' code reads, as a run's record lists them, and digests them.

A name is a `file`, the listing of a `folder/`, a whole `folder/**`, or a `$VARIABLE`.
"""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fedrepro.engine.algorithm import ROLES
from fedrepro.errors import InputError
from fedrepro.files import checksum
from fedrepro.jobs.job import Job, digest
from fedrepro.plugins import loading
from fedrepro.plugins.fingerprint import Fingerprinter, own_code, portable_name
from fedrepro.plugins.locations import is_users
from fedrepro.plugins.syntax import outline_of, parse, strings_in

VARIABLE = "$"
LISTING = "/"
WHOLE = "/**"
NOTHING = "nothing"
"""Whatever is missing, or cannot be read, has this word as its digest."""


def present_digest(name: str) -> str:
    """Return the present digest of the thing that a name stands for."""
    if name.startswith(VARIABLE):
        # A look-up in the real environment might itself be recorded.
        variables = dict(os.environ)
        return digest(variables.get(name.removeprefix(VARIABLE)))
    path = Path(name)
    with suppress(OSError):
        if name.endswith(WHOLE):
            return folder_digest(path.parent)
        if name.endswith(LISTING):
            return listing_digest(path)
        if path.is_dir():
            return "folder"
        if path.is_file():
            return file_digest(path)
    return NOTHING


def changed_reads(reads: dict[str, str]) -> list[str]:
    """Return the names of the things whose digests are no longer as recorded."""
    return [name for name, recorded in reads.items() if present_digest(name) != recorded]


def files_in(folder: Path) -> list[Path]:
    """Return all files in a folder and below it, except for Python's cached bytecode."""
    paths = [path for path in folder.rglob("*") if "__pycache__" not in path.parts]
    return sorted(path for path in paths if path.is_file())


def folder_digest(folder: Path) -> str:
    checksums = {str(file.relative_to(folder)): checksum(file) for file in files_in(folder)}
    return digest(checksums)


def listing_digest(folder: Path) -> str:
    names = [path.name for path in folder.iterdir() if path.name != "__pycache__"]
    return digest(sorted(names))


def file_digest(file: Path) -> str:
    """Return the digest of a Python file's logic, or else of a file's bytes."""
    if file.suffix == ".py":
        with suppress(InputError):
            return outline_of(file.absolute()).digest
    return checksum(file)[:16]


def spelt_out_paths(tree: ast.AST) -> Iterator[str]:
    """Yield each string, and the paths that `folder / "a" / "b"` or `join("a", "b")` make."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.BinOp | ast.Call):
            yield "/".join(strings_in(node))


class OwnCode:
    """A job's own code is its files that we did not ship. It knows the paths that they mention."""

    def __init__(self, job: Job) -> None:
        self.job = job
        own_names = own_code(job.files)
        all_files = Fingerprinter().files(job.sources)
        self.files = {path for path in all_files if portable_name(path) in own_names}
        self.strings = self.printable_strings()
        self.absolute_paths = tuple(text for text in self.strings - {"/"} if text.startswith("/"))

    def printable_strings(self) -> set[str]:
        """Return the texts that may name a file or a variable, in the code or in its settings."""
        values: list[object] = []
        for path in self.files:
            values += spelt_out_paths(parse(path))
        for role in ROLES:
            values += self.job.settings.get(role, {}).values()
        return {value for value in values if isinstance(value, str) and value.isprintable()}

    def name(self, path: str | Path) -> str:
        """Return a path's name in a record.

        It is relative, so that a project can move, unless the code spells out an absolute path.
        """
        absolute = os.path.abspath(path)  # noqa: PTH100 (a link may come to point elsewhere)
        if absolute.startswith(self.absolute_paths):
            return absolute
        relative = os.path.relpath(absolute)
        if relative.startswith(VARIABLE):
            return f"./{relative}"  # or it would pass for a variable
        return relative

    def mentioned_names(self) -> set[str]:
        """Return the name of each string as a path, from the current folder and from the code's."""
        folders = {path.parent for path in self.files}
        folders.add(Path())
        names: set[str] = set()
        for folder in folders:
            names.update(self.name(folder / text) for text in self.strings)
        return names

    def read_on_import(self) -> set[str]:
        """Return what an edited file of ours may have read on import, before any recording."""
        if all(map(is_users, self.files)):
            return set()
        return {name for name in self.mentioned_names() if present_digest(name) != NOTHING}

    def possible_reads(self) -> set[str]:
        """Return the names of all that the code may read, as far as is known without running it."""
        paths = self.mentioned_names()
        whole_folders = {name + WHOLE for name in paths}
        variables = {VARIABLE + text for text in self.strings}
        helpers: set[str] = set()
        for file in self.job.users_files:
            helpers.update(map(self.name, loading.HELPER_FILES.get(file, ())))
        return paths | whole_folders | variables | helpers
