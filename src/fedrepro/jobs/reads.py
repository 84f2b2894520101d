"""What users' code reads as it runs, recorded as a compiler records the headers of a file."""

import ast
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

from fedrepro.engine.algorithm import ROLES
from fedrepro.errors import InputError
from fedrepro.files import checksum, stamp_of
from fedrepro.jobs.job import Job, digest
from fedrepro.plugins import loading
from fedrepro.plugins.fingerprint import Fingerprinter, is_users, name_of, outline, own_code, parse
from fedrepro.store.cache import CACHE

NOTHING = "nothing"
SYSTEM = ("/dev/", "/proc/", "/sys/")
UNAUDITED = {
    "os.stat": "stat",
    "safetensors.safe_open": "load",
    "safetensors.numpy.safe_open": "load",
    "safetensors.torch.safe_open": "load",
}
"""Functions that raise no audit event, with the one that we raise for them."""
NATIVE = (".h5", ".hdf5", ".nc", ".parquet", ".feather", ".onnx")
"""Libraries open these out of Python's sight, so naming one counts as reading it."""
LISTINGS = {"os.listdir", "os.scandir"}
OPENINGS = {"open", "load", "import", "ctypes.dlopen", "sqlite3.connect"}
EVENTS = {"stat", "os.mkdir", *LISTINGS, *OPENINGS}
SET_FOR_EACH_JOB = re.compile(
    r"(SLURM|CUDA|SNAKEMAKE|FEDREPRO)_.*|.*_THREADS|TMP|TMPDIR|TEMP|TEMPDIR|PYTHONPATH|HOSTNAME"
)


def content(name: str) -> str:
    """The digest of a file, of the names in a `folder/`, or of an environment's `$VARIABLE`."""
    if name.startswith("$"):
        return digest(dict(os.environ).get(name[1:]))
    path = Path(name)
    with suppress(OSError):
        if name.endswith("/"):
            return digest(sorted({each.name for each in path.iterdir()} - {"__pycache__"}))
        if path.is_dir():
            return "folder"
        if path.is_file():
            with suppress(InputError):
                if path.suffix == ".py":
                    return outline(path.absolute(), stamp_of(path))[0]
            return checksum(path)[:16]
    return NOTHING


def changed(reads: dict[str, str]) -> list[str]:
    return [name for name, was in reads.items() if content(name) != was]


def spelt_out(tree: ast.AST) -> Iterator[str]:
    """Each string, and the paths that `folder / "a" / "b"` or `join(folder, "a", "b")` make."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Constant | ast.BinOp | ast.Call):
            constants = [each for each in ast.walk(node) if isinstance(each, ast.Constant)]
            constants.sort(key=lambda each: (each.lineno, each.col_offset))
            yield "/".join(each.value for each in constants if isinstance(each.value, str))


class OwnCode:
    """A job's files that we did not ship, and the paths that they and its settings spell out."""

    def __init__(self, job: Job) -> None:
        self.job, own = job, own_code(job.files)
        self.files = {path for path in Fingerprinter().files(job.sources) if name_of(path) in own}
        texts = [text for path in self.files for text in spelt_out(parse(path))]
        texts += [value for role in ROLES for value in job.settings.get(role, {}).values()]
        self.texts = {each for each in texts if isinstance(each, str) and each.isprintable()}
        self.absolute = tuple(text for text in self.texts if text.startswith("/") and text[1:])

    def name(self, path: str | Path) -> str:
        """From the current folder, so that a project can move, unless the code says otherwise."""
        path = os.path.abspath(path)  # noqa: PTH100 (a link may come to point elsewhere)
        name = path if path.startswith(self.absolute) else os.path.relpath(path)
        return f"./{name}" if name.startswith("$") else name  # or it would pass for a variable

    def mentioned(self) -> set[str]:
        folders = {Path(), *(path.parent for path in self.files)}
        return {self.name(folder / text) for folder in folders for text in self.texts}

    def unheard(self) -> set[str]:
        """What it may read unrecorded. An edited file of ours may have been imported already."""
        edited = any(not is_users(path) for path in self.files)
        named = self.mentioned()
        return {
            name for name in named if name.endswith(NATIVE) or (edited and content(name) != NOTHING)
        }

    def foreseen(self) -> set[str]:
        """What it may read, as far as is known here without running it."""
        helpers = (each for path in self.job.users_files for each in loading.HELPERS.get(path, ()))
        return self.mentioned().union(map(self.name, helpers), (f"${text}" for text in self.texts))


class Recorder:
    """Listens to Python's audit events while a job's own code runs."""

    listening: ClassVar["Recorder | None"] = None

    def __init__(self, job: Job) -> None:
        self.code = OwnCode(job) if job.runs_own_code else None
        self.reads = {name: content(name) for name in self.code.unheard()} if self.code else {}
        self.opened: set[str] = set()
        self.written: set[str] = set()
        self.mixed: set[str] = set()
        self.own_files: dict[str, bool] = {}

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

    def note(self, event: str, given: str, flags: int, frame: FrameType) -> None:
        assert self.code
        path = Path(source_from_cache(given) if is_bytecode(given) else given).absolute()
        lists = event in LISTINGS
        if (
            str(path).startswith(SYSTEM)
            or (lists and frame.f_code.co_filename.startswith("<frozen importlib"))
            or not self.is_own_doing(frame)
            or not is_users(real := path.resolve())
            or real in self.code.files
            or real.is_relative_to(CACHE.resolve())
        ):
            return
        name = self.code.name(path) + "/" * lists
        if event == "os.mkdir" or flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            self.written.add(name)
            if name not in self.opened:  # an output, even if it was looked for first
                self.reads.pop(name, None)
        elif name not in self.written:
            was = self.reads.setdefault(name, now := content(name))
            if event in OPENINGS:
                if was != now and (name in self.opened or was != NOTHING):
                    self.mixed.add(name)
                self.opened.add(name)
                self.reads[name] = now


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
    if event not in EVENTS or not (recorder := Recorder.listening):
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
