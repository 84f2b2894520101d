import os
import site
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml
from project import ROOT, SELECTION


@pytest.mark.wheel
def test_the_installed_wheel_does_the_main_job_in_an_empty_folder(tmp_path):
    def call(*command):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        done = subprocess.run(command, cwd=work, env=clean, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    work, environment = tmp_path / "empty folder", tmp_path / "environment"
    work.mkdir()
    call(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    venv.create(environment, with_pip=True)
    [wheel], python = tmp_path.glob("*.whl"), environment / "bin" / "python"
    call(python, "-m", "pip", "install", "--no-deps", wheel)
    # A path in a .pth file lends this environment's packages, but not its editable checkout.
    [packages] = environment.glob("lib/*/site-packages")
    (packages / "lent.pth").write_text("\n".join(site.getsitepackages()))
    assert Path(call(python, "-c", "import fedrepro; print(fedrepro.__file__)")).is_relative_to(
        packages
    )

    fedrepro = environment / "bin" / "fedrepro"
    call(fedrepro, "init")
    assert "0 of 6 runs cached" in call(fedrepro, "plan", "study.yaml")
    assert "runs cached" in call(fedrepro, "plan")
    (work / "mine.yaml").write_text(yaml.safe_dump({"studies": [SELECTION]}))
    assert "The report is results/mine/report.html" in call(fedrepro, "run", "mine.yaml")
    assert "Pow-d" in (work / "results" / "mine" / "report.html").read_text()
