"""Writes data and partitions that are in memory as files, which only their owner may read."""

import json
from pathlib import Path
from typing import Any

from fedrepro.data.arrays.saved import save
from fedrepro.data.arrays.user_arrays import UserArrays, sides_and_extras
from fedrepro.data.memo import digest_of
from fedrepro.data.own_partition import as_clients
from fedrepro.data.readers.own_arrays import checksums
from fedrepro.files import update_text
from fedrepro.store.cache import NOTEBOOK_DATA

LOADER = """\
from pathlib import Path

from fedrepro.data.arrays.saved import load_saved


def load():
    return load_saved(Path(__file__).parent)
"""


def folder_for(content: object) -> Path:
    """Make a private folder that is named by the digest of its content, and return it."""
    folder = NOTEBOOK_DATA.absolute() / digest_of(content)[:16]
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def data_file(data: Any) -> str:
    """Save what a user's `load()` would return, and name a `load()` that reads it back."""
    arrays = UserArrays(*sides_and_extras(data))
    folder = folder_for([checksums(arrays), arrays.extras])
    save(arrays, folder)
    update_text(folder / "data.py", LOADER)
    return f"{folder / 'data.py'}:load"


def partition_file(lists: Any) -> str:
    """Save the positions of each client's images, and return the file's path."""
    clients = as_clients(lists)
    path = folder_for(clients) / "clients.json"
    update_text(path, json.dumps(clients))
    return str(path)
