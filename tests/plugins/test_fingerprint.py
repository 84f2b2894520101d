import json
import subprocess
import sys

import pytest
from project import SELECTION, SEMI

from fedrepro.api.training import make
from fedrepro.plugins.fingerprint import EXEMPT, Fingerprinter

SOURCE = '''"""A module."""
import helper
from fedrepro import class_thresholds

def score(x, scale=1.0):
    """Its docstring."""
    return {**x, "a": [scale, None]}
'''
LOADED = """
import json, runpy, sys
runpy.run_module("fedrepro.steps.train", run_name="__main__")
ours = [module.__file__ for name, module in sys.modules.items() if name.startswith("fedrepro")]
print(json.dumps([file[file.rindex("fedrepro/"):] for file in ours]))
"""


def fingerprint(folder, source, helper="LIMIT = 1"):
    (folder / "mine.py").write_text(source)
    (folder / "helper.py").write_text(helper)
    return Fingerprinter()([folder / "mine.py"])


def test_it_follows_files_beside_a_users_and_public_names(tmp_path):
    before = fingerprint(tmp_path, SOURCE)
    assert before.keys() == {
        *("mine.py", "helper.py"),
        *("fedrepro/semisupervised/__init__.py", "fedrepro/semisupervised/thresholds.py"),
    }
    assert fingerprint(tmp_path, SOURCE, "LIMIT = 2")["helper.py"] != before["helper.py"]


@pytest.mark.parametrize(
    ("old", "new", "same"),
    [
        ("Its docstring.", "Another.", True),
        ('"""A module."""', "# a comment", True),
        ('{**x, "a": [scale, None]}', "{\n**x,\n'a':[(scale),None,],\n}", True),
        ("1.0", "1", False),
        ('"a"', '"b"', False),
        ("[scale, None]", "[None, scale]", False),
        ("[scale, None]", "(scale, None)", False),
    ],
)
def test_it_sees_logic_but_not_comments_or_layout(tmp_path, old, new, same):
    assert (
        fingerprint(tmp_path, SOURCE) == fingerprint(tmp_path, SOURCE.replace(old, new))
    ) == same


@pytest.mark.parametrize(
    "study", [SELECTION | {"methods": ["fedcor"]}, SEMI], ids=["fedcor", "cbafed"]
)
def test_a_run_loads_no_module_that_its_fingerprint_misses(plan, study):
    *inputs, run = plan(study).unfinished()
    for job in inputs:
        make(job)
    run.freeze()
    output = subprocess.check_output([sys.executable, "-c", LOADED, run.artifact.folder], text=True)
    loaded = set(json.loads(output.splitlines()[-1]))
    data = inputs[0]  # whose signature is a part of the run's
    missed = loaded - run.files.keys() - data.files.keys() - {"fedrepro/__init__.py"}
    assert {name for name in missed if not name.replace("/", ".").startswith(EXEMPT)} == set()
    assert "fedrepro/engine/loop.py" in loaded
    assert (
        not {"fedrepro/selection/powd.py", "fedrepro/semisupervised/rscfed.py"} & run.files.keys()
    )
