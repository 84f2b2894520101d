"""A digest of each source file that a job's code reaches, comments and formatting aside."""

import ast
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

from fedrepro import PUBLIC
from fedrepro.errors import InputError
from fedrepro.plan.bundle import PACKAGE

# The pinned sums reach a key by themselves, and a new mirror should retrain nothing.
TABLES = ("fedrepro.data.catalog", "fedrepro.data.official")


class Fingerprinter:
    """Reads each file once, so make a new one to see edits."""

    def __init__(self) -> None:
        self.read: dict[Path, tuple[str, list[Path]]] = {}

    def files(self, sources: Iterable[str | Path]) -> dict[Path, str]:
        """The digest of each module of ours or user's file, and of all that they import."""
        todo = [each if isinstance(each, Path) else file_of(each) for each in sources]
        found: dict[Path, str] = {}
        while todo:
            path = todo.pop()
            if path is not None and path not in found:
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
        return digests


def name_of(path: Path) -> str:
    return str(path.relative_to(PACKAGE.parent)) if path.is_relative_to(PACKAGE) else path.name


def file_of(module: str) -> Path | None:
    """Our file for a module, unless it is in `plan/`, an `__init__.py` or one of the TABLES."""
    package, *parts = module.split(".")
    if package != "fedrepro" or parts[:1] in ([], ["plan"]) or module in TABLES:
        return None
    if module == f"fedrepro.{parts[0]}" and parts[0] in PUBLIC:
        return file_of(PUBLIC[parts[0]])
    path = PACKAGE.joinpath(*parts).with_suffix(".py")
    return path if path.is_file() else None


def files_beside(path: Path, module: str) -> list[Path]:
    """The user's own files that importing `module` from `path` would run."""
    parts = module.lstrip(".").split(".")
    dots = len(module) - len(module.lstrip("."))
    roots = [path.parents[dots - 1]] if dots else [path.parent, *package_root(path)]
    stems = [root.joinpath(*parts[:n]) for root in roots for n in range(1, len(parts) + 1)]
    files = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py")]
    return [file for file in files if file.is_file() and not file.is_relative_to(PACKAGE)]


def package_root(path: Path) -> list[Path]:
    """The first folder above `path` that is not itself a package."""
    return [each for each in path.parents if not (each / "__init__.py").exists()][:1]


def examine(path: Path) -> tuple[str, list[Path]]:
    try:
        tree = ast.parse(path.read_bytes(), path)
    except (SyntaxError, OSError) as error:
        raise InputError(f"{path}: {error}") from error
    modules = list(mentioned_modules(tree))
    imported = [file for module in modules if (file := file_of(module))]
    if not path.is_relative_to(PACKAGE):
        imported += [file for module in modules for file in files_beside(path, module)]
    return sha256(canonical(tree).encode()).hexdigest()[:16], imported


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
