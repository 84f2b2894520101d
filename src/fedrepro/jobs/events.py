"""Tells a listener whenever Python touches a file or starts a process.

Most of that comes from Python's audit events. The few functions that raise none are wrapped.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from enum import Enum, auto
from functools import cache
from importlib.util import source_from_cache
from pathlib import Path
from pkgutil import resolve_name
from types import FrameType
from typing import Any, Protocol
from unittest.mock import patch


class Access(Enum):
    """An access is one of the things that code can do with a path."""

    LOOK = auto()
    LIST = auto()
    OPEN = auto()
    WRITE = auto()


class Listener(Protocol):
    """A listener is told of each event, with the frame that caused it."""

    def on_access(self, path: Path, access: Access, frame: FrameType) -> None: ...

    def on_program(self, frame: FrameType) -> None: ...

    def on_fork(self, frame: FrameType) -> None: ...

    def on_declaration(self, paths: list[Path]) -> None: ...


FILE_EVENTS = {
    "stat": Access.LOOK,
    "os.listdir": Access.LIST,
    "os.scandir": Access.LIST,
    "open": Access.OPEN,
    "load": Access.OPEN,
    "import": Access.OPEN,
    "ctypes.dlopen": Access.OPEN,
    "sqlite3.connect": Access.OPEN,
    "os.mkdir": Access.WRITE,
}
PROGRAM_EVENTS = {"subprocess.Popen", "os.system", "os.posix_spawn", "os.exec", "os.spawn"}
FORK_EVENT = "os.fork"
UNAUDITED_FUNCTIONS = {
    "os.stat": "stat",
    "multiprocessing.process.BaseProcess.start": FORK_EVENT,
    "safetensors.safe_open": "load",
    "safetensors.numpy.safe_open": "load",
    "safetensors.torch.safe_open": "load",
}
"""These functions raise no audit event, so each is listed with the event that we raise for it."""
WRITING_FLAGS = os.O_WRONLY | os.O_TRUNC | os.O_EXCL

LISTENERS: list[Listener] = []
"""Only the last listener is told of events."""
MUTED_THREADS: set[int] = set()


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Within the block, tell `listener` of all events."""
    install_audit_hook()
    LISTENERS.append(listener)
    try:
        yield
    finally:
        LISTENERS.pop()


@cache
def install_audit_hook() -> None:
    """Install the hook, only once, since Python cannot remove one."""
    sys.addaudithook(dispatch)


@contextmanager
def muted() -> Iterator[None]:
    """Within the block, report no file that this thread touches, so a listener can read files."""
    thread = threading.get_ident()
    was_muted = thread in MUTED_THREADS
    try:
        MUTED_THREADS.add(thread)
        yield
    finally:
        if not was_muted:
            MUTED_THREADS.discard(thread)


@contextmanager
def wrapping_unaudited_functions() -> Iterator[None]:
    """Within the block, have the functions that Python does not audit raise events too."""
    with ExitStack() as patches:
        for target, event in UNAUDITED_FUNCTIONS.items():
            wrapper = raising_event(event, resolve_name(target))
            patches.enter_context(patch(target, wrapper))
        yield


def raising_event(event: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a wrapper of a function that raises an event before each call."""

    def wrapper(*arguments: Any, **options: Any) -> Any:
        dispatch(event, (*arguments, *options.values()))
        return function(*arguments, **options)

    return wrapper


def declare(paths: list[Path]) -> None:
    """Tell the listener, if there is one, of files that are read where no event shows it."""
    if LISTENERS:
        with muted():
            LISTENERS[-1].on_declaration(paths)


def dispatch(event: str, arguments: tuple[Any, ...]) -> None:
    """Pass an audit event on to the listener, if there is one and the event concerns it."""
    if not LISTENERS:
        return
    listener = LISTENERS[-1]
    if event in PROGRAM_EVENTS:
        with muted():
            listener.on_program(sys._getframe(1))
    elif event == FORK_EVENT:
        with muted():
            listener.on_fork(sys._getframe(1))
    elif event in FILE_EVENTS and threading.get_ident() not in MUTED_THREADS:
        with muted():
            path = path_of(event, arguments)
            if path:
                listener.on_access(path, access_of(event, arguments), sys._getframe(1))


def path_of(event: str, arguments: tuple[Any, ...]) -> Path | None:
    """Return the absolute path that a file event concerns. Bytecode stands for its source."""
    # An import has a module's name first, and then a file only if the module is a compiled one.
    target = arguments[1] if event == "import" else arguments[0]
    if target is None and event.startswith("os."):
        target = os.curdir
    if not isinstance(target, str | bytes | os.PathLike):
        return None
    file = os.fsdecode(target)
    if is_bytecode(file):
        file = source_from_cache(file)
    return Path(file).absolute()


def access_of(event: str, arguments: tuple[Any, ...]) -> Access:
    if event == "open":
        flags = arguments[2]
        if flags & WRITING_FLAGS:
            return Access.WRITE
    return FILE_EVENTS[event]


def is_bytecode(file: str) -> bool:
    return file.endswith(f".{sys.implementation.cache_tag}.pyc") and "__pycache__" in file
