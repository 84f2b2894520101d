"""Which code, libraries and machine made a result."""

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
from fedrepro.plugins.fingerprint import Fingerprinter, is_users, mentioned_modules, parse
from fedrepro.store.record import Provenance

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


@cache
def versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}


def our_libraries(device: torch.device) -> dict[str, str]:
    return versions() | hardware.builds(device)


def rounding(device: torch.device) -> str:
    """Return a digest of all that decides how a run rounds here, beyond its own settings."""
    return digest([KERNELS, our_libraries(device), hardware.arithmetic(device)])


def provenance(job: Job, run: Run) -> Provenance:
    libraries = our_libraries(run.device)
    libraries |= {name: version(name) for name in sorted(own_libraries(job) - libraries.keys())}
    libraries |= job.input("data").read_record().libraries  # it may have been prepared earlier
    is_pretrained = "weights" in job.inputs
    return Provenance(
        version=__version__,
        commit=commit(),
        code=digest(job.code),
        data_checksum=run.data.checksum,
        pretrained_checksum=job.input("weights").read_record().sha256 if is_pretrained else None,
        libraries=libraries,
        hardware="; ".join(run.state.machines),
        device=run.device.type,
        precision=run.server.training.precision,
        threads=run.server.training.threads,
        kernels=KERNELS if run.state.rounding else None,
        rounding=run.state.rounding,
    )
