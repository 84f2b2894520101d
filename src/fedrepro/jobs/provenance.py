"""Which code and libraries made a result."""

import os
import platform
import shutil
import subprocess
import sys
from importlib.metadata import packages_distributions, version
from typing import Any

from fedrepro import __version__
from fedrepro.jobs.job import Job, digest
from fedrepro.paths import ROOT
from fedrepro.plugins.fingerprint import Fingerprinter, is_users, mentioned_modules, parse

LIBRARIES = ("numpy", "pillow", "scipy", "timm", "torch", "torchvision")


def commit() -> str | None:
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        return os.getenv("FEDREPRO_COMMIT") or None  # as tools/gpu-check's copy has no history
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def own_libraries(job: Job) -> set[str]:
    """The installed packages that users' code names in an import."""
    files = (path for path in Fingerprinter().files(job.sources) if is_users(path))
    imported = (name for path in files for name in mentioned_modules(parse(path)))
    tops = {name.partition(".")[0] for name in imported if not name.startswith(".")}
    tops -= {"fedrepro", *sys.stdlib_module_names}
    packages = packages_distributions() if tops - set(LIBRARIES) else {}
    return {package.lower() for top in tops for package in packages.get(top, ())}


def provenance(job: Job, builds: dict[str, str]) -> dict[str, Any]:
    names = sorted({*LIBRARIES, *own_libraries(job)})
    libraries = {"python": platform.python_version()} | {name: version(name) for name in names}
    # The data may have been prepared before an upgrade.
    libraries |= builds | job.input("data").read_record().get("libraries", {})
    facts = {"version": __version__, "commit": commit(), "code": digest(job.code)}
    if "weights" in job.inputs:
        facts["pretrained_checksum"] = job.input("weights").read_record()["sha256"]
    return facts | {"libraries": libraries}
