"""Explains why a run would be trained: how it differs from the nearest one that is stored."""

from collections.abc import Iterator
from typing import Any

from fedrepro.jobs.job import Job
from fedrepro.plan.matching import NOT_RECORDED, matching_copies, mismatches
from fedrepro.plan.planner import Plan
from fedrepro.store.cache import CACHE, Artifact, run_artifact
from fedrepro.store.copies import CopyIndex
from fedrepro.store.record import FrozenJob, JobIdentity

DIGEST_CHANGES = {
    "content": "the data's content changed",
    "dealing": "the partition gives the clients other images",
}
"""The value of these settings is a digest, which would tell the user nothing."""


def reasons_to_train(run: Job, earlier_key: str | None, plan: Plan) -> list[str]:
    """Return each reason once. `earlier_key` is the key that an earlier manifest gave the run."""
    index = plan.finder.index
    if index.with_signature(run.signature):
        reasons = faults_of_nearest_copy(run, earlier_key, index)
    elif earlier_key and earlier_key != run.key:
        reasons = changes_since(earlier_key, run, plan)
    else:
        reasons = []
    return list(dict.fromkeys(reasons))


def faults_of_nearest_copy(run: Job, earlier_key: str | None, index: CopyIndex) -> list[str]:
    """Return why a run is trained although a copy with its signature is stored."""
    copies = index.with_signature(run.signature)
    nearest = next((copy for copy in copies if copy.key == earlier_key), copies[0])
    faults = mismatches(run, nearest, index)
    if nearest.finished and not faults:
        return ["what is stored of it is not whole"]
    return faults


def changes_since(earlier_key: str, run: Job, plan: Plan) -> list[str]:
    """Return how a run differs from the earlier one, if anything is known of that."""
    index = plan.finder.index
    earlier = run_artifact(CACHE, earlier_key).frozen_job or index.records.get(earlier_key)
    if not earlier:
        return []
    changes = list(differences(earlier, run, plan)) or ["its code or its inputs changed"]
    if earlier.rounds and earlier.rounds < run.rounds:
        changes += why_not_extended(run, earlier.rounds, index)
    return changes


def why_not_extended(run: Job, shorter_rounds: int, index: CopyIndex) -> list[str]:
    """Return why a run does not go on from a shorter one, if only their lengths differ."""
    if shorter_rounds <= run.shared_rounds:
        return ["it goes on from its warm-up, which the shorter run did not outlast"]
    shorter = matching_copies(run.with_rounds(shorter_rounds), index)
    if not shorter:
        return []
    if not run.extendable:
        return ["from round 1, as its code does not say that it is `extendable`"]
    record = index.records.get(shorter[0].key)
    if record and record.diverged_round:
        return ["from round 1, as the shorter run diverged"]
    return ["from round 1, as the shorter run's last state was not kept (see `last_state_mb`)"]


def differences(old: JobIdentity, new: Job, plan: Plan) -> Iterator[str]:
    """Yield each way in which a job differs from an earlier one.

    `old` is a frozen job or, without a cache, a record, which lacks the code and the inputs.
    """
    for correction in new.corrections:
        if correction not in old.corrections:
            yield f"corrected: {correction}"
    yield from setting_differences(old, new)
    if new.users_files and old.place is None:
        yield NOT_RECORDED
    elif isinstance(old, FrozenJob):
        yield from code_differences(old, new)
    if isinstance(old, FrozenJob):
        yield from input_differences(old, new, plan)


def setting_differences(old: JobIdentity, new: Job) -> Iterator[str]:
    old_values = flattened(old.settings)
    for path, value in flattened(new.settings).items():
        if path in old_values and old_values[path] == value:
            continue
        if path not in old_values and path in new.as_before:  # a newer setting that does nothing
            continue
        name = path.rpartition(".")[2]
        if name in DIGEST_CHANGES:
            yield DIGEST_CHANGES[name]
        else:
            yield f"{name} changed from {old_values.get(path)} to {value}"


def code_differences(old: FrozenJob, new: Job) -> list[str]:
    changed = {name for name, _ in old.code.items() ^ new.code.items()}
    files = changed - set(new.corrections)
    return [f"{file} changed" for file in sorted(files)]


def input_differences(old: FrozenJob, new: Job, plan: Plan) -> Iterator[str]:
    for role, old_name in old.needs.items():
        new_input = plan.jobs.get(new.input_folders.get(role, old_name))
        if not new_input or new_input.name == old_name:
            continue
        old_input = Artifact(CACHE / old_name).frozen_job
        if old_input:
            yield from differences(old_input, new_input, plan)


def flattened(settings: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return nested settings under dotted names, such as `training.rounds`."""
    values: dict[str, Any] = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            values |= flattened(value, f"{prefix}{name}.")
        else:
            values[prefix + name] = value
    return values
