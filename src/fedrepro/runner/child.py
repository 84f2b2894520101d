"""This is Snakemake as `fedrepro run` starts it: brief about mistakes, and gone with its parent.

Its arguments are the parent's process id, and then Snakemake's own.
"""

import atexit
import gc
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
from fedrepro.runner.log_filter import is_worth_showing

OWN_OPTIONS = ("--only", "--data-dir", "--reuse", "--slurm")


def raising_parser() -> ArgumentParser:
    """Return Snakemake's parser, made to raise where it would print a hundred lines of usage."""

    def refuse(message: str) -> NoReturn:
        raise InputError(message)

    parser = cli.get_argument_parser()
    parser.error = refuse
    return parser  # type: ignore[no-any-return]


def option_needs_value(option: str) -> bool:
    """Say whether this option of Snakemake's must be followed by a value."""
    try:
        raising_parser().parse_known_args([option])
    except InputError:
        return True
    return False


def check_options(arguments: list[str]) -> None:
    """Refuse the first argument that Snakemake does not know."""
    parser = raising_parser()
    _, unknown = parser.parse_known_args(arguments)
    if not unknown:
        return
    argument = unknown[0]
    if not argument.startswith("-"):
        raise InputError(f"'{argument}' follows no option that takes it. Name targets first.")
    option = argument.partition("=")[0]
    known = [*re.findall(r"--[\w-]+", parser.format_usage()), *OWN_OPTIONS]
    matches = get_close_matches(option, known, n=1)
    hint = f"Did you mean {matches[0]}?" if matches else "See `fedrepro run --help`."
    raise InputError(f"Neither fedrepro nor Snakemake has the option {option}. {hint}")


def interrupt_once(*_: object) -> None:
    """Act on the first Ctrl-C only. The parent sends another, which must not break the tidying."""
    signal.signal(signal.SIGINT, lambda *_: None)
    raise KeyboardInterrupt


def die_with(parent_id: int) -> None:
    """Kill this process once its parent is gone, so that no driver is left to hold the lock."""
    while os.getppid() == parent_id:
        time.sleep(0.2)
    os.kill(os.getpid(), signal.SIGKILL)


def main() -> None:
    outlive_the_terminal()
    parent_id, *arguments = sys.argv[1:]
    Thread(target=die_with, args=[int(parent_id)], daemon=True).start()
    signal.signal(signal.SIGINT, interrupt_once)
    logger.addFilter(is_worth_showing)
    # Planning imports torch, and collecting among its many objects would slow the start and exit.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    try:
        check_options(arguments)
        cli.main(arguments)
    except InputError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
