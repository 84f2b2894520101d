"""A job as the driver freezes it. A step reads this, and never the configuration."""

import json
import os
from copy import deepcopy
from dataclasses import asdict, dataclass, field, fields, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from fedrepro import privacy
from fedrepro.errors import InputError
from fedrepro.files import read_json, update_text
from fedrepro.plugins.fingerprint import Fingerprinter, own_code
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import CACHE, FORMAT, TRAINING, Artifact
from fedrepro.store.integrity import is_whole, reading


def digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cost:
    seconds: float = 1
    """On one core."""
    memory_mb: int = 500
    disk_mb: float = 0
    suits_gpu: bool = False
    rounds: int = 0
    """Or the epochs of a supervised warm-up."""
    gpu_seconds: float | None = None
    """If `fedrepro doctor` has timed a GPU."""
    state_mb: int = 0
    """The part of the memory that grows with the clients and the model's size."""
    replay_mb: int = 0
    """What replaying takes of a GPU's memory, beyond `memory_mb`."""


@dataclass(frozen=True)
class Job:
    """The first four fields make its signature. The rest do not change its result."""

    kind: str
    settings: dict[str, Any]
    code: dict[str, str]
    inputs: dict[str, str]
    """Each input's kind and signature, by its role."""
    title: str
    modules: list[str]
    """Where the fingerprint starts, beside the code in `references`."""
    references: dict[str, Reference] = field(default_factory=dict)
    local: dict[str, Any] = field(default_factory=dict)
    cost: Cost = field(default_factory=Cost)
    as_before: list[str] = field(default_factory=list)
    """The added settings that the signature leaves out, such as `training.name`."""
    files: dict[str, str] = field(default_factory=dict)
    """The fingerprint of the code that it was planned with."""
    corrections: list[str] = field(default_factory=list)
    """Those that concern it or its inputs."""
    weights_file: str | None = None
    """The checksum of its pretrained weights, if they are a user's file."""
    key: str = ""
    """The name of its folder: the signature, unless users' files also decide its result."""
    needs: dict[str, str] = field(default_factory=dict)
    """Each input's folder in the cache. The role `state` has a checkpoint to go on from."""
    again: str | None = None
    """Identifies the command that asked for it to be made even if it is stored."""

    @cached_property
    def signature(self) -> str:
        """All that is known to decide its result, before it has run."""
        settings = deepcopy(self.settings)
        for group, _, name in (each.partition(".") for each in self.as_before):
            del settings[group][name]
        return digest([self.kind, settings, self.code, self.inputs])

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.key}"

    @cached_property
    def artifact(self) -> Artifact:
        return Artifact(CACHE / self.name)

    @property
    def done(self) -> bool:
        stored = self.artifact
        return stored.complete and self.again in (None, stored.read_record().get("again"))

    @property
    def workplace(self) -> Artifact:
        """Where it writes. A trained result or checkpoint stays until its replacement is whole."""
        own, apart = self.artifact, self.artifact.replacement
        begun_apart = apart.checkpoint.exists() and not own.checkpoint.exists()
        return apart if self.kind in TRAINING and (self.again or begun_apart) else own

    @property
    def waits_for(self) -> list[str]:
        """With a state to go on from, it can do without its warm-up."""
        has_state = "state" in self.needs or is_whole(self.workplace.checkpoint)
        spared = ("state", "warmup") if has_state and not self.again else ("state",)
        return [name for role, name in self.needs.items() if role not in spared]

    def input(self, role: str) -> Artifact:
        artifact = Artifact(CACHE / self.needs[role])
        if not (is_whole(artifact.checkpoint) if role == "state" else artifact.complete):
            raise InputError(f"Its input {artifact.folder} is gone. Run the same command again.")
        return artifact

    @property
    def sources(self) -> list[str | Path]:
        return [*self.modules, *(each.source for each in self.references.values())]

    @property
    def users_files(self) -> list[Path]:
        return [source for source in self.sources if isinstance(source, Path)]

    @cached_property
    def runs_own_code(self) -> bool:
        return self.kind in TRAINING and bool(own_code(self.files))

    @property
    def place(self) -> list[str]:
        """The same code reads other files where it lies elsewhere."""
        return [os.path.relpath(path) for path in self.users_files]

    @property
    def rounds(self) -> int:
        return int(self.settings["training"]["rounds"])

    def lasting(self, rounds: int) -> Self:
        training = self.settings["training"] | {"rounds": rounds}
        return replace(self, settings=self.settings | {"training": training})

    @property
    def identity(self) -> dict[str, Any]:
        """What a later plan knows it by, in its frozen job and in its record."""
        identity = {"format": FORMAT, "key": self.key, "signature": self.signature}
        seldom = {name: getattr(self, name) for name in ("corrections", "weights_file", "again")}
        identity |= {name: value for name, value in seldom.items() if value}
        return identity | ({"place": self.place} if self.runs_own_code else {})

    def check_code(self) -> None:
        """Refuse to store one version's result under another's key."""
        now = Fingerprinter()(self.sources)
        if changed := sorted({name for name, _ in now.items() ^ self.files.items()}):
            raise InputError(
                f"{', '.join(changed)} changed after this job was planned, so it did not run. "
                "Run the same command again."
            )

    def freeze(self, artifact: Artifact | None = None) -> None:
        text = json.dumps(self.identity | asdict(self), indent=1)
        update_text((artifact or self.artifact).job, text)
        self.close(artifact)

    def make_folder(self, artifact: Artifact) -> None:
        artifact.folder.mkdir(parents=True, exist_ok=True)
        self.close(artifact)

    def close(self, artifact: Artifact | None = None) -> None:
        """Leave what it stores no more open than its data."""
        privacy.close((artifact or self.artifact).folder, self.local.get("closed", 0))

    @classmethod
    def read(cls, artifact: Artifact) -> Self:
        stored = read_json(artifact.job)
        with reading(artifact.job):
            given = {each.name: stored[each.name] for each in fields(cls) if each.name in stored}
            given["references"] = {
                role: Reference(**each) for role, each in given["references"].items()
            }
            given |= {"cost": Cost(**given["cost"]), "key": artifact.folder.name}
            return cls(**{"files": given["code"], "needs": given["inputs"]} | given)
