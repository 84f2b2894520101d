"""Finds the cores and memory that we may use, which a container or a Slurm job may limit."""

import os
from collections.abc import Iterator
from math import ceil
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIPS = Path("/proc/self/cgroup")


def cgroups(controller: str) -> Iterator[Path]:
    """Yield this process's groups, of either version, and all above them. Each can set a limit."""
    if not MEMBERSHIPS.exists():
        return
    for line in MEMBERSHIPS.read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        is_version_2 = not controllers
        if is_version_2 or controller in controllers.split(","):
            own_group = Path(path.lstrip("/"))
            for group in (own_group, *own_group.parents):
                yield CGROUPS / controllers / group


def read_limit(group: Path, *file_names: str) -> list[int]:
    """Return the numbers in these files of a group, or none if they say that there is no limit."""
    words = []
    for name in file_names:
        file = group / name
        if file.exists():
            words += file.read_text().split()
    if not all(word.isdecimal() for word in words):
        return []
    return [int(word) for word in words]


def granted_by_slurm(variable: str) -> int:
    """Return what Slurm says that it has granted, also where it enforces nothing, or else 0."""
    return int(os.getenv(variable) or 0)


def tightest(limits: list[int]) -> int:
    """Return the least of these limits, among which 0 stands for no limit."""
    return min(limit for limit in limits if limit)


def cores() -> int:
    """Return how many cores we may use."""
    from snakemake.utils import available_cpu_count  # slow to import, and a plan needs only memory

    limits = [available_cpu_count(), granted_by_slurm("SLURM_CPUS_ON_NODE")]
    for group in cgroups("cpu"):
        numbers = read_limit(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us")
        if numbers:
            quota = numbers[0]
            period = numbers[1]
            limits.append(ceil(quota / period))
    return tightest(limits)


def memory_mb() -> int:
    """Return how much memory we may use."""
    limits_in_bytes = [psutil.virtual_memory().total]
    for group in cgroups("memory"):
        limits_in_bytes += read_limit(group, "memory.max", "memory.limit_in_bytes")
    for_node = granted_by_slurm("SLURM_MEM_PER_NODE")
    for_cores = granted_by_slurm("SLURM_MEM_PER_CPU") * granted_by_slurm("SLURM_CPUS_ON_NODE")
    return tightest([min(limits_in_bytes) // 2**20, for_node, for_cores])
