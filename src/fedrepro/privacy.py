"""What is made from a user's data is no more open than the data, and names no path of theirs."""

import os
import re
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

OTHERS, GROUP_AND_OTHERS = 0o007, 0o077
READ, ENTER = 0o4, 0o1
# A path ends where a label or a reduction goes on to its next setting.
FOLDERS_OF_A_PATH = re.compile(
    r"""(?<![^\s=:(\['"])(?:~[^/\s]*|[./]*\.\.)?/(?=\S)(?:(?:(?!, not |, \w+=).)*/)?(?=[^/\s])"""
)
A_HOME = re.compile(rf"(/home/[^/,]+|/Users/[^/,]+|{re.escape(str(Path.home()))})/?(?=$|, )")


def closed_bits(files: Iterable[os.stat_result], folders: Iterable[Path], cache: Path) -> int:
    """The permissions that a copy in `cache` must lack, given these files in these real folders."""
    cache.mkdir(parents=True, exist_ok=True)
    folders, group = set(folders), cache.stat().st_gid
    # A folder above both keeps people from the copy just as it keeps them from the source.
    above = {each for folder in folders for each in folder.parents} - set(cache.resolve().parents)
    needs = {(each.st_mode, each.st_gid, READ) for each in files}
    for paths, need in ((folders, READ | ENTER), (above, ENTER)):
        needs |= {(each.st_mode, each.st_gid, need) for each in map(os.stat, paths)}

    def closed(mode: int, gid: int, need: int) -> int:
        to_group, to_others = mode >> 3 & need == need, mode & need == need
        if to_group and to_others:
            return 0
        return OTHERS if to_group and gid == group else GROUP_AND_OTHERS

    return max((closed(*each) for each in needs), default=0)


def close(folder: Path, bits: int) -> None:
    """Take these permissions from a folder and all that is in it."""
    for path in (folder, *folder.rglob("*")) if bits else ():
        with suppress(PermissionError, FileNotFoundError):  # a colleague's, or a running job's
            if (mode := stat.S_IMODE(path.stat().st_mode)) & bits:
                path.chmod(mode & ~bits)


def without_paths(value: Any) -> Any:
    """Of each path that leaves the project, in text, lists or mappings, keep the last part."""
    if isinstance(value, dict):
        return {without_paths(name): without_paths(each) for name, each in value.items()}
    if isinstance(value, list):
        return [without_paths(each) for each in value]
    return FOLDERS_OF_A_PATH.sub("", A_HOME.sub("/~", value)) if isinstance(value, str) else value
