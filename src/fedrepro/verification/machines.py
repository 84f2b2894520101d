"""Compares the machine that trained a stored run with this one."""

from importlib.metadata import PackageNotFoundError, version

import torch

from fedrepro.engine import hardware
from fedrepro.engine.backends import KERNELS
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.provenance import our_libraries, rounding
from fedrepro.verification.stored import StoredRun


def device_for(run: StoredRun) -> str:
    """Return the device that is most like the run's own, of those that this machine has."""
    setting = "auto" if run.record.provenance.was_on_a_gpu else "cpu"
    return wanted_device(setting)


def has_same_rounding(run: StoredRun, device: torch.device) -> bool:
    """Return whether this machine rounds as the run's did, and so must give the same bits."""
    is_deterministic = run.record.settings["training"].get("deterministic", True)
    if device.type == "cuda" and not is_deterministic:
        return False
    there = run.record.provenance
    users_libraries = there.libraries.keys() - our_libraries(device).keys()
    if any(installed_version(name) != there.libraries[name] for name in users_libraries):
        return False
    return there.rounding == rounding(device)


def installed_version(package: str) -> str | None:
    try:
        return version(package)
    except PackageNotFoundError:
        return None


def describe_both(run: StoredRun) -> str:
    """Describe the machine that trained a run, and this one."""
    there = run.record.provenance
    torch_there = there.libraries.get("torch")
    kernels_there = there.kernels or "unknown"
    device = hardware.chosen_device(device_for(run))
    torch_here = hardware.library_versions(device)["torch"]
    return (
        f"There: {there.hardware}, torch {torch_there}, kernels {kernels_there}. "
        f"Here: {hardware.describe(device)}, torch {torch_here}, kernels {KERNELS}."
    )
