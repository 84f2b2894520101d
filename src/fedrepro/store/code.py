"""Manages a published folder's code/, whose configuration begins by listing the other files."""

from pathlib import Path

from fedrepro.errors import InputError
from fedrepro.files import update_bytes

CODE = Path("code")
CONFIGURATION = Path("config.yaml")
HEADING = "# Written by `fedrepro publish --with-code`."
COPIED = "# Copied: "


def has_code(folder: Path) -> bool:
    return bool(published_files(folder / CODE))


def published_files(code: Path) -> set[Path]:
    """Return the files that publishing wrote. Someone may since have put data beside them."""
    configuration = code / CONFIGURATION
    if code.is_symlink() or not configuration.is_file():
        return set()
    lines = configuration.read_text("utf-8", "replace").splitlines()
    if not lines or lines[0] != HEADING:
        return set()
    listed = {code / line.removeprefix(COPIED) for line in lines if line.startswith(COPIED)}
    return {configuration, *listed.intersection(code.rglob("*.py"))}


def replace_code(folder: Path, files: dict[Path, bytes]) -> None:
    """Put these files in place of the published ones, and delete no file of the user's."""
    code = folder / CODE
    delete_published(code)
    for path in sorted(code.glob("*")):
        print(f"{path.relative_to(folder)} was not written by `publish`, and stays in the copy.")
    for name, content in files.items():
        if code.is_symlink() or (code / name).exists():
            raise InputError(f"The published folder has a {CODE / name} of yours. Move it away.")
        update_bytes(code / name, content)


def delete_published(code: Path) -> None:
    """Delete the files that publishing wrote, their compiled forms, and any folder left empty."""
    for path in published_files(code):
        path.unlink()
        for compiled in path.parent.glob(f"__pycache__/{path.stem}.*.pyc"):
            compiled.unlink()
    deepest_first = sorted(code.rglob("*"), reverse=True)
    for path in [*deepest_first, code]:
        if path.is_dir() and not path.is_symlink() and not any(path.iterdir()):
            path.rmdir()
