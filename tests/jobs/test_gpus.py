"""Sharing out GPUs and refusing them, with a stand-in for nvidia-smi."""

import os
import subprocess
import sys
from contextlib import ExitStack
from dataclasses import replace

import pytest
import torch
from project import SEMI, Project

import fedrepro
from fedrepro.config.studies import load_config
from fedrepro.errors import InputError
from fedrepro.jobs import gpus
from fedrepro.jobs.job import Cost
from fedrepro.runner.launch import snakemake_options

STUDY = SEMI | {"device": "auto", "methods": ["fedavg-upper"]}
del STUDY["warmup_epochs"]


class WouldWait(Exception):
    pass


@pytest.fixture
def start(plan, tmp_path, monkeypatch):
    """Starts a job on GPUs of 12 GB, and gives the one that it got, or None if it would wait."""
    [job] = plan(STUDY).targets
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    monkeypatch.setattr(gpus, "nvidia_smi", lambda _: ["12000"])

    def start(visible, runs=1, gigabytes=2, until=None):
        def wait(_):
            if len(waits := waited) == visible.count(","):
                raise WouldWait
            waits.append(1)

        waited = []
        monkeypatch.setattr(gpus.time, "sleep", wait)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
        cost = Cost(memory_mb=1000 * gigabytes - gpus.CONTEXT_MB)
        own = replace(job, runs_per_gpu=runs, cost=cost)
        try:
            (until or held).enter_context(gpus.claiming_gpu(own))
        except WouldWait:
            return None
        return os.environ["CUDA_VISIBLE_DEVICES"]

    with ExitStack() as held:
        yield start


def test_local_jobs_each_get_a_gpu_of_their_own(start):
    with ExitStack() as first:
        assert [start("2,5", until=first), start("2,5"), start("2,5")] == ["2", "5", None]
    assert start("2,5") == "2"


def test_runs_share_a_gpu_up_to_their_number(start):
    assert [start("0,1", runs=3) for _ in range(7)] == [*"000111", None]


def test_runs_share_a_gpu_as_far_as_its_memory_allows(start):
    sizes = [5, 7, 3, 3, 1]  # of four seats of 3 GB, these take 2, 3, 1, 1 and 1
    assert [start("0", runs=4, gigabytes=each) for each in sizes] == ["0", None, "0", "0", None]


def test_what_replaying_takes_counts_against_a_gpus_memory(plan, monkeypatch):
    monkeypatch.setattr(gpus, "nvidia_smi", lambda _: ["12000"])
    replayed, general = (
        plan(STUDY | {"model": "resnet18", "fast_paths": fast}, runs_per_gpu=4).targets[0]
        for fast in (True, False)
    )
    assert replayed.cost.memory_mb == general.cost.memory_mb
    assert gpus.seats(replayed) > gpus.seats(general)


def test_a_run_that_may_not_fit_gets_a_whole_gpu(start):
    assert [start("0", runs=4, gigabytes=50), start("0", runs=4)] == ["0", None]


def test_a_driver_that_shares_does_not_join_one_that_does_not(start):
    assert [start("0"), start("0", runs=5)] == ["0", None]


def test_two_slurm_jobs_each_have_their_own_gpu_0(start, monkeypatch):
    got = []
    for id in ("7", "8", "8"):
        monkeypatch.setenv("SLURM_JOB_ID", id)
        got.append(start("0"))
    assert got == ["0", "0", None]


def test_a_slurm_job_leaves_alone_the_gpus_that_it_was_not_given(monkeypatch):
    monkeypatch.setattr(gpus, "nvidia_smi", lambda _: ["GPU-1"])
    monkeypatch.setattr(gpus, "version", lambda _: "2.14.1")
    for name in ("CUDA_VISIBLE_DEVICES", "SLURM_JOB_ID"):
        monkeypatch.delenv(name, raising=False)
    assert gpus.wanted_device("auto") == "cuda"
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert gpus.wanted_device("auto") == "cpu"


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_a_granted_gpu_that_torch_cannot_use_is_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Project(tmp_path).configure(STUDY)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    with pytest.raises(InputError, match=r"(?s)cannot use one.*pip install .*/whl/cu1\d\d"):
        fedrepro.train("study.yaml", "semi", "fedavg-upper", 1)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    run = fedrepro.train("study.yaml", "semi", "fedavg-upper", 1)
    assert run.record["provenance"]["device"] == "cpu"


def test_float32_wins_over_the_variable_that_asks_for_tf32():
    script = (
        "import torch; from fedrepro.engine import hardware, training;"
        "print(torch.backends.cuda.matmul.allow_tf32);"
        "hardware.set_up('cpu', training.Training());"
        "print(torch.backends.cuda.matmul.allow_tf32, torch.backends.cudnn.allow_tf32)"
    )
    variables = {"TORCH_ALLOW_TF32_CUBLAS_OVERRIDE": "1", "PYTHONPATH": os.pathsep.join(sys.path)}
    output = subprocess.check_output([sys.executable, "-c", script], env=os.environ | variables)
    assert output.split() == [b"True", b"False", b"False"]


UNPOOLING = """
from torch import nn

class Net(nn.Linear):
    def forward(self, images):
        pooled, places = nn.functional.max_pool2d(images, 2, return_indices=True)
        if self.training:
            images = nn.functional.max_unpool2d(pooled, places, 2)
        return super().forward(images.flatten(1))

def net(shape, classes):
    return Net(shape[0] * shape[1] * shape[2], classes)
"""


def test_a_kernel_that_is_not_deterministic_has_a_way_out_that_is_recorded(tmp_path, monkeypatch):
    """This one is refused on a CPU too, once that is asked for as it is on a GPU."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.py").write_text(UNPOOLING)
    study = STUDY | {"model": "net.py:net", "device": "cpu"}
    Project(tmp_path).configure(study)
    torch.use_deterministic_algorithms(True)
    try:
        with pytest.raises(InputError, match=r"max_unpool.*`deterministic: false`"):
            fedrepro.train("study.yaml", "semi", "fedavg-upper", 1)
    finally:
        torch.use_deterministic_algorithms(False)
    Project(tmp_path).configure(study | {"deterministic": False})
    run = fedrepro.train("study.yaml", "semi", "fedavg-upper", 1)
    assert run.record["settings"]["training"]["deterministic"] is False


def test_the_driver_counts_seats(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    Project(tmp_path).configure(STUDY, runs_per_gpu=3)
    config = load_config(tmp_path / "study.yaml")
    assert "gpu_seats=6" in snakemake_options(config, {}, slurm=False)
