"""Which code and libraries made a result."""

import platform
import shutil
import subprocess
from importlib.metadata import version
from typing import Any

from fedrepro import __version__
from fedrepro.jobs.job import Job, digest
from fedrepro.paths import ROOT

LIBRARIES = ("numpy", "scipy", "timm", "torch", "torchvision")


def commit() -> str | None:
    if not ((ROOT / ".git").exists() and shutil.which("git")):
        return None
    command = ["git", "-C", str(ROOT), "describe", "--always", "--dirty", "--exclude=*"]
    return subprocess.run(command, capture_output=True, text=True).stdout.strip() or None


def provenance(job: Job) -> dict[str, Any]:
    libraries = {"python": platform.python_version()} | {name: version(name) for name in LIBRARIES}
    facts = {"version": __version__, "commit": commit(), "code": digest(job.code)}
    if "weights" in job.inputs:
        facts["pretrained_checksum"] = job.input("weights").read_record()["sha256"]
    return facts | {"libraries": libraries}
