"""Makes a copy of the usual font that has few characters.

Each PDF cuts the characters that it shows out of its font. From the whole font, that takes longer
than drawing the figure.
"""

import atexit
import shutil
import string
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import mkdtemp
from typing import Any

import matplotlib
from fontTools import subset
from matplotlib import font_manager

from fedrepro.fonts import USUAL_FONT

COMMON_CHARACTERS = string.printable + "−±×…–"


def trimmed_font_first(text: str) -> dict[Any, Any]:
    """Return a style that draws `text` with the copy. The present fonts draw what that lacks."""
    family = trimmed_family(frozenset(COMMON_CHARACTERS + text))
    return {"font.family": [family, *matplotlib.rcParams["font.family"]]}


@cache
def trimmed_family(characters: frozenset[str]) -> str:
    """Give matplotlib a family whose regular face is the copy, and return the family's name."""
    folder = Path(mkdtemp(prefix="fedrepro-font-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)  # matplotlib remembers the path
    whole = Path(font_manager.findfont(USUAL_FONT))
    trimmed = folder / "trimmed.ttf"
    write_trimmed(whole, characters, trimmed)
    faces = font_manager.fontManager.ttflist
    usual_faces = [face for face in faces if face.name == USUAL_FONT]
    for face in usual_faces:
        is_regular = Path(face.fname).resolve() == whole.resolve()
        file = trimmed if is_regular else face.fname
        faces.append(replace(face, name=folder.name, fname=str(file)))
    return folder.name


def write_trimmed(whole: Path, characters: frozenset[str], target: Path) -> None:
    """Write the copy. It keeps the hints, kerning and ligatures, so it draws the same pixels."""
    options = subset.Options(layout_features=["*"], legacy_kern=True, notdef_outline=True)
    options.drop_tables += ["FFTM", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text="".join(characters))
    with subset.load_font(whole, options) as font:
        subsetter.subset(font)
        font.save(target)
