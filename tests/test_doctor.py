"""The doctor's findings, and the estimates that follow from its speeds."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from project import SELECTION, SEMI, Project

from fedrepro.config.studies import load_config
from fedrepro.doctor import examine, timing
from fedrepro.doctor.cluster import VISITING
from fedrepro.files import write_text
from fedrepro.plan.speeds import SPEEDS, Speed, Speeds
from fedrepro.runner.resources import Cluster

WARMED = "small-cnn, 32 px, batches of 64, augmented, momentum"


@pytest.fixture
def doctor(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(timing, "SECONDS", 0.01)
    for module in (timing, examine):  # each would start three processes
        monkeypatch.setattr(module, "import_seconds", lambda *_: 3.0)

    def examined(*studies, **settings):
        Project(tmp_path).configure(*studies, **settings)
        return examine.examine(load_config(Path("study.yaml")), None), capsys.readouterr().out

    return examined


def test_each_model_is_timed_once_and_later_plans_use_that(doctor, plan):
    is_well, output = doctor(SELECTION, SEMI)
    assert is_well, output
    assert re.findall(r"ok +Speed: ([\w-]+)", output) == ["mlp", "small-cnn"]
    speeds = json.loads(SPEEDS.read_text())
    assert speeds["cpu"][WARMED]["train"] > speeds["cpu"]["mlp, 28 px, batches of 64"]["train"] > 0
    timed = plan(SEMI).targets[0]
    SPEEDS.unlink()
    guessed = plan(SEMI).targets[0]
    assert timed.key == guessed.key
    assert timed.cost.seconds != guessed.cost.seconds


def test_the_estimate_and_the_request_add_up_the_work_at_those_speeds(plan):
    study = SEMI | {"methods": ["fedavg-upper"], "rounds": 10, "device": "auto"}
    del study["warmup_epochs"]
    slow, fast = Speed(start=5, turn=2, train=0.5, predict=0.1), Speed(5, 0, 0.01, 0)
    Speeds(cpu={WARMED: slow}, cuda={WARMED: fast}).save()
    [job] = plan(study).targets
    # Ten rounds of 5 turns over 400 images, and eleven tests of 100.
    assert job.cost.seconds == pytest.approx(5 + 50 * 2 + 4000 * 0.5 + 1100 * 0.1)
    assert job.cost.gpu_seconds == pytest.approx(45)
    assert [Cluster(gpus=each).minutes(job, 1) for each in ("never", "auto")] == [80, 8]


def test_damaged_speeds_fall_back_on_the_guesses(plan):
    guess = plan(SEMI).targets[0].cost
    SPEEDS.parent.mkdir(parents=True, exist_ok=True)
    for text in ("{", '{"cpu": {"x": 1}}'):
        SPEEDS.write_text(text)
        assert plan(SEMI).targets[0].cost == guess


def test_data_to_download_is_a_note(doctor):
    is_well, output = doctor(SELECTION | {"dataset": "svhn"})
    assert is_well
    assert "note     Data: SVHN is not at hand" in output


def test_a_full_disk_is_a_problem(doctor, monkeypatch):
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    is_well, output = doctor(SELECTION)
    assert not is_well
    assert re.search("PROBLEM +Disk: 0.0 GB is free", output)


@pytest.mark.skipif(torch.cuda.is_available(), reason="torch can use this machine's GPU")
def test_a_gpu_that_does_not_compute_is_a_problem(doctor, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    is_well, output = doctor(SEMI | {"device": "auto"})
    assert not is_well
    assert re.search("PROBLEM +GPU: .*cannot use one", output)


def test_a_run_that_cannot_fit_is_a_problem_unless_it_is_for_a_cluster(doctor, monkeypatch):
    monkeypatch.setattr("fedrepro.runner.machine.memory_mb", lambda: 100)
    is_well, output = doctor(SELECTION)
    assert not is_well
    assert re.search("PROBLEM +Memory: .* this machine has 0.1 GB", output)
    assert "Speed" not in output
    monkeypatch.setenv(VISITING, "1")
    is_well, output = doctor(SELECTION)
    assert is_well
    assert re.search("note +Memory: .* may need", output)


def test_a_results_folder_that_run_would_refuse_is_a_problem(doctor):
    write_text(Path("results/study/runs.csv"), "someone else's")
    is_well, output = doctor(SELECTION)
    assert not is_well
    assert re.search("PROBLEM +Disk: results/study has runs.csv", output)
