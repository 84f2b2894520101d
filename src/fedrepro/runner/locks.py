"""Tracks which drivers are at work in this folder.

Snakemake's lock names no owner, so each driver leaves a note that names its process.
"""

import atexit
import os
import shutil
import socket
import sys
from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.process import Process

LOCKS = Path(".snakemake/locks")
DRIVERS = Path(".snakemake/drivers")


def noted_drivers() -> dict[Path, Process]:
    """Return each driver that has left a note, by that note's path."""
    drivers = {}
    for note in DRIVERS.glob("[!.]*.json"):
        driver = Process.read(note)
        if driver:
            drivers[note] = driver
    return drivers


def other_live_drivers() -> dict[Path, Process]:
    """Return the other drivers that may be alive, by their notes."""
    alive = {note: driver for note, driver in noted_drivers().items() if not driver.is_dead}
    alive.pop(own_note(), None)
    return alive


def own_note() -> Path:
    return DRIVERS / f"{socket.gethostname()}-{os.getpid()}.json"


def is_locked() -> bool:
    return any(LOCKS.glob("*.lock"))


def has_live_driver() -> bool:
    """Say whether another driver may be running jobs here."""
    return is_locked() and bool(other_live_drivers())


def sign_in() -> None:
    """Leave this driver's note. Do so before planning, so that `clean` keeps what is planned."""
    Process.this_one().write(own_note())
    atexit.register(own_note().absolute().unlink, missing_ok=True)


def settle_locks() -> None:
    """Clear a lock if all who may hold it died on this machine."""
    if is_locked():
        has_one_died = any(driver.is_dead for driver in noted_drivers().values())
        if other_live_drivers() or not has_one_died:
            return
        shutil.rmtree(LOCKS)
        print("Cleared the lock of a driver that died on this machine.", file=sys.stderr)
    # There is no lock, so a driver on another machine has ended too, or has been unlocked.
    for note, driver in noted_drivers().items():
        if driver.is_dead or not driver.is_on_this_machine:
            note.unlink(missing_ok=True)


def lock_refusal() -> str:
    """Return the error for a command whose files Snakemake has found to be locked."""
    owner = " or ".join(map(str, other_live_drivers().values())) or "an unknown driver"
    return (
        f"error: This command's files are locked by {owner}. Run it again when that has ended. "
        "If that has ended already, run it once with --unlock, and then again without."
    )


def refuse_while_a_driver_lives() -> None:
    """Refuse to delete anything while another driver may be alive."""
    alive = other_live_drivers()
    if alive:
        note, driver = alive.popitem()
        raise InputError(
            f"A command is at work here, as {driver}, and may need what is unused now. "
            f"Nothing was deleted. If you know that it has ended, delete {note}."
        )
