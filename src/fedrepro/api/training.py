"""Train one run of a configuration in this process, with no Snakemake."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4

from fedrepro.api.trained_run import TrainedRun, find_run
from fedrepro.config.studies import load_config
from fedrepro.engine.hardware import left_as_found
from fedrepro.errors import InputError
from fedrepro.jobs.execution import Work, perform
from fedrepro.jobs.job import Job
from fedrepro.jobs.recorder import Recorder
from fedrepro.jobs.trainer import Trainer
from fedrepro.notebook.code_file import reference_to
from fedrepro.notebook.config_file import read_dict
from fedrepro.paths import config_file
from fedrepro.plan.planner import make_plan
from fedrepro.plan.status import check_memory, damage
from fedrepro.plugins.installed import INSTALLED
from fedrepro.plugins.loading import modules_as_found
from fedrepro.runner import machine
from fedrepro.runner.board import live_board
from fedrepro.steps.download import download
from fedrepro.steps.partition import partition
from fedrepro.steps.prepare import prepare
from fedrepro.steps.weights import weights
from fedrepro.store.cache import CACHE, with_weights

DATA_STEPS: dict[str, Work] = {"data": prepare, "partition": partition, "weights": weights}
FIRST_DIGESTS: dict[str, str] = {}


def train(
    config: str | Path | Mapping[str, Any], study: str, method: str | type, seed: int
) -> TrainedRun:
    """Make one run of a configuration in this process, through the cache under `results/`."""
    loaded = read_dict(config) if isinstance(config, Mapping) else load_config(config_file(config))
    if isinstance(method, type):
        method = reference_to(method, "method")

    @modules_as_found()
    def trained(again: bool) -> TrainedRun:
        plan = make_plan(loaded)
        name = f"run/{find_run(plan.manifest, study, method, seed).key}"
        plan = plan.forced(lambda job: again and job.name == name, uuid4().hex[:16])
        run = plan.jobs[name]
        for line in damage(plan):
            print(line, flush=True)
        check_memory(plan.unfinished([run]), machine.memory_mb())
        for job in plan.jobs.values():
            job.close()
        run.make_folder(run.artifact)
        run.artifact.pin.touch()
        unfinished = plan.unfinished([run])
        for job in reversed(unfinished):  # the run first, so that `clean` sees what it needs
            plan.finder.supply(job)
        with live_board(plan, keeps_unlisted=True):
            for job in unfinished:
                make(job)
        ended = plan.finder.ended(run)
        assert ended
        if plan.finder.is_borrowed(run) and plan.is_elsewhere(run):
            plan.finder.copy_weights(run)
        elif run.artifact.complete:
            run.freeze()
        return TrainedRun(ended, with_weights(ended.record, CACHE), lambda: trained(again=True))

    return trained(again=False)


def make(job: Job) -> None:
    for file, digest in job.files.items():
        is_loaded_once = file.startswith(("fedrepro/", INSTALLED))
        if is_loaded_once and FIRST_DIGESTS.setdefault(file, digest) != digest:
            raise InputError(f"{file} has changed since this Python loaded it. Restart Python.")
    job.freeze()
    if job.kind == "data":
        download(job)
    perform(job, DATA_STEPS.get(job.kind, train_here))


def train_here(job: Job) -> dict[str, Any]:
    with left_as_found(), (recorder := Recorder(job)).recording():
        return Trainer(job, recorder).complete()
