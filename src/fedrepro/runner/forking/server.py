"""The server imports the libraries once, and is copied for each job. It runs no job itself.

For each proxy it forks a keeper, which forks the job and stays with it. So a job goes on if the
server ends, as it does with its driver.
"""

import gc
import json
import os
import runpy
import signal
import socket
import sys
from collections.abc import Iterable
from contextlib import chdir, suppress
from importlib import import_module
from select import select
from threading import Thread
from typing import NoReturn

from fedrepro.runner.forking import SIGNALS, SOCKET, STREAMS

LIBRARIES = (
    "torch",
    "numpy.random",
    "safetensors.torch",
    "threadpoolctl",
    "pydantic.main",
    "filelock",
    "psutil",
    "unittest.mock",
)


def import_libraries() -> None:
    gc.disable()
    for name in LIBRARIES:
        import_module(name)
    gc.freeze()  # or each job's collections would copy all their memory
    gc.enable()


def await_proxy(listener: socket.socket) -> socket.socket:
    """Fork a keeper for each proxy that connects, and in that keeper return the connection.

    The server itself never returns. It ends when the driver's pipe to it closes.
    """
    while True:
        ready, _, _ = select([listener, sys.stdin], [], [])
        reap_keepers()
        if sys.stdin in ready:
            os._exit(0)
        connection, _ = listener.accept()
        is_keeper = os.fork() == 0
        if is_keeper:
            return connection
        connection.close()


def reap_keepers() -> None:
    """Reap the keepers that have ended."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def fork_job(connection: socket.socket) -> list[str]:
    """Fork the job, and in it return its module and arguments. The keeper never returns."""
    _, streams, _, _ = socket.recv_fds(connection, 1, len(STREAMS))
    with connection, connection.makefile() as messages:
        line = messages.readline()
        if not line:
            os._exit(0)  # the proxy was stopped as it started
        request = json.loads(line)
        job_pid = os.fork()
        if job_pid:
            keep(job_pid, connection, messages)
    for theirs, ours in zip(streams, STREAMS, strict=True):
        os.dup2(theirs, ours)
        os.close(theirs)
    os.environ.update(request["variables"])
    return list(request["arguments"])


def keep(job_pid: int, connection: socket.socket, signals: Iterable[str]) -> NoReturn:
    """Pass the proxy's signals to the job, and the job's exit status back."""

    def pass_on_signals() -> None:
        with suppress(OSError):
            for number in signals:
                os.kill(job_pid, int(number))
            os.kill(job_pid, signal.SIGKILL)  # as the proxy was killed

    Thread(target=pass_on_signals, daemon=True).start()
    _, wait_status = os.waitpid(job_pid, 0)
    code = os.waitstatus_to_exitcode(wait_status)
    status = code if code >= 0 else 128 - code  # as a shell reports a signal
    with suppress(ConnectionError):
        connection.sendall(bytes([status]))
    os._exit(0)


if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    with socket.socket(socket.AF_UNIX) as listener:
        with chdir(sys.argv[1]):
            listener.bind(SOCKET)
        listener.listen(socket.SOMAXCONN)
        print("listening", flush=True)
        import_libraries()
        connection = await_proxy(listener)
    sys.argv = fork_job(connection)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
