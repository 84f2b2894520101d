"""Tells a new -F or -R from the same one, typed again to carry on after a stop."""

from pathlib import Path
from uuid import uuid4

from fedrepro.files import read_optional_json, write_json
from fedrepro.jobs.job import digest


class Forcing:
    """A forcing is a request to run some jobs again, and is kept in a file until all have run.

    A forced job's record names its forcing, and so that forcing never trains it twice.
    """

    def __init__(self, folder: Path) -> None:
        self.path = (folder / "forcing.json").absolute()
        self.request: str | None = None
        """The request is a digest of the forced jobs' names, or None if no job is forced."""
        self.name = uuid4().hex[:16]

    def identify(self, forced_jobs: list[str]) -> str:
        """Name the forcing of these jobs. The name is new, unless a stopped command forced them."""
        if forced_jobs:
            self.request = digest(sorted(forced_jobs))
            stopped = read_optional_json(self.path)
            if stopped.get("request") == self.request:
                self.name = str(stopped["name"])
        return self.name

    def begin(self) -> None:
        if self.request:
            write_json(self.path, {"request": self.request, "name": self.name})

    def end(self) -> None:
        self.path.unlink(missing_ok=True)
