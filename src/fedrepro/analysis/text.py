"""Writes numbers as text, and makes users' text safe for each format that it is written in."""

import re
import unicodedata
from math import floor, isfinite, isnan, log10
from typing import TYPE_CHECKING

from fedrepro.analysis.statistics import Interval

if TYPE_CHECKING:  # so that planning does not wait for pandas
    import pandas as pd

MISSING = "–"
SIGNIFICANT_DIGITS = 4
PLAIN_EXPONENTS = range(-3, 6)
"""Numbers from 0.001 to 999,999 are written without a power of ten."""

_FORMULA = re.compile(r"['=+\-@\t\r]")
_LATEX = {
    "†": r"\dag{}",
    **{char: "\\" + char for char in "&%$#_{}"},
    # Braces stop ligatures, and stop a row's first character from being an argument of \\.
    **{char: "{" + char + "}" for char in "[]*-`'"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "→": r"$\to$",
    "–": "--",
    "—": "---",
    "’": "'",
    "‘": "`",
    "“": "``",
    "”": "''",
    "λ": r"$\lambda$",  # Unicode spells it "lamda".
}
_GREEK = "αβγδεζηθικμνξπρστυφχψωΓΔΘΞΠΣΦΨΩ"
_ACCENTED = re.compile("[À-ÏÑ-ÖØ-Ýß-ïñ-öø-ýÿ-ăĆ-ďĒ-ėĚ-ĥĨ-ĭİıĴ-ķĹ-ľŁ-ňŌ-ťŨ-űŴ-žȘ-ț]")


def number(value: float, digits: int = 1) -> str:
    """Write a number with so many decimals and a true minus sign, or a dash for NaN."""
    if isnan(value):
        return MISSING
    return f"{value:z,.{digits}f}".replace("-", "−")


def numbers(values: list[float], digits: int | None) -> list[str]:
    """Write the numbers of one cell alike. Without `digits`, the largest of them sets the form."""
    if digits is not None:
        return [number(value, digits) for value in values]
    sizes = [abs(value) for value in values if isfinite(value)]
    largest = max(sizes, default=0)
    if largest == 0:
        return numbers(values, 0)
    largest_as_shown = float(f"{largest:.{SIGNIFICANT_DIGITS}g}")
    exponent = floor(log10(largest_as_shown))
    if exponent in PLAIN_EXPONENTS:
        return numbers(values, max(SIGNIFICANT_DIGITS - 1 - exponent, 0))
    power = f"e{number(exponent, 0)}"
    return [number(value / 10.0**exponent, SIGNIFICANT_DIGITS - 1) + power for value in values]


def spread(values: "pd.Series[float]", scale: float = 1, digits: int | None = 1) -> str:
    """Write the mean over seeds ± their standard deviation, or the value alone for one seed."""
    scaled = values.dropna().astype(float) * scale
    mean, deviation = numbers([scaled.mean(), scaled.std()], digits)
    return f"{mean} ± {deviation}" if len(scaled) > 1 else mean


def interval(estimate: Interval, digits: int | None = 1) -> str:
    """Write a mean and its interval, such as `2.0 [1.5, 2.5]`, or the mean alone for one seed."""
    mean, low, high = numbers([estimate.mean, estimate.low, estimate.high], digits)
    return f"{mean} [{low}, {high}]" if estimate.n > 1 else mean


def counted(count: int, noun: str) -> str:
    """Write a count and its noun, such as `1 seed` or `1,000 rounds`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def sentences(*parts: str) -> str:
    """Join those of the parts that are not empty, with spaces."""
    return " ".join(part for part in parts if part)


def for_spreadsheet(text: str) -> str:
    """Put an apostrophe before text that may be run as a formula. Removing it restores the text."""
    return "'" + text if _FORMULA.match(text) else text


def for_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", _on_one_line(text))


def for_latex(text: str) -> str:
    """Return text that pdflatex compiles with no package. A character it lacks shows its code."""
    composed = unicodedata.normalize("NFC", _on_one_line(text))
    return "".join(map(_latex_character, composed))


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _latex_character(char: str) -> str:
    if char in _LATEX:
        return _LATEX[char]
    if char in _GREEK:
        letter = unicodedata.name(char).split()[-1]
        command = letter.title() if char.isupper() else letter.lower()
        return f"$\\{command}$"
    is_printable_ascii = " " <= char <= "~"
    if is_printable_ascii or _ACCENTED.match(char):
        return char
    return f"(U+{ord(char):04X})"
