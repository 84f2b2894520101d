"""What is made from a user's data is no more open than the data, and names no path of theirs."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

HIDDEN_PATH = "elsewhere"
"""This stands in for a private path. No file matches it, so its run is never reused by mistake."""
OTHERS = 0o007
GROUP_AND_OTHERS = 0o077
READ = 0o4
ENTER = 0o1
FOLDERS_OF_A_PATH = re.compile(
    r"""
    (?<![^\s=:(\['"])                 # A path starts a word or a value,
    (?:~[^/\s]*|[./]*\.\.)?/(?=\S)    # and leaves the project by /, ~/ or ../
    (?:(?:(?!,\ not\ |,\ \w+=).)*/)?  # It ends where a label or a reduction goes on to a setting.
    (?=[^/\s])                        # Its last part stays.
    """,
    re.VERBOSE,
)
A_HOME = re.compile(rf"(/home/[^/,]+|/Users/[^/,]+|{re.escape(str(Path.home()))})/?(?=$|, )")


def permissions_to_deny(
    files: Iterable[os.stat_result], folders: Iterable[Path], cache: Path
) -> int:
    """Return the permissions that a copy in `cache` must lack, to be no more open than its source.

    The source is these files, which lie in these folders. The folders' paths have no links.
    """
    cache.mkdir(parents=True, exist_ok=True)
    cache_group = cache.stat().st_gid
    source_folders = set(folders)
    above: set[Path] = set()
    for folder in source_folders:
        above.update(folder.parents)
    # A folder above both keeps people from the copy just as it keeps them from the source.
    above -= set(cache.resolve().parents)

    denied = 0
    for status in files:
        denied |= denied_by(status, READ, cache_group)
    for folder in source_folders:
        denied |= denied_by(folder.stat(), READ | ENTER, cache_group)
    for folder in above:
        denied |= denied_by(folder.stat(), ENTER, cache_group)
    return denied


def denied_by(status: os.stat_result, access: int, cache_group: int) -> int:
    """Return the permissions of those to whom a file or a folder may deny this access."""
    group_may = (status.st_mode >> 3) & access == access
    others_may = status.st_mode & access == access
    if group_may and others_may:
        return 0
    if group_may and status.st_gid == cache_group:
        return OTHERS
    return GROUP_AND_OTHERS


def deny_permissions(folder: Path, bits: int) -> None:
    """Take these permissions from a folder and all that is in it."""
    if not bits:
        return
    for path in [folder, *folder.rglob("*")]:
        # It may be a colleague's, or a running job may have just removed it.
        with suppress(PermissionError, FileNotFoundError):
            mode = stat.S_IMODE(path.stat().st_mode)
            if mode & bits:
                path.chmod(mode & ~bits)


def without_paths(value: Any) -> Any:
    """Keep only the last part of each path that leaves the project, in text, lists or mappings."""
    if isinstance(value, dict):
        return {without_paths(name): without_paths(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return [without_paths(element) for element in value]
    if isinstance(value, str):
        without_homes = A_HOME.sub("/~", value)  # the last part of a home is the user's name
        return FOLDERS_OF_A_PATH.sub("", without_homes)
    return value
