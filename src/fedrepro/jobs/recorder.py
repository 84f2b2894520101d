"""What users' code reads as it runs, recorded as a compiler records the headers of a file."""

import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from pkgutil import resolve_name
from types import FrameType
from typing import Any, ClassVar
from unittest.mock import patch

from fedrepro.errors import InputError
from fedrepro.files import stamp_of
from fedrepro.jobs.job import Job, digest
from fedrepro.jobs.reads import NOTHING, WHOLE, OwnCode, changed, content, files_in
from fedrepro.plugins import calls, loading
from fedrepro.plugins.fingerprint import is_users
from fedrepro.store.cache import CACHE

SYSTEM = ("/dev/", "/proc/", "/sys/")
UNAUDITED = {
    "os.stat": "stat",
    "multiprocessing.process.BaseProcess.start": "os.fork",
    "safetensors.safe_open": "load",
    "safetensors.numpy.safe_open": "load",
    "safetensors.torch.safe_open": "load",
}
"""Functions that raise no audit event, with the one that we raise for them."""
LISTINGS = {"os.listdir", "os.scandir"}
OPENINGS = {"open", "load", "import", "ctypes.dlopen", "sqlite3.connect"}
EVENTS = {"stat", "os.mkdir", *LISTINGS, *OPENINGS}
PROGRAMS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.spawn"}
STARTERS = {"subprocess", "os", "asyncio"}
"""The modules through which code starts another program."""
SET_FOR_EACH_JOB = re.compile(
    r"(SLURM|CUDA|SNAKEMAKE|FEDREPRO)_.*|.*_THREADS|TMP|TMPDIR|TEMP|TEMPDIR|PYTHONPATH|HOSTNAME"
)


class Recorder:
    """Listens to Python's audit events while a job's own code runs."""

    listening: ClassVar["Recorder | None"] = None

    def __init__(self, job: Job) -> None:
        self.code = OwnCode(job) if job.runs_own_code else None
        early = self.code.read_on_import() if self.code else ()
        self.reads = {name: content(name) for name in early}
        self.opened: set[str] = set()
        self.written: set[str] = set()
        self.mixed: set[str] = set()
        self.own_files: dict[str, bool] = {}
        self.has_declared = False
        self.refusal: InputError | None = None
        """It is kept, as own code may catch it."""
        self.lookers: set[int] = set()
        """The threads in which the recorder itself is reading files."""

    @contextmanager
    def recording(self) -> Iterator[None]:
        loading.forget()
        with ExitStack() as undo:
            if self.code:
                install_hook()
                self.callers, self.threads = set(stack(sys._getframe())), set(threading.enumerate())
                for target, event in UNAUDITED.items():
                    undo.enter_context(patch(target, audible(resolve_name(target), event)))
                undo.enter_context(patch.object(type(os.environ), "__getitem__", self.look_up()))
                undo.enter_context(loading.tracked())
                undo.enter_context(patch.object(calls, "WATCHERS", [self.handing]))
                undo.enter_context(patch.object(Recorder, "listening", self))
            yield

    def look_up(self) -> Callable[[Any, str], str]:
        """`os.environ[name]`, noting the variables that own code asks for itself."""
        given, real = dict(os.environ), type(os.environ).__getitem__

        def noting(environment: Any, name: str) -> str:
            files = (frame.f_code.co_filename for frame in stack(sys._getframe(1)))
            asker = next((file for file in files if not file.startswith("<")), __file__)
            if self.is_own_file(asker) and not SET_FOR_EACH_JOB.fullmatch(str(name)):
                self.reads[f"${name}"] = digest(given.get(name))
                self.opened.add(f"${name}")
            return real(environment, name)

        return noting

    def inherit(self, reads: dict[str, str]) -> None:
        """From the state that the job goes on from."""
        self.mixed.update(changed(reads))
        self.reads |= reads

    def checked(self) -> dict[str, str]:
        """All that was read so far. No key stands for a mix of two versions of a file."""
        if self.refusal:
            raise self.refusal
        if self.mixed:
            raise InputError(
                f"{', '.join(sorted(self.mixed))} changed while this job was using it. "
                "Run the same command again."
            )
        return dict(sorted(self.reads.items()))

    def is_own_file(self, name: str) -> bool:
        """It is asked for each frame of the stack at each event, so the answers are kept."""
        assert self.code
        if name not in self.own_files:
            self.own_files[name] = Path(name) in self.code.files or is_users(Path(name))
        return self.own_files[name]

    def is_own_doing(self, frame: FrameType) -> bool:
        """What a library reads while it is being imported is its own affair."""
        for each in stack(frame):
            file = each.f_code.co_filename
            if each in self.callers or file.startswith("<"):
                continue
            if self.is_own_file(file):
                return True
            if each.f_code.co_name == "<module>":
                return False
        return threading.current_thread() not in self.threads  # one that it has started

    def counts(self, path: Path) -> bool:
        """Whether it is a user's, and is not in the key already."""
        assert self.code
        real = path.resolve()
        is_ours = real in self.code.files or real.is_relative_to(CACHE.resolve())
        return is_users(real) and not is_ours and not str(path.absolute()).startswith(SYSTEM)

    @contextmanager
    def looking(self) -> Iterator[None]:
        self.lookers.add(threading.get_ident())
        try:
            yield
        finally:
            self.lookers.discard(threading.get_ident())

    def name_of(self, path: Path) -> str:
        assert self.code
        return self.code.name(path) + (WHOLE if path.is_dir() else "")

    def declare(self, paths: list[Path]) -> None:
        self.has_declared = True
        with self.looking():
            for name in map(self.name_of, paths):
                self.note_opening(name)

    @contextmanager
    def handing(self, paths: list[Path]) -> Iterator[None]:
        """What own code hands to a library counts as read, unless the library changes it."""
        with self.looking():
            stamps = {path: stamps_of(path) for path in paths if self.may_be_read(path)}
        has_failed = True
        try:
            yield
            has_failed = False
        finally:
            with self.looking():
                for path, before in stamps.items():
                    self.note_handed(path, before, has_failed)

    def may_be_read(self, path: Path) -> bool:
        """No library is taken to read the whole of a folder that holds our results."""
        with suppress(OSError):  # such as for a name that is too long
            is_plain = path.is_file() or path.is_dir() or not path.exists()
            holds_results = CACHE.resolve().is_relative_to(path.resolve())
            return is_plain and self.counts(path) and not holds_results
        return False

    def note_handed(self, path: Path, stamps: list[str], has_failed: bool) -> None:
        """A name that no file has counts only if the call failed, as it may be any word."""
        assert self.code
        name = self.code.name(path)
        if stamps_of(path) != stamps:
            self.note_writing(name)
        elif (has_failed or path.exists()) and not self.has_heard_of(name, path.is_dir()):
            self.note_looking(self.name_of(path))

    def has_heard_of(self, name: str, is_folder: bool) -> bool:
        """A library that goes through Python for one file of a folder does so for the others."""
        if name in self.written:
            return True
        heard = self.opened | self.written
        return is_folder and any(other.startswith(f"{name}/") for other in heard)

    def check_program(self, frame: FrameType) -> None:
        """A program that a library starts is that library's own affair."""
        starter = next(each for each in stack(frame) if top_module_of(each) not in STARTERS)
        if self.is_own_file(starter.f_code.co_filename):
            self.check_process(starter)

    def check_process(self, frame: FrameType) -> None:
        """What another process reads cannot be seen, so it has to be declared."""
        own = next((f for f in stack(frame) if self.is_own_file(f.f_code.co_filename)), None)
        if own and not self.has_declared and self.is_own_doing(frame) and own not in self.callers:
            self.refusal = InputError(
                f"{own.f_code.co_filename}, line {own.f_lineno}: this starts another process, and "
                "fedrepro cannot see what that reads. At the top of your file, name those files "
                "and folders, or none if its result depends on none:\n"
                '  import fedrepro; fedrepro.depends_on("tool.sh", "data/")'
            )
            raise self.refusal

    def note(self, event: str, given: str, flags: int, frame: FrameType) -> None:
        assert self.code
        path = Path(source_from_cache(given) if is_bytecode(given) else given).absolute()
        lists = event in LISTINGS
        is_import_scan = lists and frame.f_code.co_filename.startswith("<frozen importlib")
        if is_import_scan or not self.is_own_doing(frame) or not self.counts(path):
            return
        name = self.code.name(path) + "/" * lists
        if event == "os.mkdir" or flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self.note_writing(name)
        elif name in self.written:
            return
        elif event in OPENINGS:
            self.note_opening(name)
        else:
            self.note_looking(name)

    def note_looking(self, name: str) -> None:
        if name not in self.reads:
            self.reads[name] = content(name)

    def note_writing(self, name: str) -> None:
        self.written.add(name)
        if name not in self.opened:  # an output, even if it was looked for first
            self.reads.pop(name, None)

    def note_opening(self, name: str) -> None:
        now = content(name)
        was = self.reads.get(name, now)
        if was != now and (name in self.opened or was != NOTHING):
            self.mixed.add(name)
        self.opened.add(name)
        self.reads[name] = now


def depends_on(*paths: str | os.PathLike[str]) -> None:
    """Declare the files and folders that your code has read where fedrepro cannot see it."""
    for path in paths:
        if not Path(path).exists():
            raise FileNotFoundError(f"depends_on names {path}, which is not in {Path.cwd()}")
    if Recorder.listening:
        Recorder.listening.declare([Path(path) for path in paths])


def stamps_of(path: Path) -> list[str]:
    files = files_in(path) if path.is_dir() else [path]
    return [stamp_of(file) for file in files if file.exists()]


def top_module_of(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def is_bytecode(path: str) -> bool:
    return path.endswith(f".{sys.implementation.cache_tag}.pyc") and "__pycache__" in path


def stack(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def audible(function: Callable[..., Any], event: str) -> Callable[..., Any]:
    def announced(*arguments: Any, **options: Any) -> Any:
        hear(event, (*arguments, *options.values()))
        return function(*arguments, **options)

    return announced


def hear(event: str, arguments: tuple[Any, ...]) -> None:
    recorder = Recorder.listening
    if recorder and event in PROGRAMS:
        recorder.check_program(sys._getframe(1))
    if recorder and event == "os.fork":
        recorder.check_process(sys._getframe(1))
    if event not in EVENTS or not recorder or threading.get_ident() in recorder.lookers:
        return
    path = arguments[event == "import"]  # which names a file only for a compiled module
    path = os.curdir if path is None and event.startswith("os.") else path
    frames = list(stack(sys._getframe(1)))
    is_echo = any(each.f_code is hear.__code__ for each in frames)  # noting a file reads it
    if isinstance(path, str | bytes | os.PathLike) and not is_echo:
        recorder.note(event, os.fsdecode(path), arguments[2] if event == "open" else 0, frames[0])


@cache
def install_hook() -> None:
    sys.addaudithook(hear)  # which cannot be removed
