import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from fedrepro.errors import InputError
from fedrepro.plan.locks import DRIVERS, LOCKS, settle_locks
from fedrepro.plan.machine import claim_gpu
from fedrepro.plan.site import Site


def test_each_job_asks_for_its_own_work_and_retries_ask_for_more_up_to_the_limit(plan):
    Path("slurm.yaml").write_text("account: 123\npartition: c\ngpu_partition: g\ntime_limit: 2d\n")
    small, large = plan(
        {"extends": "fedcor/fashion-mnist-2spc", "methods": ["random"], "seeds": [1]},
        {"extends": "cbafed/isic2018", "methods": ["cbafed"], "seeds": [1]},
    ).targets
    site = Site.load()
    assert site.account == "123"
    assert (site.gres_of(small), site.partition_of(small), site.group_of(small)) == (
        "",
        "c",
        "short-run",
    )
    assert (site.gres_of(large), site.partition_of(large), site.group_of(large)) == (
        "gpu:1",
        "g",
        None,
    )
    assert site.minutes(small, 1) < site.minutes(small, 2) < 60
    assert site.minutes(large, 3) == 2 * 24 * 60
    assert site.memory_mb(small, 1) < site.memory_mb(large, 1) < site.memory_mb(large, 2)
    assert Site(gpus="never").gres_of(large) == ""


@pytest.mark.parametrize("typed", ["12:00:00", "12", "0h", "1-00:00"])
def test_an_ambiguous_time_limit_is_refused(plan, typed):
    Path("slurm.yaml").write_text(f"time_limit: {typed}")
    with pytest.raises(
        InputError, match=r"slurm\.yaml: time_limit: write a whole number with a unit"
    ):
        Site.load()


@pytest.mark.parametrize(
    ("owner", "kept", "message"),
    [
        ("dead", False, "Cleared the lock"),
        ("id reused", False, "Cleared the lock"),
        ("alive", True, "locked by process"),
        ("elsewhere", True, "on login2"),
        (None, True, "an unknown driver"),
    ],
)
def test_only_a_lock_whose_driver_died_here_is_cleared(plan, capsys, owner, kept, message):
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    alive = {"host": socket.gethostname(), "pid": os.getpid()}
    alive["started"] = psutil.Process().create_time()
    owners = {
        "alive": alive,
        "dead": alive | {"pid": ended.pid},
        "id reused": alive | {"started": 0},
        "elsewhere": alive | {"pid": ended.pid, "host": "login2"},
    }
    for folder in (LOCKS, DRIVERS):
        folder.mkdir(parents=True)
    (LOCKS / "0.output.lock").touch()
    if owner:
        (DRIVERS / "owner.json").write_text(json.dumps(owners[owner]))
    settle_locks()
    assert (LOCKS / "0.output.lock").exists() == kept
    assert message in capsys.readouterr().err


def test_local_jobs_each_claim_a_gpu_of_their_own(tmp_path, monkeypatch):
    def claim():
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2,5")
        return claim_gpu("auto"), os.environ["CUDA_VISIBLE_DEVICES"]

    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (first, one), (second, two) = claim(), claim()
    first.close()
    third, three = claim()
    assert (one, two, three) == ("2", "5", "2")
    second.close()
    third.close()
