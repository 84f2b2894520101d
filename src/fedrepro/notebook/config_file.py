"""Turns a dict into a configuration such as a file would hold."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from fedrepro.config.studies import Config, load_config
from fedrepro.data.arrays.user_arrays import SIDES
from fedrepro.data.spec import DataSpec
from fedrepro.errors import InputError, within
from fedrepro.files import update_text
from fedrepro.notebook.code_file import reference_to
from fedrepro.notebook.data_files import data_file, partition_file
from fedrepro.notebook.definitions import is_code
from fedrepro.store.cache import NOTEBOOKS

DEFAULT_NAME = "notebook"


def read_dict(settings: Mapping[str, Any]) -> Config:
    """Return a dict's configuration. Write its code and data to files, but not the dict itself."""
    return configuration_of(as_plain(settings))


def write_dict(settings: Mapping[str, Any]) -> Config:
    """Return a dict's configuration, and write it to a file that the command line can run."""
    values = as_plain(settings)
    config = configuration_of(values)
    update_text(config.path, json.dumps(values, ensure_ascii=False, indent=2))  # JSON is YAML too
    return config


def configuration_of(values: dict[str, Any]) -> Config:
    """Check plain values as a configuration, and give that the path which its file would have."""
    config = load_config(Path("the dict"), {"name": DEFAULT_NAME} | values, is_inline=True)
    path = NOTEBOOKS.absolute() / f"{config.settings.name}.yaml"
    return replace(config, path=path, is_inline=False)


def as_plain(value: Any, setting: str = "") -> Any:
    """Return a setting's value as YAML could hold it. Code and data become the names of files."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, PathLike):
        return fspath(value)
    if isinstance(value, str | int | float | None):
        return value
    if setting in ("dataset", "arrays") and is_data(value):
        with within(setting):
            data = value() if callable(value) else value
            return data_file(data)
    if setting == "partition" and not is_code(value):
        with within(setting):
            return partition_file(value)
    if setting == "baseline" and isinstance(value, type):
        return Path(reference_to(value, setting)).name
    if is_code(value):
        return reference_to(value, setting)
    if isinstance(value, Mapping):
        convert = as_swept if setting == "sweep" else as_plain
        return {as_plain(name): convert(inner, str(name)) for name, inner in value.items()}
    if isinstance(value, Sequence | np.ndarray):
        return [as_plain(item, setting) for item in value]
    raise InputError(
        f"{setting}: an object of the type {type(value).__name__} cannot be a setting. For several "
        "values give a list, and for a method or a model its class or function, without brackets. "
        "To fix a model's arguments, write `lambda shape, classes: Net(…)`."
    )


def as_swept(values: Any, setting: str) -> list[Any]:
    """Return the values that a sweep lists for a setting, as YAML could hold them."""
    if isinstance(values, str) or not isinstance(values, Sequence | np.ndarray):
        raise InputError(f"sweep: give a list of values for {setting}.")
    return [as_plain(value, setting) for value in values]


def is_data(value: object) -> bool:
    """Return whether a value is the data itself, and not the settings of a data set."""
    if not isinstance(value, Mapping):
        return True
    has_arrays = any(name in SIDES for name in value)
    has_settings = any(name in DataSpec.model_fields for name in value)
    return has_arrays or not has_settings
