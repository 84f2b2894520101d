"""What is cached, what is under way, and what would run and why."""

import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from fedrepro.files import read_json
from fedrepro.manifest import Manifest
from fedrepro.plan.cost import duration
from fedrepro.plan.job import Job
from fedrepro.plan.planner import Plan
from fedrepro.store import CACHE, Artifact, run_artifact


def progress_of(job: Job) -> dict[str, Any] | None:
    return read_json(job.artifact.progress) if job.artifact.progress.exists() else None


def estimate(plan: Plan) -> str:
    """One line on the work that is left."""
    todo = plan.unfinished()
    runs = sum(job.kind == "run" for job in todo)
    cached = f"{plan.manifest.name}: {len(plan.targets) - runs} of {len(plan.targets)} runs cached."
    if not todo:
        return cached
    seconds = 0.0
    for job in todo:
        progress = progress_of(job)
        seconds += job.cost.seconds * (
            1 - progress["round"] / progress["rounds"] if progress else 1
        )
    disk = sum(job.cost.disk_mb for job in todo)
    size = f"{disk / 1000:,.1f} GB" if disk >= 1000 else f"{disk:.0f} MB"
    return f"{cached} The rest: roughly {duration(seconds)} on one CPU core, and {size} of disk."


def describe(plan: Plan) -> str:
    folder = plan.config.folder
    earlier = Manifest.read(folder).studies if (folder / "manifest.json").exists() else []
    keys = {(each.name, run.label, run.seed): run.key for each in earlier for run in each.runs}
    by_method = {
        (each.name, run.method, run.seed): run.key for each in earlier for run in each.runs
    }
    wanted, lines = {job.key for job in plan.targets}, []
    for study in plan.manifest.studies:
        states: dict[str, dict[str, list[int]]] = {}
        for run in (run for run in study.runs if run.key in wanted):
            before = keys.get((study.name, run.label, run.seed))
            before = before or by_method.get((study.name, run.method, run.seed))
            state = state_of(plan.jobs[f"run/{run.key}"], before, plan)
            states.setdefault(run.label, {}).setdefault(state, []).append(run.seed)
        lines += [study.name] if states else []
        for label, groups in states.items():
            for state, seeds in groups.items():
                which = f"seed {seeds[0]}" if len(seeds) == 1 else f"{len(seeds)} seeds"
                lines.append(f"  {label} ({which}): {state}")
    steps = Counter(job.kind for job in plan.unfinished())
    if steps:
        lines.append("Jobs to run: " + ", ".join(f"{n} {kind}" for kind, n in steps.items()))
    return "\n".join([*lines, estimate(plan)])


def state_of(job: Job, earlier_key: str | None, plan: Plan) -> str:
    if job.artifact.complete:
        return "cached, diverged" if job.artifact.read_record()["diverged_round"] else "cached"
    warmup = plan.jobs.get(job.inputs.get("warmup", ""))
    current = warmup if warmup and not warmup.artifact.complete else job
    if current.artifact.failure.exists():
        return f"failed, see {current.artifact.log}"
    if progress := progress_of(current):
        unit = "round" if current is job else "warm-up step"
        ago = duration(time.time() - current.artifact.progress.stat().st_mtime)
        verb = "running" if current.artifact.busy else "stopped"
        return f"{verb} at {unit} {progress['round']} of {progress['rounds']}, {ago} ago"
    earlier = run_artifact(CACHE, earlier_key) if earlier_key else None
    if earlier and earlier_key != job.key and earlier.job.exists():
        reasons = dict.fromkeys(differences(Job.read(earlier), job, plan))
        return f"would run: {'; '.join(reasons) or 'its inputs changed'}"
    return "would run: new"


def differences(old: Job, new: Job, plan: Plan) -> Iterator[str]:
    before, after = leaves(old.settings), leaves(new.settings)
    for name, value in after.items():
        if name not in before or before[name] != value:
            setting = name.rpartition(".")[2]
            if setting == "content":
                yield "the data's content changed"
            else:
                yield f"{setting} changed from {before.get(name)} to {value}"
    for file in sorted({name for name, _ in old.code.items() ^ new.code.items()}):
        yield f"{file} changed"
    for role, name in new.inputs.items():
        earlier = Artifact(CACHE / old.inputs.get(role, name))
        if earlier.folder != CACHE / name and earlier.job.exists():
            yield from differences(Job.read(earlier), plan.jobs[name], plan)


def leaves(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for name, value in settings.items():
        found |= (
            leaves(value, f"{prefix}{name}.") if isinstance(value, dict) else {prefix + name: value}
        )
    return found
