"""Finds fonts for users' names in figures, whatever script those are written in."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

import matplotlib
from matplotlib import font_manager

from fedrepro.errors import few_of

USUAL_FONT = "DejaVu Sans"  # It ships with matplotlib, so figures match on every machine.


def lacking(path: str, characters: set[str]) -> set[str]:
    """Return those of the characters that the font in this file does not have."""
    font = font_manager.get_font(path)
    return {character for character in characters if not font.get_char_index(ord(character))}


def installed_fonts() -> list[str]:
    """Return the files of the system's fonts, with the regular styles first."""
    # matplotlib's own list is as old as its first use, and would miss a font installed since.
    paths = font_manager.findSystemFonts()
    return sorted(paths, key=lambda path: ("Regular" not in path, path))


def further_fonts(text: str) -> list[str]:
    """Return the files of installed fonts that have the characters which the usual one lacks."""
    printable = set(filter(str.isprintable, text))
    missing = lacking(font_manager.findfont(USUAL_FONT), printable)
    if not missing:
        return []
    further = []
    for path in installed_fonts():
        with suppress(RuntimeError, OSError):  # such as a font of bitmaps
            still_missing = lacking(path, missing)
            if still_missing != missing:
                font_manager.ttfFontProperty(font_manager.get_font(path))  # as `addfont` will
                further.append(path)
                missing = still_missing
    if missing:
        print(
            f"No installed font has {few_of(sorted(missing))}, so figures show boxes for those. "
            "Install one that has, such as Debian's fonts-noto-cjk for Chinese, Japanese and "
            "Korean. Then `fedrepro report` draws them again.",
            file=sys.stderr,
        )
    return further


@contextmanager
def using_fonts(further: list[str]) -> Iterator[None]:
    """Draw with the usual font, and with these for the characters that it lacks."""
    families = [USUAL_FONT]
    style: dict[Any, Any] = {}
    for path in further:
        font_manager.fontManager.addfont(path)
        families.append(font_manager.get_font(path).family_name)
        if not path.lower().endswith(".ttf"):  # or PDFs would call it TrueType, wrongly
            style["pdf.fonttype"] = 3
    with matplotlib.rc_context(style | {"font.family": families}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def fonts_for(text: str) -> AbstractContextManager[None]:
    """Return a context in which figures can show every character of this text."""
    return using_fonts(further_fonts(text))
