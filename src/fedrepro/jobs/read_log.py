"""Logs what a job's own code has read and written, under the names of `reads.py`."""

from fedrepro.jobs.reads import NOTHING, changed_reads, present_digest


class ReadLog:
    """A read log has the digest of each thing that was read, and leaves out the code's outputs."""

    def __init__(self) -> None:
        self.digests: dict[str, str] = {}
        self.opened: set[str] = set()
        """A thing is opened if its content was read, and it was not just looked for or listed."""
        self.written: set[str] = set()
        self.mixed: set[str] = set()
        """A thing is mixed if it was read in two different versions."""

    def note_look(self, name: str) -> None:
        """Note something that may have been read, unless it is known already."""
        if name not in self.digests:
            self.digests[name] = present_digest(name)

    def note_open(self, name: str) -> None:
        """Note that a file is read. It is mixed if the code has seen another version of it."""
        now = present_digest(name)
        before = self.digests.get(name, now)
        was_only_missed = before == NOTHING and name not in self.opened
        if before != now and not was_only_missed:
            self.mixed.add(name)
        self.note_value(name, now)

    def note_value(self, name: str, digest: str) -> None:
        """Note that something with this digest was read."""
        self.opened.add(name)
        self.digests[name] = digest

    def note_write(self, name: str) -> None:
        """Note that a file is written. Unless it was opened before, it is only an output."""
        self.written.add(name)
        if name not in self.opened:
            self.digests.pop(name, None)

    def inherit(self, digests: dict[str, str]) -> None:
        """Take over what an earlier part of the run has read."""
        self.mixed.update(changed_reads(digests))
        self.digests |= digests

    def has_file_in(self, folder: str) -> bool:
        """Return whether any file in a folder was opened or written."""
        return any(name.startswith(f"{folder}/") for name in self.opened | self.written)
