"""Stores a run's whole state. The checkpoint before is kept, in case the latest is damaged."""

import io
import pickle
import zipfile
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch.serialization import default_restore_location

from fedrepro.engine.algorithm import Component, attributes_of, set_attributes
from fedrepro.engine.history import History
from fedrepro.engine.pickling import decode, encode
from fedrepro.engine.state import RunState
from fedrepro.engine.users_code import error_in, is_built_in
from fedrepro.errors import Damaged, InputError
from fedrepro.files import written_whole

AnyComponent = TypeVar("AnyComponent", bound=Component)
STORED_HISTORY = "ledger"
"""A checkpoint stores `RunState.history` under this name."""


def decode_state(path: Path, device: torch.device) -> RunState:
    """Read a state. What was on the saving run's device goes to `device`, the rest to the host."""

    def restore_storage(storage: torch.UntypedStorage, saved_on: str) -> Any:
        target = "cpu" if saved_on == "cpu" else str(device)
        return default_restore_location(storage, target)

    stored = decode(path, restore_storage)
    was_saved_on_cpu = all(tensor.is_cpu for tensor in stored["weights"].values())
    if was_saved_on_cpu and device.type != "cpu":  # there, the host was the run's device
        stored = decode(path, device)
    history = History(**stored.pop(STORED_HISTORY))
    return RunState(history=history, **stored)


def round_trip(value: object) -> Any:
    """Return a value as it would come back from a checkpoint."""
    buffer = io.BytesIO()
    encode(value, buffer)
    buffer.seek(0)
    return decode(buffer)


def as_restored(component: AnyComponent) -> AnyComponent:
    """Return a copy as a checkpoint gives it. `deepcopy` refuses tensors that autograd made."""
    restored = copy(component)
    set_attributes(restored, round_trip(attributes_of(component)))
    return restored


def check_storable(component: Component) -> None:
    """Refuse a component whose state could not be restored, before an interruption shows that."""
    if is_built_in(component):
        return  # the tests cover ours, whose states can be large
    for name, value in attributes_of(component).items():
        try:
            round_trip(value)
        except (pickle.PickleError, AttributeError, TypeError) as error:
            raise error_in(
                component,
                f"keeps self.{name}, which a checkpoint cannot hold. Keep only numbers, text, "
                "arrays and tensors, in lists, tuples, sets and dicts. For random numbers, "
                "call server.rng() each round",
            ) from error


def previous_checkpoint(path: Path) -> Path:
    return path.with_suffix(".previous.pt")


def save(path: Path, state: RunState) -> None:
    """Write a checkpoint, and keep the one that it replaces."""
    stored = dict(vars(state))
    stored[STORED_HISTORY] = vars(stored.pop("history"))
    with written_whole(path) as scratch:
        with scratch.open("wb") as file:
            try:
                encode(stored, file)
            except RuntimeError as error:  # torch hides a full disk behind an error of its own
                raise error.__context__ or error from None
        if path.exists():
            path.replace(previous_checkpoint(path))


def is_intact(path: Path) -> bool:
    """Return whether a checkpoint, which is a zip archive, passes its own checksums."""
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False


def read(path: Path, device: torch.device) -> RunState:
    """Return the state in a file that may have come from someone else."""
    try:
        if is_intact(path):
            return decode_state(path, device)
    except torch.OutOfMemoryError:
        raise  # it is a RuntimeError, but no fault of the file's
    except (pickle.UnpicklingError, RuntimeError, TypeError, LookupError, AttributeError):
        pass
    raise Damaged(path, "Delete it, and leave its source out of `reuse` if it has one.")


def load(path: Path, device: torch.device) -> RunState | None:
    """Return a run's latest good state, or None if it has never saved one."""
    files = [file for file in (path, previous_checkpoint(path)) if file.exists()]
    if not files:
        return None
    newest = files[0]
    if is_intact(newest):
        return decode_state(newest, device)
    if len(files) == 2 and is_intact(previous_checkpoint(path)):
        print(f"{path} is damaged. Carrying on from the checkpoint before it.", flush=True)
        previous_checkpoint(path).replace(path)
        return decode_state(path, device)
    raise InputError(
        f"{newest} is damaged, and there is no good checkpoint before it. "
        f"Delete {path.parent} to train this again from the start."
    )
