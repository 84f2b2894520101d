"""A forked job behaves as a process that was started in the usual way."""

import os
import signal
import socket
import sys
from subprocess import PIPE, Popen
from types import SimpleNamespace

import pytest
from as_released import CODE

from fedrepro.runner.forking import SOCKET
from fedrepro.runner.forking.handle import ForkServer, can_be_forked

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="jobs are forked only on Linux"),
    pytest.mark.xdist_group("forking"),
]
WAITS = """
import os, signal, sys
def say(number, _):  # which may interrupt a print, and so cannot print
    os.write(1, f"{signal.Signals(number).name}\\n".encode())
for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
    signal.signal(number, say)
print("ready", flush=True)
sys.exit(int(input()))
"""
SHORT_RUN = SimpleNamespace(kind="run", threads=1, device="cpu")


class Jobs:
    def __init__(self, folder):
        self.folder = folder
        path = f"PYTHONPATH={CODE / 'src'}{os.pathsep}{folder}"
        self.server = ForkServer(["env", path, sys.executable, "-B", "-P"], folder)

    def start(self, source, *arguments, **variables):
        (self.folder / "job.py").write_text(source)
        command = [*self.server.proxy, "-m", "job", *arguments]
        pipes = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
        return Popen(command, env=os.environ | variables, text=True, **pipes)

    def start_waiting(self):
        job = self.start(WAITS)
        assert job.stdout.readline() == "ready\n"
        return job


@pytest.fixture(scope="module")
def jobs(tmp_path_factory):
    jobs = Jobs(tmp_path_factory.mktemp("a-path-too-long-for-a-socket" * 4))
    yield jobs
    jobs.server.close()


def test_it_gets_its_arguments_variables_and_streams_and_ends_as_usual(jobs):
    source = """
import atexit, os, sys
atexit.register(print, "ended", file=sys.stderr)
print(__name__, *sys.argv[1:], os.environ["COLOUR"], input(), "torch" in sys.modules)
sys.exit(3)
"""
    job = jobs.start(source, "a", "b", COLOUR="red")
    assert job.communicate("typed") == ("__main__ a b red typed True\n", "ended\n")
    assert job.returncode == 3


def test_one_job_leaves_nothing_for_the_next(jobs):
    jobs.start("import os, torch; torch.mark = os.environ['MARK'] = 'x'").communicate()
    source = "import os, torch; print(hasattr(torch, 'mark'), 'MARK' in os.environ)"
    assert jobs.start(source).communicate()[0] == "False False\n"


def test_a_job_that_is_killed_has_the_status_that_a_shell_would_give(jobs):
    job = jobs.start("import os; os.kill(os.getpid(), 9)")
    job.communicate()
    assert job.returncode == 137


def test_the_proxys_signals_reach_the_job_and_so_does_its_death(jobs):
    job = jobs.start_waiting()
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        job.send_signal(number)
        assert job.stdout.readline() == f"{number.name}\n"
    job.kill()
    assert job.stdout.read() == ""  # which ends only once the job has
    job.communicate()


def test_a_signal_is_passed_on_that_comes_while_the_proxy_asks_for_its_job(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    too_long_to_send_at_once = {f"FILLER_{number}": "x" * 100_000 for number in range(8)}
    variables = os.environ | too_long_to_send_at_once | {"PYTHONPATH": str(CODE / "src")}
    command = [sys.executable, "-m", "fedrepro.runner.forking.proxy", ".", "-m", "job"]
    with socket.create_server(SOCKET, family=socket.AF_UNIX) as listener:
        proxy = Popen(command, env=variables)
        connection, _ = listener.accept()
    with connection, connection.makefile() as messages:
        messages.read(100)
        proxy.send_signal(signal.SIGTERM)
        messages.readline()
        assert messages.readline() == f"{signal.SIGTERM:d}\n"
    proxy.wait()


def test_a_job_outlives_the_server_which_then_takes_no_more(tmp_path):
    jobs = Jobs(tmp_path)
    job = jobs.start_waiting()
    assert jobs.server.takes(SHORT_RUN)
    jobs.server.close()
    assert not jobs.server.takes(SHORT_RUN)
    job.communicate("7")
    assert job.returncode == 7


@pytest.mark.parametrize("other", [{"threads": 2}, {"device": "cuda"}, {"kind": "data"}])
def test_only_training_on_one_core_is_forked(other):
    assert not can_be_forked(SimpleNamespace(**vars(SHORT_RUN) | other))
