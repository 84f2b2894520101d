"""What a user does on a machine with a GPU, from the plan to new images' labels."""

import re
import sys
from pathlib import Path

import in_process
import pandas as pd
import pytest
from PIL import Image
from project import SELECTION, SEMI, Project

import fedrepro
from fedrepro import cli
from fedrepro.doctor import timing
from fedrepro.engine import hardware
from fedrepro.jobs.trainer import seconds_between_checkpoints
from fedrepro.plan.speeds import Speed, Speeds
from fedrepro.plan.status import estimate_line

STUDY = SEMI | {"device": "auto", "batch_size": 32, "warmup_epochs": 1, "rounds": 1}
TIMED = "small-cnn, 32 px, batches of 32, augmented, momentum"


@pytest.fixture
def command(gpu, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, which is the only one that has the stand-in."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    Project(tmp_path).configure(STUDY)

    def output_of(*words):
        monkeypatch.setattr(sys, "argv", ["fedrepro", *words])
        try:
            cli.main()
        except SystemExit as exit:
            assert not exit.code, capsys.readouterr().out
        return capsys.readouterr().out

    return output_of


def test_a_run_is_trained_verified_and_used(gpu, command):
    run = fedrepro.train("study.yaml", "semi", "cbafed", 1)
    assert run.record["provenance"]["hardware"] == hardware.describe(gpu)
    verified = command("verify", "results/cache")
    assert "CBAFed, seed 1: identical" in verified
    assert f"Here: {hardware.describe(gpu)}" in verified

    command("report", "study.yaml")
    Path("new").mkdir()
    Image.new("L", (28, 28), 90).save("new/grey.png")
    command("predict", "results/study", "new", "--out", "labels.csv")
    [row] = pd.read_csv("labels.csv").to_dict("records")
    assert row["confidence"] == row[row["label"]] > 0.1


@pytest.mark.parametrize("method", ["cbafed", "fedavg-lower"])
def test_a_cpu_does_not_judge_what_a_gpu_trained_in_bfloat16(
    gpu, command, monkeypatch, method, capsys
):
    Project(".").configure(STUDY | {"precision": "bfloat16", "methods": ["cbafed", "fedavg-lower"]})
    fedrepro.train("study.yaml", "semi", method, 1)
    verified = command("verify", "results/cache")
    assert "seed 1: identical" in verified
    assert f"Here: {hardware.describe(gpu)}" in verified
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "-1")
    with pytest.raises(SystemExit, match="nothing was verified"):
        in_process.command("verify", "results/cache")
    assert "not checked: it was trained in bfloat16 on a GPU" in capsys.readouterr().out


def test_the_doctor_times_the_gpu_and_the_plan_then_estimates_for_it(command, monkeypatch):
    monkeypatch.setattr(timing, "SECONDS", 0.01)
    before = command("plan", "study.yaml")
    assert "`fedrepro doctor` gives its time on this GPU" in before
    assert re.search(f"ok +Speed: {TIMED}: .* on the GPU", command("doctor", "study.yaml"))
    after = command("plan", "study.yaml")
    assert re.search(r"roughly \d+ \w+ with a GPU", after)
    assert "CPU core" not in before + after


def test_runs_that_stay_on_the_cpu_are_estimated_for_it(plan, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    planned = plan(SELECTION | {"device": "auto"})
    assert "on one CPU core" in estimate_line(planned, planned.targets, "")


@pytest.mark.parametrize(
    ("entry", "timed_as"),
    [
        ("cbafed", TIMED),
        ("sage", f"{TIMED}, no fast path"),
        ({"method": "cbafed", "optimiser": "fedprox"}, f"{TIMED}, no fast path"),
    ],
)
def test_a_run_that_is_not_replayed_is_not_estimated_as_if_it_were(plan, entry, timed_as):
    Speeds(cuda={timed_as: Speed(start=5, turn=0, train=0, predict=0)}).save()
    assert plan(STUDY | {"methods": [entry]}).targets[0].cost.gpu_seconds == 5


@pytest.mark.parametrize(
    ("stated", "saving", "between"), [(None, 0.1, 60), (None, 8, 160), (5, 8, 5), (0, 8, 0)]
)
def test_saving_takes_a_twentieth_at_most_unless_the_user_says_how_often(stated, saving, between):
    assert seconds_between_checkpoints(stated, saving) == pytest.approx(between)
