"""Runs each check, times each model, and says what the plan would then take."""

import os
from collections.abc import Callable, Iterator

from fedrepro.config.studies import Config
from fedrepro.data import catalog
from fedrepro.doctor import checks, cluster
from fedrepro.doctor.timing import import_seconds, measure
from fedrepro.engine.algorithm import Optimiser
from fedrepro.engine.hardware import keep_freed_memory
from fedrepro.engine.training import Training
from fedrepro.errors import InputError
from fedrepro.jobs.gpus import wanted_device
from fedrepro.jobs.recipe import component_of
from fedrepro.plan.cost import Algorithm, as_timed
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.plan.speeds import Speeds, workload
from fedrepro.plan.status import estimate
from fedrepro.runner.resources import CLUSTER_FILE
from fedrepro.store.cache import MEMO, TRAINING

Check = Callable[[Plan], Iterator[str]]


def speeds(plan: Plan) -> Iterator[str]:
    """On the CPU always, as the estimate for one core decides which jobs are worth a GPU."""
    keep_freed_memory()
    known, seen = Speeds.load(), set()
    known.import_seconds = import_seconds()
    for job in (each for each in plan.with_inputs(plan.targets) if each.kind in TRAINING):
        optimiser = component_of(job, "optimiser") if "optimiser" in job.settings else Optimiser()
        algorithm = Algorithm(component_of(job, "method"), component_of(job, "selector"), optimiser)
        [spec] = (each.dataset for each in plan.inputs_of(job) if each.dataset)
        for device in dict.fromkeys(["cpu", wanted_device(job.device)]):
            training = as_timed(Training(**job.settings["training"]), algorithm, device)
            if (device, name := workload(training)) not in seen:
                seen.add((device, name))
                speed = measure(job, training, device, catalog.summary(spec, MEMO).channels)
                getattr(known, device)[name] = speed
                known.save()
                where = "CPU" if device == "cpu" else "GPU"
                yield f"{name}: trains on {1 / speed.train:,.0f} images a second on the {where}"


def passes(heading: str, check: Check, plan: Plan) -> bool:
    def say(verdict: str, text: object) -> None:
        print(f"{verdict:8} {heading}: {text}", flush=True)

    try:
        for finding in check(plan):
            say("note" if isinstance(finding, checks.Note) else "ok", finding)
    except (InputError, OSError) as error:
        say("PROBLEM", error)
        return False
    return True


def examine(config: Config, in_a_job: list[str] | None) -> bool:
    """Whether all is well. `in_a_job` has the arguments with which Slurm is to run it too."""
    plan, is_visiting = make_plan(config), cluster.VISITING in os.environ
    chosen: dict[str, Check] = {"Libraries": checks.libraries, "Disk": checks.disk}
    if not is_visiting:  # it is the driver that reads the data
        chosen["Data"] = checks.data
    if in_a_job is None:
        chosen |= {"Processor": checks.processor, "GPU": checks.gpu, "Speed": speeds}
    results = [passes(heading, check, plan) for heading, check in chosen.items()]
    if is_visiting:
        return all(results)
    if in_a_job is not None or CLUSTER_FILE.exists():
        results.append(passes("Slurm", cluster.settings, make_plan(config)))
    if in_a_job is not None and results[-1]:
        results.append(cluster.visit(plan, in_a_job))
    plan = make_plan(config)
    print(f"\n{estimate(plan, plan.targets, plan.manifest.name)}")
    return all(results)
