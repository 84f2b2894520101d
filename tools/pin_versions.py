"""Pins the versions that this Python has, for ./reproduce, CI and `snakemake --sdm conda`.

Run it in an environment that has the extras `test` and `lint`, once the tests have passed there.
"""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PINS = """\
# The versions that ./reproduce and CI install. tools/pin_versions.py writes this file.
"""
CONDA = """\
# What the rules run in under `--sdm conda`. tools/pin_versions.py writes this file.
# It lacks fedrepro itself, as each job is handed the code that planned it.
channels: [conda-forge]
dependencies:
  - python=3.11
  - pip
  - pip:
"""


def name_of(requirement: str) -> str:
    """Return the package that a requirement names, in its normal spelling."""
    return re.split(r"[\[<>=]", requirement)[0].lower().replace("_", "-")


def conda_file(pins: list[str]) -> str:
    """Return the text of an environment that has just the pins which jobs need."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    needed = {name_of(line) for line in project["dependencies"] if "snakemake" not in line}
    lines = [f"      - {pin}\n" for pin in pins if name_of(pin) in needed]
    return CONDA + "".join(lines)


if __name__ == "__main__":
    listing = [sys.executable, "-m", "pip", "list", "--format=freeze", "--exclude-editable"]
    lines = subprocess.check_output([*listing, "--exclude=pip"], text=True).split()
    pins = [line.partition("+")[0] for line in lines]  # any build of that version
    (ROOT / "constraints.txt").write_text(PINS + "".join(f"{pin}\n" for pin in pins), "utf-8")
    (ROOT / "workflow/envs/fedrepro.yaml").write_text(conda_file(pins), "utf-8")
