"""Defines what is written down about a job: before it starts, as it trains, and at its end.

The names of these fields are on users' disks, so they never change.
"""

import re
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

FORMAT = 2
"""All stored files are written in this format. `upgrade/` reads the earlier ones."""
MANIFEST = "manifest.json"
INVENTORY = "inventory.txt"
"""This file lists a results folder's sealed files, so that no deleted run passes for pending."""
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
    """The corrections of these names concern the job or its inputs."""
    weights_file: str | None = None
    """If the pretrained weights are a user's file, its checksum is kept here."""
    again: str | None = None
    """If a command forced the job to be made again, this id stands for that command."""
    place: list[str] | None = None
    """The user's code lies at these paths. A job with none, or with unrecorded reads, has None."""

    @property
    def rounds(self) -> int | None:
        """The job is to train so many rounds. A job that does not train has None."""
        rounds: int | None = self.settings.get("training", {}).get("rounds")
        return rounds


class FrozenJob(JobIdentity):
    """This is the part of job.json that tells how a stored job came about. `Job` reads it all."""

    title: str
    code: dict[str, str]
    """These entries stand for the job's code in its key."""
    needs: dict[str, str]
    """A job needs the folders that it starts from, which are listed here by role."""
    traits: list[str] = Field(default_factory=list)
    """Traits are facts about the job's data, model or code, which decide its corrections."""
    dataset: dict[str, Any] | None = None


class Position(BaseModel):
    """A position says how far a job has trained. It is the content of progress.json."""

    round: int
    rounds: int
    unsaved: int = 0
    """The checkpoint lacks so many of the latest rounds."""

    @property
    def saved_round(self) -> int:
        return self.round - self.unsaved


class Record(JobIdentity, extra="allow"):
    """A record is what any finished job says of itself in record.json."""

    seconds: float
    libraries: dict[str, str] = Field(default_factory=dict)
    """A job that prepares a data set records the versions of the libraries that it used."""
    sha256: str | None = None
    """A job that fetches pretrained weights records their checksum."""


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
    """Our own kernels had this version. It is None whenever `rounding` is None."""
    rounding: str | None
    """This digest covers the processor, libraries and kernels. It is None if unknown or mixed."""

    @property
    def was_on_a_gpu(self) -> bool:
        """A GPU trained some part of the run. `device` is only that of the run's last job.

        `hardware` lists every machine, and only a processor's description ends in brackets.
        """
        if self.device == "cuda":
            return True
        machines = self.hardware.split("; ")
        return len(machines) > 1 and not all(machine.endswith(")") for machine in machines)


class ModelInput(BaseModel):
    """This is the shape of the images that a model takes, and how they are normalised."""

    shape: list[int]
    mean: list[float]
    std: list[float]


class TrainingRecord(JobIdentity):
    """A training record is what a finished run or warm-up says of itself in record.json."""

    seconds: float
    """The time includes that of the job's warm-up."""
    diverged_round: int | None
    partition: dict[str, Any]
    """The job that dealt the images had these settings."""
    input: ModelInput
    decoding: dict[str, Any] | None = None
    """The decoding says how an image file becomes the model's input."""
    provenance: Provenance
    rows: int | None = None
    """The job's rounds.csv has so many rows."""
    rounds_checksum: str | None = None
    reads: dict[str, str] = Field(default_factory=dict)
    """Each file that the user's code read has its digest here."""
    source: str = ""
    """A reused job names the folder that it came from."""
    started_from: list[str] = Field(default_factory=list)
    """The job's warm-up or its earlier rounds were reused from these folders."""
    flaw: str | None = None
    """A flaw is a correction that the job lacks, and that its key cannot show."""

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
