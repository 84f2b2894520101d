import os
import re
import site
import subprocess
import sys
import venv
from pathlib import Path

import pandas as pd
import pytest
from project import ROOT, trainings


@pytest.mark.wheel
def test_the_tutorial_works_word_for_word_from_the_installed_wheel(tmp_path):
    def call(*command):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        clean["PATH"] = f"{environment / 'bin'}:{clean['PATH']}"
        done = subprocess.run(command, cwd=work, env=clean, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    work, environment = tmp_path / "empty folder", tmp_path / "environment"
    work.mkdir()
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    venv.create(environment)
    [wheel], [packages] = tmp_path.glob("*.whl"), environment.glob("lib/*/site-packages")
    python = environment / "bin" / "python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel)
    # A path in a .pth file lends this environment's packages, but not its editable checkout.
    (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    imported = call("python", "-c", "import fedrepro; print(fedrepro.__file__)")
    assert Path(imported).is_relative_to(packages)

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
