"""What the reader of a published folder can run, which depends on what the folder came with."""

from dataclasses import dataclass
from pathlib import Path

from fedrepro.paths import CONFIG, SCALES
from fedrepro.store.code import CODE, CONFIGURATION, has_code
from fedrepro.store.manifest import Manifest

REBUILD = {"Rebuild the report": "fedrepro report ."}
VERIFY = "Check the numbers"
RERUN = "Train it all again"


@dataclass(frozen=True)
class Instructions:
    remark: str
    commands: dict[str, str]
    """Each command, by what it is for."""


def instructions(folder: Path, manifest: Manifest) -> Instructions:
    plainly = {VERIFY: "fedrepro verify ."}
    if has_code(folder):
        file = CODE / CONFIGURATION
        remark = (
            f"The configuration and its authors' own code are in {CODE}/, without any data. "
            f"The top of {file} says what you have to supply. Type these in the published folder. "
            "The last two run that code, so read it first."
        )
        commands = {VERIFY: f"fedrepro verify . --config {file}", RERUN: f"fedrepro run {file}"}
        return Instructions(remark, REBUILD | commands)
    if comes_with_fedrepro(manifest):
        remark = (
            "Its configuration comes with fedrepro. Type the first two in the published folder, "
            "and the last in a clone of fedrepro."
        )
        return Instructions(remark, REBUILD | plainly | {RERUN: manifest.command})
    remark = "It was published without its configuration, so it cannot be trained again in full. "
    if not all(run.is_built_in for run in manifest.runs):
        remark += (
            "Its authors' own code and data are not included either. The runs that need them are "
            "checked only if you get them, name them in a configuration, and add --config FILE. "
        )
    return Instructions(f"{remark}Type these in the published folder.", REBUILD | plainly)


def comes_with_fedrepro(manifest: Manifest) -> bool:
    published = [f"config/published/{path.name}" for path in CONFIG.glob("published/*.yaml")]
    return manifest.command in [f"fedrepro run {name}" for name in (*SCALES, *published)]
