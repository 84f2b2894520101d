"""Calls a user's `load()`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from fedrepro.data.arrays.user_arrays import UserArrays, sides_and_extras
from fedrepro.errors import InputError
from fedrepro.plugins import loading


def open_function(target: Path, *, afresh: bool = False) -> UserArrays:
    """Call the function at `file.py:name`. Afresh, its file is run again, as in another process."""
    reference = loading.users_reference(target.name, target.parent)
    assert reference
    try:
        load: Callable[[], Any] = reference.load(afresh=afresh)
        with loading.tracking_imports():
            sides, extras = sides_and_extras(load())
            return UserArrays(sides, extras, describe_error=reference.describe)
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(reference.describe(error)) from error
