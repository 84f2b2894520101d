"""However a job or its driver ends, the same command carries on to the same bits."""

import json
import os
import re
import resource
import shutil
import signal
from contextlib import chdir

import psutil
import pytest
from project import SELECTION, SEMI, UNDRAWN, Project, as_in_a_terminal

from fedrepro.api.training import make
from fedrepro.config.studies import load_config
from fedrepro.plan.planner import make_plan

pytestmark = [pytest.mark.workflow, pytest.mark.xdist_group("interruptions")]
LONG_WARMUP = {"fedcor": {"warmup_rounds": 40, "warmup_steps": 50}}
STUDIES = [
    SELECTION | {"methods": ["fedcor"], "rounds": 140, "method_settings": LONG_WARMUP},
    SEMI | {"warmup_epochs": 41, "rounds": 11},
]


def planned(project):
    with chdir(project.folder):
        return make_plan(load_config(project.folder / "study.yaml")).unfinished()


def make_all(project, jobs):
    with chdir(project.folder):
        for job in jobs:
            make(job)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("unbroken"))
    project.configure(*STUDIES)
    make_all(project, planned(project))
    return project.outcomes()


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.configure(*STUDIES, checkpoint_seconds=0)
    return project


def step(project, job, **options):
    with chdir(project.folder):
        job.freeze()
    return project.start("fedrepro.steps.train", job.artifact.folder, **options)


def test_every_long_step_survives_kill_9(project, unbroken, capsys):
    project.environment["PYTHONHASHSEED"] = "4321"
    for job in planned(project):
        if job.kind in ("gp-warmup", "warmup", "run"):
            process = step(project, job)
            project.await_round(job.kind, 3, process)
            process.kill()
            process.communicate()
            assert not (project.folder / job.artifact.record).exists()
        make_all(project, [job])
    assert capsys.readouterr().out.count("resumed after") == 4
    assert project.outcomes() == unbroken


def test_sigterm_saves_a_full_disk_and_a_cut_checkpoint_lose_nothing(project, unbroken, capsys):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    project.configure(STUDIES[0], checkpoint_seconds=3600)
    *inputs, job = planned(project)
    make_all(project, inputs)
    process = step(project, job)
    folder = project.await_round("run", 41, process)
    assert not (folder / "checkpoint.pt").exists()
    process.terminate()
    assert "stopped" in process.communicate()[0]
    saved = (folder / "checkpoint.pt").read_bytes()

    project.configure(STUDIES[0], checkpoint_seconds=0)
    [job] = planned(project)
    output = step(project, job, preexec_fn=small_disk).communicate()[0]
    assert "The disk is full" in output
    assert (folder / "checkpoint.pt").read_bytes() == saved

    shutil.copy(folder / "checkpoint.pt", folder / "checkpoint.previous.pt")
    (folder / "checkpoint.pt").write_bytes(saved[: len(saved) // 2])
    make_all(project, [job])
    assert re.search("is damaged.*resumed after", capsys.readouterr().out, re.S)
    assert project.outcomes() == {job.key: unbroken[job.key]}


def test_the_driver_survives_ctrl_c_kill_and_kill_9_and_explains_a_live_lock(project, unbroken):
    project.configure(STUDIES[0], checkpoint_seconds=0)
    command = ["fedrepro", "run", "study.yaml", *UNDRAWN]
    driver = project.start(*command, "--cores", "1", preexec_fn=as_in_a_terminal)
    project.await_round("gp-warmup", 3, driver)
    os.killpg(driver.pid, signal.SIGINT)
    assert "The same command carries on" in driver.communicate()[0].splitlines()[-1]

    driver = project.start(*command, "--cores", "1")
    folder = project.await_round("run", 42, driver)
    driver.terminate()  # as `kill PID`, which reaches no job
    assert "The same command carries on" in driver.communicate()[0].splitlines()[-1]
    assert not (folder / "record.json").exists()

    driver = project.start(*command, "--cores", "2")
    stopped_at = json.loads((folder / "progress.json").read_text())["round"]
    project.await_round("run", stopped_at + 1, driver)
    os.killpg(driver.pid, signal.SIGSTOP)
    try:
        reached = json.loads((folder / "progress.json").read_text())["round"]
        assert f"running at round {reached} of 140" in project.fedrepro("plan", "study.yaml")
        [child] = psutil.Process(driver.pid).children()
        assert f"locked by process {child.pid}" in project.run(*UNDRAWN, fails=True)
        project.fedrepro("report", "results/study")
        assert project.table("runs")[["status", "round"]].values.tolist() == [["pending", reached]]
    finally:
        os.killpg(driver.pid, signal.SIGKILL)
    assert "FedCor, seed 1: resumed after" in driver.communicate()[0]

    output = project.run(*UNDRAWN)
    assert "Cleared the lock" in output
    assert "FedCor, seed 1: resumed after" in output
    assert project.outcomes() == {folder.name: unbroken[folder.name]}
