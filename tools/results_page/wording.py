"""How the pages write a number, and how they check the words around it.

A sentence such as "CBAFed is ahead by 2.9 points" could outlive its truth when more runs come in.
So the template says what the sentence assumes, and the page is not written if that is untrue.
"""

from fedrepro.analysis.statistics import Interval
from fedrepro.analysis.text import interval, number


def expect(is_true: bool) -> None:
    """Stop if what the text beside this call says is no longer so."""
    if not is_true:
        raise ValueError("The results no longer bear out this line of the template. Rewrite it.")


def clear(gain: Interval, digits: int = 1) -> str:
    """Write a gain of which the text says that it is there."""
    expect(gain.low > 0)
    return interval(gain, digits)


def unclear(gain: Interval, digits: int = 1) -> str:
    """Write a gain of which the text says that it may be chance."""
    expect(gain.low <= 0 <= gain.high)
    return interval(gain, digits)


FILTERS = {write.__name__: write for write in (number, interval, clear, unclear)}
