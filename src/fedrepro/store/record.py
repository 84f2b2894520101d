"""Defines what is written down about a job: before it starts, as it trains, and at its end.

The names of these fields are on users' disks, so they never change.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

FORMAT = 2
"""The version of all stored files. `upgrade/` reads the earlier ones."""
MANIFEST = "manifest.json"
INVENTORY = "inventory.txt"
"""It lists a results folder's sealed files, so that a deleted run does not pass for pending."""
KEY = re.compile("[0-9a-f]{16}")
Key = Annotated[str, Field(pattern=f"^{KEY.pattern}$")]

TrainingKind = Literal["run", "warmup", "gp-warmup"]
Kind = Literal["data", "weights", "partition"] | TrainingKind


class JobIdentity(BaseModel):
    """A later plan knows a job by these fields. Its frozen job and its record begin with them."""

    format: int = FORMAT
    kind: Kind
    key: Key
    signature: Key
    settings: dict[str, Any]
    corrections: list[str] = Field(default_factory=list)
    """The names of the corrections that concern it or its inputs."""
    weights_file: str | None = None
    """The checksum of its pretrained weights, if they are a user's file."""
    again: str | None = None
    """An id of the command that forced it to be made again, if one did."""
    place: list[str] | None = None
    """The paths of its own code. None if it ran none, or if what that read was not recorded."""

    @property
    def rounds(self) -> int | None:
        """The rounds that it is to train, if it is of a kind that trains."""
        rounds: int | None = self.settings.get("training", {}).get("rounds")
        return rounds


class FrozenJob(JobIdentity):
    """This is the part of job.json that tells how a stored job came about. `Job` reads it all."""

    title: str
    code: dict[str, str]
    """What stands for code in its key."""
    needs: dict[str, str]
    """The folders that it starts from, by their roles."""
    traits: list[str] = Field(default_factory=list)
    """What the planner learnt of its data, model or code, for the corrections to ask about."""
    dataset: dict[str, Any] | None = None


class Position(BaseModel):
    """A position says how far a job has trained. It is the content of progress.json."""

    round: int
    rounds: int
    unsaved: int = 0
    """How many of the latest rounds its checkpoint lacks."""

    @property
    def saved_round(self) -> int:
        return self.round - self.unsaved


class Record(JobIdentity, extra="allow"):
    """A record is what any finished job says of itself in record.json."""

    seconds: float
    libraries: dict[str, str] = Field(default_factory=dict)
    """The versions of the libraries that prepared a data set."""
    sha256: str | None = None
    """The checksum of the weights that were fetched."""


class Provenance(BaseModel):
    """A provenance says which code, data and machine made a result."""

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
    """The version of our own kernels. It is None whenever `rounding` is None."""
    rounding: str | None
    """A digest of the processor, the libraries and our kernels. None if unknown, or if mixed."""


class ModelInput(BaseModel):
    """This is the shape of the images that a model takes, and how they are normalised."""

    shape: list[int]
    mean: list[float]
    std: list[float]


class TrainingRecord(JobIdentity):
    """A training record is what a finished run or warm-up says of itself in record.json."""

    seconds: float
    """The time that it took, with that of its warm-up."""
    diverged_round: int | None
    partition: dict[str, Any]
    """The settings of the job that dealt its images."""
    input: ModelInput
    decoding: dict[str, Any] | None = None
    """How an image file becomes its model's input."""
    provenance: Provenance
    rows: int | None = None
    """The number of rows in its rounds.csv."""
    rounds_checksum: str | None = None
    """The checksum of its rounds.csv."""
    reads: dict[str, str] = Field(default_factory=dict)
    """A digest of each file that its own code read."""
    source: str = ""
    """The folder that it was reused from."""
    started_from: list[str] = Field(default_factory=list)
    """The folders that its warm-up or its earlier rounds were reused from."""
    flaw: str | None = None
    """A correction that it lacks, and that its key cannot show."""

    def read_other_files_than(self, other: "TrainingRecord") -> bool:
        """Return whether a file that both runs' own code read had different content.

        Two caches can give one key to such runs.
        """
        shared = self.reads.keys() & other.reads.keys()
        return any(self.reads[name] != other.reads[name] for name in shared)


class Standing(BaseModel):
    """A standing says how far an unfinished run has got, in a results folder."""

    format: int = FORMAT
    key: Key
    # The job that the run is in, which is its own or its warm-up.
    job_kind: TrainingKind
    job_key: Key
    has_failed: bool = False
    # That job's `Position`, if it has one.
    round: int | None = None
    rounds: int | None = None
    unsaved: int = 0

    @property
    def saved_round(self) -> int:
        return (self.round or 0) - self.unsaved

    @property
    def has_begun(self) -> bool:
        return self.has_failed or self.round is not None
