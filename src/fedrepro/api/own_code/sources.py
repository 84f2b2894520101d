"""Finds the files of a user's code that a plan's runs rest on."""

import ast
import sys
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

from fedrepro.api.own_code.configuration import load_function
from fedrepro.config.variants import variants_of
from fedrepro.data import catalog
from fedrepro.data.arrays.function import open_function
from fedrepro.plan.own_partitions import OwnPartitions
from fedrepro.plan.planner import Plan
from fedrepro.plugins import loading
from fedrepro.plugins.fingerprint import Fingerprinter
from fedrepro.plugins.loading import Reference
from fedrepro.plugins.locations import is_users
from fedrepro.plugins.syntax import mentioned_modules, parse
from fedrepro.store.cache import MEMO
from fedrepro.verification.study_inputs import StudyInputs

IMPORTERS = ("importlib", "runpy", "__import__", "exec")
Helpers = dict[Path, set[Path]]
"""A file that the configuration names has as its helpers the user's files that it imports."""


def helpers_by_file(plan: Plan) -> Helpers:
    """Return each file that the configuration names, with all the user's files that it imports."""
    helpers = {file: set(loading.HELPER_FILES.get(file, ())) for file in named_files(plan)}
    for run in plan.runs:
        record = plan.finder.record_of(run)
        reads = record.reads if record else run.artifact.files_read
        for name in reads:
            if name.endswith(".py") and may_import(run.users_files, Path(name)):
                add_imported(helpers, Path(name).resolve(), run.users_files)
    one_call_by_function = dict(data_functions(plan))
    for function, call in one_call_by_function.items():
        file_helpers = helpers.setdefault(Path(function.source), set())
        file_helpers.update(imported_by(call))
    return {file: with_imports({file, *helpers[file]}) - {file} for file in helpers}


def named_files(plan: Plan) -> list[Path]:
    """Return the files of the methods, models and partitions that the studies name."""
    mentions = StudyInputs()
    for study in plan.config.studies:
        mentions.add(study.stated, study.base)
    return [Path(reference.source) for reference in mentions.references]


def may_import(named: list[Path], helper: Path) -> bool:
    """Return whether the code of the named files could import a file that their run has read.

    A record does not tell an imported file from one that was read as text, but the code does.
    """
    words: set[str] = set()
    for file in with_imports(set(named)):
        tree = parse(file)
        words.update(node.id for node in ast.walk(tree) if isinstance(node, ast.Name))
        for module in mentioned_modules(tree):
            words.update(module.split("."))
    return helper.is_file() and not words.isdisjoint({helper.stem, *IMPORTERS})


def add_imported(helpers: Helpers, helper: Path, named: list[Path]) -> None:
    """Give a helper to the named files in the folders above it, or to all if there are none.

    A record does not say which of them imported it.
    """
    above = [file for file in named if helper.is_relative_to(file.parent)]
    for file in above or named:
        helpers[file].add(helper)


def data_functions(plan: Plan) -> Iterator[tuple[Reference, Callable[[], object]]]:
    """Yield each `load` and `deal`, with a call of it. No record has their imports."""
    data_dir = plan.config.settings.data_dir
    partitions = OwnPartitions(cache(partial(catalog.summary, memo=MEMO)), data_dir)
    for study in plan.config.studies:
        for variant in variants_of(study, study.base):
            dataset = variant.study.dataset
            load = load_function(dataset)
            if load and dataset.arrays:
                yield load, partial(open_function, dataset.arrays)
            deal = loading.users_reference(variant.study.partition, variant.study.base)
            if deal:
                # The labels are read now, so that the call imports only what `deal` does.
                partitions.labels(dataset)
                yield deal, partial(partitions.of, variant.study, study.seeds[0])


def imported_by(call: Callable[[], object]) -> set[Path]:
    """Make a call, and return the user's files that it imported."""
    loading.forget()
    call()
    helper_names = loading.HELPER_MODULES & sys.modules.keys()
    imported = set(loading.users_modules(helper_names).values())
    loading.forget()
    return imported


def with_imports(files: set[Path]) -> set[Path]:
    """Return these files of the user's, with those that their import statements reach."""
    sources = [file for file in files if file.suffix == ".py"]
    return set(filter(is_users, Fingerprinter().files(sources)))
