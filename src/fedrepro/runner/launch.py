"""`fedrepro run` and `fedrepro fetch`: Snakemake, with flags added and the outcome explained."""

import json
import os
import signal
import subprocess
import sys
from contextlib import chdir, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil

from fedrepro.analysis.ledger import SUMMARY, Ledger
from fedrepro.config.studies import Config
from fedrepro.files import optional
from fedrepro.hangup import outlive_the_terminal
from fedrepro.jobs.gpus import gpus
from fedrepro.paths import ROOT
from fedrepro.runner import machine
from fedrepro.runner.outcomes import OUTCOMES, Outcomes
from fedrepro.runner.resources import SLURM_PROFILE

QUIET = ("--quiet", "rules", "host", "reason")


def flags(config: Config, overrides: dict[str, Any], slurm: bool) -> list[str]:
    words = ["--snakefile", str(ROOT / "Snakefile"), "--configfile", str(config.path)]
    if overrides:
        # Quoted, or Snakemake would read the name 1.10 as a number.
        quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in overrides.items()}
        words += ["--config", *(f"{key}={value}" for key, value in quoted.items())]
    if slurm:
        words += ["--profile", str(SLURM_PROFILE)]
    else:
        limits, seats = [f"mem_mb={machine.memory_mb()}"], config.settings.runs_per_gpu
        limits += [f"gpu_seats={len(cards) * seats}"] if (cards := gpus()) else []
        words += ["--cores", str(machine.cores()), "--resources", *limits]
    return [*words, *QUIET]


def launch(arguments: list[str], slurm: bool) -> None:
    start = Path.cwd()
    while True:
        code, outcomes = snakemake(arguments)
        if not outcomes.directory:  # it ran nothing, and has said why
            sys.exit(code)
        with chdir(outcomes.directory):
            if not (code and slurm and (outcomes.has_advanced() or outcomes.has_freed_a_job())):
                return conclude(code, outcomes, start)
        print("Some unfinished jobs can go on, so they are submitted again.", flush=True)


def snakemake(arguments: list[str]) -> tuple[int, Outcomes]:
    outlive_the_terminal()
    signals: list[int] = []
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "outcomes.json")
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "fedrepro.runner.child", str(os.getpid()), *arguments],
            env=os.environ | {OUTCOMES: str(path)},
        )
        earlier = {
            number: signal.signal(number, lambda number, _: signals.append(number))
            for number in (signal.SIGINT, signal.SIGTERM)
        }
        while child.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                if signals:
                    stop(psutil.Process(child.pid))
                child.wait(0.25)
        for number, handler in earlier.items():
            signal.signal(number, handler)
        outcomes = Outcomes(**optional(path))
        if signals:
            with chdir(outcomes.directory or "."):
                others = outcomes.left_at_work()
            sys.exit("\n".join(["Stopped. The same command carries on from here.", *others]))
        if child.returncode < 0:
            sys.exit(f"error: Snakemake ended on {signal.Signals(-child.returncode).name}.")
        return child.returncode, outcomes


def stop(child: psutil.Process) -> None:
    """Snakemake cancels the jobs that it has submitted, but only waits for local ones."""
    child.send_signal(signal.SIGINT)
    for process in child.children(recursive=True):
        if any(word.startswith("fedrepro.steps.") for word in process.cmdline()):
            process.terminate()


def conclude(code: int, outcomes: Outcomes, start: Path) -> None:
    folder = Path(outcomes.report)
    if code:
        outcomes.mark_killed()
        if outcomes.report and outcomes.has_trained():
            rebuild(folder, start)
        sys.exit("\n".join(outcomes.failures()) or "error: a step failed, for the reason above.")
    if outcomes.report and Ledger(folder).has("report"):
        show(folder, start)


def rebuild(folder: Path, start: Path) -> None:
    from fedrepro.steps.present import bring_up_to_date  # pandas is slow to import

    bring_up_to_date(folder)
    show(folder, start)


def show(folder: Path, start: Path) -> None:
    """`start` is where the command was typed."""
    summary = (folder / SUMMARY).read_text("utf-8")
    page = folder / "report.html"
    if start != Path.cwd():
        page = page.absolute()
    print(f"\n{summary}\n\nThe report is {page}", flush=True)
