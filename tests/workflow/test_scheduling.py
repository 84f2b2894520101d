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
