"""Shortens and wraps the names in a figure, so that each still differs from the others."""

import re
import textwrap
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from fedrepro.store.manifest import told_apart

GAP = "…"
WORD = re.compile(r"\(?(?:[^\W_\u2e80-\uffff]|[.=+-]){1,20}[) ,_/:]*|.[ ,]*", re.DOTALL)
"""Here a word may be a `setting=value`, or one character, as Chinese has no spaces."""
SEPARATORS = " ,"
LONG_PHRASE = 20  # characters
ROW_WIDTH = 220  # points, before the name is wrapped

Words = list[str]
"""A label is cut into words, which keep the spaces and the punctuation behind them."""


def fitted_names(labels: Sequence[str], characters: int = 22) -> list[str]:
    """Return the names of a figure's rows or panels, each shortened and wrapped to a few lines."""
    names = shortened(labels, [ROW_WIDTH] * len(labels))
    return [wrap(name, characters, max_lines=None) for name in names]


def wrap(label: str, characters: int = 22, max_lines: int | None = 3) -> str:
    """Break a label into lines of so many characters, or of half as many wide ones, as in Chinese.

    A line may be a little longer, if a word then stays whole.
    """
    if any(unicodedata.east_asian_width(character) == "W" for character in label):
        width = characters // 2
    else:
        longest_word = max(map(len, label.split()), default=0)
        width = max(characters, min(longest_word, characters + 4))
    return textwrap.fill(label, width, max_lines=max_lines, placeholder=GAP)


def width_of(text: str) -> float:
    """Return the width of a line of a legend, in points."""
    font = FontProperties(size=rcParams["legend.fontsize"])
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return float(width)


def without_shared(labels: Sequence[str]) -> tuple[list[str], str]:
    """Return the labels without what they all share, and what they share as a title."""
    remainders, shared_parts = without_shared_parts(labels)
    remainders, shared_ends = without_shared_ends(remainders)
    title = ", ".join(filter(None, [shared_ends, shared_parts]))
    return remainders, title


def without_shared_parts(labels: Sequence[str]) -> tuple[list[str], str]:
    """Split off the parts, between commas, that all labels have. No label is left empty."""
    if len(labels) < 2:
        return list(labels), ""
    split_labels = [label.split(", ") for label in labels]
    shared = []
    for part in labels[0].split(", "):
        has_balanced_brackets = part.count("(") == part.count(")")
        is_removable_from_all = all(part in parts and len(parts) > 1 for parts in split_labels)
        if has_balanced_brackets and is_removable_from_all:
            shared.append(part)
            for parts in split_labels:
                parts.remove(part)
    remainders = [", ".join(parts) for parts in split_labels]
    if len(set(remainders)) < len(set(labels)):  # Some labels could no longer be told apart.
        return list(labels), ""
    return remainders, ", ".join(shared)


def without_shared_ends(labels: Sequence[str]) -> tuple[list[str], str]:
    """Split off a long opening and closing that all labels have, and join the two with a gap."""
    split_labels = [WORD.findall(label) for label in labels]
    opening = common_start(split_labels)
    tails = [words[len(opening) :] for words in split_labels]
    closing = common_end(tails)
    if len(set(labels)) < 2 or len("".join(opening + closing)) < LONG_PHRASE:
        return list(labels), ""
    middles = [tail[: len(tail) - len(closing)] for tail in tails]
    remainders = ["".join(words).strip(SEPARATORS) for words in middles]
    shared = f"{''.join(opening)}{GAP} {''.join(closing)}".strip()
    return remainders, shared


def common_start(labels: list[Words]) -> Words:
    """Return the words that all labels start with, short of the last word of any."""
    without_last_words = [words[:-1] for words in labels]
    start = []
    for nth_words in zip(*without_last_words, strict=False):
        if len(set(nth_words)) > 1:
            break
        start.append(nth_words[0])
    return start


def common_end(labels: list[Words]) -> Words:
    """Return the words that all labels end with, short of the first word of any."""
    backwards = [words[::-1] for words in labels]
    return common_start(backwards)[::-1]


def shortened(labels: Sequence[str], widths: Sequence[float]) -> list[str]:
    """Fit each label on a line of so many points. The commonest words are dropped first."""
    one_line_labels = [" ".join(label.split()) for label in labels]
    split_labels = [WORD.findall(label) for label in one_line_labels]
    uses: Counter[str] = Counter()
    for words in split_labels:
        bare_words = {word.strip(SEPARATORS) for word in words}
        uses.update(bare_words)
    fitted = {}
    for label, words, width in zip(labels, split_labels, widths, strict=True):
        fitted[label] = rarest_words_that_fit(words, uses, width)
    distinct = told_apart(fitted)
    return [distinct[label] for label in labels]


def rarest_words_that_fit(words: Words, uses: Counter[str], width: float) -> str:
    """Keep as many of the rarest words as fit. Of those that are equally rare, keep the first."""
    whole = "".join(words)
    if width_of(whole) <= width:
        return whole
    word_uses = [uses[word.strip(SEPARATORS)] for word in words]
    rarest_first = sorted(range(len(words)), key=lambda position: word_uses[position])
    ever_longer = [with_gaps(words, rarest_first[:count]) for count in range(1, len(words))]
    fitting_count = bisect_right(ever_longer, width, key=width_of)
    if fitting_count:
        return ever_longer[fitting_count - 1]
    return end_that_fits(words[rarest_first[0]], width)


def with_gaps(words: Words, kept: list[int]) -> str:
    """Join the words at the `kept` positions, with one gap for each stretch of others."""
    pieces = [word if position in kept else GAP for position, word in enumerate(words)]
    return re.sub(f"[{SEPARATORS}]*{GAP}+", f"{GAP} ", "".join(pieces)).strip()


def end_that_fits(word: str, width: float) -> str:
    """Return as much of the end of a word as fits, since that is where a number would be."""
    while len(word) > 1 and width_of(GAP + word) > width:
        word = word[1:]
    return GAP + word
