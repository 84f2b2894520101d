"""These rows time whole commands, on all cores, each in a folder with no cache."""

import os
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import mkdtemp

import ours

from fedrepro.runner import machine

PUBLISHED = str(Path(__file__).resolve().parents[1] / "results" / "published")
JOINT = "all-published", "--reuse", PUBLISHED


def measured(*arguments: str) -> str:
    """Run a command of fedrepro's, and describe its time and memory."""
    usage = ours.measure_python("-m", "fedrepro", *arguments)
    return f"{usage.seconds:.1f} s, and {usage.megabytes:.0f} MB in its largest process"


def empty_folder() -> chdir[str]:
    return chdir(mkdtemp(dir="."))


def commands(_: int) -> Iterator[tuple[str, str]]:
    with empty_folder():
        yield f"`run demo`, on {machine.cores()} cores", measured("run", "demo")
        yield "The same with nothing to do", measured("run", "demo")
    with empty_folder():
        yield "`plan all-published`, with `--reuse`", measured("plan", *JOINT)
    with empty_folder():
        yield "The joint report", measured("report", *JOINT)
        yield "The same with nothing changed", measured("report", *JOINT)


def verify(_: int) -> Iterator[tuple[str, str]]:
    data = ["--data-dir", os.environ["DATA_DIR"]] if "DATA_DIR" in os.environ else []
    with empty_folder():
        yield "`verify results/published`", measured("verify", PUBLISHED, *data)
