"""Declares each command's options."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path

from fedrepro import __version__
from fedrepro.cli.commands import (
    clean,
    doctor,
    fetch,
    init,
    plan,
    predict,
    publish,
    report,
    run,
    verify,
)
from fedrepro.paths import SCALES

Action = Callable[[Namespace], None]


def build_parser() -> ArgumentParser:
    """Return the parser of the whole command line. What it parses has the command as `action`."""
    commands: dict[Action, Callable[[ArgumentParser], None]] = {
        run: add_run_options,
        plan: add_config_options,
        fetch: add_config_options,
        doctor: add_doctor_options,
        report: add_report_options,
        predict: add_predict_options,
        verify: add_verify_options,
        publish: add_publish_options,
        init: add_init_options,
        clean: add_clean_options,
    }
    top = ArgumentParser("fedrepro", description="Reproduce FedCor and CBAFed.")
    top.add_argument("--version", action="version", version=f"fedrepro {__version__}")
    subparsers = top.add_subparsers(required=True, metavar="COMMAND")
    for action, add_options in commands.items():
        command = subparsers.add_parser(
            action.__name__, help=action.__doc__, description=action.__doc__, allow_abbrev=False
        )
        command.set_defaults(action=action)
        add_options(command)
    return top


def add_config_options(command: ArgumentParser) -> None:
    """Add the options that name a configuration, choose a part of it, and override it."""
    add = command.add_argument
    add("config", nargs="?", default="demo", help=f"{', '.join(SCALES)} or a file; demo if none")
    add(
        "--only",
        action="append",
        default=[],
        help="a paper, experiment or study, method=NAME or seed=N; repeatable",
    )
    add_override_options(command)


def add_override_options(command: ArgumentParser) -> None:
    """Add the options that override the settings at the top of a configuration file."""
    add = command.add_argument
    add("--reuse", action="append", metavar="DIR", help="take the runs that it holds; repeatable")
    add("--data-dir", help="a folder to search before downloading")
    add(
        "--config",
        dest="settings",
        type=setting,
        nargs="+",
        action="extend",
        default=[],
        metavar="KEY=VALUE",
        help="file settings",
    )


def add_run_options(command: ArgumentParser) -> None:
    add_config_options(command)
    command.add_argument("--slurm", action="store_true", help="submit jobs to Slurm")


def add_doctor_options(command: ArgumentParser) -> None:
    add_config_options(command)
    command.add_argument("--slurm", action="store_true", help="check in a Slurm job")


def add_report_options(command: ArgumentParser) -> None:
    command.add_argument("config", help="a results folder, a scale or a file")
    command.set_defaults(only=[])
    add_override_options(command)


def add_predict_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("folder", type=Path, help="a results folder")
    add("images", type=Path, help="a folder of images, with its subfolders")
    add("--study", help="if the results have several")
    add("--method", help="a label or a name, if the study has several")
    add("--seed", type=int, metavar="N", help="if the method has several")
    add("--out", default="predictions.csv", metavar="FILE", help="predictions.csv if not given")


def add_verify_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("folder", type=Path, help="a results folder, a cache, or a folder of either")
    add("--config", metavar="FILE", help="supplies own code, data and partitions; its code is run")
    add("--runs", type=positive, default=1, metavar="N", help="for each method; 1 if not given")
    add("--rounds", type=positive, metavar="N", help="if not given, 20, or fewer if they are slow")
    add("--warmup-minutes", type=positive, default=1, metavar="N", help="skip longer warm-ups")
    add("--data-dir", help="a folder to search for data sets; none is downloaded")
    add("-c", "--cores", type=core_count, metavar="N", help="all that are yours if not given")


def add_publish_options(command: ArgumentParser) -> None:
    add = command.add_argument
    add("folder", type=Path, help="such as results/demo")
    add("--with-code", action="store_true", help="add your code and configuration, but no data")
    add("--data-dir", help="with --with-code: the one that `run` was given, if any")


def add_init_options(command: ArgumentParser) -> None:
    command.add_argument("file", nargs="?", help="the default is study.yaml")
    command.add_argument("--slurm", action="store_true", help="write slurm.yaml instead")


def add_clean_options(command: ArgumentParser) -> None:
    command.add_argument("--yes", action="store_true", help="delete them")


def setting(typed: str) -> str:
    if "=" not in typed:
        raise ArgumentTypeError(f"'{typed}' is not KEY=VALUE. Name a file without --config")
    return typed


def positive(typed: str) -> int:
    if not typed.isdecimal() or int(typed) == 0:
        raise ArgumentTypeError(f"'{typed}' is not a whole number of 1 or more")
    return int(typed)


def core_count(typed: str) -> int | None:
    """Return a number of cores, or None for `all`, which sets no limit as in Snakemake."""
    return None if typed == "all" else positive(typed)
