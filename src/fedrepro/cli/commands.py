"""The command line. Each command imports what it needs, so that --help answers at once."""

import gc
import shutil
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedrepro import __version__
from fedrepro.errors import InputError, suggestion
from fedrepro.paths import CONFIG, SCALES, config_file

if TYPE_CHECKING:
    from fedrepro.config.studies import Config

# With one of these, Snakemake submits no job.
ASIDES = {"-n", "-np", "--dry-run", "--dryrun", "--dag", "--rulegraph", "--unlock", "--report"}
OWN_OPTIONS = {
    **dict.fromkeys(["-h", "--help", "--slurm"], False),
    **dict.fromkeys(["--only", "--data-dir", "--reuse", "--config"], True),
}
"""Those of `run`, and whether each takes a value."""


def absolute(typed: str | None) -> str | None:
    return typed and str(Path(typed).expanduser().absolute())


def configuration(args: Namespace) -> tuple["Config", dict[str, Any]]:
    from fedrepro.config.studies import load_config

    path = config_file(args.config)
    if not path.suffix and not path.exists():
        raise InputError(f"'{args.config}' is no scale or file. {suggestion(args.config, SCALES)}")
    pairs = (each.partition("=") for each in args.set)
    overrides: dict[str, Any] = {key: value for key, _, value in pairs}
    # Absolute, as Snakemake's -d may move the work to another folder.
    folders = [absolute(each) for each in args.reuse or ()]
    given = {"only": args.only, "data_dir": absolute(args.data_dir), "reuse": folders}
    overrides |= {key: value for key, value in given.items() if value}
    return load_config(path, overrides), overrides


def run(args: Namespace, targets: list[str], extra: list[str]) -> None:
    """Run a configuration, or make just the files under results/ that you name.

    Other options go to Snakemake, such as -n or --cores 2.
    """
    config, overrides = configuration(args)
    from fedrepro.runner.launch import flags, launch
    from fedrepro.runner.resources import check_submitting

    if args.slurm and not ASIDES & set(extra):
        check_submitting()
    launch([*targets, *flags(config, overrides, args.slurm), *extra], args.slurm)


def fetch(args: Namespace, targets: list[str], extra: list[str]) -> None:
    """Download and prepare all data and weights, for compute nodes with no network."""
    config, overrides = configuration(args)
    from fedrepro.runner.launch import flags, launch

    launch(["fetch", *targets, *flags(config, overrides, False), *extra], False)


def collect_garbage_seldom() -> None:
    """Plans and results are many small objects, and each collection would go through them all."""
    gc.set_threshold(200_000)


def plan(args: Namespace) -> None:
    """Show what is cached, what is running, and what would run and why."""
    collect_garbage_seldom()
    from fedrepro.plan.destination import check_destination
    from fedrepro.plan.planner import make_plan
    from fedrepro.plan.status import check_memory, describe
    from fedrepro.runner import machine
    from fedrepro.runner.resources import CLUSTER_FILE

    check_destination(planned := make_plan(configuration(args)[0]))
    print(describe(planned))
    if not CLUSTER_FILE.exists():
        check_memory(planned.unfinished(), machine.memory_mb())


def report(args: Namespace) -> None:
    """Make the tables, figures and report from what has been trained, and train nothing."""
    collect_garbage_seldom()
    from fedrepro.runner.launch import rebuild
    from fedrepro.store.folder import is_published

    folder = Path(args.config)
    names_a_scale = args.config.lower() in SCALES and not (folder / "manifest.json").exists()
    names_a_file = folder.is_file() or (folder.suffix in (".yaml", ".yml") and not folder.exists())
    if names_a_scale or names_a_file:
        from fedrepro.plan.destination import check_destination, open_destination
        from fedrepro.plan.planner import make_plan
        from fedrepro.runner.board import update_board

        planned = make_plan(configuration(args)[0])
        check_destination(planned)
        open_destination(planned)
        update_board(planned)
        folder = planned.config.folder
    elif args.reuse or args.data_dir or args.set:
        raise InputError(f"Options need a scale or a configuration file, and {folder} is neither.")
    rebuild(folder, Path.cwd())
    if is_published(folder):
        from fedrepro.analysis.publish import refresh_overview

        refresh_overview(folder)


def verify(args: Namespace) -> None:
    """Train the first rounds of some of a folder's runs afresh, and compare the numbers."""
    # `python -m` imports from the current folder, where a sent file could pass for a library.
    if not sys.flags.safe_path and sys.path[0] == str(Path.cwd()):
        del sys.path[0]
    from fedrepro.engine.hardware import keep_freed_memory
    from fedrepro.runner import machine
    from fedrepro.verification.command import verify
    from fedrepro.verification.sample import Extent
    from fedrepro.verification.workers import Room

    keep_freed_memory()
    data_dir = args.data_dir and Path(args.data_dir).expanduser()
    extent = Extent(args.runs, args.rounds, 60 * args.warmup_minutes)
    room = Room(args.cores or machine.cores(), machine.memory_mb())
    config = args.config and config_file(args.config)
    tally = verify(args.folder, config, data_dir, extent, room)
    counts = ", ".join(f"{count} {word}" for word, count in tally.items()) or "No run has finished"
    if tally.total() == tally["not checked"]:
        sys.exit(f"error: {counts}, so nothing was verified.")
    print(counts)
    if tally["different"]:
        sys.exit(1)


def predict(args: Namespace) -> None:
    """Label a folder of images with a trained run, and write a CSV file of probabilities."""
    from fedrepro.api.trained_run import load_run

    trained = load_run(args.folder, args.study, args.method, args.seed)
    trained.write_predictions(args.images, args.out)


def doctor(args: Namespace) -> None:
    """Check that this machine can run a configuration, and time its models for the estimates."""
    from fedrepro.doctor.examine import examine

    in_a_job = [word for word in sys.argv[2:] if word != "--slurm"] if args.slurm else None
    if not examine(configuration(args)[0], in_a_job):
        sys.exit(1)


def publish(args: Namespace) -> None:
    """Copy a results folder to results/published/, in a compact form for version control."""
    from fedrepro.analysis.publish import publish

    if not args.with_code:
        if args.data_dir:
            raise InputError("--data-dir has no effect without --with-code. Leave it out.")
        print(f"Wrote {publish(args.folder)}")
        return
    from fedrepro.api.own_code.bundle import bundle_of

    bundle = bundle_of(args.folder, absolute(args.data_dir))
    print(f"Wrote {publish(args.folder, bundle.files)}")
    print(bundle.account)


def clean(args: Namespace) -> None:
    """List the stored runs that no results folder uses, and with --yes delete them."""
    from fedrepro.runner.drivers import refuse_while_one_lives
    from fedrepro.store.cleaning import unused, unused_memos

    if args.yes:
        refuse_while_one_lives()
    sizes = {each: each.megabytes for each in unused()}
    for memo in unused_memos(sizes) if args.yes else ():
        memo.unlink()
    for each, size in sizes.items():
        print(f"{size:9.1f} MB  {each.path}  {each.title}".rstrip())
        if args.yes:
            each.delete()
    jobs = len({each.key for each in sizes})
    twice = f" (in {len(sizes)} places)" if len(sizes) > jobs else ""
    total = f"{jobs} unused{twice}, {sum(sizes.values()):.1f} MB"
    print(f"{total}: deleted." if args.yes else f"{total}. Add --yes to delete them.")


def init(args: Namespace) -> None:
    """Write a commented starter file, with a schema beside it for editors."""
    from fedrepro.config.schema import SCHEMA_FILE, schema
    from fedrepro.files import optional, write_json

    name = "slurm.yaml" if args.slurm else "study.yaml"
    target = Path(args.file or name)
    if target.exists():
        raise InputError(f"{target} is already there, and was left as it is.")
    if not args.slurm:
        beside = target.parent / SCHEMA_FILE
        if beside.exists() and optional(beside).get("title") != schema()["title"]:
            print(f"{beside} is not fedrepro's schema, and was left as it is.")
        else:
            write_json(beside, schema())
    shutil.copyfile(CONFIG / ("slurm.yaml" if args.slurm else "config.yaml"), target)
    print(f"Wrote {target}." + ("" if args.slurm else f" Edit it, then: fedrepro run {target}"))


def positive(typed: str) -> int:
    if not (typed.isdecimal() and int(typed)):
        raise ArgumentTypeError(f"'{typed}' is not a whole number of 1 or more")
    return int(typed)


def core_count(typed: str) -> int | None:
    """As in Snakemake, `all` sets no limit."""
    return None if typed == "all" else positive(typed)


def parser() -> ArgumentParser:
    top = ArgumentParser("fedrepro", description="Reproduce FedCor and CBAFed.")
    top.add_argument("--version", action="version", version=f"fedrepro {__version__}")
    subparsers, commands = top.add_subparsers(required=True, metavar="COMMAND"), {}
    for action in (run, plan, fetch, doctor, report, predict, verify, publish, init, clean):
        name, text = action.__name__, action.__doc__
        commands[name] = subparsers.add_parser(
            name, help=text, description=text, allow_abbrev=False
        )
        commands[name].set_defaults(action=action)
    commands["report"].add_argument("config", help="a results folder, a scale or a file")
    commands["report"].set_defaults(only=[])
    for name in ("run", "plan", "fetch", "doctor"):
        add = commands[name].add_argument
        add(
            "config", nargs="?", default="demo", help=f"{', '.join(SCALES)} or a file; demo if none"
        )
        add(
            "--only",
            action="append",
            default=[],
            help="a paper, experiment or study, method=NAME or seed=N; repeatable",
        )
    for name in ("run", "plan", "fetch", "doctor", "report"):
        add = commands[name].add_argument
        add(
            "--reuse",
            action="append",
            metavar="DIR",
            help="take the runs that it holds; repeatable",
        )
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
    commands["doctor"].add_argument("--slurm", action="store_true", help="check in a Slurm job")
    add = commands["verify"].add_argument
    add("folder", type=Path, help="a results folder, a cache, or a folder of either")
    add("--config", metavar="FILE", help="supplies own code, data and partitions; its code is run")
    add("--runs", type=positive, default=1, metavar="N", help="for each method; 1 if not given")
    add("--rounds", type=positive, metavar="N", help="if not given, 20, or fewer if they are slow")
    add("--warmup-minutes", type=positive, default=1, metavar="N", help="skip longer warm-ups")
    add("--data-dir", help="a folder to search for data sets; none is downloaded")
    add("-c", "--cores", type=core_count, metavar="N", help="all that are yours if not given")
    add = commands["predict"].add_argument
    add("folder", type=Path, help="a results folder")
    add("images", type=Path, help="a folder of images, with its subfolders")
    add("--study", help="if the results have several")
    add("--method", help="a label or a name, if the study has several")
    add("--seed", type=int, metavar="N", help="if the method has several")
    add("--out", default="predictions.csv", metavar="FILE", help="predictions.csv if not given")
    add = commands["publish"].add_argument
    add("folder", type=Path, help="such as results/demo")
    add("--with-code", action="store_true", help="add your code and configuration, but no data")
    add("--data-dir", help="with --with-code: the one that `run` was given, if any")
    commands["init"].add_argument("file", nargs="?", help="the default is study.yaml")
    commands["init"].add_argument("--slurm", action="store_true", help="write slurm.yaml instead")
    commands["clean"].add_argument("--yes", action="store_true", help="delete them")
    return top


def separated(words: list[str]) -> tuple[list[str], list[str], list[str]]:
    """Our words, the targets, and Snakemake's options, whose values must not pass for our file."""
    ours, targets, theirs = words[:1], list[str](), list[str]()
    current, named = ours, False
    for before, word in pairwise(words):
        if word.startswith("-"):
            current = ours if word.partition("=")[0] in OWN_OPTIONS else theirs
        is_config = not named and (word.lower() in SCALES or word.endswith((".yaml", ".yml")))
        is_free = current is ours and not ("=" in word and "--config" in ours)
        if (is_config or is_free) and not (word.startswith("-") or takes_value(before)):
            is_target = not is_config and (named or "results/" in word)
            (targets if is_target else ours).append(word)
            named |= not is_target
        elif word.startswith("--configfile"):
            raise InputError("Name the configuration without --configfile: fedrepro run FILE")
        else:
            current.append(word)
    return ours, targets, theirs


def takes_value(word: str) -> bool:
    if word in OWN_OPTIONS or not word.startswith("-"):
        return OWN_OPTIONS.get(word, False)
    from fedrepro.runner.child import needs_value

    return needs_value(word)


def main() -> None:
    words = sys.argv[1:]
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        ours, *passed_on = separated(words) if words[:1] in (["run"], ["fetch"]) else [words]
        args = parser().parse_args(ours)
        args.action(args, *passed_on)
    except (InputError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
