"""-F and -R train again, and a run is replaced only by a whole one."""

import shutil
import time
from pathlib import Path

import pytest
from project import trainings

from fedrepro.files import read_optional_json

pytestmark = pytest.mark.workflow
COLLECT = ("--until", "collect")
MOODY = """
import os
from fedrepro import Selector

class First(Selector):
    def select(self, server, count):
        mood = os.environ.get("FEDREPRO_MOOD") if server.round == 3 else None
        assert mood != "bad"
        return [2, 3] if mood else [0, 1]
"""


def test_force_all_trains_everything_also_what_only_the_folder_holds(old):
    shutil.rmtree("results")
    old.work()  # so that the numbers before are this processor's
    (old.powd / "record.json").unlink()
    output = old.run("-F", *COLLECT)
    assert "0 of 2 runs cached" in output
    assert trainings(output) == [("FedCor", "1"), ("GP warm-up", "1"), ("Pow-d", "1")]
    assert output.count("The numbers are the same as before") == 2
    assert "resumed" not in output
    assert "the same as before" in (old.powd / "log.txt").read_text()


def test_a_forced_rule_trains_with_all_that_depends_on_it_and_a_forced_file_alone(old):
    old.change(methods=["powd", "fedcor", "afl"])
    marker = f".snakemake/fedrepro/study/selector_run.selection.pow-d.1.{old.keys['powd']}.done"
    output = old.run(*COLLECT, "-R", "gp_warmup", marker)
    assert [label for label, _ in trainings(output)] == ["FedCor", "GP warm-up", "Pow-d"]


def test_a_run_stays_until_its_replacement_is_whole_and_other_numbers_are_named(old):
    def run(*options, **more):
        return old.fedrepro("run", "own.yaml", *COLLECT, *options, **more)

    Path("mine.py").write_text(MOODY)
    shutil.rmtree(old.cache / "run")
    old.work("own")
    before, losses = old.outcomes(), old.losses("own")
    old.environment["FEDREPRO_MOOD"] = "bad"
    assert "AssertionError" in run("-R", "train", fails=True)
    assert (old.outcomes(), old.losses("own")) == (before, losses)
    assert "1 of 1 runs cached" in old.plan("own")
    old.environment["FEDREPRO_MOOD"] = "other"
    assert "The numbers differ from those before, first in round 3" in run("-R", "selector_run")
    assert old.losses("own")[:3] == losses[:3]
    assert old.losses("own")[3] != losses[3]


def test_a_forcing_that_was_stopped_carries_on_and_one_that_has_ended_starts_anew(today):
    today.change(methods=["powd", "afl", "random"])
    today.work()
    words = ["fedrepro", "run", "study.yaml", "train", "-R", "train", "--cores", "1"]
    driver = today.start(*words)
    while not forced(today):
        assert driver.poll() is None
        time.sleep(0.02)
    driver.terminate()
    assert "The same command carries on" in driver.communicate()[0]
    first = forced(today)
    assert len(trainings(today.python(*words))) == 3 - len(first) > 0
    assert len(set(forced(today))) == 1
    assert "0 of 3 runs cached" in today.python(*words, "-n")


def forced(project):
    records = (read_optional_json(path) for path in project.cache.glob("run/*/record.json"))
    return [record["again"] for record in records if record.get("again")]
