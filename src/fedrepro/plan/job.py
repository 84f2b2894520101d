"""A job as the driver freezes it. A step reads this, and never the configuration."""

import json
from dataclasses import asdict, dataclass, field
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any, Self

from fedrepro.errors import InputError
from fedrepro.files import read_json, write_text
from fedrepro.plan.fingerprint import Fingerprinter
from fedrepro.plan.registry import Reference
from fedrepro.store import CACHE, FORMAT, Artifact


def digest(value: object) -> str:
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class Cost:
    seconds: float = 1
    """On one core."""
    memory_mb: int = 500
    disk_mb: float = 0
    suits_gpu: bool = False


@dataclass(frozen=True)
class Job:
    """The first four fields make its key. The rest may change without changing its result."""

    kind: str
    settings: dict[str, Any]
    code: dict[str, str]
    inputs: dict[str, str]
    """Each input's folder in the cache, by its role."""
    title: str
    modules: list[str]
    """Where the fingerprint starts, beside the code in `references`."""
    references: dict[str, Reference] = field(default_factory=dict)
    local: dict[str, Any] = field(default_factory=dict)
    cost: Cost = field(default_factory=Cost)

    @cached_property
    def key(self) -> str:
        return digest([self.kind, self.settings, self.code, self.inputs])

    @property
    def name(self) -> str:
        return f"{self.kind}/{self.key}"

    @cached_property
    def artifact(self) -> Artifact:
        return Artifact(CACHE / self.name)

    def input(self, role: str) -> Artifact:
        artifact = Artifact(CACHE / self.inputs[role])
        if not artifact.complete:
            raise InputError(f"Its input {artifact.folder} is gone. Run the same command again.")
        return artifact

    @property
    def users_files(self) -> list[Path]:
        sources = (reference.source for reference in self.references.values())
        return [source for source in sources if isinstance(source, Path)]

    def check_code(self) -> None:
        """Refuse to store one version's result under another's key."""
        now = Fingerprinter()([*self.modules, *(each.source for each in self.references.values())])
        if changed := sorted({name for name, _ in now.items() ^ self.code.items()}):
            raise InputError(
                f"{', '.join(changed)} changed after this job was planned, so it did not run. "
                "Run the same command again."
            )

    def freeze(self) -> None:
        text = json.dumps({"format": FORMAT, **asdict(self)}, indent=1)
        if not self.artifact.job.exists() or self.artifact.job.read_text() != text:
            write_text(self.artifact.job, text)

    @classmethod
    def read(cls, artifact: Artifact) -> Self:
        stored = read_json(artifact.job)
        del stored["format"]
        references = {role: Reference(**each) for role, each in stored["references"].items()}
        return cls(**stored | {"references": references, "cost": Cost(**stored["cost"])})
