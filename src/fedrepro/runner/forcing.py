"""Tells a new -F or -R from the same one, typed again to carry on after a stop."""

from pathlib import Path
from uuid import uuid4

from fedrepro.files import optional, write_json
from fedrepro.jobs.job import digest


class Forcing:
    """A forced job's record names its forcing, and so that forcing never trains it twice."""

    def __init__(self, folder: Path, forced_jobs: list[str]) -> None:
        self.path = (folder / "forcing.json").absolute()
        self.request = digest(sorted(forced_jobs)) if forced_jobs else None
        unfinished = optional(self.path)
        goes_on = self.request and unfinished.get("request") == self.request
        self.name = str(unfinished["name"]) if goes_on else uuid4().hex[:16]

    def begin(self) -> None:
        if self.request:
            write_json(self.path, {"request": self.request, "name": self.name})

    def end(self) -> None:
        self.path.unlink(missing_ok=True)
