"""Finds the range of values that 16-bit pictures use, and scales that range to 8 bits."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from PIL import Image

from fedrepro.data.image_files.pictures import DeepPixels

STRAY_PIXELS = 0.001
"""This share of a picture's values, at either end, may be faults of the sensor."""
STRAY_IMAGES = 0.01
"""This share of the 16-bit images, at either end, cannot stretch the data set's range."""
MOST_WIDENING = 0.25
"""An extreme value counts if it widens the range by at most this share."""

ValueRange = tuple[int, int]


class Levels(NamedTuple):
    """These are the values of a 16-bit picture. All but its stray pixels are `low` to `high`."""

    least: int
    low: int
    high: int
    greatest: int


def levels_of(values: DeepPixels) -> Levels:
    """Return a picture's extreme values, with and without its stray pixels."""
    last = values.size - 1
    strays = min(ceil(STRAY_PIXELS * values.size), last // 2)
    ranks = [0, strays, last - strays, last]
    ranked = np.partition(values, ranks, axis=None)
    return Levels(*ranked[ranks].tolist())


def whole_range(images: Sequence[Levels]) -> ValueRange:
    """Return the least and the greatest value of all the images."""
    least = min(levels.least for levels in images)
    greatest = max(levels.greatest for levels in images)
    return least, greatest


def usual_range(images: Sequence[Levels]) -> ValueRange:
    """Return the least and the greatest value, unless stray pixels put them far from all others."""
    least, greatest = whole_range(images)
    lows = sorted(levels.low for levels in images)
    highs = sorted((levels.high for levels in images), reverse=True)
    low = _first_after_strays(lows)
    high = _first_after_strays(highs)
    if high <= low:  # the few pixels that differ are all there is to see
        return least, greatest
    margin = MOST_WIDENING * (high - low)
    if least >= low - margin:
        low = least
    if greatest <= high + margin:
        high = greatest
    return low, high


def least_contrast(images: Sequence[Levels]) -> int:
    """Return the distance from `low` to `high` in the faintest image, stray images aside."""
    contrasts = sorted(levels.high - levels.low for levels in images)
    return _first_after_strays(contrasts)


def _first_after_strays(value_of_each_image: list[int]) -> int:
    strays = int(STRAY_IMAGES * len(value_of_each_image))
    return value_of_each_image[strays]


def black_and_white(low: int, high: int) -> ValueRange | None:
    """Return the values that are to become 0 and 255, or None if the top 8 bits are to be kept."""
    fits_8_bits = low >= 0 and 0 < high < 256
    if fits_8_bits:
        return 0, 255
    fills_16_bits = low >= 0 and high - low >= 2**15
    if fills_16_bits or low == high:
        return None
    return low, high


def scaled_to_8_bits(values: DeepPixels, black: int, white: int) -> Image.Image:
    """Make an 8-bit image, in which these two values become 0 and 255."""
    scaled = np.interp(values, (black, white), (0, 255))
    return Image.fromarray(scaled.round().astype(np.uint8))
