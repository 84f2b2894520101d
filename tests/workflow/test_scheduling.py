import re

import pytest
from project import SELECTION, UNDRAWN, Project


@pytest.mark.workflow
def test_the_scheduler_wakes_only_when_a_job_ends(tmp_path):
    project = Project(tmp_path)
    project.copy_code()
    project.configure(SELECTION | {"methods": ["random", "powd"]})
    options = ("-c1", "--verbose", "--configfile", "study.yaml", *UNDRAWN)
    output = project.python("snakemake", *options)
    steps = int(re.search(r"of (\d+) steps", output)[1])
    assert 0 < output.count("Ready jobs:") <= steps + 1


@pytest.mark.workflow
def test_the_longest_run_starts_first(tmp_path):
    project = Project(tmp_path)
    methods = [{"method": "random", "label": f"For {n}", "rounds": n} for n in (4, 16, 2, 8)]
    project.configure(SELECTION | {"methods": methods})
    output = project.run("--cores", "1", *UNDRAWN)
    assert re.findall(r"For (\d+), seed 1: finished", output) == ["16", "8", "4", "2"]
