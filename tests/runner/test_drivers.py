import json
import os
import socket
import subprocess
import sys
from contextlib import nullcontext

import psutil
import pytest

from fedrepro import InputError
from fedrepro.runner.locks import (
    DRIVERS,
    LOCKS,
    lock_refusal,
    refuse_while_a_driver_lives,
    settle_locks,
)


@pytest.mark.parametrize(
    ("owner", "kept", "message"),
    [
        ("dead", False, "Cleared the lock"),
        ("id reused", False, "Cleared the lock"),
        ("alive", True, "locked by process"),
        ("elsewhere", True, "on login2"),
        (None, True, "an unknown driver"),
    ],
)
def test_only_a_lock_whose_driver_died_here_is_cleared(plan, capsys, owner, kept, message):
    ended = subprocess.Popen([sys.executable, "-c", ""])
    ended.wait()
    alive = {"host": socket.gethostname(), "pid": os.getpid()}
    alive["started"] = psutil.Process().create_time()
    owners = {
        "alive": alive,
        "dead": alive | {"pid": ended.pid},
        "id reused": alive | {"started": 0},
        "elsewhere": alive | {"pid": ended.pid, "host": "login2"},
    }
    for folder in (LOCKS, DRIVERS):
        folder.mkdir(parents=True)
    (LOCKS / "0.output.lock").touch()
    if owner:
        (DRIVERS / "owner.json").write_text(json.dumps(owners[owner]))
    with pytest.raises(InputError) if owner in ("alive", "elsewhere") else nullcontext():
        refuse_while_a_driver_lives()
    settle_locks()
    assert (LOCKS / "0.output.lock").exists() == kept
    printed = capsys.readouterr().err
    assert message in (lock_refusal() if kept else printed)
    assert "--unlock" not in printed
