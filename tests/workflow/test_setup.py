"""The set-up script, with a stand-in for pip. CI runs it for real."""

import importlib.util
import subprocess
import sys

import pytest
from project import ROOT


@pytest.fixture
def script(tmp_path, monkeypatch):
    spec = importlib.util.spec_from_file_location("environment", ROOT / "tools" / "environment.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    venv = tmp_path / "a space" / ".venv"
    module.ROOT, module.VENV = venv.parent, venv
    module.PYTHON, module.MARK = venv / "bin" / "python", venv / "made-for"
    module.calls, module.failing = [], None

    def run(command, **_):
        module.calls.append(step := "check" if "--check" in command else command[2])
        if step == "venv":
            module.PYTHON.parent.mkdir(parents=True)
            module.PYTHON.touch()
        return subprocess.CompletedProcess(command, int(step == module.failing))

    monkeypatch.setattr(subprocess, "run", run)
    monkeypatch.setattr(sys, "argv", ["environment.py"])
    module.satisfied = lambda extras: False
    return module


def test_it_says_the_size_installs_once_and_starts_again_after_an_interruption(script, capsys):
    script.failing = "pip"
    with pytest.raises(SystemExit, match="pip failed"):
        script.main()
    assert "GB" in capsys.readouterr().err
    script.failing = None
    script.main()
    script.main()
    assert script.calls == ["venv", "pip", "venv", "pip", "check"]


def test_a_moved_environment_is_made_again(script):
    script.main()
    script.MARK.write_text("/where/it/was")
    script.main()
    assert script.calls == ["venv", "pip", "venv", "pip"]


def test_a_venv_that_the_user_made_is_added_to_and_never_deleted(script):
    script.PYTHON.parent.mkdir(parents=True)
    script.PYTHON.touch()
    script.failing = "check"
    script.main()
    script.main()
    assert script.calls == ["check", "pip", "check", "pip"]


def test_an_active_environment_with_the_dependencies_is_used(script, capsys):
    script.satisfied = lambda extras: True
    script.main()
    assert (capsys.readouterr().out.strip(), script.calls) == (sys.executable, [])


def test_an_old_python_and_a_missing_venv_module_each_get_a_remedy(script, monkeypatch):
    script.find_spec = lambda name: None
    with pytest.raises(SystemExit, match="apt install python3-venv"):
        script.main()
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match=r"PYTHON=python3\.11"):
        patch.setattr(sys, "version_info", (3, 9, 0))
        script.main()
