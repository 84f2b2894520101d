"""A plug-in's setting may name a file. `--config` says where that lies on this machine."""

import os
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fedrepro.jobs.job import Job
from fedrepro.jobs.reads import content
from fedrepro.verification.inputs import NotChecked
from fedrepro.verification.mentions import Mentions, looks_like_a_path, texts_in, with_texts
from fedrepro.verification.stored import StoredRun


def with_given_files(job: Job, run: StoredRun, mentions: Mentions) -> Job:
    settings = dict(job.settings)
    for role in run.own_parts.keys() - {"model"}:
        settings[role] = dict(settings[role])
        for name in settings[role].keys() - {"class"}:
            settings[role][name] = value_here(name, settings[role][name], run, mentions)
    return replace(job, settings=settings)


def value_here(name: str, stored: Any, run: StoredRun, mentions: Mentions) -> Any:
    """Return the stored value, unless it is a path, and the configuration has one in its place."""
    texts = list(texts_in(stored))
    # A bare word may be a folder, or what publishing has left of a path.
    may_be_a_path = any(map(looks_like_a_path, texts)) or (any(texts) and run.record.reads)
    if not may_be_a_path:
        return stored
    offers = []
    for setting, typed, base in mentions.settings:
        if setting == name:
            offer = with_texts(typed, partial(located, base))
            if typed == stored:
                return offer
            if offer not in offers and any(map(is_a_path_here, texts_in(offer))):
                offers.append(offer)
    fitting = [offer for offer in offers if last_parts(offer) == last_parts(stored)]
    fitting = [offer for offer in fitting or offers if was_read(offer, run)] or fitting
    if not fitting and not any(map(is_a_path_here, texts)):
        fitting = offers
    if len(fitting) > 1:
        raise NotChecked(f"several files may be its `{name}`. Name just one {last_parts(stored)}")
    return fitting[0] if fitting else stored


def is_a_path_here(text: str) -> bool:
    return looks_like_a_path(text) and os.access(os.path.expanduser(text), os.F_OK)  # noqa: PTH111


def located(base: Path, text: str) -> str:
    """A plug-in looks in the current folder. A file may also lie beside the configuration."""
    if looks_like_a_path(text) and not is_a_path_here(text) and os.access(base / text, os.F_OK):
        return os.path.join(base, text)  # noqa: PTH118 (which keeps a last slash)
    return text


def was_read(offer: Any, run: StoredRun) -> bool:
    files = [text for text in texts_in(offer) if Path(text).is_file()]
    return bool(files) and all(content(file) in run.record.reads.values() for file in files)


def last_parts(value: Any) -> Any:
    return with_texts(value, lambda text: Path(text).name)
