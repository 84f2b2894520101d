"""Defines a job, which the driver freezes as job.json. A step reads that, and never the YAML."""

import json
import os
from dataclasses import dataclass, field, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, TypeAdapter

from fedrepro import privacy
from fedrepro.data.dealing import Dealing
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError
from fedrepro.files import update_text
from fedrepro.plugins.fingerprint import Fingerprinter, own_code
from fedrepro.plugins.loading import Reference
from fedrepro.store.cache import CACHE, TRAINING_KINDS, Artifact
from fedrepro.store.integrity import is_whole, reading, with_checksum
from fedrepro.store.record import JobIdentity, Kind

SMALL_STATE_MB = 50
LONG_RUN_SECONDS = 3600

# A data set's settings are checked by which of them were stated, so only those are frozen.
StatedData = Annotated[
    DataSpec, PlainSerializer(lambda spec: spec.model_dump(mode="json", exclude_unset=True))
]


def digest(value: object) -> str:
    """Return a short digest of a value that JSON can hold."""
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cost:
    """A cost is the planner's estimate of the time, memory and disk that a job takes."""

    seconds: float = 1
    """The job takes this long on one core."""
    memory_mb: int = 500
    disk_mb: float = 0
    suits_gpu: bool = False
    rounds: int = 0
    """A supervised warm-up counts its epochs as rounds."""
    gpu_seconds: float | None = None
    """The time on a GPU is known only once `fedrepro doctor` has timed one."""
    state_mb: int = 0
    """This part of the memory grows with the number of clients and the model's size."""
    replay_mb: int = 0
    """Replaying takes this much of a GPU's memory, beyond `memory_mb`."""
    checkpoint_mb: float = 0


@dataclass(frozen=True)
class Job:
    """A job is one piece of work that is stored by itself, such as a partition or a run.

    The first four fields, less the settings in `as_before`, make its signature. With the files of
    the user's that it reads, such as `weights_file`, that makes its key. Every other field either
    follows from those, or cannot change the result.

    Users' caches hold each field by its name, or by its alias if it has one.
    """

    kind: Kind
    settings: dict[str, Any]
    code: dict[str, str]
    """These digests stand for the job's code: fixed ids, corrections and own code."""
    input_signatures: Annotated[dict[str, str], Field(alias="inputs")]
    """Each input is given by its kind and its signature, under a role such as `data`."""

    title: str
    modules: list[str]
    """The job's fingerprint starts at these modules of ours, and at `references`."""
    references: dict[str, Reference] = field(default_factory=dict)
    """A reference names the class or the function that plays a role, such as `model`."""
    cost: Cost = field(default_factory=Cost)
    as_before: list[str] = field(default_factory=list)
    """The signature leaves out these added settings, each of which is written as `group.name`."""
    files: dict[str, str] = field(default_factory=dict)
    """`files` is the fingerprint of the code that the job was planned with."""
    corrections: list[str] = field(default_factory=list)
    """The corrections that concern the job or its inputs are listed by name."""
    weights_file: str | None = None
    """Pretrained weights from a user's file are identified by the file's checksum."""
    key: str = ""
    """The key names the job's folder. It is the signature, unless users' files also matter."""
    input_folders: Annotated[dict[str, str], Field(alias="needs")] = field(default_factory=dict)
    """Each input has a folder in the cache. The role `state` is a checkpoint to go on from."""
    forced_by: Annotated[str | None, Field(alias="again")] = None
    """`again` identifies the command, if any, that asked for the job even if it is stored."""
    is_built_in: bool = False
    """A job is built in if its data, code and weights, and those of all its inputs, are ours."""
    denied_permissions: Annotated[int, Field(alias="closed")] = 0
    """The job's files must lack these permission bits, because its data lacks them."""
    traits: list[str] = field(default_factory=list)
    """Traits are facts about the job's data or model that the corrections ask about."""

    # For the jobs that fetch, prepare and deal data.
    dataset: StatedData | None = None
    data_dir: Path | None = None
    keeps_every_label: bool = True
    dealing: Dealing | None = None
    """The dealing is what a user's own partition gave. The settings have its digest."""

    # For the jobs that train.
    device: Literal["auto", "cpu", "cuda"] = "cpu"
    runs_per_gpu: int = 1
    checkpoint_seconds: float | None = None
    labelled_clients: int = 0
    shared_rounds: int = 0
    """The run takes this many first rounds from a GP warm-up."""
    extendable: bool = False
    """A run is extendable if a longer run can go on from its last state."""
    is_shortened: bool = False
    """A run is shortened if it has fewer rounds than its preset."""
    last_state_mb: float | None = None

    @cached_property
    def signature(self) -> str:
        """The signature is a digest of all that is known to decide the result before a job runs."""
        settings = dict(self.settings)
        for setting in self.as_before:
            group, _, name = setting.partition(".")
            settings[group] = dict(settings[group])
            del settings[group][name]
        return digest([self.kind, settings, self.code, self.input_signatures])

    @property
    def name(self) -> str:
        """The name is the path of the job's folder within the cache."""
        return f"{self.kind}/{self.key}"

    @cached_property
    def artifact(self) -> Artifact:
        return Artifact(CACHE / self.name)

    @property
    def done(self) -> bool:
        """A job is done once its result is stored, and was made again if that was asked for."""
        if not self.artifact.complete:
            return False
        return self.forced_by is None or self.forced_by == self.artifact.read_record().again

    @property
    def working_artifact(self) -> Artifact:
        """The job writes here, so that a trained result stays until its replacement is whole."""
        if self.kind not in TRAINING_KINDS:
            return self.artifact
        return self.artifact.replacement if self.forced_by else self.artifact.under_way

    @property
    def waits_for(self) -> list[str]:
        """These jobs must be done first. A run with a state to go on from needs no warm-up."""
        needless_roles = {"state"}
        has_state = "state" in self.input_folders or is_whole(self.working_artifact.checkpoint)
        if has_state and not self.forced_by:
            needless_roles.add("warmup")
        return [name for role, name in self.input_folders.items() if role not in needless_roles]

    def input(self, role: str) -> Artifact:
        """Return the input that has this role, or raise if it is no longer stored."""
        artifact = Artifact(CACHE / self.input_folders[role])
        is_stored = is_whole(artifact.checkpoint) if role == "state" else artifact.complete
        if not is_stored:
            raise InputError(f"Its input {artifact.folder} is gone. Run the same command again.")
        return artifact

    @property
    def sources(self) -> list[str | Path]:
        """The job's fingerprint starts at these modules of ours and files of the user's."""
        referenced = [reference.source for reference in self.references.values()]
        return [*self.modules, *referenced]

    @property
    def users_files(self) -> list[Path]:
        return [source for source in self.sources if isinstance(source, Path)]

    @cached_property
    def runs_own_code(self) -> bool:
        return self.kind in TRAINING_KINDS and bool(own_code(self.files))

    @property
    def users_file_paths(self) -> list[str]:
        """The user's files lie at these paths. The same code may read other files elsewhere."""
        return [os.path.relpath(path) for path in self.users_files]

    @property
    def rounds(self) -> int:
        return int(self.settings["training"]["rounds"])

    @property
    def threads(self) -> int:
        return int(self.settings["training"]["threads"])

    def with_rounds(self, rounds: int) -> Self:
        """Return the same job with another number of rounds."""
        training = self.settings["training"] | {"rounds": rounds}
        return replace(self, settings=self.settings | {"training": training})

    def keeps_last_state(self, megabytes: float, seconds: float) -> bool:
        """Return whether to keep a last state of this size, after a run that took so long."""
        if not self.extendable:
            return False
        if self.last_state_mb is not None:
            return megabytes <= self.last_state_mb
        # By default, a large state is kept only where a longer run is likely, and would be dear.
        is_worth_any_size = self.is_shortened and seconds > LONG_RUN_SECONDS
        return megabytes <= SMALL_STATE_MB or is_worth_any_size

    @property
    def identity(self) -> JobIdentity:
        """The identity has the fields by which a stored result is matched with its job."""
        return JobIdentity(
            kind=self.kind,
            key=self.key,
            signature=self.signature,
            settings=self.settings,
            corrections=self.corrections,
            weights_file=self.weights_file,
            again=self.forced_by,
            place=self.users_file_paths if self.runs_own_code else None,
        )

    def check_code(self) -> None:
        """Raise if the code has changed since planning, as the result would get the wrong key."""
        present = Fingerprinter()(self.sources)
        all_names = present.keys() | self.files.keys()
        changed = sorted(name for name in all_names if present.get(name) != self.files.get(name))
        if changed:
            raise InputError(
                f"{', '.join(changed)} changed after this job was planned, so it did not run. "
                "Run the same command again."
            )

    def freeze(self, artifact: Artifact | None = None) -> None:
        """Write the job as job.json, to its own artifact unless another is given."""
        artifact = artifact or self.artifact
        fields = self.identity.model_dump() | JOB.dump_python(self, mode="json", by_alias=True)
        update_text(artifact.job, json.dumps(with_checksum(fields), indent=1))
        self.restrict_permissions(artifact)

    def make_folder(self, artifact: Artifact) -> None:
        """Make an artifact's folder, with no more permissions than the job's data has."""
        artifact.folder.mkdir(parents=True, exist_ok=True)
        self.restrict_permissions(artifact)

    def restrict_permissions(self, artifact: Artifact | None = None) -> None:
        """Take from the job's folder, or another artifact's, any permission that its data lacks."""
        artifact = artifact or self.artifact
        privacy.deny_permissions(artifact.folder, self.denied_permissions)

    @staticmethod
    def read(artifact: Artifact) -> "Job":
        """Return the job that is frozen in an artifact."""
        with reading(artifact.job):
            return JOB.validate_python(artifact.read_job())


JOB = TypeAdapter(Job)
