"""A lab's own packages: those that pip installed from a path or from git, and not from an index.

Their versions say little, so the hashes of their files stand for them in a key.
"""

import json
import sys
from collections.abc import Iterable
from hashlib import sha256
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

INSTALLED = "the package "
"""It begins such a package's name in a fingerprint."""
OURS = {"fedrepro", "numpy", "pillow", "pydantic", "scipy", "timm", "torch", "torchvision"}
"""Every run uses these, and so they are in its provenance however they were installed."""


def is_direct(package: Distribution) -> bool:
    """An editable package's files count as a user's. conda's are marked as built from a path."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    is_editable = origin.get("dir_info", {}).get("editable")
    is_condas = (package.read_text("INSTALLER") or "").strip() == "conda"
    return not (is_editable or is_condas)


def direct_packages() -> dict[str, Distribution]:
    """Return them by name. PEP 610 has pip note their origin in `direct_url.json`."""
    notes = [note for entry in sys.path for note in Path(entry).glob("*.dist-info/direct_url.json")]
    packages = [Distribution.at(note.parent) for note in reversed(notes)]  # the first one wins
    named = {str(canonicalize_name(package.name)): package for package in packages}
    return {name: named[name] for name in named.keys() - OURS if is_direct(named[name])}


def contents(package: Distribution) -> dict[str, str]:
    """Return the hash of each file that is the same wherever the package is installed."""
    return {
        str(file): file.hash.value if file.hash else ""
        for file in package.files or ()
        if not (file.parts[0] == ".." or file.parts[0].endswith(".dist-info"))
        and file.suffix != ".pyc"
    }


def top_modules(package: Distribution) -> set[str]:
    return {name.split("/")[0].split(".")[0] for name in contents(package)}


def installed_digests(modules: Iterable[str]) -> dict[str, str]:
    """Return a digest of each such package that these modules are in, or that one of them needs."""
    imported = {module.partition(".")[0] for module in modules}
    packages = direct_packages() if imported else {}
    waiting = [name for name, package in packages.items() if top_modules(package) & imported]
    digests = {}
    while waiting:
        name = waiting.pop()
        if package := packages.pop(name, None):
            described = json.dumps([package.version, contents(package)], sort_keys=True)
            digests[INSTALLED + name] = sha256(described.encode()).hexdigest()[:16]
            waiting += [canonicalize_name(Requirement(r).name) for r in package.requires or ()]
    return digests
