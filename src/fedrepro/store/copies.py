"""Every stored copy of a job, finished or not: the user's own, and others' that are reused."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from fedrepro.errors import InputError
from fedrepro.store.cache import (
    FORMAT,
    KEY,
    NEEDED,
    TRAINING,
    Artifact,
    Result,
    artifacts_in,
    optional,
)
from fedrepro.store.folder import ResultsFolder
from fedrepro.store.integrity import Record, is_whole
from fedrepro.store.manifest import Manifest, is_results_folder


class Facts(BaseModel):
    """What tells apart the jobs of one signature."""

    signature: str
    place: list[str] | None = None
    """Where its users' code lay. None if what that read was not recorded."""
    reads: dict[str, str] = Field(default_factory=dict)
    weights_file: str | None = None
    """The checksum of the pretrained weights, if they were a user's file."""
    weights: str | None = None
    """Their checksum, wherever they came from."""
    rounds: int | None = None
    old_dropout: bool = False
    """An MLP that the first release trained on a GPU. The device is in no key."""


@dataclass(frozen=True)
class Copy:
    key: str
    facts: Facts
    finished: bool
    result: Callable[[], Result | None]
    artifact: Artifact | None
    """Its folder, if it is in a cache."""
    source: str
    """Empty if it is the user's own."""


class Copies:
    """Those of a signature are listed in the order in which their folders were added."""

    def __init__(self) -> None:
        self.by_signature: dict[str, list[Copy]] = defaultdict(list)
        self.lengths: set[int] = set()
        """Each number of rounds for which some run has a checkpoint."""
        self.manifests: list[Manifest] = []
        self.records: dict[str, Record] = {}
        """Those that the results folders hold, by key."""

    def add_cache(self, cache: Path, source: str = "") -> None:
        for kind in TRAINING if source else (*TRAINING, "weights"):
            for artifact in artifacts_in(cache / kind):
                stored = optional(artifact.record) or optional(artifact.job)
                if stored.get("format") not in (None, FORMAT):
                    raise InputError(f"{cache} was written by a newer fedrepro. Upgrade to use it.")
                key, finished = artifact.folder.name, artifact.record.exists()
                if not finished:
                    stored |= {
                        "reads": artifact.read_reads(),
                        "sha256": pretrained(cache, artifact),
                    }
                elif not is_whole(artifact.record):
                    stored.pop("place", None)  # what it read is lost with its record
                facts = facts_of(key, stored)
                self.add(Copy(key, facts, finished, artifact.result, artifact, source))
                if facts.rounds and artifact.checkpoint.exists():
                    self.lengths.add(facts.rounds)

    def add_folder(self, folder: ResultsFolder, source: str = "") -> None:
        for key, record in folder.records.items():
            facts = facts_of(key, record)
            self.add(Copy(key, facts, True, partial(folder.result, key), None, source))
            if facts.rounds is not None:
                self.records.setdefault(key, record)

    def add_reused(self, folder: Path) -> None:
        found = stores_in(folder, "reuse")
        for path in sorted(found, key=is_results_folder):  # a cache has the weights too
            if is_results_folder(path):
                self.manifests.append(Manifest.read(path))
                self.add_folder(ResultsFolder(path), source_of(path))
            else:
                self.add_cache(path, source_of(path))

    def add(self, copy: Copy) -> None:
        self.by_signature[copy.facts.signature].append(copy)


def stores_in(folder: Path, purpose: str) -> list[Path]:
    """`folder` is a results folder, a cache, or a folder of either."""
    if not folder.is_dir():
        raise InputError(f"{purpose}: {folder} is not a folder.")
    if not (found := list(stores([folder])) or list(stores(sorted(folder.iterdir())))):
        raise InputError(f"{purpose}: {folder} is no results folder or cache, and holds none.")
    return found


def stores(paths: list[Path]) -> Iterator[Path]:
    for path in paths:
        if is_results_folder(path) or any(artifacts_in(path / kind) for kind in NEEDED):
            yield path


def source_of(folder: Path) -> str:
    """Enough of its path to know it by, as this goes into reports."""
    here, home = Path.cwd(), Path.home()
    start = home if folder.is_relative_to(home) and not here.is_relative_to(home) else here
    parts = [part for part in Path(os.path.relpath(folder, start)).parts if part != os.pardir]
    homes = [i + 2 for i, part in enumerate(parts) if part in ("home", "Users", home.parent.name)]
    parts = parts[max(homes, default=0) :]  # a home folder bears its owner's name
    return "/".join(parts[-3:]) or folder.resolve().name


def pretrained(cache: Path, artifact: Artifact) -> object:
    """An unfinished job knows its weights' checksum only through its input."""
    key = str(artifact.read_needs().get("weights")).removeprefix("weights/")
    return KEY.fullmatch(key) and optional(cache / "weights" / key / "record.json").get("sha256")


def facts_of(key: str, stored: dict[str, Any]) -> Facts:
    """From a record or a frozen job. Without a signature of its own, that is its key."""
    try:
        training = stored.get("settings", {}).get("training", {})
        on_gpu = stored.get("provenance", {}).get("device") == "cuda"
        found = {
            "weights": stored.get("provenance", {}).get("pretrained_checksum")
            or stored.get("sha256")
            or stored.get("weights_file"),
            "rounds": training.get("rounds"),
            "old_dropout": on_gpu and training.get("model") == "mlp" and "signature" not in stored,
        }
        return Facts.model_validate({"signature": key} | stored | found)
    except (ValidationError, AttributeError):  # reading its result will name the file
        return Facts(signature=key)
