"""`fedrepro run` and `fedrepro fetch`: Snakemake, with flags added and the outcome explained."""

import logging
import os
import signal
import socket
import sys
import time
from pathlib import Path
from typing import Any

import psutil
import snakemake.cli
import snakemake.logging

from fedrepro.plan.bundle import ROOT
from fedrepro.plan.config import Config
from fedrepro.plan.job import Job
from fedrepro.plan.machine import gpus
from fedrepro.steps.present import STAGES, present
from fedrepro.store import CACHE, TRAINING, Artifact

CHATTER = (
    *("Select jobs", "Execute ", "Finished jobid", "Touching output", "Provided resources"),
    *("Rules claiming", "Using shell", "Assuming unrestricted", "RuleException:\nCalledProcess"),
)


def flags(config: Config, overrides: dict[str, Any], slurm: bool) -> list[str]:
    words = ["--snakefile", str(ROOT / "Snakefile"), "--configfile", str(config.path)]
    if overrides:
        words += ["--config", *(f"{key}={value}" for key, value in overrides.items())]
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


def checkpoints() -> dict[Path, int]:
    """When each unfinished job last saved."""
    found = (path for path in CACHE.glob("*/*/checkpoint.pt") if not Artifact(path.parent).complete)
    return {path: path.stat().st_mtime_ns for path in found}


def failures(since: float) -> list[str]:
    """One message for each distinct cause."""
    causes: dict[str, list[Artifact]] = {}
    for path in sorted(CACHE.glob("*/*/failure.txt")):
        if path.stat().st_mtime >= since:
            causes.setdefault(path.read_text("utf-8"), []).append(Artifact(path.parent))
    return [
        f"error: {Job.read(first).title}{f' (and {len(rest)} more)' if rest else ''}: {cause}"
        + (f"\n  The log is {first.log}" if first.log.exists() else "")
        for cause, (first, *rest) in causes.items()
    ]


def has_trained(since: float) -> bool:
    logs = (log for kind in TRAINING for log in CACHE.glob(f"{kind}/*/log.txt"))
    return any(log.stat().st_mtime >= since for log in logs)


def launch(config: Config, arguments: list[str], slurm: bool, presents: bool) -> None:
    started, saved = time.time() - 0.02, checkpoints()  # file times lag the clock by a tick
    code, interrupted = snakemake_ends(arguments)
    if interrupted:
        sys.exit("Stopped. The same command carries on from here.")
    if code and slurm and checkpoints().items() - saved.items():
        print("Unfinished runs have advanced, so they are submitted again.", flush=True)
        os.execv(sys.executable, [sys.executable, "-m", "fedrepro", *sys.argv[1:]])
    problems = failures(started) if code else []
    if presents and code and has_trained(started):
        rebuild(config.folder)
    elif presents and not code and any(config.folder.glob(".collected-*")):
        show(config.folder)
    if code:
        sys.exit("\n".join(problems) or code)


def rebuild(folder: Path) -> None:
    for stage in STAGES:
        present(stage, folder)
    show(folder)


def show(folder: Path) -> None:
    from fedrepro.analysis.summary import summary  # pandas is slow to import

    print(f"\n{summary(folder)}\n\nThe report is {folder / 'report.html'}", flush=True)
