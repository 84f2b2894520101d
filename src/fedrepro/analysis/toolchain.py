"""Lists what decides an output beside the stored runs: our code, the libraries and the fonts."""

import sys
from importlib.metadata import distributions
from pathlib import Path

from fedrepro.files import checksum
from fedrepro.paths import PACKAGE


def code_in(folder: Path) -> list[Path]:
    """Return the files of a part of the package, with its templates and its data."""
    return sorted(path for path in folder.rglob("*.*") if path.suffix != ".pyc" and path.is_file())


def software() -> list[str]:
    """Describe all that is installed, as a list of just what is used could miss something."""
    libraries = sorted(f"{library.name} {library.version}" for library in distributions())
    return [sys.version, *libraries, *map(checksum, code_in(PACKAGE))]


def drawing_tools() -> list[str]:
    """Describe the user's settings for matplotlib, and the installed fonts."""
    from matplotlib import font_manager, matplotlib_fname  # slow to import

    return [checksum(Path(matplotlib_fname())), *sorted(font_manager.findSystemFonts())]
