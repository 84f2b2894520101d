"""Training depends on no terminal, and on no driver."""

import os
import pty
import shutil
import signal
import time
from contextlib import chdir

import psutil
import pytest
from in_process import train_all
from project import HELD, HELD_SELECTOR, SELECTION, UNDRAWN, Project, as_in_a_terminal

from fedrepro import load_results
from fedrepro.files import locked
from fedrepro.process import Process

pytestmark = pytest.mark.workflow
RUN = ("fedrepro", "run", "study.yaml")


def held_project(folder):
    project = Project(folder)
    project.configure(HELD, checkpoint_seconds=3600)
    (folder / "held.py").write_text(HELD_SELECTOR)
    return project


@pytest.fixture
def unbroken(tmp_path):
    project = held_project(tmp_path / "unbroken")
    with chdir(project.folder):
        train_all()
    return project.outcomes()


@pytest.fixture
def project(tmp_path):
    """Its run waits in round 2, when the first round is done and not saved."""
    project = held_project(tmp_path / "project")
    (project.folder / "hold-2").touch()
    yield project
    for hold in project.folder.glob("hold-*"):
        hold.unlink()


def await_that(is_so):
    deadline = time.monotonic() + 120
    while not is_so():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_logging_out_saves_a_checkpoint_and_the_command_goes_on_to_its_report(project, unbroken):
    (project.folder / "hold-5").touch()
    screen, terminal = pty.openpty()
    driver = project.start(*RUN, stdin=terminal, stdout=terminal, stderr=terminal)
    os.close(terminal)
    folder = project.await_round("run", 1, driver)
    os.close(screen)
    os.killpg(driver.pid, signal.SIGHUP)
    (project.folder / "hold-2").unlink()
    await_that((folder / "checkpoint.pt").exists)
    (project.folder / "hold-5").unlink()
    assert driver.wait(300) == 0
    assert project.outcomes() == unbroken
    assert (project.results / "report.html").exists()


def test_ctrl_c_that_also_ends_tee_loses_no_round(project, unbroken):
    driver = project.start(*RUN, *UNDRAWN, preexec_fn=as_in_a_terminal)
    folder = project.await_round("run", 1, driver)
    driver.stdout.close()
    os.killpg(driver.pid, signal.SIGINT)
    (project.folder / "hold-2").unlink()
    assert driver.wait(120) == 1
    assert not (folder / "failure.txt").exists()
    assert "stopped. The same command carries on" in (folder / "log.txt").read_text()
    assert "resumed after round 2" in project.run(*UNDRAWN)
    assert project.outcomes() == unbroken


def test_a_job_that_outlived_its_driver_is_named_by_the_next_command(project, unbroken):
    first = project.start(*RUN, *UNDRAWN)
    folder = project.await_round("run", 1, first)
    orphan = Process.read(folder / "holder.json")
    assert orphan.pid in [each.pid for each in psutil.Process(first.pid).children(recursive=True)]
    first.kill()
    first.wait()
    first.stdout.close()

    second = project.start(*RUN, *UNDRAWN, preexec_fn=as_in_a_terminal)
    assert any(f"waits for process {orphan.pid} on" in line for line in second.stdout)
    second.send_signal(signal.SIGINT)
    assert f"Held, seed 1 is still running, as process {orphan.pid} on" in second.stdout.read()
    second.wait()

    (project.folder / "hold-2").unlink()
    await_that((folder / "record.json").exists)
    assert project.outcomes() == unbroken
    await_that(lambda: not (folder / "holder.json").exists())


def statuses_without_the_cache(project):
    shutil.rmtree(project.cache)
    return load_results(project.results).runs.set_index("label")["status"].to_dict()


def test_a_stopped_command_leaves_its_finished_runs_in_the_results_folder(project):
    project.configure(HELD | {"methods": ["random"]})
    with chdir(project.folder):
        train_all()
    project.configure(HELD | {"methods": ["random", *HELD["methods"]]})
    driver = project.start(*RUN)
    project.await_round("run", 1, driver)
    os.killpg(driver.pid, signal.SIGTERM)
    (project.folder / "hold-2").unlink()
    assert driver.communicate()[0].endswith("The same command carries on from here.\n")
    assert statuses_without_the_cache(project) == {"Rand": "finished", "Held": "pending"}
    assert not (project.results / "figures").exists()


def test_a_second_ctrl_c_ends_the_sealing_and_says_what_is_left_to_do(project):
    driver = project.start(*RUN, preexec_fn=as_in_a_terminal)
    project.await_round("run", 1, driver)
    lock = project.results / ".lock"
    with locked(lock):
        os.utime(lock, (0, 0))
        os.killpg(driver.pid, signal.SIGINT)
        (project.folder / "hold-2").unlink()
        await_that(lambda: lock.stat().st_mtime or driver.poll())
        driver.send_signal(signal.SIGINT)
        output = driver.communicate()[0]
    assert "Keep the cache until `fedrepro report results/study`" in output
    assert "Traceback" not in output


@pytest.mark.parametrize("fails", [False, True])
def test_the_target_train_leaves_its_runs_in_the_results_folder(project, fails):
    project.edit("held.py", "time.sleep(0.05)", "raise ValueError")
    project.configure(SELECTION | {"methods": ["random", "held.py:Held"] if fails else ["random"]})
    project.run("train", fails=fails)
    assert statuses_without_the_cache(project)["Rand"] == "finished"


def test_only_a_command_that_a_lock_stops_is_told_of_it(project):
    first = project.start(*RUN, *UNDRAWN)
    project.await_round("run", 1, first)
    [owner] = psutil.Process(first.pid).children()
    refusal = project.run(*UNDRAWN, fails=True)
    assert f"error: This command's files are locked by process {owner.pid} on" in refusal
    assert refusal.count("--unlock") == 1
    # This comes last, as a Snakemake that ends removes the locks of all others too.
    assert "lock" not in project.run("fetch", "--config", "name=other")
    (project.folder / "hold-2").unlink()
    first.communicate()
    assert first.returncode == 0
