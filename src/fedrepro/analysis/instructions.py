"""Tells the reader of a published folder what they can run, given what the folder came with."""

from dataclasses import dataclass
from pathlib import Path

from fedrepro.paths import CONFIG, SCALES
from fedrepro.store.code import CODE, CONFIGURATION, has_code
from fedrepro.store.manifest import Manifest

REBUILD = "Rebuild the report"
VERIFY = "Check the numbers"
RERUN = "Train it all again"
IN_ANY_FOLDER = {REBUILD: "fedrepro report .", VERIFY: "fedrepro verify ."}


@dataclass(frozen=True)
class Instructions:
    """Instructions are a few commands, and a remark on where to type them."""

    remark: str
    commands: dict[str, str]
    """Each command is listed under its purpose."""


def instructions(folder: Path, manifest: Manifest) -> Instructions:
    """Return how to rebuild, check and, if possible, repeat a published folder."""
    if has_code(folder):
        return with_own_code()
    if comes_with_fedrepro(manifest):
        return with_our_configuration(manifest)
    return without_configuration(manifest)


def comes_with_fedrepro(manifest: Manifest) -> bool:
    published = [f"config/published/{path.name}" for path in CONFIG.glob("published/*.yaml")]
    return any(manifest.command == f"fedrepro run {name}" for name in (*SCALES, *published))


def with_own_code() -> Instructions:
    file = CODE / CONFIGURATION
    remark = (
        f"The configuration and its authors' own code are in {CODE}/, without any data. "
        f"The top of {file} says what you have to supply. Type these in the published folder. "
        "The last two run that code, so read it first."
    )
    commands = {VERIFY: f"fedrepro verify . --config {file}", RERUN: f"fedrepro run {file}"}
    return Instructions(remark, IN_ANY_FOLDER | commands)


def with_our_configuration(manifest: Manifest) -> Instructions:
    remark = (
        "Its configuration comes with fedrepro. Type the first two in the published folder, "
        "and the last in a clone of fedrepro."
    )
    return Instructions(remark, IN_ANY_FOLDER | {RERUN: manifest.command})


def without_configuration(manifest: Manifest) -> Instructions:
    remark = "It was published without its configuration, so it cannot be trained again in full. "
    if not all(run.is_built_in for run in manifest.runs):
        remark += (
            "Its authors' own code and data are not included either. The runs that need them are "
            "checked only if you get them, name them in a configuration, and add --config FILE. "
        )
    return Instructions(f"{remark}Type these in the published folder.", IN_ANY_FOLDER)
