"""Decides which events are the doing of a job's own code, and notes those in a read log."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any
from unittest.mock import patch

from fedrepro.errors import InputError
from fedrepro.files import stamp_of
from fedrepro.jobs import events
from fedrepro.jobs.events import Access
from fedrepro.jobs.job import digest
from fedrepro.jobs.read_log import ReadLog
from fedrepro.jobs.reads import LISTING, VARIABLE, WHOLE, OwnCode, files_in
from fedrepro.plugins import calls, loading
from fedrepro.plugins.locations import is_users
from fedrepro.store.cache import CACHE

SYSTEM_FOLDERS = ("/dev/", "/proc/", "/sys/")
LAUNCHING_PACKAGES = {"subprocess", "os", "asyncio"}
"""Code starts another program through these packages."""
SET_FOR_EACH_JOB = re.compile(
    r"(SLURM|CUDA|SNAKEMAKE|FEDREPRO)_.*|.*_THREADS|TMP|TMPDIR|TEMP|TEMPDIR|PYTHONPATH|HOSTNAME"
)
"""Variables with such names differ from one job to the next, and so are not recorded."""


class Observer:
    """An observer listens to events while a job runs, and logs those that own code has caused."""

    def __init__(self, code: OwnCode, log: ReadLog) -> None:
        self.code = code
        self.log = log
        self.has_declared = False
        """Own code has declared its reads once it has called `depends_on`."""
        self.refusal: InputError | None = None
        """The error for starting a process is kept, as own code may catch it."""
        self.outer_frames: set[FrameType] = set()
        self.outer_threads: set[threading.Thread] = set()
        """These frames and threads were there before the job began."""
        self.is_own_by_file: dict[str, bool] = {}

    @contextmanager
    def observing(self) -> Iterator[None]:
        """Within the block, log the files and the variables that own code reads."""
        self.outer_frames = set(frames_from(sys._getframe()))
        self.outer_threads = set(threading.enumerate())
        with (
            events.wrapping_unaudited_functions(),
            self.watching_variables(),
            loading.tracking_imports(),
            calls.watching(self.watching_library_call),
            events.listening(self),
        ):
            yield

    # Who caused an event, and which files count.

    def is_own_file(self, file: str) -> bool:
        """Return whether a file has own code. Answers are kept, as every frame is asked about."""
        if file not in self.is_own_by_file:
            path = Path(file)
            self.is_own_by_file[file] = path in self.code.files or is_users(path)
        return self.is_own_by_file[file]

    def is_own_doing(self, innermost: FrameType) -> bool:
        """Return whether own code has led to a frame, other than by importing a library."""
        for frame in frames_from(innermost):
            if frame in self.outer_frames or not has_source_file(frame):
                continue
            if self.is_own_file(frame.f_code.co_filename):
                return True
            if frame.f_code.co_name == "<module>":
                return False  # what a library reads while it is being imported does not count
        # A new thread is taken for one that own code has started.
        return threading.current_thread() not in self.outer_threads

    def is_worth_logging(self, path: Path) -> bool:
        """Return whether a path is a user's, and is not in the job's key already."""
        real_path = path.resolve()
        is_in_key = real_path in self.code.files or real_path.is_relative_to(CACHE.resolve())
        is_systems = str(path.absolute()).startswith(SYSTEM_FOLDERS)
        return is_users(real_path) and not is_in_key and not is_systems

    def name_with_contents(self, path: Path) -> str:
        """Return the name in the log of a file, or of a folder with all that is in it."""
        name = self.code.name(path)
        return name + WHOLE if path.is_dir() else name

    # Files that Python reports, or that own code declares.

    def on_access(self, path: Path, access: Access, frame: FrameType) -> None:
        is_importing = frame.f_code.co_filename.startswith("<frozen importlib")
        if access is Access.LIST and is_importing:  # Python is only searching for a module
            return
        if not (self.is_own_doing(frame) and self.is_worth_logging(path)):
            return
        name = self.code.name(path)
        if access is Access.LIST:
            name += LISTING
        if access is Access.WRITE:
            self.log.note_write(name)
        elif name in self.log.written:
            return  # the code is reading its own output
        elif access is Access.OPEN:
            self.log.note_open(name)
        else:
            self.log.note_look(name)

    def on_declaration(self, paths: list[Path]) -> None:
        self.has_declared = True
        for path in paths:
            self.log.note_open(self.name_with_contents(path))

    # Paths that own code hands to a library.

    @contextmanager
    def watching_library_call(self, paths: list[Path]) -> Iterator[None]:
        """Log the paths that a library is handed as read, unless the call changes them."""
        with events.muted():
            stamps = {path: stamps_of(path) for path in paths if self.may_be_read(path)}
        has_failed = True
        try:
            yield
            has_failed = False
        finally:
            with events.muted():
                for path, stamps_before in stamps.items():
                    self.note_handed_path(path, stamps_before, has_failed)

    def may_be_read(self, path: Path) -> bool:
        """Return whether a path that a library is handed should be watched."""
        try:
            is_special = path.exists() and not (path.is_file() or path.is_dir())
            # No library is taken to read the whole of a folder that holds our results.
            holds_results = CACHE.resolve().is_relative_to(path.resolve())
            return not is_special and self.is_worth_logging(path) and not holds_results
        except OSError:  # such as for a name that is too long
            return False

    def note_handed_path(self, path: Path, stamps_before: list[str], has_failed: bool) -> None:
        """Log what a library's call, which has just ended, has done with a path."""
        name = self.code.name(path)
        if stamps_of(path) != stamps_before:
            self.log.note_write(name)
            return
        if name in self.log.written:
            return
        # A name that no file has may be any word, so it counts only if the call failed.
        if not (has_failed or path.exists()):
            return
        # A library that goes through Python for one file of a folder does so for the others.
        if path.is_dir() and self.log.has_file_in(name):
            return
        self.log.note_look(self.name_with_contents(path))

    # Environment variables.

    @contextmanager
    def watching_variables(self) -> Iterator[None]:
        """Within the block, log the first value of each variable that own code itself looks up."""
        first_values = dict(os.environ)
        environment_class = type(os.environ)
        look_up = environment_class.__getitem__

        def logging_look_up(environment: Any, name: str) -> str:
            asking_file = innermost_source_file(sys._getframe(1))
            is_own = asking_file is not None and self.is_own_file(asking_file)
            if is_own and not SET_FOR_EACH_JOB.fullmatch(str(name)):
                self.log.note_value(f"{VARIABLE}{name}", digest(first_values.get(name)))
            return look_up(environment, name)

        with patch.object(environment_class, "__getitem__", logging_look_up):
            yield

    # Other processes, whose reads cannot be seen and so have to be declared.

    def on_program(self, frame: FrameType) -> None:
        """Treat starting a program like a fork, unless it is a library that starts it."""
        launcher = next(filter(is_outside_launching_packages, frames_from(frame)))
        if self.is_own_file(launcher.f_code.co_filename):
            self.on_fork(launcher)

    def on_fork(self, frame: FrameType) -> None:
        """Refuse a process that own code starts, unless it has declared what that reads."""
        own_frame = self.innermost_own_frame(frame)
        if own_frame is None or own_frame in self.outer_frames:
            return
        if self.has_declared or not self.is_own_doing(frame):
            return
        self.refusal = InputError(
            f"{own_frame.f_code.co_filename}, line {own_frame.f_lineno}: this starts another "
            "process, and fedrepro cannot see what that reads. At the top of your file, name those "
            "files and folders, or none if its result depends on none:\n"
            '  import fedrepro; fedrepro.depends_on("tool.sh", "data/")'
        )
        raise self.refusal

    def innermost_own_frame(self, innermost: FrameType) -> FrameType | None:
        for frame in frames_from(innermost):
            if self.is_own_file(frame.f_code.co_filename):
                return frame
        return None


def stamps_of(path: Path) -> list[str]:
    """Return the stamp of a file, or of each file in a folder. Writing one changes its stamp."""
    files = files_in(path) if path.is_dir() else [path]
    return [stamp_of(file) for file in files if file.exists()]


def frames_from(frame: FrameType | None) -> Iterator[FrameType]:
    """Yield a frame, and then its callers from the inside out."""
    while frame:
        yield frame
        frame = frame.f_back


def has_source_file(frame: FrameType) -> bool:
    """Return False for code from a string, or from a frozen module such as `<frozen os>`."""
    return not frame.f_code.co_filename.startswith("<")


def innermost_source_file(innermost: FrameType) -> str | None:
    for frame in frames_from(innermost):
        if has_source_file(frame):
            return frame.f_code.co_filename
    return None


def is_outside_launching_packages(frame: FrameType) -> bool:
    module = str(frame.f_globals.get("__name__"))
    return module.partition(".")[0] not in LAUNCHING_PACKAGES
