"""Carries out each command. The docstring of its function is what --help shows.

A command imports what it needs by itself, so that --help answers at once.
"""

import gc
import shutil
import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fedrepro.errors import InputError, suggestion
from fedrepro.paths import CONFIG, SCALES, config_file

if TYPE_CHECKING:
    from fedrepro.config.studies import Config

SUBMITS_NO_JOB = {
    "-n",
    "-np",
    "--dry-run",
    "--dryrun",
    "--dag",
    "--rulegraph",
    "--unlock",
    "--report",
}
"""With one of these options, Snakemake needs no working Slurm."""


def run(args: Namespace) -> None:
    """Run a configuration, or make just the files under results/ that you name.

    Other options go to Snakemake, such as -n or --cores 2.
    """
    config = named_config(args)
    from fedrepro.runner.launch import launch, snakemake_options
    from fedrepro.runner.resources import check_submitting

    if args.slurm and SUBMITS_NO_JOB.isdisjoint(args.snakemake_options):
        check_submitting()
    our_flags = snakemake_options(config, overrides_in(args), args.slurm)
    launch([*args.targets, *our_flags, *args.snakemake_options], args.slurm)


def fetch(args: Namespace) -> None:
    """Download and prepare all data and weights, for compute nodes with no network."""
    config = named_config(args)
    from fedrepro.runner.launch import launch, snakemake_options

    our_flags = snakemake_options(config, overrides_in(args), False)
    launch(["fetch", *args.targets, *our_flags, *args.snakemake_options], False)


def plan(args: Namespace) -> None:
    """Show what is cached, what is running, and what would run and why."""
    collect_garbage_seldom()
    from fedrepro.plan.destination import check_destination
    from fedrepro.plan.planner import make_plan
    from fedrepro.plan.status import check_memory, describe
    from fedrepro.runner import machine
    from fedrepro.runner.resources import CLUSTER_FILE

    planned = make_plan(named_config(args))
    check_destination(planned)
    print(describe(planned))
    if not CLUSTER_FILE.exists():
        check_memory(planned.unfinished(), machine.memory_mb())


def doctor(args: Namespace) -> None:
    """Check that this machine can run a configuration, and time its models for the estimates."""
    from fedrepro.doctor.examine import examine

    words_for_a_job = None
    if args.slurm:
        words_for_a_job = [word for word in sys.argv[2:] if word != "--slurm"]
    if not examine(named_config(args), words_for_a_job):
        sys.exit(1)


def report(args: Namespace) -> None:
    """Make the tables, figures and report from what has been trained, and train nothing."""
    collect_garbage_seldom()
    from fedrepro.runner.launch import rebuild_report
    from fedrepro.store.folder import is_published

    folder = Path(args.config)
    if names_a_config(args.config):
        folder = open_results_folder(named_config(args))
    elif args.reuse or args.data_dir or args.settings:
        raise InputError(f"Options need a scale or a configuration file, and {folder} is neither.")
    rebuild_report(folder, Path.cwd())
    if is_published(folder):
        from fedrepro.analysis.published_readme import refresh_overview

        refresh_overview(folder)


def names_a_config(typed: str) -> bool:
    """Return whether `report` was given a scale or a file, and not a results folder."""
    path = Path(typed)
    is_a_scale = typed.lower() in SCALES and not (path / "manifest.json").exists()
    is_a_missing_file = path.suffix in (".yaml", ".yml") and not path.exists()
    return is_a_scale or path.is_file() or is_a_missing_file


def open_results_folder(config: "Config") -> Path:
    """Bring a configuration's results folder in line with its plan, and return the folder."""
    from fedrepro.plan.destination import check_destination, prepare_destination
    from fedrepro.plan.planner import make_plan
    from fedrepro.runner.board import update_board

    planned = make_plan(config)
    check_destination(planned)
    prepare_destination(planned)
    update_board(planned)
    return config.folder


def predict(args: Namespace) -> None:
    """Label a folder of images with a trained run, and write a CSV file of probabilities."""
    from fedrepro.api.trained_run import load_run

    trained = load_run(args.folder, args.study, args.method, args.seed)
    trained.write_predictions(args.images, args.out)


def verify(args: Namespace) -> None:
    """Train the first rounds of some of a folder's runs afresh, and compare the numbers."""
    # `python -m` imports from the current folder, where a sent file could pass for a library.
    if not sys.flags.safe_path and sys.path[0] == str(Path.cwd()):
        del sys.path[0]
    from fedrepro.engine.hardware import keep_freed_memory
    from fedrepro.runner import machine
    from fedrepro.verification.command import verify
    from fedrepro.verification.sample import Extent
    from fedrepro.verification.workers import Capacity

    keep_freed_memory()
    config = config_file(args.config) if args.config else None
    data_dir = Path(args.data_dir).expanduser() if args.data_dir else None
    extent = Extent(args.runs, args.rounds, 60 * args.warmup_minutes)
    capacity = Capacity(args.cores or machine.cores(), machine.memory_mb())
    tally = verify(args.folder, config, data_dir, extent, capacity)

    counts = ", ".join(f"{count} {verdict}" for verdict, count in tally.items())
    if tally.total() == tally["not checked"]:
        sys.exit(f"error: {counts or 'No run has finished'}, so nothing was verified.")
    print(counts)
    if tally["different"]:
        sys.exit(1)


def publish(args: Namespace) -> None:
    """Copy a results folder to results/published/, in a compact form for version control."""
    from fedrepro.analysis.publish import publish

    if args.with_code:
        from fedrepro.api.own_code.bundle import bundle_of

        data_dir = absolute(args.data_dir) if args.data_dir else None
        bundle = bundle_of(args.folder, data_dir)
        published = publish(args.folder, bundle.files)
        print(f"Wrote {published}\n{bundle.account}")
    elif args.data_dir:
        raise InputError("--data-dir has no effect without --with-code. Leave it out.")
    else:
        published = publish(args.folder)
        print(f"Wrote {published}")


def init(args: Namespace) -> None:
    """Write a commented starter file, with a schema beside it for editors."""
    usual_name = "slurm.yaml" if args.slurm else "study.yaml"
    target = Path(args.file or usual_name)
    if target.exists():
        raise InputError(f"{target} is already there, and was left as it is.")
    if args.slurm:
        shutil.copyfile(CONFIG / "slurm.yaml", target)
        print(f"Wrote {target}.")
    else:
        write_schema(target.parent)
        shutil.copyfile(CONFIG / "config.yaml", target)
        print(f"Wrote {target}. Edit it, then: fedrepro run {target}")


def write_schema(folder: Path) -> None:
    """Write the schema for editors, unless some other file has its name."""
    from fedrepro.config.schema import SCHEMA_FILE, schema
    from fedrepro.files import read_optional_json, write_json

    path = folder / SCHEMA_FILE
    ours = schema()
    if path.exists() and read_optional_json(path).get("title") != ours["title"]:
        print(f"{path} is not fedrepro's schema, and was left as it is.")
    else:
        write_json(path, ours)


def clean(args: Namespace) -> None:
    """List the stored runs that no results folder uses, and with --yes delete them."""
    from fedrepro.runner.locks import refuse_while_a_driver_lives
    from fedrepro.store.cleaning import unused_memos, unused_paths

    if args.yes:
        refuse_while_a_driver_lives()
    sizes = {stored: stored.megabytes for stored in unused_paths()}
    if args.yes:
        for memo in unused_memos(sizes):
            memo.unlink()
    for stored, size in sizes.items():
        print(f"{size:9.1f} MB  {stored.path}  {stored.title}".rstrip())
        if args.yes:
            stored.delete()

    keys = {stored.key for stored in sizes}
    total = f"{len(keys)} unused"
    if len(sizes) > len(keys):
        total += f" (in {len(sizes)} places)"
    total += f", {sum(sizes.values()):.1f} MB"
    if args.yes:
        print(f"{total}: deleted.")
    else:
        print(f"{total}. Add --yes to delete them.")


def named_config(args: Namespace) -> "Config":
    """Load the configuration that the command line names, with the settings that it overrides."""
    from fedrepro.config.studies import load_config

    path = config_file(args.config)
    if not path.suffix and not path.exists():
        raise InputError(f"'{args.config}' is no scale or file. {suggestion(args.config, SCALES)}")
    return load_config(path, overrides_in(args))


def overrides_in(args: Namespace) -> dict[str, Any]:
    """Return the settings of a configuration file that the command line gives."""
    overrides: dict[str, Any] = {}
    for setting in args.settings:
        name, _, value = setting.partition("=")
        overrides[name] = value
    if args.only:
        overrides["only"] = args.only
    if args.data_dir:
        overrides["data_dir"] = absolute(args.data_dir)
    if args.reuse:
        overrides["reuse"] = [absolute(folder) for folder in args.reuse]
    return overrides


def absolute(typed: str) -> str:
    """Return a path that stays right when Snakemake's -d moves the work to another folder."""
    return str(Path(typed).expanduser().absolute()) if typed else ""


def collect_garbage_seldom() -> None:
    """Collect garbage less often, as each pass visits the many objects of plans and results."""
    gc.set_threshold(200_000)
