import json
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from contextlib import chdir

import pytest
from boards import as_tabled, as_written
from in_process import train_all
from project import HELD, HELD_SELECTOR, ROOT, SELECTION, SEMI, UNDRAWN, Project

pytestmark = pytest.mark.cluster
QUICK_POLLS = ("--slurm-init-seconds-before-status-checks", "2")
ON_SLURM = ("fedrepro", "run", "study.yaml", "--slurm", *QUICK_POLLS)
ON_CPUS = "partition: cpu\n"
ON_GPUS = "gpus: always\npartition: cpu\ngpu_partition: gpu\ntime_limit: 10m\n"
FEDCOR = SELECTION | {"methods": ["fedcor"]}
OUTAGE_SECONDS = int(os.getenv("OUTAGE_SECONDS", "30"))
BROKEN = """
import os
from torch import nn
from fedrepro import Selector

class Broken(Selector):
    def select(self, server, count):
        if "SLURM_JOB_ID" in os.environ:
            raise ValueError("a fault on the node")
        return list(range(count))

def broken_model(shape, classes):
    if "SLURM_JOB_ID" in os.environ:
        raise ValueError("a fault on the node")
    return nn.Sequential(nn.Flatten(), nn.Linear(shape[0] * shape[1] * shape[2], classes))
"""


class Scene:
    """The same studies twice: finished here, and in the hands of the cluster's user."""

    def __init__(self, tmp_path, slurm):
        self.slurm, self.local = slurm, Project(tmp_path)
        self.remote = slurm.project(tmp_path.name)
        self.driver = None

    def prepare(self, site, *studies, checkpoint_seconds=0, **settings):
        for project in (self.local, self.remote):
            (project.folder / "held.py").write_text(HELD_SELECTOR)
            (project.folder / "broken.py").write_text(BROKEN)
        self.local.configure(*studies)
        with chdir(self.local.folder):
            train_all()
        self.remote.configure(*studies, checkpoint_seconds=checkpoint_seconds, **settings)
        (self.remote.folder / "slurm.yaml").write_text(site)

    def start(self, *options, holding=()):
        for round in holding:
            (self.remote.folder / f"hold-{round}").touch()
        self.driver = self.remote.start(*ON_SLURM, *options)

    def in_a_job(self, arguments, *options):
        """Run Python in a job of the user's, and return what it prints."""
        command = shlex.join([sys.executable, *arguments])
        sbatch = ["sbatch", "--wait", "--output=job.log", *options, f"--wrap={command}"]
        environment = os.environ | self.remote.environment
        ended = subprocess.run([*self.remote.prefix, *sbatch], env=environment, timeout=400)
        output = (self.remote.folder / "job.log").read_text()
        assert ended.returncode == 0, output
        return output

    def reach(self, round):
        self.folder = self.remote.await_round("run", round - 1, self.driver)

    def let_go(self, *rounds):
        for round in rounds:
            (self.remote.folder / f"hold-{round}").unlink()

    def await_log(self, words):
        self.slurm.wait(lambda: words in (self.folder / "log.txt").read_text(), seconds=240)

    def logs(self):
        return [log.read_text() for log in self.remote.cache.glob("run/*/log.txt")]

    def output(self, fails=False):
        output = self.driver.communicate(timeout=400)[0]
        print(output)  # pytest shows it after any failure
        assert bool(self.driver.returncode) == fails
        return output

    def end(self):
        output = self.output()
        assert self.remote.outcomes() == self.local.outcomes() != {}
        return output


@pytest.fixture
def scene(tmp_path, slurm):
    scene = Scene(tmp_path, slurm)
    yield scene
    if scene.driver:
        scene.driver.kill()


def test_both_papers_run_with_gpu_requests_and_a_killed_job_resumes(scene, slurm):
    scene.prepare(ON_GPUS, FEDCOR, SEMI | {"rounds": 60}, tensorboard=True)
    scene.start()
    scene.reach(11)
    [killed] = (each for each in slurm.submissions() if scene.folder.name in each.comment)
    slurm.call("scancel", killed.id)
    scene.end()

    assert "resumed after round" in (scene.folder / "log.txt").read_text()
    assert set(scene.remote.table("runs")["status"]) == {"finished"}
    assert as_written(scene.remote.results) == as_tabled(scene.remote.table("rounds"))
    submissions = slurm.submissions()
    assert len(submissions) == 5  # two warm-ups, two runs and the retry: the rest stayed here
    asked = {(each.account, each.partition, each.gres) for each in submissions}
    assert asked == {("lab1", "gpu", "gres:gpu:1")}
    first, retry = (each for each in submissions if each.comment == killed.comment)
    assert (first.time, retry.time) == ("7:00", "10:00")
    assert int(first.memory.rstrip("M")) < int(retry.memory.rstrip("M"))


def test_a_driver_inside_a_job_waits_for_room_and_follows_a_profile(scene, slurm):
    """Its own job leaves room for one more. Were waiting counted as a try, none would be left."""
    scene.prepare("", FEDCOR, SEMI)
    folder = scene.remote.folder
    (folder / "site").mkdir()
    defaults = "default-resources: {slurm_account: lab2, slurm_partition: cpu}"
    (folder / "site" / "config.yaml").write_text(defaults)
    words = [*ON_SLURM, "--profile", "site", "--retries", "0", *UNDRAWN]
    output = scene.in_a_job(["-m", *words], "--mem=4G")

    assert scene.remote.outcomes() == scene.local.outcomes() != {}
    assert output.count("QOSMaxSubmitJobPerUserLimit") == 1
    _, *jobs = slurm.submissions()
    assert {(each.account, each.partition, each.state) for each in jobs} == {
        ("lab2", "cpu", "COMPLETED")
    }


def test_four_runs_of_each_paper_share_a_submission_and_its_one_gpu(scene, slurm):
    thresholds = {"method": "cbafed", "sweep": {"base_threshold": [0.5, 0.6, 0.7, 0.8]}}
    selection = SELECTION | {"methods": ["random", "powd"], "seeds": [1, 2]}
    scene.prepare(ON_GPUS, selection, SEMI | {"methods": [thresholds]}, runs_per_gpu=4)
    shutil.copy(ROOT / "examples/mps.sh", scene.remote.folder)
    slurm.stand_in("nvidia-cuda-mps-control", 'echo "${1:-$(cat)}" >>"mps-$SLURM_JOB_ID"')
    habits = ("--default-resources", "nodes=1", "tasks=1")  # as in many a site's profile
    scene.start(*UNDRAWN, "--precommand", ". ./mps.sh", *habits)
    scene.end()

    assert len(scene.remote.outcomes()) == 8
    asked = sorted((each.cpus, each.gres) for each in slurm.submissions())
    assert asked == [("1", "gres:gpu:1"), ("4", "gres:gpu:1"), ("4", "gres:gpu:1")]  # one warm-up
    orders = [path.read_text().split() for path in scene.remote.folder.glob("mps-*")]
    assert orders == 3 * [["-d", "quit"]]


def test_a_pack_loses_no_round_when_one_run_fails_and_then_its_time_runs_out(scene, slurm):
    broken = HELD | {"name": "broken", "methods": ["broken.py:Broken"]}
    studies = HELD | {"seeds": [1, 2, 3]}, broken
    scene.prepare(ON_GPUS, *studies, checkpoint_seconds=3600, runs_per_gpu=4)
    scene.start("--retries", "1", *UNDRAWN, holding=[3])
    cache = scene.remote.cache
    slurm.wait(lambda: len(list(cache.glob("run/*/progress.json"))) == 3, seconds=240)
    slurm.wait(lambda: any(cache.glob("run/*/failure.txt")))
    [pack] = slurm.submissions()
    # Slurm refuses "now" if the next second has begun by the time that it hears of it.
    slurm.call("scontrol", "update", f"job={pack.id}", "EndTime=now+3")
    slurm.wait(lambda: slurm.submissions()[0].state != "RUNNING", seconds=120)
    time.sleep(3)  # for the signal to arrive
    scene.let_go(3)
    output = scene.output(fails=True)

    assert "ended as TIMEOUT" in output
    assert re.search(r"^error: broken: .*a fault on the node", output, re.M)
    assert sum("resumed after round 3" in log for log in scene.logs()) == 3
    assert len(scene.remote.outcomes()) == 3
    assert scene.remote.outcomes().items() < scene.local.outcomes().items()


def test_a_warm_up_that_fails_holds_back_no_run_of_another_in_its_pack(scene):
    broken = SEMI | {"name": "broken", "model": "broken.py:broken_model"}
    scene.prepare(ON_GPUS, SEMI, broken, runs_per_gpu=2)
    scene.start("--retries", "0", *UNDRAWN)
    assert "a fault on the node" in scene.output(fails=True)
    [(key, outcome)] = scene.remote.outcomes().items()
    assert outcome == scene.local.outcomes()[key]


def test_short_runs_share_a_job_and_it_is_submitted_again_while_checkpoints_advance(scene, slurm):
    scene.prepare(ON_CPUS, SELECTION | {"methods": ["random", "powd"], "rounds": 400})
    scene.start("--retries", "0", *UNDRAWN, "--set-resources", "train:mem_mb=1001")
    scene.reach(11)
    slurm.cancel_all()
    assert "submitted again" in scene.end()

    assert "resumed after round" in (scene.folder / "log.txt").read_text()
    assert json.loads((scene.folder / "record.json").read_text())["provenance"]["device"] == "cpu"
    asked = [(each.partition, each.gres, each.memory) for each in slurm.submissions()]
    assert asked == 2 * [("cpu", "N/A", "2002M")]


@pytest.mark.parametrize(
    ("account", "words"), [("lab3", "Invalid account"), ("closed", "SubmitJobPerUserLimit")]
)
def test_a_refusal_ends_the_command_with_sbatchs_own_words(scene, slurm, account, words):
    scene.prepare(ON_GPUS, HELD | {"seeds": [1, 2]})
    scene.start("--default-resources", f"slurm_account={account}", "slurm_partition=debug")
    output = scene.output(fails=True)
    assert re.fullmatch(f"error: Slurm refused a job. .*{words}.*", output.splitlines()[-1])
    assert output.count(words) == 2  # at once, and at the end
    assert "Trying to restart" not in output
    assert "slurm.yaml sets `partition`, so the default slurm_partition is not used" in output
    assert not slurm.submissions()


def test_what_was_not_refused_is_trained_and_reported(scene):
    on_gpu = HELD | {"name": "on-gpu", "device": "auto", "model": "resnet18", "rounds": 9000}
    scene.prepare("gpu_partition: misspelt\n", HELD)
    scene.remote.configure(HELD, on_gpu)
    scene.start()
    output = scene.output(fails=True)
    assert "nvalid partition" in output.splitlines()[-1]
    assert "submitted again" not in output
    assert scene.remote.table("runs")["status"].tolist() == ["finished", "pending"]


def test_a_passing_fault_of_sbatch_neither_loses_a_job_nor_doubles_it(scene, slurm):
    """Its first call fails. The second is taken, but the answer gets lost."""
    real, failed = shutil.which("sbatch"), "sbatch: error: Batch job submission failed"
    first = f"mkdir first && echo '{failed}: Unexpected message received' >&2 && exit 1"
    second = f"{real} \"$@\"; echo '{failed}: Socket timed out on send/recv operation' >&2; exit 1"
    slurm.stand_in("sbatch", f"{first}\n{second}")
    scene.prepare(ON_CPUS, HELD)
    scene.start("--retries", "0", *UNDRAWN, holding=[3])
    assert any("has been submitted" in line for line in scene.driver.stdout)
    scene.let_go(3)
    scene.end()
    assert len(slurm.submissions()) == 1


def test_ctrl_c_cancels_the_submitted_jobs_and_submits_none_of_those_that_wait(scene, slurm):
    scene.prepare(ON_GPUS, HELD | {"seeds": [1, 2, 3]})
    scene.start(holding=[3])
    scene.reach(3)
    scene.driver.send_signal(signal.SIGINT)
    assert "Stopped." in scene.output(fails=True)
    scene.let_go(3)
    slurm.wait(lambda: [each.state for each in slurm.submissions()] == 2 * ["CANCELLED"])


def test_a_preempted_job_and_a_requeued_one_go_on_with_no_retry(scene, slurm):
    scene.prepare(ON_CPUS, HELD)
    scene.start("--retries", "0", *UNDRAWN, holding=[3, 6])
    scene.reach(3)
    slurm.preempt()
    scene.await_log("resumed after round 2")
    scene.let_go(3)
    scene.reach(6)
    job = slurm.submissions()[-1]
    slurm.call("scontrol", "requeue", job.id)
    slurm.wait(lambda: slurm.submissions()[-1].state == "PENDING")
    slurm.call("scontrol", "update", f"job={job.id}", "StartTime=now")  # or Slurm waits two minutes
    scene.await_log("resumed after round 5")
    scene.let_go(6)
    output = scene.end()
    assert output.count("was preempted, and is submitted again") == 1
    assert "can go on" not in output
    assert len(slurm.submissions()) == 2


def test_a_job_that_leaves_the_queue_unseen_is_resumed_or_taken_as_done(scene, slurm):
    slurm.hide_ended_jobs()
    scene.prepare(ON_CPUS, HELD)
    scene.start(*UNDRAWN, holding=[3])
    scene.reach(3)
    slurm.cancel_all()
    scene.await_log("resumed after round 2")
    scene.let_go(3)
    assert scene.end().count("left the queue unfinished") == 1
    slurm.show_ended_jobs()
    assert len(slurm.submissions()) == 2


def test_the_driver_outlasts_a_controller_that_is_down(scene, slurm):
    """One job runs into the outage and ends in it, and another is still to be submitted."""
    scene.prepare(ON_GPUS, HELD | {"seeds": [1, 2]})
    scene.start("--retries", "0", "--jobs", "1", *UNDRAWN, holding=[3])
    scene.reach(3)
    slurm.stop_controller()
    scene.let_go(3)
    time.sleep(OUTAGE_SECONDS)
    slurm.start_controller()
    output = scene.end()
    assert output.index("Slurm does not answer") < output.index("Slurm answers again")
    assert len(slurm.submissions()) == 2


def test_the_doctor_checks_the_requests_and_times_a_node_by_way_of_snakemake(scene, slurm):
    project = scene.remote
    project.configure(SELECTION | {"seeds": [1, 2]})
    site = project.folder / "slurm.yaml"
    site.write_text("partition: cpus\n")
    refusal = project.fedrepro("doctor", "study.yaml", "--slurm", fails=True)
    assert re.search("PROBLEM +Slurm: .*nvalid partition", refusal)

    site.write_text(ON_CPUS)
    output = project.fedrepro("doctor", "study.yaml", "--slurm")
    assert "--cpus-per-task=4" in output  # the four short runs are one pack
    assert "Speed: mlp" in output.partition("Waiting for a node")[2]
    assert [(each.comment, each.cpus) for each in slurm.submissions()] == [("rule_visit", "1")]
    assert json.loads((project.cache / "speeds.json").read_text())["cpu"]


def test_a_driver_inside_a_job_keeps_to_what_it_was_granted(scene):
    script = "from fedrepro.runner import machine; print(machine.cores(), machine.memory_mb())"
    assert scene.in_a_job(["-c", script], "-c1", "--mem=1234").split() == ["1", "1234"]
