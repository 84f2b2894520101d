"""A digest of each source file that a job's code reaches, comments and formatting aside.

For a release, `python -m fedrepro.plugins.fingerprint` lists our files as they are in shipped.json.
"""

import ast
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import cache
from hashlib import sha256
from pathlib import Path

from fedrepro import PUBLIC
from fedrepro.errors import InputError
from fedrepro.files import read_json, stamp_of, write_json
from fedrepro.paths import PACKAGE
from fedrepro.plugins.installed import installed_digests

EXEMPT = (
    *("fedrepro.config", "fedrepro.plan"),  # what these decide reaches a key as settings
    *("fedrepro.runner", "fedrepro.store", "fedrepro.plugins", "fedrepro.paths"),
    *(f"fedrepro.jobs.{name}" for name in ("job", "gpus", "provenance", "reads", "recorder")),
    *("fedrepro.privacy", "fedrepro.data.catalog", "fedrepro.data.contact_sheet"),
    "fedrepro.data.download.official",  # its sums are in a key, and a new mirror should not be
)
"""The modules, with all below them, that cannot change what a job computes."""
OWN = "own "
"""In a key, it marks the digest of a file that we did not ship."""
SHIPPED = Path(__file__).with_name("shipped.json")
IMPORT_FOLDERS = ".import-folders"
"""The suffix of a list of folders, which lies beside a file that was made from cells."""
STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib")).resolve()
PLUGIN_PATHS: set[str] = set()
"""The entries of `sys.path` that are there for some user's file, and so differ by process."""


class Fingerprinter:
    """Reads each file once, so make a new one to see edits."""

    def __init__(self) -> None:
        self.read: dict[Path, tuple[str, list[Path]]] = {}

    def files(self, sources: Iterable[str | Path]) -> dict[Path, str]:
        """The digest of each module of ours or user's file, and of all that they import."""
        todo = [
            file
            for each in sources
            for file in ([each] if isinstance(each, Path) else files_of(each))
        ]
        found: dict[Path, str] = {}
        while todo:
            path = todo.pop()
            if path not in found:
                if path not in self.read:
                    self.read[path] = examine(path)
                found[path], imported = self.read[path]
                todo += imported
        return found

    def __call__(self, sources: Iterable[str | Path]) -> dict[str, str]:
        """The same, under names that do not depend on where the files lie."""
        found = self.files(sources)
        digests: dict[str, str] = {}
        for name, digest in sorted((name_of(path), digest) for path, digest in found.items()):
            digests[name] = digests.get(name, "") + digest  # users' files may share a name
        own = filter(is_users, found)
        return digests | installed_digests(name for path in own for name in importable_names(path))


def importable_names(path: Path) -> set[str]:
    """Return what a file imports, and its strings, which `import_module` may be given."""
    tree = parse(path)
    constants = (node.value for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return {*mentioned_modules(tree), *(text for text in constants if isinstance(text, str))}


def name_of(path: Path) -> str:
    return str(path.relative_to(PACKAGE.parent)) if path.is_relative_to(PACKAGE) else path.name


@cache
def shipped() -> dict[str, str]:
    """The digest of each of our files, as released."""
    return dict(read_json(SHIPPED))


def own_code(files: dict[str, str]) -> dict[str, str]:
    """Of a fingerprint, what we did not ship: users' files, and their edits to ours."""
    return {name: digest for name, digest in files.items() if shipped().get(name) != digest}


@cache
def is_library(path: Path) -> bool:
    """Whether it is in the standard library, or where packages are installed."""
    if path == STANDARD_LIBRARY or path.name in ("site-packages", "dist-packages"):
        return True
    installs = str(path) in sys.path and any(path.glob("*.dist-info"))  # as by `pip --target`
    return installs or (path != path.parent and is_library(path.parent))


def is_users(path: Path) -> bool:
    return not (is_library(path) or path.is_relative_to(PACKAGE))


def files_at(root: Path, parts: list[str]) -> list[Path]:
    """The files that importing a module from `root` would run."""
    stems = [root.joinpath(*parts[:n]) for n in range(1, len(parts) + 1)]
    files = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
    return [file for file in files if file.is_file()]


@cache
def files_of(module: str) -> list[Path]:
    """Our files for a module, or for one of the public names."""
    package, *parts = module.split(".")
    if package != "fedrepro" or any(f"{module}.".startswith(f"{each}.") for each in EXEMPT):
        return []
    if parts and parts[0] in PUBLIC:
        return files_of(PUBLIC[parts[0]])
    return files_at(PACKAGE, parts)


def users_files_of(path: Path, module: str) -> list[Path]:
    """The user's own files that importing `module` from `path` would run."""
    dots = len(module) - len(module.lstrip("."))
    searched = (Path(each).resolve() for each in sys.path if each not in PLUGIN_PATHS)
    beside = [] if path.is_relative_to(PACKAGE) else [*import_folders(path), *package_root(path)]
    roots = [path.parents[dots - 1]] if dots else [*beside, *filter(is_users, searched)]
    found = (files_at(root, module.lstrip(".").split(".")) for root in roots)
    return [file for file in next(filter(None, found), []) if not file.is_relative_to(PACKAGE)]


def import_folders(path: Path) -> list[Path]:
    """Return where a user's file finds its helpers: beside it, and where its notebook did."""
    listing = path.with_suffix(IMPORT_FOLDERS)
    listed = read_json(listing) if listing.exists() else []
    return [path.parent, *map(Path, listed)]


def package_root(path: Path) -> list[Path]:
    """The first folder above `path` that is not itself a package."""
    return [each for each in path.parents if not (each / "__init__.py").exists()][:1]


def parse(path: Path) -> ast.Module:
    try:
        return ast.parse(path.read_bytes(), path)
    except (SyntaxError, ValueError, OSError) as error:
        raise InputError(f"{path}: {error}") from error


def examine(path: Path) -> tuple[str, list[Path]]:
    """A file's digest, and the files that it imports."""
    digest, modules = outline(path, path.exists() and stamp_of(path))
    imported = [file for module in modules for file in files_of(module)]
    if own_code({name_of(path): digest}):
        imported += [file for module in modules for file in users_files_of(path, module)]
    return digest, imported


@cache
def outline(path: Path, stamp: object) -> tuple[str, set[str]]:
    tree = parse(path)
    return sha256(canonical(tree).encode()).hexdigest()[:16], set(mentioned_modules(tree))


def mentioned_modules(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                prefix = "." * level + (f"{module}." if module else "")
                yield from (prefix + alias.name for alias in names)
                yield from [module] if module and not level else []
            case ast.Attribute(ast.Name("fedrepro"), name):
                yield f"fedrepro.{name}"


def canonical(node: object) -> str:
    """The syntax tree without docstrings, or the empty fields that differ between Pythons."""
    match node:
        case ast.Expr(ast.Constant(str())):
            return ""
        case ast.Constant(value):
            return repr(value)
        case ast.AST():
            fields = ((name, canonical(value)) for name, value in ast.iter_fields(node))
            listed = ",".join(f"{name}=[{text}]" for name, text in fields if text)
            return f"{type(node).__name__}({listed})"
        case list():
            return ",".join(filter(None, (canonical(item) if item else "-" for item in node)))
    return "" if node is None else repr(node)


def package_digests() -> dict[str, str]:
    """Of every file of ours that a job can reach."""
    files = (path.relative_to(PACKAGE.parent) for path in sorted(PACKAGE.rglob("*.py")))
    return Fingerprinter()(".".join(path.with_suffix("").parts) for path in files)


if __name__ == "__main__":
    write_json(SHIPPED, package_digests())
