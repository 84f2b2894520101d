"""The cores and memory that are ours, which in a container or a Slurm job is not all there is."""

import os
from collections.abc import Iterator
from math import ceil
from pathlib import Path

import psutil

CGROUPS, MEMBERSHIPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def cgroups(controller: str) -> Iterator[Path]:
    """This process's groups, of either version, and all above them. Each can set a limit."""
    for line in MEMBERSHIPS.read_text().splitlines() if MEMBERSHIPS.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (CGROUPS / controllers / each for each in (own, *own.parents))


def numbers(group: Path, *names: str) -> list[int]:
    """Those in these files, or none if they say that there is no limit."""
    files = [group / name for name in names if (group / name).exists()]
    words = [word for file in files for word in file.read_text().split()]
    return [int(word) for word in words] if all(word.isdecimal() for word in words) else []


def granted(variable: str) -> int:
    """Slurm says what it has granted, also where it enforces nothing."""
    return int(os.getenv(variable) or 0)


def cores() -> int:
    from snakemake.utils import available_cpu_count  # slow to import, and a plan needs only memory

    limits = [available_cpu_count(), granted("SLURM_CPUS_ON_NODE")]
    for group in cgroups("cpu"):
        if quota := numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            limits.append(ceil(quota[0] / quota[1]))
    return int(min(filter(None, limits)))


def memory_mb() -> int:
    sizes = [psutil.virtual_memory().total]
    for group in cgroups("memory"):
        sizes += numbers(group, "memory.max", "memory.limit_in_bytes")
    by_core = granted("SLURM_MEM_PER_CPU") * granted("SLURM_CPUS_ON_NODE")
    return min(filter(None, [min(sizes) // 2**20, granted("SLURM_MEM_PER_NODE"), by_core]))
