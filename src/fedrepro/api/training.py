"""Trains one run of a configuration in this process, with no Snakemake."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from fedrepro.api.lookup import find_run
from fedrepro.api.trained_run import TrainedRun
from fedrepro.config.studies import Config, load_config
from fedrepro.engine.hardware import left_as_found
from fedrepro.errors import InputError
from fedrepro.jobs.job import Job
from fedrepro.jobs.performing import JobFunction, perform
from fedrepro.jobs.recorder import Recorder
from fedrepro.jobs.trainer import Trainer
from fedrepro.notebook.code_file import reference_to
from fedrepro.notebook.config_file import read_dict
from fedrepro.paths import config_file
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.plan.status import check_memory, damage_lines
from fedrepro.plugins.installed import INSTALLED_PREFIX
from fedrepro.plugins.loading import restoring_displaced_modules
from fedrepro.runner import machine
from fedrepro.runner.board import live_board
from fedrepro.steps.download import download
from fedrepro.steps.partition import partition
from fedrepro.steps.prepare import prepare
from fedrepro.steps.weights import download_weights
from fedrepro.store.cache import CACHE, artifact_with_weights

DATA_STEPS: dict[str, JobFunction] = {
    "data": prepare,
    "partition": partition,
    "weights": download_weights,
}
FIRST_DIGESTS: dict[str, str] = {}
"""Each file of ours or of a library had this digest when this process first ran it."""


def train(
    config: str | Path | Mapping[str, Any], study: str, method: str | type, seed: int
) -> TrainedRun:
    """Make one run of a configuration in this process, through the cache under `results/`."""
    loaded = read_dict(config) if isinstance(config, Mapping) else load_config(config_file(config))
    if isinstance(method, type):
        method = reference_to(method, "method")
    return train_run(loaded, study, method, seed, again=False)


@restoring_displaced_modules()
def train_run(config: Config, study: str, method: str, seed: int, *, again: bool) -> TrainedRun:
    """Return a run, after making what it lacks. With `again`, even a stored one is trained."""
    plan = make_plan(config)
    key = find_run(plan.manifest, study, method, seed).key
    name = f"run/{key}"
    if again:
        plan = plan.forced(lambda job: job.name == name, uuid4().hex[:16])
    run = plan.jobs[name]
    complete(run, plan)

    ended = plan.finder.ended_run(run)
    assert ended
    if plan.finder.is_borrowed(run) and plan.has_stand_in(run):
        plan.finder.copy_weights(run)
    elif run.artifact.complete:
        run.freeze()
    train_again = partial(train_run, config, study, method, seed, again=True)
    return TrainedRun(ended, artifact_with_weights(ended.record, CACHE), train_again)


def complete(run: Job, plan: Plan) -> None:
    """Carry out the jobs that a run still needs, as the driver and Snakemake would."""
    for line in damage_lines(plan):
        print(line, flush=True)
    check_memory(plan.unfinished([run]), machine.memory_mb())
    for job in plan.jobs.values():
        job.restrict_permissions()
    run.make_folder(run.artifact)
    run.artifact.pin.touch()

    unfinished = plan.unfinished([run])
    for job in reversed(unfinished):  # the run first, so that `clean` sees what it needs
        plan.finder.supply(job)
    with live_board(plan, keeps_unlisted=True):
        for job in unfinished:
            make(job)


def make(job: Job) -> None:
    """Carry out one job in this process."""
    check_loaded_code(job)
    job.freeze()
    if job.kind == "data":
        download(job)
    perform(job, DATA_STEPS.get(job.kind, train_here))


def check_loaded_code(job: Job) -> None:
    """Refuse a job whose key stands for other code than this process has imported."""
    for file, digest in job.files.items():
        is_loaded_once = file.startswith(("fedrepro/", INSTALLED_PREFIX))
        if not is_loaded_once:
            continue
        first_digest = FIRST_DIGESTS.setdefault(file, digest)
        if digest != first_digest:
            raise InputError(f"{file} has changed since this Python loaded it. Restart Python.")


def train_here(job: Job) -> dict[str, Any]:
    """Train a job, and leave torch's global settings as the user had them."""
    with left_as_found():
        recorder = Recorder(job)
        with recorder.recording():
            return Trainer(job, recorder).complete()
