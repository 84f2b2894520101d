"""Reads a Python file without running it, for the digest of its logic and for what it imports.

These digests are in users' keys, so the text that `canonical` gives must never change.
"""

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from hashlib import sha256
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.files import stamp_of


@dataclass(frozen=True)
class Outline:
    """An outline has the digest of a file's logic, and the modules that the file mentions."""

    digest: str
    modules: frozenset[str]


def outline_of(path: Path) -> Outline:
    """Return a file's outline. The file is parsed again only if it has changed."""
    stamp = stamp_of(path) if path.exists() else None
    return outline_of_version(path, stamp)


@cache
def outline_of_version(path: Path, stamp: str | None) -> Outline:
    """Parse a file for its outline. The stamp only tells its versions apart in the cache."""
    tree = parse(path)
    return Outline(logic_digest(tree), frozenset(mentioned_modules(tree)))


def parse(path: Path) -> ast.Module:
    """Return a file's syntax tree, or raise an `InputError` that names the file."""
    try:
        return ast.parse(path.read_bytes(), path)
    except (SyntaxError, ValueError, OSError) as error:
        raise InputError(f"{path}: {error}") from error


def mentioned_modules(tree: ast.AST) -> Iterator[str]:
    """Yield the dotted name of all that the code imports, and of each `fedrepro.name` in it.

    `from a import b` gives `a.b` as well as `a`, since `b` may be a module.
    """
    for node in ast.walk(tree):
        match node:
            case ast.Import(aliases):
                for alias in aliases:
                    yield alias.name
            case ast.ImportFrom(module, aliases, level):
                prefix = "." * level
                if module:
                    prefix += f"{module}."
                for alias in aliases:
                    yield prefix + alias.name
                if module and level == 0:
                    yield module
            case ast.Attribute(ast.Name("fedrepro"), name):
                yield f"fedrepro.{name}"


def strings_in(tree: ast.AST) -> list[str]:
    """Return the string constants in the code, in the order in which they are written."""
    constants = [node for node in ast.walk(tree) if isinstance(node, ast.Constant)]
    constants.sort(key=lambda node: (node.lineno, node.col_offset))
    return [node.value for node in constants if isinstance(node.value, str)]


def logic_digest(tree: ast.AST) -> str:
    """Return a digest of the code that comments, docstrings and formatting do not change."""
    return sha256(canonical(tree).encode()).hexdigest()[:16]


def canonical(node: object) -> str:
    """Return a syntax tree as text that is the same in every version of Python."""
    match node:
        case None | ast.Expr(ast.Constant(str())):  # an empty field, or a docstring
            return ""
        case ast.Constant(value):
            return repr(value)
        case ast.AST():
            return f"{type(node).__name__}({canonical_fields(node)})"
        case list():
            return canonical_items(node)
    return repr(node)


def canonical_fields(node: ast.AST) -> str:
    """Return a node's fields as text, without the empty ones, which differ between Pythons."""
    fields = []
    for name, value in ast.iter_fields(node):
        text = canonical(value)
        if text:
            fields.append(f"{name}=[{text}]")
    return ",".join(fields)


def canonical_items(items: list[object]) -> str:
    """Return a list as text. A dash marks a gap, such as the missing key in `{**other}`."""
    texts = []
    for item in items:
        text = canonical(item) if item else "-"
        if text:
            texts.append(text)
    return ",".join(texts)
