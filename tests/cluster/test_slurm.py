import json
import os
import re
import shutil
import sys
import time
from contextlib import chdir

import pytest
from in_process import train_all
from project import ROOT, SELECTION, SEMI, UNDRAWN, Project

pytestmark = pytest.mark.cluster
ON_SLURM = [
    "fedrepro",
    "run",
    "study.yaml",
    "--slurm",
    "--slurm-init-seconds-before-status-checks",
    "2",
]


def projects(tmp_path, slurm, site, *studies):
    """The same studies twice: finished here, and ready to submit."""
    local, remote = Project(tmp_path / "local"), Project(tmp_path / "remote")
    local.configure(*studies)
    with chdir(local.folder):
        train_all()
    remote.configure(*studies, checkpoint_seconds=0)
    (remote.folder / "slurm.yaml").write_text(site)
    remote.prefix, remote.environment = slurm.prefix, slurm.environment
    return local, remote


def kill_part_way(slurm, project, driver):
    folder = project.await_round("run", 10, driver)
    jobs = slurm.call("squeue", "--noheader", "--format=%i %k").splitlines()
    [id] = [line.split()[0] for line in jobs if folder.name in line]
    slurm.call("scancel", id)
    return folder


def test_both_papers_run_with_gpu_requests_and_a_killed_job_resumes(tmp_path, slurm):
    site = "gpus: always\npartition: cpu\ngpu_partition: gpu\ntime_limit: 10m\n"
    studies = SELECTION | {"methods": ["fedcor"]}, SEMI | {"rounds": 60}
    local, remote = projects(tmp_path, slurm, site, *studies)
    driver = remote.start(*ON_SLURM)
    killed = kill_part_way(slurm, remote, driver)
    output = driver.communicate()[0]
    assert driver.returncode == 0, output

    assert "resumed after round" in (killed / "log.txt").read_text()
    assert remote.outcomes() == local.outcomes()
    assert set(remote.table("runs")["status"]) == {"finished"}
    submissions = slurm.submissions()
    assert len(submissions) == 5  # two warm-ups, two runs and the retry: the rest stayed here
    assert all("--gres=gpu:1" in line and "-p gpu" in line for line in submissions)
    first, retry = (line for line in submissions if killed.name in line.split("--wrap")[0])
    minutes, memory = (
        [int(re.search(rf" {flag} (\d+)", line)[1]) for line in (first, retry)]
        for flag in ("-t", "--mem")
    )
    assert minutes[0] < minutes[1] == 10
    assert memory[0] < memory[1]


def test_short_runs_share_a_job_and_it_is_submitted_again_while_checkpoints_advance(
    tmp_path, slurm
):
    study = SELECTION | {"methods": ["random", "powd"], "rounds": 400}
    local, remote = projects(tmp_path, slurm, "partition: cpu\n", study)
    memory = ["--set-resources", "train:mem_mb=1001"]
    driver = remote.start(*ON_SLURM, "--retries", "0", *UNDRAWN, *memory)
    folder = remote.await_round("run", 10, driver)
    slurm.call("scancel", "--user=root")
    output = driver.communicate()[0]
    assert driver.returncode == 0, output

    assert "submitted again" in output
    assert "resumed after round" in (folder / "log.txt").read_text()
    assert json.loads((folder / "record.json").read_text())["provenance"]["device"] == "cpu"
    assert remote.outcomes() == local.outcomes()
    submissions = slurm.submissions()
    assert len(submissions) == 2
    assert all("-p cpu" in line and "--gres" not in line for line in submissions)
    assert all("--mem 2002" in line for line in submissions)


HELD = """
import os, time
from fedrepro import Selector

class Held(Selector):
    '''Waits in each round that the test has put a file for, so that no event comes too late.'''

    def select(self, server, count):
        while os.access(f"hold-{server.round}", os.F_OK):
            time.sleep(0.05)
        return server.rng().choice(server.clients, count, replace=False)
"""
OUTAGE_SECONDS = int(os.getenv("OUTAGE_SECONDS", "30"))


class Scene:
    """A driver whose runs wait in rounds 3 and 6 until they are let go."""

    def __init__(self, tmp_path, slurm, *options, seeds=(1,)):
        study = SELECTION | {"methods": ["held.py:Held"], "rounds": 8, "seeds": list(seeds)}
        for name in ("local", "remote"):
            (Project(tmp_path / name).folder / "held.py").write_text(HELD)
        self.local, self.remote = projects(tmp_path, slurm, "partition: cpu\n", study)
        for round in (3, 6):
            (self.remote.folder / f"hold-{round}").touch()
        self.driver = self.remote.start(*ON_SLURM, *UNDRAWN, *options)

    def reach(self, round):
        self.folder = self.remote.await_round("run", round - 1, self.driver)

    def let_go(self, round):
        (self.remote.folder / f"hold-{round}").unlink()

    def await_log(self, slurm, words):
        slurm.wait(lambda: words in (self.folder / "log.txt").read_text(), seconds=240)

    def end(self):
        output = self.driver.communicate(timeout=300)[0]
        assert self.driver.returncode == 0, output
        assert self.remote.outcomes() == self.local.outcomes() != {}
        return output


def job_ids(slurm):
    return slurm.call(
        "squeue", "--noheader", "--states=all", "--partition=cpu", "--format=%i"
    ).split()


def test_a_preempted_job_and_a_requeued_one_go_on_with_no_retry(tmp_path, slurm):
    scene = Scene(tmp_path, slurm, "--retries", "0")
    scene.reach(3)
    slurm.preempt()
    scene.await_log(slurm, "resumed after round 2")
    scene.let_go(3)
    scene.reach(6)
    id = max(job_ids(slurm), key=int)
    slurm.call("scontrol", "requeue", id)
    slurm.wait(lambda: slurm.call("squeue", "-h", f"--job={id}", "--format=%T") == "PENDING\n")
    slurm.call("scontrol", "update", f"job={id}", "StartTime=now")  # or Slurm waits two minutes
    scene.await_log(slurm, "resumed after round 5")
    scene.let_go(6)
    output = scene.end()
    assert output.count("was preempted, and is submitted again") == 1
    assert "have advanced" not in output
    assert len(slurm.submissions()) == 2


def test_a_job_that_leaves_the_queue_unseen_is_resumed_or_taken_as_done(tmp_path, slurm):
    # As with a short MinJobAge, whose purge Slurm would make only once a minute.
    slurm.wrap("squeue", f'{shutil.which("squeue")} "$@" | grep ING; exit 0')
    scene = Scene(tmp_path, slurm)
    scene.reach(3)
    slurm.call("scancel", "--user=root")
    scene.await_log(slurm, "resumed after round 2")
    scene.let_go(3)
    scene.let_go(6)
    assert scene.end().count("left the queue unfinished") == 1
    assert len(slurm.submissions()) == 2


def test_the_driver_outlasts_a_controller_that_is_down(tmp_path, slurm):
    """One job runs into the outage and ends in it, and another is still to be submitted."""
    options = "--retries", "0", "--jobs", "1", "--group-components", "short-run=1"
    scene = Scene(tmp_path, slurm, *options, seeds=(1, 2))
    scene.reach(3)
    slurm.stop_controller()
    scene.let_go(3)
    scene.let_go(6)
    time.sleep(OUTAGE_SECONDS)
    slurm.start_controller()
    output = scene.end()
    assert output.index("Slurm does not answer") < output.index("Slurm answers again")
    assert len(slurm.submissions()) == 2


def test_the_doctor_checks_the_requests_and_times_a_node(tmp_path, slurm):
    project = Project(tmp_path / "project")
    project.prefix, project.environment = slurm.prefix, slurm.environment
    project.configure(SELECTION)
    site = project.folder / "slurm.yaml"
    site.write_text("partition: cpus\n")
    refusal = project.fedrepro("doctor", "study.yaml", "--slurm", fails=True)
    assert re.search("PROBLEM +Slurm: .*nvalid partition", refusal)

    site.write_text("partition: cpu\n")
    output = project.fedrepro("doctor", "study.yaml", "--slurm")
    assert "Speed: mlp" in output.partition("Waiting for a node")[2]
    assert job_ids(slurm)
    assert json.loads((project.cache / "speeds.json").read_text())["cpu"]


def test_a_driver_inside_a_job_keeps_to_what_it_was_granted(tmp_path, slurm):
    script = "from fedrepro.runner import machine; print(machine.cores(), machine.memory_mb())"
    log = tmp_path / "log"
    command = f"PYTHONPATH={ROOT}/src {sys.executable} -c '{script}'"
    slurm.call("sbatch", "--wait", "-c1", "--mem=1234", f"--output={log}", f"--wrap={command}")
    assert log.read_text().split() == ["1", "1234"]
