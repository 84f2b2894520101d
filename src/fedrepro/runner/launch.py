"""`fedrepro run` and `fedrepro fetch`: Snakemake, with flags added and the outcome explained."""

import json
import logging
import os
import signal
import socket
import sys
from pathlib import Path
from typing import Any

import psutil
import snakemake.cli
import snakemake.logging

from fedrepro.config.studies import Config
from fedrepro.jobs.gpus import gpus
from fedrepro.paths import ROOT
from fedrepro.runner.driver import Driver
from fedrepro.steps.present import STAGES, present

CHATTER = (
    *("Select jobs", "Execute ", "Finished jobid", "Touching output", "Provided resources"),
    *("Rules claiming", "Using shell", "Assuming unrestricted", "RuleException:\nCalledProcess"),
    *("Exiting because a job", "WorkflowError:\nAt least one job"),
)


def flags(config: Config, overrides: dict[str, Any], slurm: bool) -> list[str]:
    words = ["--snakefile", str(ROOT / "Snakefile"), "--configfile", str(config.path)]
    if overrides:
        # Quoted, or Snakemake would read the name 1.10 as a number.
        quoted = {key: json.dumps(value, ensure_ascii=False) for key, value in overrides.items()}
        words += ["--config", *(f"{key}={value}" for key, value in quoted.items())]
    if slurm:
        words += ["--profile", str(ROOT / "workflow/profiles/slurm")]
    else:
        limits = [f"mem_mb={psutil.virtual_memory().total // 2**20}"]
        limits += [f"cards={len(cards)}"] if (cards := gpus()) else []
        words += ["--cores", "all", "--resources", *limits]
    return [*words, "--quiet", "rules", "host", "reason"]


def is_news(record: logging.LogRecord) -> bool:
    """Each step says what it did and why it failed, so Snakemake's account of that is left out."""
    return not str(record.msg).startswith(CHATTER)


def snakemake_ends(arguments: list[str]) -> tuple[int, bool]:
    """Run Snakemake in this process. Returns its exit code, and whether a signal came."""
    snakemake.logging.logger.addFilter(is_news)
    listener, bell = socket.socketpair()
    bell.setblocking(False)
    signal.set_wakeup_fd(bell.fileno())  # Snakemake installs handlers of its own
    try:
        snakemake.cli.main(arguments)
    except SystemExit as exit:
        if isinstance(exit.code, str):
            raise
        code = exit.code or 0
    signal.set_wakeup_fd(-1)
    bell.close()
    with listener:
        return code, bool(set(listener.recv(1000)) & {signal.SIGINT, signal.SIGTERM})


def launch(config: Config, arguments: list[str], slurm: bool, presents: bool) -> None:
    code, interrupted = snakemake_ends(arguments)
    if interrupted:
        sys.exit("Stopped. The same command carries on from here.")
    if not code:
        if presents and any(config.folder.glob(".collected-*")):
            show(config.folder)
        return
    if not (outcomes := Driver.outcomes):  # Snakemake refused to start, and has said why
        sys.exit(code)
    if slurm and outcomes.has_advanced():
        print("Unfinished runs have advanced, so they are submitted again.", flush=True)
        os.execv(sys.executable, [sys.executable, "-P", "-m", "fedrepro", *sys.argv[1:]])
    outcomes.mark_killed()
    if presents and outcomes.tried():
        rebuild(config.folder)
    sys.exit("\n".join(outcomes.failures()) or "error: a step failed, for the reason above.")


def rebuild(folder: Path) -> None:
    for stage in STAGES:
        present(stage, folder)
    show(folder)


def show(folder: Path) -> None:
    from fedrepro.analysis.terminal import summary  # pandas is slow to import

    print(f"\n{summary(folder)}\n\nThe report is {folder / 'report.html'}", flush=True)
