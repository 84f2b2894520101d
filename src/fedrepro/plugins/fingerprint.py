"""A fingerprint has a digest of each source file that some code reaches through its imports.

For a release, `python -m fedrepro.plugins.fingerprint` lists our files as they are in shipped.json.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from fedrepro import PUBLIC
from fedrepro.files import read_json, write_json
from fedrepro.paths import PACKAGE
from fedrepro.plugins.installed import installed_digests
from fedrepro.plugins.locations import (
    is_ours,
    is_users,
    module_files,
    users_files_of,
)
from fedrepro.plugins.syntax import mentioned_modules, outline_of, parse, strings_in

EXEMPT = (
    # What these two decide enters a key through the settings.
    "fedrepro.config",
    "fedrepro.plan",
    # This module's checksums are in a key already, and a new mirror should change no key.
    "fedrepro.data.download.official",
    # The rest only schedule, watch and store the work.
    "fedrepro.data.catalog",
    "fedrepro.data.contact_sheet",
    "fedrepro.jobs.events",
    "fedrepro.jobs.gpus",
    "fedrepro.jobs.job",
    "fedrepro.jobs.observer",
    "fedrepro.jobs.provenance",
    "fedrepro.jobs.read_log",
    "fedrepro.jobs.reads",
    "fedrepro.jobs.recorder",
    "fedrepro.paths",
    "fedrepro.plugins",
    "fedrepro.privacy",
    "fedrepro.runner",
    "fedrepro.store",
)
"""These modules, and all below them, cannot change what a job computes."""
OWN_PREFIX = "own "
"""In a key, this prefix marks the digest of a file that we did not ship."""
SHIPPED = Path(__file__).with_name("shipped.json")


@dataclass(frozen=True)
class SourceFile:
    """A source file has a digest, and imports other files that belong in a fingerprint."""

    digest: str
    imports: list[Path]


class Fingerprinter:
    """A fingerprinter takes the fingerprint of sources: our modules by name, users' files by path.

    It reads each file once, so make a new one to see edits.
    """

    def __init__(self) -> None:
        self.source_file = cache(read_source_file)

    def __call__(self, sources: Iterable[str | Path]) -> dict[str, str]:
        """Return the fingerprint, whose names do not depend on where the files lie."""
        files = self.files(sources)
        named = [(portable_name(path), digest) for path, digest in files.items()]
        fingerprint: dict[str, str] = {}
        for name, digest in sorted(named):
            # Users' files may share a name, which then gets all of their digests.
            fingerprint[name] = fingerprint.get(name, "") + digest
        modules: set[str] = set()
        for path in filter(is_users, files):
            modules |= importable_names(path)
        return fingerprint | installed_digests(modules)

    def files(self, sources: Iterable[str | Path]) -> dict[Path, str]:
        """Return the digest of each source's file, and of every file that those come to import."""
        waiting = []
        for source in sources:
            if isinstance(source, Path):
                waiting.append(source)
            else:
                waiting += our_files_of(source)
        digests: dict[Path, str] = {}
        while waiting:
            path = waiting.pop()
            if path not in digests:
                file = self.source_file(path)
                digests[path] = file.digest
                waiting += file.imports
        return digests


def read_source_file(path: Path) -> SourceFile:
    """Return a file's digest and imports. A file that is as we shipped it imports no user's."""
    outline = outline_of(path)
    imports = []
    for module in outline.modules:
        imports += our_files_of(module)
    if not is_shipped(portable_name(path), outline.digest):
        for module in outline.modules:
            imports += users_files_of(module, importer=path)
    return SourceFile(outline.digest, imports)


@cache
def our_files_of(module: str) -> list[Path]:
    """Return our files that count for a module, or for a public name such as `fedrepro.Method`."""
    package, *parts = module.split(".")
    if package != "fedrepro" or is_exempt(module):
        return []
    if parts and parts[0] in PUBLIC:
        return our_files_of(PUBLIC[parts[0]])
    return module_files(PACKAGE, parts)


def is_exempt(module: str) -> bool:
    return any(module == exempt or module.startswith(f"{exempt}.") for exempt in EXEMPT)


def importable_names(path: Path) -> set[str]:
    """Return what a file imports, and its strings, which `import_module` may be given."""
    tree = parse(path)
    return {*mentioned_modules(tree), *strings_in(tree)}


def portable_name(path: Path) -> str:
    """Return a file's name in a fingerprint, such as `fedrepro/engine/loop.py` or `mine.py`."""
    if is_ours(path):
        return str(path.relative_to(PACKAGE.parent))
    return path.name


@cache
def shipped_digests() -> dict[str, str]:
    """Return the digest of each of our files, as released."""
    return dict(read_json(SHIPPED))


def is_shipped(name: str, digest: str) -> bool:
    """Return whether an entry of a fingerprint is one of our files, as released."""
    return shipped_digests().get(name) == digest


def own_code(fingerprint: dict[str, str]) -> dict[str, str]:
    """Return the entries that we did not ship: users' files, and their edits to ours."""
    return {name: digest for name, digest in fingerprint.items() if not is_shipped(name, digest)}


def package_digests() -> dict[str, str]:
    """Return the fingerprint of every file of ours that a job can reach."""
    modules = []
    for path in sorted(PACKAGE.rglob("*.py")):
        parts = path.relative_to(PACKAGE.parent).with_suffix("").parts
        modules.append(".".join(parts))
    return Fingerprinter()(modules)


if __name__ == "__main__":
    write_json(SHIPPED, package_digests())
