"""Runs a whole configuration from Python, by the very command that a terminal would start."""

import signal
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from fedrepro.api.results import Results, load_results
from fedrepro.config.studies import load_config
from fedrepro.errors import InputError
from fedrepro.notebook.config_file import write_dict
from fedrepro.paths import config_file
from fedrepro.plugins.loading import is_running_users_code

ERROR = "error: "


def run(
    config: str | Path | Mapping[str, Any], *, cores: int | None = None, slurm: bool = False
) -> Results:
    """Run a scale, a file or a dict as `fedrepro run` does, and return its results."""
    if is_running_users_code():  # each run would start another, without end
        raise InputError(
            "A file that the configuration names calls `fedrepro.run`. "
            'Put that call under `if __name__ == "__main__":`.'
        )
    loaded = write_dict(config) if isinstance(config, Mapping) else load_config(config_file(config))
    command = [sys.executable, "-P", "-m", "fedrepro", "run", str(loaded.path)]
    if cores is not None:
        command += ["--cores", str(cores)]
    if slurm:
        command.append("--slurm")
    exit_code, lines = follow(command)
    if exit_code:
        raise InputError(cause_in(lines))
    return load_results(loaded.folder)


def follow(command: list[str]) -> tuple[int, list[str]]:
    """Run a command, and return its exit code and its lines.

    The lines are also printed as they come, since a notebook shows only what Python prints.
    """
    lines = []
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as process:
        assert process.stdout
        try:
            for line in process.stdout:
                print(line, end="", flush=True)
                lines.append(line)
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)  # its jobs then save their checkpoints
            print(process.communicate()[0], end="", flush=True)
            raise
    return process.returncode, lines


def cause_in(lines: list[str]) -> str:
    """Return why the command failed: all from its first error on, or else its last line."""
    for position, line in enumerate(lines):
        if line.startswith(ERROR):
            return "".join(lines[position:]).removeprefix(ERROR).strip()
    return lines[-1].strip() if lines else ""
