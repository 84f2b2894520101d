"""Lets a process work on after its terminal, or the program that reads its output, has gone."""

import signal
import sys
from io import BufferedWriter, FileIO, TextIOWrapper
from typing import Any, TextIO


class ForgivingFile(FileIO):
    """This file drops whatever it cannot write."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError:
            return len(data)


def forgiving(stream: TextIO) -> TextIO:
    """Return a stream that writes to the same file as this one, but never fails."""
    stream.flush()
    file = BufferedWriter(ForgivingFile(stream.fileno(), "w", closefd=False))
    return TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True)


def outlive_the_terminal() -> None:
    """Ignore a hangup, and any failure to print."""
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    sys.stdout = forgiving(sys.stdout)
    sys.stderr = forgiving(sys.stderr)
