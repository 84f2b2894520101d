"""This is fedrepro's side of each comparison, reached as a job reaches it."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from fedrepro.api.training import make
from fedrepro.config.studies import load_config
from fedrepro.engine.hardware import keep_freed_memory
from fedrepro.engine.loop import Run
from fedrepro.jobs.job import Job
from fedrepro.jobs.recorder import Recorder
from fedrepro.jobs.trainer import Trainer
from fedrepro.plan.planner import make_plan


class Usage(NamedTuple):
    """This is what a process took: its time, and the peak memory of its largest part."""

    seconds: float
    megabytes: float


def write_config(study: dict[str, Any], name: str = "benchmark", **settings: Any) -> Path:
    path = Path(f"{name}.yaml").absolute()
    content = {"data_dir": os.environ.get("DATA_DIR"), "studies": [{"seeds": [1], **study}]}
    content |= settings
    path.write_text(yaml.safe_dump(content | {"last_state_mb": 0}))  # so each timing starts anew
    return path


def ready_job(study: dict[str, Any]) -> Job:
    """Return a study's first run, with all its inputs made."""
    plan = make_plan(load_config(write_config(study)))
    run = plan.targets[0]
    for job in plan.unfinished([run])[:-1]:
        make(job)
    run.freeze()
    return run


def trainer_of(job: Job) -> Trainer:
    keep_freed_memory()  # as a job does
    return Trainer(job, Recorder(job))


def started_run(study: dict[str, Any]) -> Run:
    trainer = trainer_of(ready_job(study))
    trainer.open()
    return trainer.run


def whole_run_seconds(job: Job) -> float:
    """Time a run from round 0, so that FedCor's warm-up is included."""
    run = trainer_of(job).run
    start = time.perf_counter()
    run.begin()
    while not run.done:
        run.advance()
    return time.perf_counter() - start


def selector_seconds(run: Run, rounds: int) -> list[float]:
    """Play so many rounds, and return the time that the selector took in each."""
    seconds: list[float] = []

    def timed(hook: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = hook(*arguments)
            seconds[-1] += time.perf_counter() - start
            return result

        return call

    run.selector.select = timed(run.selector.select)
    run.selector.observe = timed(run.selector.observe)
    for _ in range(rounds):
        seconds.append(0)
        run.advance()
    return seconds


def measure_python(*arguments: str) -> Usage:
    """Run a new Python process with these arguments, and return what it took."""
    # A child starts with its parent's peak, so a small process in between does the measuring.
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    kilobytes = subprocess.check_output([sys.executable, "-c", measure, sys.executable, *arguments])
    return Usage(seconds=time.perf_counter() - start, megabytes=int(kilobytes) * 1024 / 1e6)


def workflow_seconds(config: Path, cores: int) -> float:
    """Time the workflow until its last run has finished."""
    arguments = ["run", str(config), "train", f"-c{cores}", "-q", "all"]
    return measure_python("-m", "fedrepro", *arguments).seconds


def measure_step(job: Job, module: str = "train") -> Usage:
    """Run a job again as its rule would, and return what it took."""
    job.artifact.record.unlink(missing_ok=True)
    return measure_python("-m", f"fedrepro.steps.{module}", str(job.artifact.folder))
