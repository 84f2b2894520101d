"""Gathers the code and the configuration that a results folder's runs were trained with."""

import os
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path

from fedrepro.api.own_code.account import Account
from fedrepro.api.own_code.configuration import PublicConfig
from fedrepro.api.own_code.layout import CodeLayout, layout_of
from fedrepro.api.own_code.sources import helpers_by_file
from fedrepro.config.studies import load_config
from fedrepro.errors import InputError, few_of, within
from fedrepro.jobs.reads import NOTHING
from fedrepro.paths import config_file
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.plugins.fingerprint import Fingerprinter, own_code
from fedrepro.plugins.installed import INSTALLED_PREFIX
from fedrepro.store.cache import NOTEBOOK_CODE
from fedrepro.store.code import CONFIGURATION
from fedrepro.store.manifest import Manifest


@dataclass(frozen=True)
class Bundle:
    """A bundle is all that goes in a published folder's code/."""

    files: dict[Path, bytes]
    """Each file's content is kept under its path in code/."""
    account: Account


def bundle_of(folder: Path, data_dir: str | None) -> Bundle:
    """Return the bundle of a results folder. `data_dir` is the one that it was run with."""
    manifest = Manifest.read(folder)
    project = Path(os.path.abspath(folder)).parent.parent  # noqa: PTH100 (results/ may be a link)
    with chdir(project), within("--with-code"):
        plan = plan_again(manifest, data_dir)
        helpers = helpers_by_file(plan)
        layout = layout_of(helpers)
        reads = reads_of(plan)
        public = PublicConfig(layout, reads)
        text = public.text_of(plan.config)
        files = {copy: original.read_bytes() for copy, original in layout.files()}
        needs = [f"{name}, {meaning}" for name, meaning in public.needs.items()]
        account = Account(
            layout,
            needs=needs + notebook_values(layout),
            reads=other_inputs(reads, layout, public),
            not_included=not_included(plan, list(helpers)),
        )
    files[CONFIGURATION] = f"{account.as_comments()}\n\n{text}".encode()
    return Bundle(files, account)


def plan_again(manifest: Manifest, data_dir: str | None) -> Plan:
    """Plan a folder's configuration, and refuse it if it no longer gives the folder's runs."""
    if not manifest.config:
        raise InputError("this folder names no configuration. Give the one that was trained.")
    path = config_file(manifest.config)
    if manifest.command == "snakemake":
        raise InputError(f"its studies are in {path}. Move them to a configuration file.")
    if not path.is_file():
        raise InputError(f"the folder's configuration, {path}, is gone. Put it back.")
    overrides = {"name": manifest.name}
    if data_dir:
        overrides["data_dir"] = data_dir
    plan = make_plan(load_config(path, overrides))
    changed = runs_in(manifest) ^ runs_in(plan.manifest)
    if changed:
        changed_titles = {title for title, _ in changed}
        titles = few_of(sorted(changed_titles), limit=3)
        raise InputError(
            f"{manifest.config} no longer gives the folder's runs ({titles}). It has changed, or "
            "its code or data has. Undo that, or run it again. If it was run with --data-dir, "
            "give that here too."
        )
    return plan


def runs_in(manifest: Manifest) -> set[tuple[str, str]]:
    """Return the title and the key of each run."""
    runs = set()
    for study in manifest.studies:
        runs |= {(f"{study.name}: {run.label}, seed {run.seed}", run.key) for run in study.runs}
    return runs


def reads_of(plan: Plan) -> set[str]:
    """Return the names of what the runs' own code found and read."""
    reads = set()
    for run in plan.runs:
        record = plan.finder.record_of(run)
        if not record:
            continue
        for name, digest in record.reads.items():
            if digest not in (NOTHING, "folder"):
                reads.add(name)
    return reads


def other_inputs(reads: set[str], layout: CodeLayout, public: PublicConfig) -> list[str]:
    """Return the things that the code read, other than those copied or named by a setting."""
    accounted_for = [*layout.originals.values(), *public.originals.values()]
    others = []
    for name in sorted(reads):
        path = Path(name).resolve()
        if not any(path.is_relative_to(known) for known in accounted_for):
            others.append(name)
    return others


def notebook_values(layout: CodeLayout) -> list[str]:
    """Return the files that hold the data which a class from a cell reads from variables."""
    needs = []
    for copy, original in layout.files():
        if original.is_relative_to(NOTEBOOK_CODE.resolve()):
            source = f"the authors' {NOTEBOOK_CODE / original.parent.name}"
            for pickle in sorted(original.parent.glob("*.pickle")):
                needs.append(f"{copy.with_name(pickle.name)}, a notebook's data, from {source}")
    return needs


def not_included(plan: Plan, named: list[Path]) -> list[str]:
    """Return the user's edits to our files, their lab's installed packages, and their weights."""
    names = set(own_code(Fingerprinter()(named)))
    lacking = set()
    for job in plan.jobs.values():
        names.update(own_code(job.files))
        if job.kind == "weights" and job.weights_file:
            lacking.add(f"the weights {job.settings['name']}.safetensors, for a `data_dir`")
    lacking |= {f"the edits to {name}" for name in names if name.startswith("fedrepro/")}
    lacking |= {name for name in names if name.startswith(INSTALLED_PREFIX)}
    return sorted(lacking)
