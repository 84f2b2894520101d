"""The set-up script in a small checkout, with stand-ins for venv and pip. CI uses the real ones."""

import os
import re
import runpy
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import packaging
import pytest
from packaging.requirements import Requirement
from project import ROOT

PROJECT = """
[project]
dependencies = ["packaging"]
optional-dependencies = {test = ["made-up>=2"]}
"""
VENV = """
import pathlib, sys
venv = pathlib.Path(sys.argv[1])
(venv / "bin").mkdir(parents=True)
(venv / "bin" / "python").symlink_to(sys.executable)
(venv / "pyvenv.cfg").write_text(f"home = {pathlib.Path(sys.executable).parent}")
"""
PIP = """
import os, pathlib, sys, sysconfig
print("Collecting", pathlib.Path(sys.argv[sys.argv.index("--constraint") + 1]).read_text().split())
for name in ["packaging", "made_up"] if sys.argv[-1] == ".[test]" else ["packaging"]:
    info = pathlib.Path(sysconfig.get_path("purelib"), f"{name}-2.dist-info")
    info.mkdir(parents=True, exist_ok=True)
    (info / "METADATA").write_text("Version: 2")
sys.exit("PIP_BREAKS" in os.environ)
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    root, modules = tmp_path.resolve() / "a space", tmp_path / "modules"
    (root / "tools").mkdir(parents=True)
    shutil.copy(ROOT / "tools" / "environment.py", root / "tools")
    (root / "pyproject.toml").write_text(PROJECT)
    (root / "constraints.txt").write_text("made-up==2\ntorch==3\nnvidia-cublas==4\n")
    modules.mkdir()
    for name, text in {"venv": VENV, "pip": PIP, "ensurepip": ""}.items():
        (modules / f"{name}.py").write_text(text)
    (modules / "packaging").symlink_to(Path(packaging.__file__).parent)
    monkeypatch.setenv("PYTHONPATH", str(modules))
    return root


def set_up(root, extras=("test",), **variables):
    command = [sys.executable, root / "tools" / "environment.py", *extras]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_it_says_the_size_starts_again_after_an_interruption_and_installs_once(root):
    failed = set_up(root, PIP_BREAKS="1")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "GB" in failed.stderr and "pip failed" in failed.stderr
    (root / ".venv" / "half-unpacked").touch()
    assert set_up(root).stdout == f"{root}/.venv/bin/python\n"
    assert not (root / ".venv" / "half-unpacked").exists()
    again = set_up(root)
    assert (again.returncode, again.stdout, again.stderr) == (0, f"{root}/.venv/bin/python\n", "")


def test_a_moved_environment_is_made_again(root):
    set_up(root)
    (root / ".venv" / "stale").touch()
    moved = root.rename(root.with_name("moved"))
    assert set_up(moved).stdout == f"{moved}/.venv/bin/python\n"
    assert not (moved / ".venv" / "stale").exists()


def test_a_venv_that_the_user_made_is_added_to_and_never_deleted(root):
    subprocess.run([Path(sys.executable).resolve(), "-m", "venv", root / ".venv"], check=True)
    (root / ".venv" / "mine").touch()
    assert "pip failed" in set_up(root, PIP_BREAKS="1").stderr
    shutil.rmtree(root / ".venv" / "lib")
    assert set_up(root).stdout == f"{root}/.venv/bin/python\n"
    assert any(root.glob(".venv/**/made_up-2.dist-info"))
    assert (root / ".venv" / "mine").exists()


def test_the_pins_are_installed_again_when_they_change(root):
    assert "['made-up==2', 'torch==3', 'nvidia-cublas==4']" in set_up(root).stderr
    (root / "constraints.txt").write_text("torch==4")
    assert "['torch==4']" in set_up(root).stderr


def test_a_torch_that_the_user_brought_is_not_pinned(root):
    subprocess.run([Path(sys.executable).resolve(), "-m", "venv", root / ".venv"], check=True)
    (root / ".venv/lib/python3/site-packages/torch-2.9.0+cpu.dist-info").mkdir(parents=True)
    assert "['made-up==2']" in set_up(root).stderr


def test_the_pins_are_exact_name_no_address_and_are_those_of_the_rules():
    pins = (ROOT / "constraints.txt").read_text().splitlines()[1:]
    assert all(re.fullmatch(r"[\w.-]+==[\w.]+", pin) for pin in pins)
    tool = runpy.run_path(f"{ROOT}/tools/pin_versions.py")
    assert (ROOT / "workflow/envs/fedrepro.yaml").read_text() == tool["conda_file"](pins)
    versions = {tool["name_of"](pin): pin.partition("==")[2] for pin in pins}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    for each in map(Requirement, project["dependencies"] + extras["test"] + extras["lint"]):
        assert versions[each.name] in each.specifier


def test_an_active_environment_with_the_dependencies_is_used(root):
    assert set_up(root, extras=()).stdout == f"{sys.executable}\n"
    assert not (root / ".venv").exists()


def pretending(**answers):
    lines = [f"platform.{name} = lambda: {answer!r}" for name, answer in answers.items()]
    return "; ".join(["import platform", *lines])


def mac(release, machine):
    return pretending(system="Darwin", machine=machine, mac_ver=(release, (), machine))


@pytest.mark.parametrize("system", [mac("14.0", "arm64"), mac("26.1", "arm64")])
def test_a_recent_mac_is_set_up(root, system):
    (root.parent / "modules" / "sitecustomize.py").write_text(system)
    assert set_up(root).stdout == f"{root}/.venv/bin/python\n"


@pytest.mark.parametrize(
    ("fault", "remedy"),
    [
        ("sys.version_info = (3, 9, 0)", "PYTHON=python3.11"),
        ("sys.version_info = (3, 14, 0)", "This is Python 3.14. Name another"),
        ("sys.version_info = (3, 15, 0)", "built for Python 3.11 to 3.13"),
        (mac("13.6", "arm64"), "This is macOS 13.6 on arm64"),
        (mac("15.1", "x86_64"), "This is macOS 15.1 on x86_64"),
        (pretending(system="Linux", libc_ver=("glibc", "2.17")), "with glibc 2.17"),
        (pretending(system="Linux", libc_ver=("", "")), "Linux with glibc 2.28 or newer"),
        ("sys.modules['ensurepip'] = None", "apt install python3-venv"),
    ],
)
def test_a_machine_that_cannot_be_set_up_gets_a_remedy_before_any_download(root, fault, remedy):
    (root.parent / "modules" / "sitecustomize.py").write_text(f"import sys; {fault}")
    refused = set_up(root)
    assert (refused.returncode, refused.stdout) == (1, "")
    assert remedy in refused.stderr
    assert not (root / ".venv").exists()
