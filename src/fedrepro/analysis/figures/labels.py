"""Shortens the names in a figure, so that each still differs from the others."""

import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Sequence

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path

from fedrepro.analysis.figures.canvas import short
from fedrepro.store.manifest import told_apart

GAP = "…"
WORD = re.compile(r"\(?(?:[^\W_\u2e80-\uffff]|[.=+-]){1,20}[) ,_/:]*|.[ ,]*", re.DOTALL)
"""It matches a word or a `setting=value`, or else one character, as Chinese has no spaces."""
LONG_PHRASE = 20  # characters
ROW_WIDTH = 220  # points, before the name is wrapped


def width_of(text: str) -> float:
    """Return the width of a line of a legend, in points."""
    font = FontProperties(size=rcParams["legend.fontsize"])
    width, _, _ = text_to_path.get_text_width_height_descent(text, font, ismath=False)
    return float(width)


def without_shared(labels: Sequence[str]) -> tuple[list[str], str]:
    """Return the labels without what they all share, and that as a title."""
    rests, parts = without_shared_parts(labels)
    rests, frame = without_shared_frame(rests)
    return rests, ", ".join(filter(None, [frame, parts]))


def without_shared_frame(labels: Sequence[str]) -> tuple[list[str], str]:
    """Split off a long opening and ending. A gap in them stands for the rest of each label."""
    worded = [WORD.findall(label) for label in labels]
    opening = common_start(worded)
    backwards = [words[len(opening) :][::-1] for words in worded]
    closing = common_start(backwards)[::-1]
    if len(set(labels)) < 2 or len("".join(opening + closing)) < LONG_PHRASE:
        return list(labels), ""
    middles = [words[len(opening) : len(words) - len(closing)] for words in worded]
    frame = f"{''.join(opening)}{GAP} {''.join(closing)}".strip()
    return ["".join(words).strip(" ,") for words in middles], frame


def common_start(worded: list[list[str]]) -> list[str]:
    """Return the words that all labels start with, short of the last word of any."""
    start = []
    for words in zip(*(words[:-1] for words in worded), strict=False):
        if len(set(words)) > 1:
            break
        start.append(words[0])
    return start


def without_shared_parts(labels: Sequence[str]) -> tuple[list[str], str]:
    """Split off the parts, between commas, that all labels have. No label is left empty."""
    parted = [label.split(", ") for label in labels]
    shared: list[str] = []
    for part in list(parted[0]) if len(parted) > 1 else []:
        is_whole = part.count("(") == part.count(")")
        if is_whole and all(part in parts and len(parts) > 1 for parts in parted):
            shared.append(part)
            for parts in parted:
                parts.remove(part)
    rests = [", ".join(parts) for parts in parted]
    if len(set(rests)) < len(set(labels)):
        return list(labels), ""
    return rests, ", ".join(shared)


def shortened(labels: Sequence[str], widths: Sequence[float]) -> list[str]:
    """Fit each label on a line of so many points. The words that most labels have go first."""
    worded = [WORD.findall(" ".join(label.split())) for label in labels]
    uses: Counter[str] = Counter()
    for words in worded:
        uses.update({word.strip(" ,") for word in words})
    fitted = [fit(words, uses, width) for words, width in zip(worded, widths, strict=True)]
    distinct = told_apart(dict(zip(labels, fitted, strict=True)))
    return [distinct[label] for label in labels]


def fit(words: list[str], uses: Counter[str], width: float) -> str:
    """Keep as many of the rarest words as fit. Of those that are equally rare, keep the first."""
    whole = "".join(words)
    if width_of(whole) <= width:
        return whole
    rarest_first = sorted(range(len(words)), key=lambda place: uses[words[place].strip(" ,")])
    choices = [with_gaps(words, rarest_first[:count]) for count in range(1, len(words))]
    fitting = bisect_right(choices, width, key=width_of)
    if fitting:
        return choices[fitting - 1]
    return ending(words[rarest_first[0]], width)


def with_gaps(words: list[str], kept: list[int]) -> str:
    text = "".join(word if place in kept else GAP for place, word in enumerate(words))
    return re.sub(f"[ ,]*{GAP}+", f"{GAP} ", text).strip()


def ending(word: str, width: float) -> str:
    """Return as much of the end of a word as fits, since that is where a number would be."""
    while len(word) > 1 and width_of(GAP + word) > width:
        word = word[1:]
    return GAP + word


def wrapped(labels: Sequence[str], characters: int = 22) -> list[str]:
    """Return the names of a figure's rows or panels, each on a few lines."""
    names = shortened(labels, [ROW_WIDTH] * len(labels))
    return [short(name, characters, lines=None) for name in names]
