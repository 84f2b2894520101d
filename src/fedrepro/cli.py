"""The command line. Each command imports what it needs, so that --help answers at once."""

import shutil
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedrepro import __version__
from fedrepro.errors import InputError, suggestion
from fedrepro.plan.bundle import CONFIG, SCALES, config_file

if TYPE_CHECKING:
    from fedrepro.plan.config import Config

# With one of these, Snakemake does something other than make the results.
ASIDES = {"-n", "-np", "--dry-run", "--dryrun", "--dag", "--rulegraph", "--unlock", "--report"}


def configuration(args: Namespace) -> tuple["Config", dict[str, Any]]:
    from fedrepro.plan.config import load_config

    path = config_file(args.config)
    if not path.suffix and not path.exists():
        raise InputError(f"'{args.config}' is no scale or file. {suggestion(args.config, SCALES)}")
    overrides = {key: value for key, _, value in (each.partition("=") for each in args.set)}
    given = {"only": ",".join(args.only), "data_dir": args.data_dir}
    overrides |= {key: value for key, value in given.items() if value}
    return load_config(path, overrides), overrides


def run(args: Namespace, extra: list[str]) -> None:
    """Run a configuration. Other options go to Snakemake, such as -n or --cores 2."""
    config, overrides = configuration(args)
    from fedrepro.launch import flags, launch

    if args.slurm and not shutil.which("sbatch") and not ASIDES & set(extra):
        raise InputError("--slurm needs Slurm's sbatch, which is not on the PATH.")
    if args.slurm and " " in sys.executable:
        raise InputError(
            f"--slurm cannot use {sys.executable}: Snakemake's job scripts break at the space. "
            "Use an environment whose path has none."
        )
    arguments = flags(config, overrides, args.slurm) + extra
    launch(config, arguments, args.slurm, presents=not ASIDES & set(extra))


def fetch(args: Namespace, extra: list[str]) -> None:
    """Download and prepare all data and weights, for compute nodes with no network."""
    config, overrides = configuration(args)
    from fedrepro.launch import flags, launch

    launch(config, ["fetch", *flags(config, overrides, False), *extra], False, presents=False)


def plan(args: Namespace) -> None:
    """Show what is cached, what is running, and what would run and why."""
    from fedrepro.plan.planner import make_plan
    from fedrepro.plan.status import describe

    print(describe(make_plan(configuration(args)[0])))


def report(args: Namespace) -> None:
    """Make the tables, figures and report again from what has finished, without training."""
    from fedrepro.analysis.publish import refresh_overview
    from fedrepro.launch import rebuild

    rebuild(args.folder)
    refresh_overview(args.folder)


def publish(args: Namespace) -> None:
    """Copy a results folder to results/published/, in a compact form for version control."""
    from fedrepro.analysis.publish import publish

    print(f"Wrote {publish(args.folder)}")


def clean(args: Namespace) -> None:
    """List the cached runs that no results folder uses, and with --yes delete them."""
    from fedrepro.plan.cleaning import unused

    found = unused()
    for job, size in found:
        print(f"{size / 1e6:9.1f} MB  {job.artifact.folder}  {job.title}")
        if args.yes:
            job.artifact.record.unlink(missing_ok=True)  # first, so that no part passes for whole
            shutil.rmtree(job.artifact.folder)
    total = f"{len(found)} unused, {sum(size for _, size in found) / 1e6:.1f} MB"
    print(f"{total}: deleted." if args.yes else f"{total}. Add --yes to delete them.")


def init(args: Namespace) -> None:
    """Write a commented starter file, with a schema beside it for editors."""
    from fedrepro.files import write_json
    from fedrepro.plan.reference import SCHEMA_FILE, schema

    name = "slurm.yaml" if args.slurm else "study.yaml"
    target = Path(args.file or name)
    if target.exists():
        raise InputError(f"{target} is already there, and was left as it is.")
    if not args.slurm:
        write_json(target.parent / SCHEMA_FILE, schema())
    shutil.copyfile(CONFIG / "starters" / name, target)
    print(f"Wrote {target}." + ("" if args.slurm else f" Edit it, then: fedrepro run {target}"))


def parser() -> ArgumentParser:
    top = ArgumentParser("fedrepro", description="Reproduce FedCor and CBAFed.")
    top.add_argument("--version", action="version", version=f"fedrepro {__version__}")
    subparsers, commands = top.add_subparsers(required=True, metavar="COMMAND"), {}
    for action in (run, plan, fetch, report, publish, init, clean):
        name, text = action.__name__, action.__doc__
        commands[name] = subparsers.add_parser(
            name, help=text, description=text, allow_abbrev=False
        )
        commands[name].set_defaults(action=action)
    for name in ("run", "plan", "fetch"):
        add = commands[name].add_argument
        add("config", nargs="?", default="demo", help="demo (the default), laptop, paper or a file")
        add("--only", action="append", default=[], help="a paper, experiment or study; repeatable")
        add("--data-dir", help="a folder to search before downloading")
        add(
            "--config",
            dest="set",
            nargs="+",
            action="extend",
            default=[],
            metavar="KEY=VALUE",
            help="file settings",
        )
    commands["run"].add_argument("--slurm", action="store_true", help="submit jobs to Slurm")
    for name in ("report", "publish"):
        commands[name].add_argument("folder", type=Path, help="such as results/demo")
    commands["init"].add_argument("file", nargs="?", help="the default is study.yaml")
    commands["init"].add_argument("--slurm", action="store_true", help="write slurm.yaml instead")
    commands["clean"].add_argument("--yes", action="store_true", help="delete them")
    return top


def separated(words: list[str]) -> tuple[list[str], list[str]]:
    """Our words and Snakemake's. Its options take values, which must not pass for our file."""
    ours: list[str] = []
    theirs: list[str] = []
    own = {"-h", "--help", "--only", "--data-dir", "--config", "--slurm"}
    current, named = ours, False
    for word in words:
        if word.startswith("-"):
            current = ours if word.partition("=")[0] in own else theirs
        names_config = not named and (word.lower() in SCALES or word.endswith((".yaml", ".yml")))
        (ours if names_config else current).append(word)
        named |= names_config
    return ours, theirs


def main() -> None:
    words = sys.argv[1:]
    passes_on = words[:1] in (["run"], ["fetch"])
    ours, theirs = separated(words) if passes_on else (words, [])
    args = parser().parse_args(ours)
    try:
        args.action(args, theirs) if passes_on else args.action(args)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
