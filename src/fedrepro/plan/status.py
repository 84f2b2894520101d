"""What is cached, what is under way, and what would run and why."""

import textwrap
import time
from collections import Counter
from collections.abc import Callable, Iterator
from math import inf
from typing import Any

from fedrepro.errors import Damaged, InputError
from fedrepro.jobs.gpus import gpus
from fedrepro.jobs.job import Job
from fedrepro.plan.cost import duration
from fedrepro.plan.destination import earlier_manifest
from fedrepro.plan.finder import NOT_RECORDED
from fedrepro.plan.planner import Plan
from fedrepro.store.cache import CACHE, Artifact, run_artifact
from fedrepro.store.manifest import data_sets
from fedrepro.store.record import FrozenJob, Identity

MEMORY_DOUBT = 2
"""An estimate of memory may be this many times too high."""
NOTED_STATE_MB = 100
REPORT_SECONDS, STUDY_SECONDS = 10, 2
"""Starting Snakemake and writing the report, and drawing one study's figures."""


def damage(plan: Plan) -> list[str]:
    """Return a line for each damaged file that the plan has come across."""
    artifacts = [job.artifact for job in [*plan.targets, *plan.unfinished()]]
    paths = [artifact.damage for artifact in artifacts]
    paths += [each.job for each in artifacts if each.job.exists() and not each.frozen_job]
    manifest = plan.config.folder / "manifest.json"
    if manifest.exists() and not earlier_manifest(plan.config.folder):
        paths.append(manifest)
    errors = [*plan.finder.damage, *map(Damaged, filter(None, paths))]
    return list(dict.fromkeys(f"{error.fault}, and will be made again." for error in errors))


def share_left(job: Job, plan: Plan) -> float:
    position = job.artifact.position
    done = position.round / position.rounds if position else 0
    state = plan.finder.states.get(job.name)
    if state and job.kind == "run" and not job.again:
        done = max(done, state.reached / max(job.rounds, 1))
    return 1 - done


def estimate(plan: Plan, targets: list[Job], title: str) -> str:
    """One line on the work that is left."""
    todo = plan.unfinished(targets)
    runs = sum(job.kind == "run" for job in todo)
    cached = f"{title}: {len(targets) - runs} of {len(targets)} runs cached"
    reused = sum(plan.is_elsewhere(job) and bool(source_of(job, plan)) for job in targets)
    cached += f", {reused} of them reused." if reused else "."
    if not todo:
        return cached
    disk = sum(job.cost.disk_mb for job in todo)
    size = f"{disk / 1000:,.1f} GB" if disk >= 1000 else f"{disk:.0f} MB"
    drawing = (REPORT_SECONDS + STUDY_SECONDS * len(plan.manifest.studies)) * plan.speeds.slowness
    left = [(job, share_left(job, plan)) for job in todo]

    def roughly(seconds_of: Callable[[Job], float]) -> str:
        seconds = drawing + sum(share * seconds_of(job) for job, share in left)
        return f"roughly {duration(seconds)}"

    one_core = f"{roughly(lambda job: job.cost.seconds)} on one CPU core"
    with_gpu = roughly(lambda job: on_gpu(job) or job.cost.seconds)
    for_gpu = [job for job in todo if uses_a_gpu_here(job)]
    if for_gpu and all(map(on_gpu, for_gpu)):
        return f"{cached} The rest: {with_gpu} with a GPU, one run at a time, and {size} of disk."
    if for_gpu:
        return f"{cached} The rest: {size} of disk. `fedrepro doctor` gives its time on this GPU."
    words = f"{cached} The rest: {one_core}, and {size} of disk."
    if any(map(on_gpu, todo)):  # as on a login node, after the doctor has visited a GPU
        return f"{words} With a GPU, one run at a time: {with_gpu}."
    return words


def uses_a_gpu_here(job: Job) -> bool:
    return bool(gpus()) and job.device != "cpu"


def check_memory(jobs: list[Job], memory_mb: int) -> None:
    """Refuse a job that cannot fit. What it keeps for its clients is known, the rest estimated."""
    machine = f"this machine has {memory_mb / 1000:,.1f} GB of memory"
    for job in jobs:
        if job.cost.state_mb > memory_mb:
            raise InputError(
                f"{job.title} would keep about {job.cost.state_mb / 1000:,.1f} GB for its clients, "
                f"and {machine}. Use fewer clients, a smaller model, or a machine with more."
            )
        if job.cost.memory_mb > MEMORY_DOUBT * memory_mb:
            raise InputError(
                f"{job.title} would need roughly {job.cost.memory_mb / 1000:,.1f} GB, and "
                f"{machine}. Use a smaller `batch_size`, `image_size` or model, fewer images, or a "
                "machine with more."
            )


def state_lines(plan: Plan) -> list[str]:
    largest = max(plan.unfinished(), key=lambda job: job.cost.state_mb, default=None)
    if not largest or largest.cost.state_mb < NOTED_STATE_MB:
        return []
    size, whole = largest.cost.state_mb / 1000, largest.cost.memory_mb / 1000
    return [
        f"Memory: {largest.title} keeps {size:,.1f} GB for its clients, and needs {whole:,.1f} GB."
    ]


def on_gpu(job: Job) -> float | None:
    return None if job.device == "cpu" else job.cost.gpu_seconds


def data_lines(plan: Plan, targets: list[Job]) -> list[str]:
    """What was read of each data set that the targets use."""
    wanted, lines = {job.key for job in targets}, []
    studies = [each for each in plan.manifest.studies if wanted & {run.key for run in each.runs}]
    for title, facts in data_sets(studies):
        lines.append(f"Data: {title}")
        for heading, text in facts.items():
            lines += textwrap.wrap(
                f"{heading}: {text}", 100, initial_indent="  ", subsequent_indent="    "
            )
    return lines


def describe(plan: Plan) -> str:
    manifests = [*plan.finder.copies.manifests[::-1], earlier_manifest(plan.config.folder)]
    earlier = [study for manifest in manifests if manifest for study in manifest.studies]
    keys = {(each.name, run.label, run.seed): run.key for each in earlier for run in each.runs}
    by_method = {
        (each.name, run.method, run.seed): run.key for each in earlier for run in each.runs
    }
    wanted = {job.key for job in plan.targets}
    lines = damage(plan) + data_lines(plan, plan.targets)
    for study in plan.manifest.studies:
        states: dict[str, dict[str, list[int]]] = {}
        for run in (run for run in study.runs if run.key in wanted):
            before = keys.get((study.name, run.label, run.seed))
            before = before or by_method.get((study.name, run.method, run.seed))
            job = plan.jobs[f"run/{run.key}"]
            state = state_of(job, before, plan) + fate_of_last_state(job, plan)
            states.setdefault(run.label, {}).setdefault(state, []).append(run.seed)
        lines += [study.name] if states else []
        for label, groups in states.items():
            for state, seeds in groups.items():
                which = f"seed {seeds[0]}" if len(seeds) == 1 else f"{len(seeds)} seeds"
                lines.append(f"  {label} ({which}): {state}")
    steps = Counter(job.kind for job in plan.unfinished())
    if steps:
        lines.append("Jobs to run: " + ", ".join(f"{n} {kind}" for kind, n in steps.items()))
    return "\n".join([*lines, *state_lines(plan), estimate(plan, plan.targets, plan.manifest.name)])


def source_of(job: Job, plan: Plan) -> str:
    return plan.finder.elsewhere[job.name].record.source


def state_of(job: Job, earlier_key: str | None, plan: Plan) -> str:
    if record := plan.finder.record(job):
        state = "cached, diverged" if record.diverged_round else "cached"
        if plan.is_elsewhere(job):
            source = source_of(job, plan)
            state += f", reused from {source}" if source else ", in the results folder"
        return state
    warmup = plan.jobs.get(job.needs.get("warmup", ""))
    waits = warmup and warmup.name in job.waits_for and not warmup.artifact.complete
    current = warmup if warmup and waits else job
    if current.artifact.failure.exists():
        return f"failed, see {current.artifact.log}"
    copy = plan.finder.states.get(current.name)
    if copy and not current.artifact.busy:
        unit = "round" if current is job else "warm-up step"
        where = f" in {copy.source}" if copy.source else ""
        return f"would go on from {unit} {copy.reached}{where}"
    if position := current.artifact.position:
        unit = "round" if current is job else "warm-up step"
        ago = duration(time.time() - current.artifact.progress.stat().st_mtime)
        verb = "running" if current.artifact.busy else "stopped"
        return f"{verb} at {unit} {position.round} of {position.rounds}, {ago} ago"
    return f"would run: {'; '.join(dict.fromkeys(reasons(job, earlier_key, plan))) or 'new'}"


def fate_of_last_state(job: Job, plan: Plan) -> str:
    """Warn of a run from whose end a longer one will not be able to go on."""
    megabytes = job.cost.checkpoint_mb
    if plan.finder.record(job) or not job.extendable or job.keeps_last_state(megabytes, seconds=0):
        return ""
    if job.keeps_last_state(megabytes, seconds=inf):
        return ". It keeps its last state only if it takes over an hour (see `last_state_mb`)"
    return ". It will not keep its last state (see `last_state_mb`)"


def reasons(job: Job, earlier_key: str | None, plan: Plan) -> Iterator[str]:
    """How a run differs from its nearest stored copy, or from the one that it follows."""
    finder = plan.finder
    if copies := finder.of(job):
        nearest = next((copy for copy in copies if copy.key == earlier_key), copies[0])
        damaged = ["what is stored of it is not whole"] if nearest.finished else []
        yield from finder.objections(job, nearest) or damaged
    elif earlier_key and earlier_key != job.key:
        old = run_artifact(CACHE, earlier_key).frozen_job or finder.copies.records.get(earlier_key)
        if old:
            yield from list(differences(old, job, plan)) or ["its code or its inputs changed"]
            if old.rounds and old.rounds < job.rounds:
                yield from why_from_the_start(job, old.rounds, plan)


def why_from_the_start(job: Job, shorter_rounds: int, plan: Plan) -> Iterator[str]:
    if shorter_rounds <= job.shared_rounds:
        yield "it goes on from its warm-up, which the shorter run did not outlast"
        return
    shorter = plan.finder.fitting(job.lasting(shorter_rounds))
    if not shorter:
        return
    record = plan.finder.copies.records.get(shorter[0].key)
    if not job.extendable:
        yield "from round 1, as its code does not say that it is `extendable`"
    elif record and record.diverged_round:
        yield "from round 1, as the shorter run diverged"
    else:
        yield "from round 1, as the shorter run's last state was not kept (see `last_state_mb`)"


def differences(old: Identity, new: Job, plan: Plan) -> Iterator[str]:
    """`old` is a frozen job or, without a cache, a record, which tells less."""
    yield from (f"corrected: {name}" for name in new.corrections if name not in old.corrections)
    before = leaves(old.settings)
    for name, value in leaves(new.settings).items():
        as_before = before[name] == value if name in before else name in new.as_before
        if not as_before:
            setting = name.rpartition(".")[2]
            if setting == "content":
                yield "the data's content changed"
            elif setting == "dealing":
                yield "the partition gives the clients other images"
            else:
                yield f"{setting} changed from {before.get(name)} to {value}"
    is_unrecorded = bool(new.users_files) and old.place is None
    if is_unrecorded:
        yield NOT_RECORDED
    if not isinstance(old, FrozenJob):
        return
    if not is_unrecorded:
        files = {name for name, _ in old.code.items() ^ new.code.items()}
        yield from (f"{file} changed" for file in sorted(files - set(new.corrections)))
    for role, name in old.needs.items():
        now = plan.jobs.get(new.needs.get(role, name))
        if now and now.name != name and (earlier := Artifact(CACHE / name).frozen_job):
            yield from differences(earlier, now, plan)


def leaves(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in settings.items():
        path = prefix + name
        found |= leaves(value, f"{path}.") if isinstance(value, dict) else {path: value}
    return found
