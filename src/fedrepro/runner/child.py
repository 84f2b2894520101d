"""Snakemake as `fedrepro run` starts it: brief about mistakes, and gone when its parent is."""

import atexit
import gc
import logging
import os
import re
import signal
import sys
import time
from argparse import ArgumentParser
from difflib import get_close_matches
from threading import Thread
from typing import NoReturn

from snakemake import cli
from snakemake.logging import logger

from fedrepro.errors import InputError
from fedrepro.hangup import outlive_the_terminal

CHATTER = (
    *("Select jobs", "Execute ", "Finished jobid", "Touching output", "Provided resources"),
    *("Rules claiming", "Using shell", "Assuming unrestricted", "RuleException:\nCalledProcess"),
    *("Activating conda", "MinJobAge "),
    *("Exiting because a job", "WorkflowError:\nAt least one job", "Conda environments: ignored"),
)
OWN_OPTIONS = ("--only", "--data-dir", "--reuse", "--slurm")


def is_news(record: logging.LogRecord) -> bool:
    """Each step says what it did and why it failed, so Snakemake's account of that is left out."""
    counts_steps = getattr(record, "event", None) == "progress"
    return not (counts_steps or str(record.msg).startswith(CHATTER))


def strict_parser() -> ArgumentParser:
    """Snakemake's, which would print a hundred lines of usage before its complaint."""

    def refuse(message: str) -> NoReturn:
        raise InputError(message)

    parser = cli.get_argument_parser()
    parser.error = refuse
    return parser  # type: ignore[no-any-return]


def needs_value(option: str) -> bool:
    try:
        strict_parser().parse_known_args([option])
    except InputError:
        return True
    return False


def check_options(words: list[str]) -> None:
    parser = strict_parser()
    for word in parser.parse_known_args(words)[1]:
        if not word.startswith("-"):
            raise InputError(f"'{word}' follows no option that takes it. Name targets first.")
        known = [*re.findall(r"--[\w-]+", parser.format_usage()), *OWN_OPTIONS]
        close = get_close_matches(option := word.partition("=")[0], known, n=1)
        hint = f"Did you mean {close[0]}?" if close else "See `fedrepro run --help`."
        raise InputError(f"Neither fedrepro nor Snakemake has the option {option}. {hint}")


def stop_once(*_: object) -> None:
    """Ctrl-C comes from the terminal and again from the parent, and must not break the tidying."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


def end_with(parent: int) -> None:
    """A killed command must not leave a driver that holds the lock."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGKILL)


if __name__ == "__main__":
    outlive_the_terminal()
    parent, *words = sys.argv[1:]
    Thread(target=end_with, args=[int(parent)], daemon=True).start()
    signal.signal(signal.SIGINT, stop_once)
    logger.addFilter(is_news)
    # Planning imports torch, and collecting among its many objects would slow the start and exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        check_options(words)
        cli.main(words)
    except InputError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
