"""What is written down about a job: before it starts, as it trains, and when it has ended."""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

FORMAT = 2
INVENTORY = "inventory.txt"
"""Lists a results folder's sealed files, so that a deleted run does not pass for a pending one."""
KEY = re.compile("[0-9a-f]{16}")
Key = Annotated[str, Field(pattern=f"^{KEY.pattern}$")]

TrainingKind = Literal["run", "warmup", "gp-warmup"]
Kind = Literal["data", "weights", "partition"] | TrainingKind


class Identity(BaseModel):
    """What a later plan knows a job by. Its frozen job and its record both begin with this."""

    format: int = FORMAT
    kind: Kind
    key: Key
    signature: Key
    settings: dict[str, Any]
    corrections: list[str] = Field(default_factory=list)
    weights_file: str | None = None
    """The checksum of its pretrained weights, if they are a user's file."""
    again: str | None = None
    """Identifies the command that forced it."""
    place: list[str] | None = None
    """Where its own code lay, if it ran any and what that read was recorded."""

    @property
    def rounds(self) -> int | None:
        """The rounds that it is to train, if it is of a kind that trains."""
        rounds: int | None = self.settings.get("training", {}).get("rounds")
        return rounds


class FrozenJob(Identity):
    """The part of job.json that tells how a stored job came about. `Job` reads all of it."""

    title: str
    code: dict[str, str]
    needs: dict[str, str]
    """The folders that it starts from, by their roles."""
    traits: list[str] = Field(default_factory=list)
    dataset: dict[str, Any] | None = None


class Position(BaseModel):
    """How far a job has trained."""

    round: int
    rounds: int
    unsaved: int = 0
    """The last rounds, which its checkpoint lacks."""

    @property
    def saved_round(self) -> int:
        return self.round - self.unsaved


class Record(Identity, extra="allow"):
    """What a finished job says of itself."""

    seconds: float
    libraries: dict[str, str] = Field(default_factory=dict)
    """The versions that prepared a data set."""
    sha256: str | None = None
    """The checksum of the weights that were fetched."""


class Provenance(BaseModel):
    """Which code, data and machine made a result."""

    version: str
    commit: str | None
    code: str
    data_checksum: str
    pretrained_checksum: str | None = None
    libraries: dict[str, str]
    hardware: str
    device: str
    precision: str
    threads: int
    kernels: int | None
    """The version of our own kernels. None where `rounding` is."""
    rounding: str | None
    """A digest of the processor, the libraries and our kernels. None if unknown, or if mixed."""


class ModelInput(BaseModel):
    shape: list[int]
    mean: list[float]
    std: list[float]


class TrainingRecord(Identity):
    """What a finished run or warm-up says of itself."""

    seconds: float
    """These include its warm-up's."""
    diverged_round: int | None
    partition: dict[str, Any]
    """The settings of the job that dealt its images."""
    input: ModelInput
    decoding: dict[str, Any] | None = None
    """How an image file becomes its model's input."""
    provenance: Provenance
    rows: int | None = None
    rounds_checksum: str | None = None
    """These two describe its rounds.csv."""
    reads: dict[str, str] = Field(default_factory=dict)
    """A digest of each file that its own code read."""
    source: str = ""
    """The folder that it was reused from."""
    started_from: list[str] = Field(default_factory=list)
    """The folders that its warm-up or its earlier rounds were reused from."""
    flaw: str | None = None
    """A correction that it lacks, and that its key cannot show."""

    def read_other_files_than(self, other: "TrainingRecord") -> bool:
        """Two caches can give one key to runs whose own code read different content."""
        shared = self.reads.keys() & other.reads.keys()
        return any(self.reads[name] != other.reads[name] for name in shared)


class Standing(BaseModel):
    """Where an unfinished run stands."""

    format: int = FORMAT
    key: Key
    job_kind: TrainingKind
    job_key: Key
    """These two name the job that it is in, which is its own or its warm-up's."""
    has_failed: bool = False
    round: int | None = None
    rounds: int | None = None
    unsaved: int = 0
    """These three are as in `Position`."""

    @property
    def saved_round(self) -> int:
        return (self.round or 0) - self.unsaved

    @property
    def has_begun(self) -> bool:
        return self.has_failed or self.round is not None
