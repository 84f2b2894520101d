import os
import subprocess

from project import ROOT

from fedrepro.runner.packing import packs
from fedrepro.runner.resources import Cluster

CIFAR = {"extends": "fedcor/cifar10-2spc", "methods": ["random"], "seeds": [1, 2, 3]}


def packed(planned, cluster):
    jobs = planned.unfinished()
    return packs(jobs, planned, cluster, {job.name for job in jobs})


def test_only_runs_of_like_length_share_a_gpu(plan):
    lengths = {"long": 2000, "nearly": 1500, "brief": 400}
    studies = [CIFAR | {"name": name, "rounds": rounds} for name, rounds in lengths.items()]
    found = packed(plan(*studies, runs_per_gpu=4), Cluster())
    assert [[job.rounds for job in pack] for pack in found] == [
        [400, 400, 400],
        [1500, 1500, 1500, 2000],
        [2000, 2000],
    ]


def test_by_default_each_run_has_a_gpu_to_itself(plan):
    assert [len(pack) for pack in packed(plan(CIFAR), Cluster())] == [1, 1, 1]


def test_a_run_that_can_start_is_not_packed_with_one_that_awaits_a_warm_up(plan):
    planned = plan(CIFAR | {"methods": ["random", "fedcor"]}, runs_per_gpu=8)
    found = packed(planned, Cluster(gpus="always"))
    kinds = [[(job.kind, "warmup" in job.input_folders) for job in pack] for pack in found]
    assert sorted(kinds) == [3 * [("gp-warmup", False)], 3 * [("run", False)], 3 * [("run", True)]]


def test_without_a_gpu_only_short_runs_are_packed(plan):
    short = CIFAR | {"name": "short", "rounds": 1, "seeds": list(range(10))}
    found = packed(plan(CIFAR, short, runs_per_gpu=4), Cluster(gpus="never"))
    assert sorted(len(pack) for pack in found) == [1, 1, 1, 2, 8]


def test_runs_that_share_a_gpu_ask_for_time_enough_to_take_turns(plan):
    run, cluster = plan(CIFAR).targets[0], Cluster(time_limit="30d")
    assert cluster.minutes(run, 1, pack_size=4) >= 2 * 4 * cluster.seconds(run) / 60


def test_a_job_whose_mps_daemon_fails_does_not_go_on_with_another_gpu(tmp_path):
    script = f". '{ROOT}/examples/mps.sh' && echo training on $CUDA_VISIBLE_DEVICES"
    (daemon := tmp_path / "nvidia-cuda-mps-control").write_text("#!/bin/sh\nexit 1\n")
    daemon.chmod(0o755)
    variables = {
        "PATH": f"{tmp_path}:{os.defpath}",
        "TMPDIR": tmp_path,
        "CUDA_VISIBLE_DEVICES": "3",
    }
    ended = subprocess.run(["sh", "-c", script], env=variables, capture_output=True, text=True)
    assert (ended.returncode, ended.stdout) == (1, "")
