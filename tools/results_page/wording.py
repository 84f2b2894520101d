"""How the pages write a number, and how they check the words around it.

A sentence such as "CBAFed is ahead by 2.9 points" could outlive its truth when more runs come in.
So the template says what the sentence assumes, and the page is not written if that is untrue.
"""

from fedrepro.analysis.statistics import Interval


def expect(is_true: bool) -> None:
    """Stop if what the text beside this call says is no longer so."""
    if not is_true:
        raise ValueError("The results no longer bear out this line of the template. Rewrite it.")


def number(value: float, decimals: int = 1) -> str:
    return f"{value:z,.{decimals}f}".replace("-", "−")


def with_interval(gain: Interval, decimals: int = 1) -> str:
    """Write a gain and its interval, as in `2.9 [1.0, 4.8]`."""
    mean = number(gain.mean, decimals)
    low = number(gain.low, decimals)
    high = number(gain.high, decimals)
    return f"{mean} [{low}, {high}]"


def clear(gain: Interval, decimals: int = 1) -> str:
    """Write a gain of which the text says that it is there."""
    expect(gain.low > 0)
    return with_interval(gain, decimals)


def unclear(gain: Interval, decimals: int = 1) -> str:
    """Write a gain of which the text says that it may be chance."""
    expect(gain.low <= 0 <= gain.high)
    return with_interval(gain, decimals)


FILTERS = {write.__name__: write for write in (number, with_interval, clear, unclear)}
