import pytest

from fedrepro.runner import machine

GB = 2**30


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A machine of 64 cores and 512 GB, with these memberships and these files of cgroups."""

    def host(memberships, files):
        for name, content in (files | {"memberships": memberships}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")
        return machine.cores(), machine.memory_mb()

    sizes = machine.psutil.virtual_memory()._replace(total=512 * GB)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: sizes)
    monkeypatch.setattr("snakemake.utils.available_cpu_count", lambda: 64)
    monkeypatch.setattr(machine, "CGROUPS", tmp_path)
    monkeypatch.setattr(machine, "MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(machine.os, "environ", {})
    return host


def test_without_limits_all_is_ours(host):
    assert host("0::/", {"memory.max": "max", "cpu.max": "max 100000"}) == (64, 512 * 1024)


def test_a_containers_limits_hold(host):
    assert host("0::/", {"memory.max": 4 * GB, "cpu.max": "250000 100000"}) == (3, 4096)


def test_the_limit_of_a_group_further_up_holds(host):
    files = {"slurm/job_7/memory.max": 8 * GB, "slurm/job_7/step/memory.max": "max"}
    assert host("0::/slurm/job_7/step", files) == (64, 8192)


def test_the_first_version_of_cgroups_is_read(host):
    files = {
        "memory/memory.limit_in_bytes": 2 * GB,  # Docker mounts the group as the root
        "cpu,cpuacct/docker/abc/cpu.cfs_quota_us": 400_000,
        "cpu,cpuacct/docker/abc/cpu.cfs_period_us": 100_000,
        "cpu,cpuacct/cpu.cfs_quota_us": -1,
        "cpu,cpuacct/cpu.cfs_period_us": 100_000,
    }
    assert host("5:memory:/docker/abc\n3:cpu,cpuacct:/docker/abc", files) == (4, 2048)


def test_slurms_grant_holds_where_it_enforces_none(host):
    machine.os.environ |= {"SLURM_CPUS_ON_NODE": "6", "SLURM_MEM_PER_CPU": "500"}
    assert host("0::/", {}) == (6, 3000)
