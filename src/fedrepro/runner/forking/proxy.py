"""A proxy replaces `python -m MODULE …`. The job gets its streams, variables and signals."""

import json
import os
import signal
import socket
import sys
from contextlib import chdir, suppress

from fedrepro.runner.forking import SIGNALS, SOCKET, STREAMS


def run_forked(folder: str, arguments: list[str]) -> int:
    """Have the server in this folder run a module, and return that job's exit status."""
    with socket.socket(socket.AF_UNIX) as connection:

        def send(message: object) -> None:
            with suppress(ConnectionError):  # the job has just ended
                connection.sendall(f"{json.dumps(message)}\n".encode())

        with chdir(folder):
            connection.connect(SOCKET)
        socket.send_fds(connection, [b"."], STREAMS)
        # The job may start at once, so a signal that comes now must wait until we can pass it on.
        signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        send({"arguments": arguments, "variables": dict(os.environ)})
        for number in SIGNALS:
            signal.signal(number, lambda number, _: send(number))
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
        with suppress(ConnectionError):
            status = connection.recv(1)
            if status:
                return status[0]
    return 1


if __name__ == "__main__":
    folder, _dash_m, *arguments = sys.argv[1:]
    sys.exit(run_forked(folder, arguments))
