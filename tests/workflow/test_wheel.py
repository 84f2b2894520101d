import json
import os
import re
import shutil
import site
import subprocess
import sys
import venv
from functools import partial
from pathlib import Path

import pandas as pd
import pytest
from boards import as_tabled, as_written
from project import ROOT, trainings

pytestmark = pytest.mark.wheel


def call_in(environment, folder, *command, fails=False):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    clean["PATH"] = f"{environment / 'bin'}:{clean['PATH']}"
    done = subprocess.run(command, cwd=folder, env=clean, capture_output=True, text=True)
    assert bool(done.returncode) == fails, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """A virtual environment in which the wheel is installed."""
    folder = tmp_path_factory.mktemp("wheel")
    environment = folder / "environment"
    call = partial(call_in, environment, folder)
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", folder, ROOT)
    venv.create(environment)
    [wheel], [packages] = folder.glob("*.whl"), environment.glob("lib/*/site-packages")
    python = environment / "bin" / "python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # A path in a .pth file lends this environment's packages, but not its editable checkout.
    (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    imported = call("python", "-c", "import fedrepro; print(fedrepro.__file__)")
    assert Path(imported).is_relative_to(packages)
    return environment


def test_the_tutorial_works_word_for_word_from_the_installed_wheel(environment, tmp_path):
    work = tmp_path / "empty folder"
    work.mkdir()
    call = partial(call_in, environment, work)
    outputs, tutorial = [], (ROOT / "docs" / "tutorial.md").read_text("utf-8")
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", tutorial, re.M | re.S):
        if language == "sh":
            outputs.append(call("sh", "-ec", block))
        elif file := re.match(r"# (\S+)\n", block):
            (work / file[1]).write_text(block, "utf-8")
    _, first, second, _, printed = outputs
    assert "0 of 6 runs cached" in first
    assert "6 of 9 runs cached" in second
    assert trainings(second) == [("Highest loss", seed) for seed in "123"]
    assert "Confident, threshold=0.95" in printed
    for name, runs in ("study", 9), ("few-labels", 4):
        assert (
            list(pd.read_csv(work / "results" / name / "runs.csv")["status"]) == ["finished"] * runs
        )
    assert "runs cached" in call("fedrepro", "plan")


def test_the_notebook_gives_an_artifact_that_verifies_in_an_empty_folder(environment, tmp_path):
    author, reviewer = tmp_path / "the author", tmp_path / "the reviewer"
    author.mkdir()
    notebook = Path(shutil.copy(ROOT / "examples" / "top_k.ipynb", author))
    jupyter_execute = ("python", "-c", "from nbclient.cli import main; main()")
    call_in(environment, author, *jupyter_execute, "--inplace", notebook)
    cells = json.loads(notebook.read_text("utf-8"))["cells"]
    outputs = [output for cell in cells for output in cell.get("outputs", [])]
    printed = "".join(line for output in outputs for line in output.get("text", []))
    assert f"profile {environment}" in printed
    assert len(trainings(printed)) == 12
    [shown] = [output for output in outputs if "against FedAvg" in str(output.get("data"))]
    assert "".join(shown["data"]["text/html"]).count("<th>Verdict</th>") == 2
    results = author / "results" / "top-k"
    assert as_written(results) == as_tabled(pd.read_csv(results / "rounds.csv"))

    artifact = shutil.copytree(author / "results" / "published" / "top-k", reviewer / "top-k")
    shutil.rmtree(author)
    assert {path.name for path in (artifact / "code").iterdir()} == {"TopK.py", "config.yaml"}
    instructions = "".join(cells[-1]["source"])
    blocks = dict(re.findall(r"^```(\w+)\n(.*?)^```", instructions, re.M | re.S))
    (artifact / "code" / "data.py").write_text(blocks["python"])
    call = partial(call_in, environment, reviewer)
    assert "not checked" in call("fedrepro", "verify", "top-k", fails=True)
    assert call("sh", "-ec", blocks["sh"]).endswith("\n2 identical\n")
