"""A job as the driver freezes it. A step reads this, and never the configuration."""

import json
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import PlainSerializer, TypeAdapter

from fedrepro import privacy
from fedrepro.data.dealing import Dealing
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError
from fedrepro.files import update_text
from fedrepro.plugins.fingerprint import Fingerprinter, own_code
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import CACHE, TRAINING, Artifact
from fedrepro.store.integrity import is_whole, reading, with_checksum
from fedrepro.store.record import Identity, Kind

SMALL_STATE_MB = 50
LONG_RUN_SECONDS = 3600

# A data set's settings are checked by which of them were stated, so only those are frozen.
StatedData = Annotated[
    DataSpec, PlainSerializer(lambda spec: spec.model_dump(mode="json", exclude_unset=True))
]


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
    checkpoint_mb: float = 0


@dataclass(frozen=True)
class Job:
    """The first four fields make its signature. The rest do not change its result."""

    kind: Kind
    settings: dict[str, Any]
    code: dict[str, str]
    inputs: dict[str, str]
    """Each input's kind and signature, by its role."""
    title: str
    modules: list[str]
    """Where the fingerprint starts, beside the code in `references`."""
    references: dict[str, Reference] = field(default_factory=dict)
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
    is_built_in: bool = False
    """Whether its data, code and weights are ours, and those of all its inputs too."""
    closed: int = 0
    """The permissions that its files must lack, as its data lacks them."""
    traits: list[str] = field(default_factory=list)
    """What the planner learnt of its data or its model, for the corrections to ask about."""

    # For the jobs that fetch, prepare and deal data.
    dataset: StatedData | None = None
    data_dir: Path | None = None
    keeps_every_label: bool = True
    dealing: Dealing | None = None
    """What a user's own partition gave. The settings have its digest."""

    # For the jobs that train.
    device: Literal["auto", "cpu", "cuda"] = "cpu"
    runs_per_gpu: int = 1
    checkpoint_seconds: float | None = None
    labelled_clients: int = 0
    shared_rounds: int = 0
    """The first rounds, which it takes from a GP warm-up."""
    extendable: bool = False
    """Whether a longer run can go on from its last state."""
    is_shortened: bool = False
    """Whether it has fewer rounds than its preset."""
    last_state_mb: float | None = None

    @cached_property
    def signature(self) -> str:
        """All that is known to decide its result, before it has run."""
        settings = dict(self.settings)
        for group, _, name in (each.partition(".") for each in self.as_before):
            settings[group] = dict(settings[group])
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
        if not self.artifact.complete:
            return False
        return self.again is None or self.again == self.artifact.read_record().again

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

    @property
    def threads(self) -> int:
        return int(self.settings["training"]["threads"])

    def lasting(self, rounds: int) -> Self:
        training = self.settings["training"] | {"rounds": rounds}
        return replace(self, settings=self.settings | {"training": training})

    def keeps_last_state(self, megabytes: float, seconds: float) -> bool:
        """By default a large state is kept only where a longer run is likely, and would be dear."""
        if not self.extendable:
            return False
        if self.last_state_mb is not None:
            return megabytes <= self.last_state_mb
        return megabytes <= SMALL_STATE_MB or (self.is_shortened and seconds > LONG_RUN_SECONDS)

    @property
    def identity(self) -> Identity:
        return Identity(
            kind=self.kind,
            key=self.key,
            signature=self.signature,
            settings=self.settings,
            corrections=self.corrections,
            weights_file=self.weights_file,
            again=self.again,
            place=self.place if self.runs_own_code else None,
        )

    def check_code(self) -> None:
        """Refuse to store one version's result under another's key."""
        now = Fingerprinter()(self.sources)
        if changed := sorted({name for name, _ in now.items() ^ self.files.items()}):
            raise InputError(
                f"{', '.join(changed)} changed after this job was planned, so it did not run. "
                "Run the same command again."
            )

    def freeze(self, artifact: Artifact | None = None) -> None:
        stored = self.identity.model_dump() | JOB.dump_python(self, mode="json")
        update_text((artifact or self.artifact).job, json.dumps(with_checksum(stored), indent=1))
        self.close(artifact)

    def make_folder(self, artifact: Artifact) -> None:
        artifact.folder.mkdir(parents=True, exist_ok=True)
        self.close(artifact)

    def close(self, artifact: Artifact | None = None) -> None:
        """Leave what it stores no more open than its data."""
        privacy.close((artifact or self.artifact).folder, self.closed)

    @staticmethod
    def read(artifact: Artifact) -> "Job":
        with reading(artifact.job):
            return JOB.validate_python(artifact.read_job())


JOB = TypeAdapter(Job)
