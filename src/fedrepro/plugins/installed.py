"""Digests a lab's own packages: those that pip installed from a path or git, not from an index.

PEP 610 calls such an install direct. Its version says little, so the hashes of its files stand
for it in a key.
"""

import json
import sys
from collections.abc import Iterable
from hashlib import sha256
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

INSTALLED_PREFIX = "the package "
"""In a fingerprint, this prefix marks the name of a lab's own package."""
ALWAYS_USED = {"fedrepro", "numpy", "pillow", "pydantic", "scipy", "timm", "torch", "torchvision"}
"""Every run uses these packages, so they are in its provenance however they were installed."""


def installed_digests(modules: Iterable[str]) -> dict[str, str]:
    """Return a digest of each lab's package that these modules are in, or that those require."""
    imported = {module.partition(".")[0] for module in modules}
    if not imported:
        return {}
    unvisited = labs_packages()
    waiting = [name for name, package in unvisited.items() if top_modules(package) & imported]
    digests = {}
    while waiting:
        name = waiting.pop()
        if name in unvisited:
            package = unvisited.pop(name)
            digests[INSTALLED_PREFIX + name] = package_digest(package)
            waiting += required_names(package)
    return digests


def labs_packages() -> dict[str, Distribution]:
    """Return a lab's own packages, by their canonical names."""
    direct: dict[str, Distribution] = {}
    for entry in sys.path:
        for origin_file in Path(entry).glob("*.dist-info/direct_url.json"):
            package = Distribution.at(origin_file.parent)
            direct.setdefault(canonicalize_name(package.name), package)  # the first one is imported
    return {name: package for name, package in direct.items() if is_a_labs(name, package)}


def is_a_labs(name: str, package: Distribution) -> bool:
    """Return whether a package that is marked as a direct install counts as a lab's own."""
    if name in ALWAYS_USED:
        return False
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if origin.get("dir_info", {}).get("editable"):  # its files count as a user's
        return False
    installer = package.read_text("INSTALLER") or ""
    return installer.strip() != "conda"  # conda's packages are marked as built from a path


def file_hashes(package: Distribution) -> dict[str, str]:
    """Return the hash of each file that is the same wherever the package is installed."""
    hashes = {}
    for file in package.files or ():
        top_folder = file.parts[0]
        if top_folder == ".." or top_folder.endswith(".dist-info") or file.suffix == ".pyc":
            continue
        hashes[str(file)] = file.hash.value if file.hash else ""
    return hashes


def top_modules(package: Distribution) -> set[str]:
    """Return the names under which a package's code is imported."""
    top_entries = {file.partition("/")[0] for file in file_hashes(package)}
    return {entry.partition(".")[0] for entry in top_entries}


def required_names(package: Distribution) -> list[str]:
    """Return the canonical names of the packages that a package depends on."""
    requirements = map(Requirement, package.requires or ())
    return [canonicalize_name(requirement.name) for requirement in requirements]


def package_digest(package: Distribution) -> str:
    description = json.dumps([package.version, file_hashes(package)], sort_keys=True)
    return sha256(description.encode()).hexdigest()[:16]
