"""A run's whole state on disk. The one before the latest is kept, in case the latest is damaged."""

import io
import pickle
import zipfile
from copy import copy
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch.serialization import default_restore_location

from fedrepro.engine.algorithm import Component, attributes_of, error_in, is_built_in
from fedrepro.engine.history import History
from fedrepro.engine.pickling import decode, encode
from fedrepro.engine.state import RunState
from fedrepro.errors import Damaged, InputError
from fedrepro.files import written_whole

AnyComponent = TypeVar("AnyComponent", bound=Component)


def decode_state(path: Path, device: torch.device) -> RunState:
    """Put what was on the saving run's device on this one, and leave the rest on the host."""

    def placed(storage: torch.UntypedStorage, location: str) -> Any:
        return default_restore_location(storage, "cpu" if location == "cpu" else str(device))

    stored = decode(path, placed)
    was_saved_on_cpu = all(tensor.is_cpu for tensor in stored["weights"].values())
    if was_saved_on_cpu and device.type != "cpu":  # there, the host was the run's device
        stored = decode(path, device)
    return RunState(history=History(**stored.pop("ledger")), **stored)


def round_trip(value: object) -> Any:
    buffer = io.BytesIO()
    encode(value, buffer)
    buffer.seek(0)
    return decode(buffer)


def as_restored(component: AnyComponent) -> AnyComponent:
    """Return a copy as a checkpoint gives it. `deepcopy` refuses tensors that autograd made."""
    restored = copy(component)
    vars(restored).update(round_trip(attributes_of(component)))
    return restored


def check_storable(component: Component) -> None:
    """Find out in round 1, not after an interruption, that a state cannot be restored."""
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


def earlier(path: Path) -> Path:
    return path.with_suffix(".previous.pt")


def save(path: Path, state: RunState) -> None:
    stored = dict(vars(state))
    stored["ledger"] = vars(stored.pop("history"))  # its name in the stored format
    with written_whole(path) as scratch:
        with scratch.open("wb") as file:
            try:
                encode(stored, file)
            except RuntimeError as error:  # torch hides a full disk behind an error of its own
                raise error.__context__ or error from None
        if path.exists():
            path.replace(earlier(path))


def is_intact(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except zipfile.BadZipFile:
        return False


def read(path: Path, device: torch.device) -> RunState:
    """A state that may have come from someone else."""
    try:
        if is_intact(path):
            return decode_state(path, device)
    except (pickle.UnpicklingError, RuntimeError, TypeError, LookupError, AttributeError) as error:
        if isinstance(error, torch.OutOfMemoryError):
            raise
    raise Damaged(path, "Delete it, and leave its source out of `reuse` if it has one.")


def load(path: Path, device: torch.device) -> RunState | None:
    """The latest good state, or None if there has never been one."""
    found = [each for each in (path, earlier(path)) if each.exists()]
    for each in found:
        if is_intact(each):
            if each != found[0]:
                print(f"{path} is damaged. Carrying on from the checkpoint before it.", flush=True)
                each = each.replace(path)
            return decode_state(each, device)
    if found:
        raise InputError(
            f"{found[0]} is damaged, and there is no good checkpoint before it. "
            f"Delete {path.parent} to train this again from the start."
        )
    return None
