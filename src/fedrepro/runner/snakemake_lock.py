"""Snakemake's lock names no owner, so each driver leaves a note of who it is."""

import atexit
import os
import shutil
import socket
import sys
from pathlib import Path
from typing import Any

import psutil

from fedrepro.files import write_json
from fedrepro.store.cache import optional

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


def has_live_driver() -> bool:
    return any(LOCKS.glob("*.lock")) and not all(map(is_dead, notes().values()))


def settle_locks() -> None:
    """Clear a lock if all who may hold it died on this machine, and explain any other."""
    drivers = notes()
    others = [driver for driver in drivers.values() if not is_dead(driver)]
    locked = any(LOCKS.glob("*.lock"))
    if locked and drivers and not others:
        shutil.rmtree(LOCKS)
        print("Cleared the lock of a driver that died on this machine.", file=sys.stderr)
    elif locked:
        who = " or ".join(f"process {each['pid']} on {each['host']}" for each in others)
        print(
            f"Files here are locked by {who or 'an unknown driver'}, and work on them must wait. "
            "If you know that it has ended, run this command with --unlock, then again without.",
            file=sys.stderr,
        )
    if not any(LOCKS.glob("*.lock")):
        for path in drivers:
            path.unlink(missing_ok=True)
    host, pid = socket.gethostname(), os.getpid()
    own = (DRIVERS / f"{host}-{pid}.json").absolute()
    write_json(own, {"host": host, "pid": pid, "started": psutil.Process().create_time()})
    atexit.register(own.unlink, missing_ok=True)
