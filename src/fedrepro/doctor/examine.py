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
from fedrepro.jobs.job import Job
from fedrepro.jobs.recipe import component_of
from fedrepro.plan.cost import Algorithm, as_timed
from fedrepro.plan.planner import Plan, make_plan
from fedrepro.plan.speeds import Speeds, workload
from fedrepro.plan.status import estimate_line
from fedrepro.runner.resources import CLUSTER_FILE
from fedrepro.store.cache import MEMO, TRAINING_KINDS

Check = Callable[[Plan], Iterator[str]]


def algorithm_of(job: Job) -> Algorithm:
    optimiser = component_of(job, "optimiser") if "optimiser" in job.settings else Optimiser()
    return Algorithm(component_of(job, "method"), component_of(job, "selector"), optimiser)


def channels_of(job: Job, plan: Plan) -> int:
    """Return how many channels the images have that a job trains on."""
    [spec] = [earlier.dataset for earlier in plan.inputs_of(job) if earlier.dataset]
    return catalog.summary(spec, MEMO).channels


def time_models(plan: Plan) -> Iterator[str]:
    """Time each of the plan's workloads once on each device, and store the speeds.

    The CPU is always timed, as the estimate for one core decides which jobs are worth a GPU.
    """
    keep_freed_memory()
    speeds = Speeds.load()
    speeds.import_seconds = import_seconds()
    timed = set()
    training_jobs = [job for job in plan.with_inputs(plan.targets) if job.kind in TRAINING_KINDS]
    for job in training_jobs:
        algorithm = algorithm_of(job)
        for device in ("cpu", wanted_device(job.device)):
            training = as_timed(Training(**job.settings["training"]), algorithm, device)
            name = workload(training)
            if (device, name) in timed:
                continue
            timed.add((device, name))
            speed = measure(job, training, device, channels_of(job, plan))
            getattr(speeds, device)[name] = speed
            speeds.save()
            where = "CPU" if device == "cpu" else "GPU"
            yield f"{name}: trains on {1 / speed.train:,.0f} images a second on the {where}"


def passes(heading: str, check: Check, plan: Plan) -> bool:
    """Run a check, print what it finds under this heading, and say whether it met no problem."""

    def say(verdict: str, text: object) -> None:
        print(f"{verdict:8} {heading}: {text}", flush=True)

    try:
        for finding in check(plan):
            verdict = "note" if isinstance(finding, checks.Advice) else "ok"
            say(verdict, finding)
    except (InputError, OSError) as error:
        say("PROBLEM", error)
        return False
    return True


def examine(config: Config, node_arguments: list[str] | None) -> bool:
    """Run the checks, and say whether all is well.

    With `node_arguments`, Slurm runs the doctor with those, and its nodes are timed instead.
    """
    plan = make_plan(config)
    is_on_a_node = cluster.VISITING in os.environ
    chosen: dict[str, Check] = {"Libraries": checks.libraries, "Disk": checks.disk}
    if not is_on_a_node:  # it is the driver that reads the data
        chosen["Data"] = checks.data
    if node_arguments is None:
        chosen |= {"Processor": checks.processor, "GPU": checks.gpu}
    results = [passes(heading, check, plan) for heading, check in chosen.items()]
    if node_arguments is None:
        fits = passes("Memory", checks.memory, plan)
        results.append(fits and passes("Speed", time_models, plan))  # timing needs that memory too
    if is_on_a_node:
        return all(results)

    # Each new plan has the speeds that have been stored by then.
    if node_arguments is not None or CLUSTER_FILE.exists():
        takes_the_jobs = passes("Slurm", cluster.check_requests, make_plan(config))
        results.append(takes_the_jobs)
        if takes_the_jobs and node_arguments is not None:
            results.append(cluster.visit_nodes(plan, node_arguments))
    plan = make_plan(config)
    print(f"\n{estimate_line(plan, plan.targets, plan.manifest.name)}")
    return all(results)
