"""Who is at work in this folder. Snakemake's lock names no owner, so each driver leaves a note."""

import atexit
import os
import shutil
import socket
import sys
from pathlib import Path
from typing import Any

import psutil

from fedrepro.errors import InputError
from fedrepro.files import optional, write_json

LOCKS, DRIVERS = Path(".snakemake/locks"), Path(".snakemake/drivers")


def is_dead(driver: dict[str, Any]) -> bool:
    """Only a process on this machine can be known to be dead. Its id may have been reused."""
    if driver["host"] != socket.gethostname():
        return False
    try:
        process = psutil.Process(driver["pid"])
        reused = abs(process.create_time() - driver["started"]) > 5
        return bool(reused or process.status() == psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return True


def notes() -> dict[Path, dict[str, Any]]:
    return {path: note for path in DRIVERS.glob("[!.]*.json") if (note := optional(path))}


def others() -> dict[Path, dict[str, Any]]:
    """Return the notes of the other drivers that may be alive."""
    return {
        path: note for path, note in notes().items() if path != own_note() and not is_dead(note)
    }


def own_note() -> Path:
    return DRIVERS / f"{socket.gethostname()}-{os.getpid()}.json"


def described(driver: dict[str, Any]) -> str:
    return f"process {driver['pid']} on {driver['host']}"


def is_locked() -> bool:
    return any(LOCKS.glob("*.lock"))


def has_live_driver() -> bool:
    return is_locked() and bool(others())


def sign_in() -> None:
    """Do this before planning, so that `clean` deletes nothing that the plan counts on."""
    note = {
        "host": socket.gethostname(),
        "pid": os.getpid(),
        "started": psutil.Process().create_time(),
    }
    write_json(own_note(), note)
    atexit.register(own_note().absolute().unlink, missing_ok=True)


def settle_locks() -> None:
    """Clear a lock if all who may hold it died on this machine, and explain any other."""
    dead = [path for path, note in notes().items() if is_dead(note)]
    if is_locked() and dead and not others():
        shutil.rmtree(LOCKS)
        print("Cleared the lock of a driver that died on this machine.", file=sys.stderr)
    elif is_locked():
        who = " or ".join(map(described, others().values()))
        print(
            f"Files here are locked by {who or 'an unknown driver'}, and work on them must wait. "
            "If you know that it has ended, run this command with --unlock, then again without.",
            file=sys.stderr,
        )
    if not is_locked():  # so a driver on another machine has ended too, or has been unlocked
        elsewhere = [path for path, note in notes().items() if note["host"] != socket.gethostname()]
        for path in dead + elsewhere:
            path.unlink(missing_ok=True)


def refuse_while_one_lives() -> None:
    if alive := others():
        path, driver = alive.popitem()
        raise InputError(
            f"A command is at work here, as {described(driver)}, and may need what is unused now. "
            f"Nothing was deleted. If you know that it has ended, delete {path}."
        )
