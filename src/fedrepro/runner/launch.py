"""`fedrepro run` and `fedrepro fetch` start Snakemake, add its options, and explain the outcome."""

import json
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

import psutil

from fedrepro.analysis.ledger import SUMMARY, Ledger
from fedrepro.config.studies import Config
from fedrepro.errors import InputError
from fedrepro.files import read_optional_json
from fedrepro.hangup import outlive_the_terminal
from fedrepro.jobs.gpus import gpus
from fedrepro.paths import ROOT
from fedrepro.runner import machine
from fedrepro.runner.outcomes import OUTCOMES_VARIABLE, Outcomes
from fedrepro.runner.resources import SLURM_PROFILE

QUIET = ("--quiet", "rules", "host", "reason")


def snakemake_options(config: Config, overrides: dict[str, Any], slurm: bool) -> list[str]:
    """Return the options with which Snakemake runs this configuration."""
    options = ["--snakefile", str(ROOT / "Snakefile"), "--configfile", str(config.path)]
    if overrides:
        options.append("--config")
        for key, value in overrides.items():
            # It is quoted, or Snakemake would read the name 1.10 as a number.
            options.append(f"{key}={json.dumps(value, ensure_ascii=False)}")
    if slurm:
        options += ["--profile", str(SLURM_PROFILE)]
    else:
        options += local_limits(config)
    return [*options, *QUIET]


def local_limits(config: Config) -> list[str]:
    """Return the options that keep Snakemake within this machine's cores, memory and GPUs."""
    options = ["--cores", str(machine.cores()), "--resources", f"mem_mb={machine.memory_mb()}"]
    gpu_count = len(gpus())
    if gpu_count:
        options.append(f"gpu_seats={gpu_count * config.settings.runs_per_gpu}")
    return options


def launch(arguments: list[str], slurm: bool) -> None:
    """Run Snakemake and explain how it ended. On Slurm, start it again while that helps."""
    typed_in = Path.cwd()
    while True:
        exit_code, outcomes = run_snakemake(arguments)
        if not outcomes.directory:  # it ran nothing, and has said why
            sys.exit(exit_code)
        with chdir(outcomes.directory):
            if exit_code == 0:
                conclude_success(outcomes, typed_in)
                return
            can_go_on = slurm and (outcomes.has_advanced() or outcomes.has_freed_a_job())
            if not can_go_on:
                conclude_failure(outcomes, typed_in)
        print("Some unfinished jobs can go on, so they are submitted again.", flush=True)


def run_snakemake(arguments: list[str]) -> tuple[int, Outcomes]:
    """Run Snakemake once, and return its exit code and the outcomes. Exit if a signal ends it."""
    outlive_the_terminal()
    with TemporaryDirectory() as scratch:
        path = Path(scratch, "outcomes.json")
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", "fedrepro.runner.child", str(os.getpid()), *arguments],
            env=os.environ | {OUTCOMES_VARIABLE: str(path)},
        )
        was_stopped = wait_or_stop(child)
        outcomes = Outcomes(**read_optional_json(path))
    if was_stopped:
        with chdir(outcomes.directory or "."):
            conclude_stop(outcomes)
    if child.returncode < 0:
        sys.exit(f"error: Snakemake ended on {signal.Signals(-child.returncode).name}.")
    return child.returncode, outcomes


def wait_or_stop(child: subprocess.Popen[bytes]) -> bool:
    """Wait for Snakemake to end, and stop it if we are told to stop. Say whether we were."""
    with catching_stop_signals() as signals:
        while child.poll() is None:
            with suppress(psutil.Error, subprocess.TimeoutExpired):
                if signals:
                    stop(psutil.Process(child.pid))
                child.wait(0.25)
    return bool(signals)


@contextmanager
def catching_stop_signals() -> Iterator[list[int]]:
    """Yield a list, to which SIGINT and SIGTERM are added where they would have ended us."""
    caught: list[int] = []
    handlers_before = {}
    for number in (signal.SIGINT, signal.SIGTERM):
        handlers_before[number] = signal.signal(number, lambda number, _: caught.append(number))
    try:
        yield caught
    finally:
        for number, handler in handlers_before.items():
            signal.signal(number, handler)


def stop(child: psutil.Process) -> None:
    """Stop Snakemake and its local jobs. By itself, it cancels only those that it has submitted."""
    child.send_signal(signal.SIGINT)
    for process in child.children(recursive=True):
        if any(word.startswith("fedrepro.steps.") for word in process.cmdline()):
            process.terminate()


def conclude_success(outcomes: Outcomes, typed_in: Path) -> None:
    """Print the report's summary. A command that stopped short of that still seals its runs."""
    folder = Path(outcomes.results_folder)
    if outcomes.is_report_requested and Ledger(folder).vouches_for("report"):
        print_summary(folder, typed_in)
    elif outcomes.has_trained():
        seal_or_warn(folder)


def conclude_stop(outcomes: Outcomes) -> NoReturn:
    """Seal whatever was trained, and exit with the way to carry on."""
    if outcomes.is_folder_prepared:
        seal_or_warn(Path(outcomes.results_folder))
    lines = ["Stopped. The same command carries on from here.", *outcomes.left_at_work()]
    sys.exit("\n".join(lines))


def conclude_failure(outcomes: Outcomes, typed_in: Path) -> NoReturn:
    """Seal whatever was trained, make any report from it, and exit with the causes of failure."""
    outcomes.mark_killed()
    if outcomes.has_trained():
        folder = Path(outcomes.results_folder)
        if outcomes.is_report_requested:
            rebuild_report(folder, typed_in)
        else:
            seal_or_warn(folder)
    sys.exit("\n".join(outcomes.failures()) or "error: a step failed, for the reason above.")


def seal_or_warn(folder: Path) -> None:
    """Seal the runs in their results folder, or say that only the cache has them."""
    warning = f"Keep the cache until `fedrepro report {folder}` has sealed the latest runs."
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # `kill` then acts as Ctrl-C does
    try:
        from fedrepro.steps.present import seal_runs  # pandas is slow to import

        seal_runs(folder)
    except KeyboardInterrupt:
        sys.exit(f"Stopped. {warning}")
    except (InputError, OSError) as error:
        print(f"{error}\n{warning}", file=sys.stderr)


def rebuild_report(folder: Path, typed_in: Path) -> None:
    """Bring a results folder's tables, figures and report up to date, and print its summary."""
    from fedrepro.steps.present import bring_up_to_date  # pandas is slow to import

    bring_up_to_date(folder)
    print_summary(folder, typed_in)


def print_summary(folder: Path, typed_in: Path) -> None:
    """Print the main tables, and a path to the report that holds where the command was typed."""
    summary = (folder / SUMMARY).read_text("utf-8")
    page = folder / "report.html"
    if typed_in != Path.cwd():
        page = page.absolute()
    print(f"\n{summary}\n\nThe report is {page}", flush=True)
