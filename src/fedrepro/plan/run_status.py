"""Says of each run whether it is cached, under way, or would be trained and why."""

import time
from collections import defaultdict
from math import inf

from fedrepro.jobs.job import Job
from fedrepro.plan.cost import duration
from fedrepro.plan.destination import earlier_manifest
from fedrepro.plan.planner import Plan
from fedrepro.plan.reasons import reasons_to_train
from fedrepro.store.cache import Artifact
from fedrepro.store.manifest import Manifest, RunEntry, StudyEntry


class EarlierKeys:
    """These are the keys that earlier manifests gave their runs. The last manifest counts most."""

    def __init__(self, manifests: list[Manifest]) -> None:
        self.by_label: dict[tuple[str, str, int], str] = {}
        self.by_method: dict[tuple[str, str, int], str] = {}
        for manifest in manifests:
            for study in manifest.studies:
                for run in study.runs:
                    self.by_label[study.name, run.label, run.seed] = run.key
                    self.by_method[study.name, run.method, run.seed] = run.key

    def of(self, study: StudyEntry, run: RunEntry) -> str | None:
        """Return the key of the run with this label, or else of one with this method."""
        same_label = self.by_label.get((study.name, run.label, run.seed))
        return same_label or self.by_method.get((study.name, run.method, run.seed))


def study_lines(plan: Plan) -> list[str]:
    """Return the name of each study that has targets, with the status of those below it."""
    manifests = plan.finder.index.reused_manifests[::-1]
    folders_manifest = earlier_manifest(plan.config.folder)
    if folders_manifest:
        manifests.append(folders_manifest)
    earlier_keys = EarlierKeys(manifests)

    target_keys = {job.key for job in plan.targets}
    lines = []
    for study in plan.manifest.studies:
        runs = [run for run in study.runs if run.key in target_keys]
        if runs:
            lines.append(study.name)
            lines += variant_lines(study, runs, earlier_keys, plan)
    return lines


def variant_lines(
    study: StudyEntry, runs: list[RunEntry], earlier_keys: EarlierKeys, plan: Plan
) -> list[str]:
    """Return a line for each label and status. Seeds with the same status share one."""
    seeds_by_label: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for run in runs:
        job = plan.jobs[f"run/{run.key}"]
        status = status_of(job, earlier_keys.of(study, run), plan)
        seeds_by_label[run.label][status].append(run.seed)
    lines = []
    for label, seeds_by_status in seeds_by_label.items():
        for status, seeds in seeds_by_status.items():
            which = f"seed {seeds[0]}" if len(seeds) == 1 else f"{len(seeds)} seeds"
            lines.append(f"  {label} ({which}): {status}")
    return lines


def status_of(run: Job, earlier_key: str | None, plan: Plan) -> str:
    record = plan.finder.record_of(run)
    if record:
        status = "cached, diverged" if record.diverged_round else "cached"
        if not plan.has_stand_in(run):
            return status
        source = reused_from(run, plan)
        if source:
            return f"{status}, reused from {source}"
        return f"{status}, in the results folder"

    status = progress_of(run, plan)
    if not status:
        reasons = reasons_to_train(run, earlier_key, plan) or ["new"]
        status = "would run: " + "; ".join(reasons)
    return status + last_state_warning(run)


def reused_from(run: Job, plan: Plan) -> str:
    """Return the folder that a run is reused from, or "" if the run is the user's own."""
    if not plan.has_stand_in(run):
        return ""
    return plan.finder.stand_ins[run.name].record.source


def progress_of(run: Job, plan: Plan) -> str:
    """Say how far an unfinished run has got, or return "" if it has not begun."""
    job = current_job(run, plan)
    artifact = job.artifact
    unit = "round" if job is run else "warm-up step"
    if artifact.failure.exists():
        return f"failed, see {artifact.log}"
    copy = plan.finder.checkpoints.get(job.name)
    if copy and not artifact.busy:
        where = f" in {copy.source}" if copy.is_reused else ""
        return f"would go on from {unit} {copy.saved_round}{where}"
    training = training_folder(artifact)
    position = training.position
    if not position:
        return ""
    ago = duration(time.time() - training.progress.stat().st_mtime)
    verb = "running" if artifact.busy else "stopped"
    return f"{verb} at {unit} {position.round} of {position.rounds}, {ago} ago"


def training_folder(artifact: Artifact) -> Artifact:
    """Return the folder in which a job is training now, or else that in which it would go on."""
    frozen = artifact.frozen_job if artifact.busy else None
    return artifact.replacement if frozen and frozen.again else artifact.under_way


def current_job(run: Job, plan: Plan) -> Job:
    """Return the run's warm-up while the run waits for that, and else the run itself."""
    warmup = plan.jobs.get(run.input_folders.get("warmup", ""))
    if warmup and warmup.name in run.waits_for and not warmup.artifact.complete:
        return warmup
    return run


def last_state_warning(run: Job) -> str:
    """Return a warning if a longer run may not be able to go on from this one's end."""
    megabytes = run.cost.checkpoint_mb
    if not run.extendable or run.keeps_last_state(megabytes, seconds=0):
        return ""
    if run.keeps_last_state(megabytes, seconds=inf):
        return ". It keeps its last state only if it takes over an hour (see `last_state_mb`)"
    return ". It will not keep its last state (see `last_state_mb`)"
