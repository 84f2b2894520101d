"""-F and -R train again, and a run is replaced only by a whole one."""

import shutil
from pathlib import Path

import pytest
from project import ROOT, trainings
from store.released import as_shipped

pytestmark = [as_shipped, pytest.mark.workflow]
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


def test_a_forced_command_that_starts_over_goes_on_with_what_is_left(old):
    old.environment["FEDREPRO_COMMAND"] = "the same"
    words = ["snakemake", "-s", ROOT / "Snakefile", "-c1", "--configfile", "study.yaml"]
    old.python(*words, "-R", "gp_warmup", "--until", "gp_warmup")
    assert trainings(old.python(*words, "-R", "gp_warmup", *COLLECT)) == [("FedCor", "1")]
