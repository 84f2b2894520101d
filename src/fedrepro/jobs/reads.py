"""The names under which a run records what users' code reads, and the digests of those things."""

import ast
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fedrepro.engine.algorithm import ROLES
from fedrepro.errors import InputError
from fedrepro.files import checksum, stamp_of
from fedrepro.jobs.job import Job, digest
from fedrepro.plugins import loading
from fedrepro.plugins.fingerprint import Fingerprinter, is_users, name_of, outline, own_code, parse

NOTHING = "nothing"
WHOLE = "/**"
"""It ends the name of a folder that counts with all that is in it."""


def files_in(folder: Path) -> list[Path]:
    inside = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return sorted(path for path in inside if path.is_file())


def content(name: str) -> str:
    """Digest a file, the names in a `folder/`, a whole `folder/**`, or a `$VARIABLE`."""
    if name.startswith("$"):
        return digest(dict(os.environ).get(name[1:]))
    path = Path(name)
    with suppress(OSError):
        if name.endswith(WHOLE):
            files = files_in(path.parent)
            return digest({str(file.relative_to(path.parent)): checksum(file) for file in files})
        if name.endswith("/"):
            return digest(sorted({each.name for each in path.iterdir()} - {"__pycache__"}))
        if path.is_dir():
            return "folder"
        if path.is_file():
            with suppress(InputError):
                if path.suffix == ".py":
                    return outline(path.absolute(), stamp_of(path))[0]
            return checksum(path)[:16]
    return NOTHING


def changed(reads: dict[str, str]) -> list[str]:
    return [name for name, was in reads.items() if content(name) != was]


def spelt_out(tree: ast.AST) -> Iterator[str]:
    """Each string, and the paths that `folder / "a" / "b"` or `join(folder, "a", "b")` make."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.BinOp | ast.Call):
            constants = [each for each in ast.walk(node) if isinstance(each, ast.Constant)]
            constants.sort(key=lambda each: (each.lineno, each.col_offset))
            yield "/".join(each.value for each in constants if isinstance(each.value, str))


class OwnCode:
    """A job's files that we did not ship, and the paths that they and its settings spell out."""

    def __init__(self, job: Job) -> None:
        self.job, own = job, own_code(job.files)
        self.files = {path for path in Fingerprinter().files(job.sources) if name_of(path) in own}
        texts = [text for path in self.files for text in spelt_out(parse(path))]
        texts += [value for role in ROLES for value in job.settings.get(role, {}).values()]
        self.texts = {each for each in texts if isinstance(each, str) and each.isprintable()}
        self.absolute = tuple(text for text in self.texts if text.startswith("/") and text[1:])

    def name(self, path: str | Path) -> str:
        """From the current folder, so that a project can move, unless the code says otherwise."""
        path = os.path.abspath(path)  # noqa: PTH100 (a link may come to point elsewhere)
        name = path if path.startswith(self.absolute) else os.path.relpath(path)
        return f"./{name}" if name.startswith("$") else name  # or it would pass for a variable

    def mentioned(self) -> set[str]:
        folders = {Path(), *(path.parent for path in self.files)}
        return {self.name(folder / text) for folder in folders for text in self.texts}

    def read_on_import(self) -> set[str]:
        """An edited file of ours may have been imported before the recording began."""
        if all(map(is_users, self.files)):
            return set()
        return {name for name in self.mentioned() if content(name) != NOTHING}

    def foreseen(self) -> set[str]:
        """What it may read, as far as is known here without running it."""
        helpers = (each for path in self.job.users_files for each in loading.HELPERS.get(path, ()))
        named = self.mentioned()
        whole = (name + WHOLE for name in named)
        return named.union(whole, map(self.name, helpers), (f"${text}" for text in self.texts))
