"""Describes the code, the libraries and the machine that made a result."""

import os
import platform
import shutil
import subprocess
import sys
from functools import cache
from importlib.metadata import packages_distributions, version

import torch

from fedrepro import __version__
from fedrepro.engine import hardware
from fedrepro.engine.backends import KERNELS
from fedrepro.engine.loop import Run
from fedrepro.jobs.job import Job, digest
from fedrepro.paths import ROOT
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.plugins.locations import is_users
from fedrepro.plugins.syntax import outline_of
from fedrepro.store.record import Provenance

LIBRARIES = ("numpy", "pillow", "scipy", "timm", "torch", "torchvision")


def commit() -> str | None:
    """Return the git commit of this copy of fedrepro, if it is known."""
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        return os.getenv("FEDREPRO_COMMIT") or None  # as tools/gpu-check's copy has no history
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def modules_imported_by_user(job: Job) -> set[str]:
    """Return the top-level modules that users' code imports, other than Python's and ours."""
    modules: set[str] = set()
    for path in filter(is_users, Fingerprinter().files(job.sources)):
        modules |= outline_of(path).modules
    top_modules = {name.partition(".")[0] for name in modules if not name.startswith(".")}
    return top_modules - {"fedrepro"} - sys.stdlib_module_names


def users_libraries(job: Job) -> set[str]:
    """Return the names of the installed packages that users' code imports."""
    modules = modules_imported_by_user(job)
    if modules.issubset(LIBRARIES):  # these are listed anyway, and the search below is slow
        return set()
    packages_by_module = packages_distributions()
    packages = []
    for module in modules:
        packages += packages_by_module.get(module, [])
    return {package.lower() for package in packages}


@cache
def library_versions() -> dict[str, str]:
    versions = {name: version(name) for name in LIBRARIES}
    return {"python": platform.python_version()} | versions


def our_libraries(device: torch.device) -> dict[str, str]:
    """Return the versions of Python and of the libraries that every run on this device uses."""
    return library_versions() | hardware.library_versions(device)


def rounding(device: torch.device) -> str:
    """Return a digest of all that decides how a run rounds here, beyond its own settings."""
    return digest([KERNELS, our_libraries(device), hardware.kernel_facts(device)])


def provenance(job: Job, run: Run) -> Provenance:
    """Return what a run's record says of where the run came from."""
    libraries = our_libraries(run.device)
    for name in sorted(users_libraries(job) - libraries.keys()):
        libraries[name] = version(name)
    # The data may have been prepared earlier, with other versions.
    libraries |= job.input("data").read_record().libraries
    pretrained_checksum = None
    if "weights" in job.input_signatures:
        pretrained_checksum = job.input("weights").read_record().sha256
    return Provenance(
        version=__version__,
        commit=commit(),
        code=digest(job.code),
        data_checksum=run.data.checksum,
        pretrained_checksum=pretrained_checksum,
        libraries=libraries,
        hardware="; ".join(run.state.machines),
        device=run.device.type,
        precision=run.server.training.precision,
        threads=run.server.training.threads,
        kernels=KERNELS if run.state.rounding else None,
        rounding=run.state.rounding,
    )
