"""A plug-in's setting may name a file. `--config` says where that lies on this machine."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fedrepro.jobs.job import Job
from fedrepro.jobs.reads import present_digest
from fedrepro.verification.inputs import NotChecked
from fedrepro.verification.stored import StoredRun
from fedrepro.verification.study_inputs import TypedSetting, looks_like_a_path, texts_in, with_texts


def with_paths_here(job: Job, run: StoredRun, stated: list[TypedSetting]) -> Job:
    """Return the job with the configuration's paths in the settings of the run's own classes."""
    settings = dict(job.settings)
    for role in run.own_parts.keys() - {"model"}:
        settings[role] = dict(job.settings[role])
        for name, stored in job.settings[role].items():
            if name != "class" and may_be_a_path(stored, run):
                settings[role][name] = value_here(name, stored, run, stated)
    return replace(job, settings=settings)


def may_be_a_path(stored: Any, run: StoredRun) -> bool:
    texts = list(texts_in(stored))
    if any(looks_like_a_path(text) for text in texts):
        return True
    # A bare word may be a folder, or what publishing has left of a path.
    return any(texts) and bool(run.record.reads)


def value_here(name: str, stored: Any, run: StoredRun, stated: list[TypedSetting]) -> Any:
    """Return what the configuration has in place of a stored path, or else the stored value."""
    candidates = []
    for setting in stated:
        if setting.name != name:
            continue
        value = with_texts(setting.value, partial(located, setting.base))
        if setting.value == stored:
            return value
        if value not in candidates and holds_a_path_here(value):
            candidates.append(value)
    matches = best_matches(candidates, stored, run)
    if len(matches) > 1:
        raise NotChecked(f"several files may be its `{name}`. Name just one {file_names(stored)}")
    return matches[0] if matches else stored


def best_matches(candidates: list[Any], stored: Any, run: StoredRun) -> list[Any]:
    """Narrow the candidates to those with the stored files' names, and with their content."""
    same_names = [value for value in candidates if file_names(value) == file_names(stored)]
    remaining = same_names or candidates
    same_content = [value for value in remaining if has_content_read_by(run, value)]
    if same_content:
        return same_content
    if not same_names and holds_a_path_here(stored):  # Nothing fits better than the stored path.
        return []
    return remaining


def located(base: Path, text: str) -> str:
    """Return the path of a file beside the configuration, if the current folder lacks that file.

    A plug-in looks only in the current folder. Any other text stays as it is.
    """
    if looks_like_a_path(text) and not is_a_path_here(text) and os.access(base / text, os.F_OK):
        return os.path.join(base, text)  # noqa: PTH118 (which keeps a last slash)
    return text


def is_a_path_here(text: str) -> bool:
    return looks_like_a_path(text) and os.access(os.path.expanduser(text), os.F_OK)  # noqa: PTH111


def holds_a_path_here(value: Any) -> bool:
    return any(is_a_path_here(text) for text in texts_in(value))


def has_content_read_by(run: StoredRun, value: Any) -> bool:
    """Return whether a value names files, each with the content of one that the run read."""
    files = [text for text in texts_in(value) if Path(text).is_file()]
    return bool(files) and all(present_digest(file) in run.record.reads.values() for file in files)


def file_names(value: Any) -> Any:
    """Return a setting's value without the folders of its paths."""
    return with_texts(value, lambda text: Path(text).name)
