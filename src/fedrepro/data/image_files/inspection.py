"""What is learnt of each picture before any is resized."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

import numpy as np
from PIL import Image

from fedrepro.data.image_files.pictures import DeepPixels, Picture, read_picture

THUMBNAIL_SIDE = 16
COMPARED_SIDE = 128
"""Larger images are shrunk to about this before their pixels are compared, to save time."""
STRAY_PIXELS = 0.001
"""The share of a picture's values, at either end, that may be faults of the sensor."""


class Levels(NamedTuple):
    """The values that a 16-bit picture has. All but its stray pixels lie from `low` to `high`."""

    least: int
    low: int
    high: int
    greatest: int


class ImageInfo(NamedTuple):
    """What one image is like. It is remembered as a list in JSON."""

    checksum: str
    pixel_digest: str
    """A digest of its pixels, which exact copies share whatever else is in their files."""
    grey: bool
    flat: str | None
    """Its colour, if it has only one."""
    levels: Sequence[int] | None
    """Its `Levels`, if it has 16 bits."""
    inverted: bool
    ink: float | None
    """The brightness of what is not transparent, if anything is."""
    encoded_thumbnail: str

    @property
    def thumbnail(self) -> bytes:
        """The grey pixels by which near copies are found."""
        return b64decode(self.encoded_thumbnail)


def file_info(data: bytes) -> ImageInfo:
    """Inspect an image file. This fails if reading it for training would."""
    return picture_info(read_picture(data, as_draft=True), hashlib.sha256(data).hexdigest())


def picture_info(picture: Picture, checksum: str) -> ImageInfo:
    levels = None
    if isinstance(picture.pixels, Image.Image):
        image = _shrunk(picture.pixels)
        pixels = (image.convert("RGB") if image.mode == "L" else image).tobytes()
    else:
        levels = levels_of(picture.pixels)
        image = scaled(picture.pixels, levels.low, levels.high)
        pixels = picture.pixels.tobytes()
    return ImageInfo(
        checksum,
        hashlib.sha256(repr(image.size).encode() + pixels).hexdigest()[:24],
        picture.grey,
        _only_colour(pixels, len(pixels) // (image.width * image.height)),
        levels,
        picture.inverted,
        _ink(image) if image.mode == "RGBA" else None,
        b64encode(_thumbnail(image).tobytes()).decode(),
    )


def levels_of(values: DeepPixels) -> Levels:
    last = values.size - 1
    strays = min(ceil(STRAY_PIXELS * values.size), last // 2)
    ranks = [0, strays, last - strays, last]
    return Levels(*np.partition(values, ranks, axis=None)[ranks].tolist())


def scaled(values: DeepPixels, black: int, white: int) -> Image.Image:
    """Make an 8-bit image, in which these two values become 0 and 255."""
    return Image.fromarray(np.interp(values, (black, white), (0, 255)).round().astype(np.uint8))


def laid_over(image: Image.Image, colour: str) -> Image.Image:
    if image.mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image)


def _shrunk(image: Image.Image) -> Image.Image:
    factor = min(image.size) // COMPARED_SIDE
    return image.reduce(factor) if factor > 1 else image


def _only_colour(pixels: bytes, depth: int) -> str | None:
    return pixels[:depth].hex() if pixels[depth:] == pixels[:-depth] else None


def _ink(image: Image.Image) -> float:
    brightness, alpha = np.asarray(image.convert("LA"), np.float32).reshape(-1, 2).T
    return float(np.average(brightness, weights=alpha + 1e-9))


def _thumbnail(image: Image.Image) -> Image.Image:
    grey = laid_over(image, "grey").convert("L")
    return grey.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
