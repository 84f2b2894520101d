"""Numbers as text, and users' text made safe for each format that it is written in."""

import re
import unicodedata
from math import floor, isfinite, isnan, log10

import pandas as pd

from fedrepro.analysis.statistics import Interval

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
    return MISSING if isnan(value) else f"{value:z,.{digits}f}".replace("-", "−")


def numbers(values: list[float], digits: int | None) -> list[str]:
    """Write the numbers of one cell alike. Without `digits`, the largest of them sets the form."""
    if digits is not None:
        return [number(value, digits) for value in values]
    largest = max((abs(value) for value in values if isfinite(value)), default=0)
    if largest == 0:
        return numbers(values, 0)
    exponent = floor(log10(float(f"{largest:.{SIGNIFICANT_DIGITS}g}")))
    if exponent in PLAIN_EXPONENTS:
        return numbers(values, max(SIGNIFICANT_DIGITS - 1 - exponent, 0))
    power = f"e{number(exponent, 0)}"
    leads = numbers([value / 10.0**exponent for value in values], SIGNIFICANT_DIGITS - 1)
    return [lead + power for lead in leads]


def spread(values: "pd.Series[float]", scale: float = 1, digits: int | None = 1) -> str:
    """The mean over seeds ± their standard deviation, or the value alone for one seed."""
    scaled = values.dropna().astype(float) * scale
    mean, deviation = numbers([scaled.mean(), scaled.std()], digits)
    return f"{mean} ± {deviation}" if len(scaled) > 1 else mean


def interval(estimate: Interval, digits: int | None = 1) -> str:
    mean, low, high = numbers([estimate.mean, estimate.low, estimate.high], digits)
    return f"{mean} [{low}, {high}]" if estimate.n > 1 else mean


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def sentences(*parts: str) -> str:
    return " ".join(filter(None, parts))


def for_spreadsheet(text: str) -> str:
    """An apostrophe keeps text from being run as a formula. Removing one gives the text back."""
    return "'" + text if _FORMULA.match(text) else text


def for_markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&$~#])", r"\\\1", " ".join(text.split()))


def for_latex(text: str) -> str:
    """Text that pdflatex compiles with no package. A character that it lacks shows its code."""

    def escape(char: str) -> str:
        if char in _LATEX:
            return _LATEX[char]
        if char in _GREEK:
            letter = unicodedata.name(char).split()[-1]
            return f"$\\{letter.title() if char.isupper() else letter.lower()}$"
        return char if " " <= char <= "~" or _ACCENTED.match(char) else f"(U+{ord(char):04X})"

    return "".join(map(escape, unicodedata.normalize("NFC", " ".join(text.split()))))
