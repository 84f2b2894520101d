"""Replaces a folder whole or not at all, by way of a draft beside it."""

import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from fedrepro.files import locked


@contextmanager
def replaced_whole(target: Path) -> Iterator[Path]:
    """Yield a copy of `target`, which takes its place if the block succeeds.

    The draft's path ends as the target's does, and is on its disk, so that a rename moves it.
    """
    parent = target.parent
    scratch = parent / ".draft"
    draft = scratch / parent.name / target.name
    earlier = scratch / "earlier" / target.name
    parent.mkdir(exist_ok=True)
    with locked(parent.with_name(f".{parent.name}.lock")), exiting_on_sigterm():
        try:
            tidy(scratch)  # after a command that was killed outright
            draft.parent.mkdir(parents=True)
            earlier.parent.mkdir()
            if target.exists():
                shutil.copytree(target, draft, symlinks=True)
            yield draft
            if target.exists():
                target.rename(earlier)
            draft.rename(target)
        finally:
            tidy(scratch)


def tidy(scratch: Path) -> None:
    """Put back a folder whose draft never took its place, and delete the rest."""
    for earlier in scratch.glob("earlier/*"):
        target = scratch.parent / earlier.name
        if not target.exists():
            earlier.rename(target)
    shutil.rmtree(scratch, ignore_errors=True)


@contextmanager
def exiting_on_sigterm() -> Iterator[None]:
    """Let `kill` raise SystemExit. By default it ends Python at once, and nothing is tidied."""
    handler = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, handler)
