"""Who is at work in this folder. Snakemake's lock names no owner, so each driver leaves a note."""

import atexit
import os
import shutil
import socket
import sys
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.process import Process

LOCKS, DRIVERS = Path(".snakemake/locks"), Path(".snakemake/drivers")


def notes() -> dict[Path, Process]:
    return {path: driver for path in DRIVERS.glob("[!.]*.json") if (driver := Process.read(path))}


def others() -> dict[Path, Process]:
    """Return the other drivers that may be alive, by their notes."""
    alive = {path: driver for path, driver in notes().items() if not driver.is_dead}
    alive.pop(own_note(), None)
    return alive


def own_note() -> Path:
    return DRIVERS / f"{socket.gethostname()}-{os.getpid()}.json"


def is_locked() -> bool:
    return any(LOCKS.glob("*.lock"))


def has_live_driver() -> bool:
    return is_locked() and bool(others())


def sign_in() -> None:
    """Do this before planning, so that `clean` deletes nothing that the plan counts on."""
    Process.this_one().write(own_note())
    atexit.register(own_note().absolute().unlink, missing_ok=True)


def settle_locks() -> None:
    """Clear a lock if all who may hold it died on this machine, and explain any other."""
    dead = [path for path, driver in notes().items() if driver.is_dead]
    if is_locked() and dead and not others():
        shutil.rmtree(LOCKS)
        print("Cleared the lock of a driver that died on this machine.", file=sys.stderr)
    elif is_locked():
        who = " or ".join(map(str, others().values()))
        print(
            f"Files here are locked by {who or 'an unknown driver'}, and work on them must wait. "
            "If you know that it has ended, run this command with --unlock, then again without.",
            file=sys.stderr,
        )
    if not is_locked():  # so a driver on another machine has ended too, or has been unlocked
        elsewhere = [path for path, driver in notes().items() if not driver.is_on_this_machine]
        for path in dead + elsewhere:
            path.unlink(missing_ok=True)


def refuse_while_one_lives() -> None:
    if alive := others():
        path, driver = alive.popitem()
        raise InputError(
            f"A command is at work here, as {driver}, and may need what is unused now. "
            f"Nothing was deleted. If you know that it has ended, delete {path}."
        )
