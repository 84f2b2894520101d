"""Turn pictures into pixels for training, in one way for a whole data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from fedrepro.data.image_files.inspection import ImageInfo, Levels, laid_over, levels_of, scaled
from fedrepro.data.image_files.pictures import DeepPixels, Picture
from fedrepro.data.prepared import Pixels

LIGHT_INK = 192
STRAY_IMAGES = 0.01
"""The share of the 16-bit images, at either end, that cannot stretch the data set's range."""
NEAR = 0.25
"""An extreme value counts if it widens the range by at most this share."""
FAINTER = 4
"""A new image is refused if its contrast is this many times lower than any that was trained on."""
ALL_16_BITS = (0, 2**16 - 1)


@dataclass(frozen=True)
class Rendering:
    channels: int = 3
    levels: tuple[int, int] | None = None
    """The 16-bit values that become 0 and 255. None: the top 8 bits are kept."""
    background: str = "white"
    deep: bool = True
    """Whether any image has 16 bits. If none has, nothing tells their range."""
    least_contrast: int = 0
    """From the low to the high level of the faintest 16-bit image, stray ones aside."""

    @classmethod
    def suiting(cls, infos: Sequence[ImageInfo]) -> Self:
        channels = 1 if all(info.grey for info in infos) else 3
        if not (deep := deep_levels(infos)):
            return cls(channels, None, _background(infos), deep=False)
        return cls(
            channels,
            black_and_white(*usual_range(deep)),
            _background(infos),
            least_contrast=_least([levels.high - levels.low for levels in deep]),
        )

    def render(self, picture: Picture, side: int) -> Pixels:
        """Return a batch of one image, of shape (1, channels, side, side)."""
        if isinstance(picture.pixels, Image.Image):
            image = laid_over(picture.pixels, self.background)
        elif self.levels:
            image = scaled(picture.pixels, *self.levels)
        else:
            image = Image.fromarray((picture.pixels.clip(0) >> 8).astype(np.uint8))
        image = image.convert("L" if self.channels == 1 else "RGB")
        square = image.resize((side, side), Image.Resampling.BILINEAR)
        return np.asarray(square).reshape(1, side, side, self.channels).transpose(0, 3, 1, 2)

    def check_new(self, picture: Picture) -> None:
        """Refuse a picture whose 16-bit values cannot mean what the trained ones meant."""
        if isinstance(picture.pixels, Image.Image):
            return
        if self.deep:
            self._check_range(picture.pixels)
        elif picture.grey or picture.pixels.max() < 2**15:
            raise ValueError("it has 16 bits, and no image that was trained on had; save it with 8")

    def _check_range(self, values: DeepPixels) -> None:
        black, white = self.levels or ALL_16_BITS
        _, low, high, _ = levels_of(values)
        width = white - black
        is_apart = high < black or low > white
        is_wider = low < black - width or high > white + width
        is_fainter = FAINTER * (high - low) < self.least_contrast
        if is_apart or is_wider or is_fainter:
            raise ValueError(
                f"its values of {low:,} to {high:,} are far from those that were trained on, "
                f"which are {black:,} to {white:,}"
            )


def deep_levels(infos: Sequence[ImageInfo]) -> list[Levels]:
    return [Levels(*info.levels) for info in infos if info.levels]


def whole_range(deep: Sequence[Levels]) -> tuple[int, int]:
    return min(levels.least for levels in deep), max(levels.greatest for levels in deep)


def usual_range(deep: Sequence[Levels]) -> tuple[int, int]:
    """Return the least and the greatest value, unless stray pixels put them far from all others."""
    least, greatest = whole_range(deep)
    low = _least([levels.low for levels in deep])
    high = -_least([-levels.high for levels in deep])
    if high <= low:  # the few pixels that differ are all there is to see
        return least, greatest
    margin = NEAR * (high - low)
    if least >= low - margin:
        low = least
    if greatest <= high + margin:
        high = greatest
    return low, high


def black_and_white(low: int, high: int) -> tuple[int, int] | None:
    """Values that fit in 8 bits stay as they are, and those that fill 16 keep their top 8."""
    if low >= 0 and 0 < high < 256:
        return 0, 255
    fills_16_bits = low >= 0 and high - low >= 2**15
    return None if fills_16_bits or low == high else (low, high)


def _least(values: list[int]) -> int:
    """Return the least of the images' values, but for those of stray images."""
    return sorted(values)[int(STRAY_IMAGES * len(values))]


def _background(infos: Sequence[ImageInfo]) -> str:
    is_light = [info.ink > LIGHT_INK for info in infos if info.ink is not None]
    if not any(is_light):
        return "white"
    return "black" if all(is_light) else "grey"
