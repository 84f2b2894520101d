"""Turns pictures into pixels for training, in one way for a whole data set."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from fedrepro.data.image_files.inspection import ImageInfo, levels_of_deep_images
from fedrepro.data.image_files.levels import (
    ValueRange,
    black_and_white,
    least_contrast,
    levels_of,
    scaled_to_8_bits,
    usual_range,
)
from fedrepro.data.image_files.pictures import LARGEST_16_BIT_VALUE, DeepPixels, Picture, laid_over
from fedrepro.data.prepared import Pixels

LIGHT_INK = 192
"""What is drawn brighter than this would not show on white."""
TIMES_FAINTER = 4
"""A new image is refused if its contrast is this many times lower than any that was trained on."""


@dataclass(frozen=True)
class PixelRendering:
    """This says how a data set's pictures become pixels. Its fields are stored with the data."""

    channels: int = 3
    levels: ValueRange | None = None
    """These two 16-bit values become 0 and 255. Without them, the top 8 bits are kept."""
    background: str = "white"
    deep: bool = True
    """A data set is deep if any image has 16 bits. If none has, nothing tells their range."""
    least_contrast: int = 0
    """The faintest 16-bit image has this contrast, if stray images are left aside."""

    @classmethod
    def for_images(cls, infos: Sequence[ImageInfo]) -> Self:
        """Choose the channels, the range and the background that suit these images."""
        are_all_grey = all(info.is_grey for info in infos)
        channels = 1 if are_all_grey else 3
        background = _background_for(infos)
        deep_images = levels_of_deep_images(infos)
        if not deep_images:
            return cls(channels, background=background, deep=False)
        levels = black_and_white(*usual_range(deep_images))
        return cls(channels, levels, background, least_contrast=least_contrast(deep_images))

    def render(self, picture: Picture, side: int) -> Pixels:
        """Return a batch of one image, of shape (1, channels, side, side)."""
        mode = "L" if self.channels == 1 else "RGB"
        image = self._as_8_bit_image(picture).convert(mode)
        square = image.resize((side, side), Image.Resampling.BILINEAR)
        return np.asarray(square).reshape(1, side, side, self.channels).transpose(0, 3, 1, 2)

    def _as_8_bit_image(self, picture: Picture) -> Image.Image:
        if isinstance(picture.pixels, Image.Image):
            return laid_over(picture.pixels, self.background)
        if self.levels:
            return scaled_to_8_bits(picture.pixels, *self.levels)
        top_bits = picture.pixels.clip(0) >> 8
        return Image.fromarray(top_bits.astype(np.uint8))

    def check_new_picture(self, picture: Picture) -> None:
        """Refuse a picture whose 16-bit values cannot mean what the trained ones meant."""
        if isinstance(picture.pixels, Image.Image):
            return
        if self.deep:
            self._check_range(picture.pixels)
        elif picture.is_grey or picture.pixels.max() < 2**15:
            raise ValueError("it has 16 bits, and no image that was trained on had; save it with 8")

    def _check_range(self, values: DeepPixels) -> None:
        black, white = self.levels or (0, LARGEST_16_BIT_VALUE)
        _, low, high, _ = levels_of(values)
        width = white - black
        is_apart = high < black or low > white
        is_wider = low < black - width or high > white + width
        is_fainter = TIMES_FAINTER * (high - low) < self.least_contrast
        if is_apart or is_wider or is_fainter:
            raise ValueError(
                f"its values of {low:,} to {high:,} are far from those that were trained on, "
                f"which are {black:,} to {white:,}"
            )


def _background_for(infos: Sequence[ImageInfo]) -> str:
    """Return a colour on which all that is drawn on the transparent images shows."""
    inks = [info.ink_brightness for info in infos if info.ink_brightness is not None]
    is_light = [ink > LIGHT_INK for ink in inks]
    if not any(is_light):
        return "white"
    return "black" if all(is_light) else "grey"
