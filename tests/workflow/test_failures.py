import re

import pytest
from project import SELECTION, SEMI, Project

TWICE = """
import os, sys
from fedrepro import Selector

class Twice(Selector):
    def select(self, server, count):
        return [3] * count

class Killed(Selector):
    def select(self, server, count):
        os.kill(os.getpid(), 9)

class Aborts(Selector):
    def select(self, server, count):
        os.abort()

class Exits(Selector):
    def select(self, server, count):
        sys.exit(0)
"""


@pytest.mark.workflow
def test_a_failed_and_a_diverged_run_do_not_stop_the_others_and_are_shown(tmp_path):
    project = Project(tmp_path)
    (tmp_path / "mine.py").write_text(TWICE)
    methods = ["mine.py:Twice", {"method": "random", "label": "Wild", "lr": 1e6}, "random"]
    methods += ["mine.py:Killed", "mine.py:Aborts", "mine.py:Exits"]
    project.configure(SELECTION | {"methods": methods, "rounds": 20})
    output = project.run(fails=True)
    twice, killed, aborts, exits = output.splitlines()[-8::2]
    assert "mine.py: Twice selected [3 3], but that has duplicates" in twice
    assert "Killed, seed 1: It was killed" in killed
    assert aborts.endswith(f"It crashed with SIGABRT, at {tmp_path}/mine.py, line 15.")
    assert exits.endswith("mine.py, line 19: SystemExit: 0")
    assert "Traceback" not in output

    runs = project.table("runs")
    assert runs["status"].tolist() == ["failed", "diverged", "finished", *["failed"] * 3]
    assert "duplicates" in (tmp_path / runs["log"][0]).read_text()
    assert runs["diverged_round"][1] == runs["round"][1] + 1
    table = (project.results / "tables" / "selection_accuracy.md").read_text()
    assert "failed" in table
    assert "diverged" in table
    assert runs["log"][0] in (project.results / "report.html").read_text()
    recorded = ["version", "code", "data_checksum", "libraries", "hardware", "device", "precision"]
    assert runs.loc[2, recorded].notna().all()


@pytest.mark.workflow
def test_a_bad_setting_is_one_line_from_both_entry_points(tmp_path):
    project = Project(tmp_path)
    project.copy_code()
    project.configure(SELECTION | {"round": 10})
    message = (
        "error: study.yaml: study 'selection': round: there is no such setting here. "
        "Did you mean 'rounds'?"
    )
    assert project.run(fails=True).strip() == message
    plain = project.python("snakemake", "-c1", "--configfile", "study.yaml", fails=True)
    assert plain.splitlines()[-1] == message
    assert not (tmp_path / "results").exists()


@pytest.mark.workflow
def test_the_paper_is_planned_with_no_data_and_a_dry_run_writes_no_results(tmp_path):
    output = Project(tmp_path).fedrepro("run", "paper", "-n")
    planned = re.search(r"0 of (\d+) runs cached. The rest: roughly \d+ days", output)
    counts = dict(re.findall(r"^(\w+_run) +(\d+)$", output, re.M))
    assert int(counts["selector_run"]) + int(counts["semi_supervised_run"]) == int(planned[1])
    assert not (tmp_path / "results").exists()


@pytest.mark.workflow
def test_a_run_that_cannot_fit_is_refused_but_its_data_can_be_fetched(tmp_path):
    """A login node fetches for compute nodes that have more memory."""
    project = Project(tmp_path)
    project.configure(SEMI | {"model": "resnet18", "image_size": 512})
    project.environment["SLURM_MEM_PER_NODE"] = "2000"
    assert "this machine has 2.0 GB" in project.run(fails=True).splitlines()[-1]
    project.fedrepro("fetch", "study.yaml")
    assert any(project.cache.glob("data/*/record.json"))
