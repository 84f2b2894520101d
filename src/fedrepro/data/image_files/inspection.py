"""Notes what each picture is like, before any is resized."""

import hashlib
from base64 import b64decode, b64encode
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from fedrepro.data.image_files.levels import Levels, levels_of, scaled_to_8_bits
from fedrepro.data.image_files.pictures import Picture, laid_over, read_picture

THUMBNAIL_SIDE = 16
COMPARED_SIDE = 128
"""Larger images are shrunk to about this before their pixels are compared, to save time."""


class ImageInfo(NamedTuple):
    """This is what one image is like. A memo stores it as a list, so the fields' order counts."""

    checksum: str
    pixel_digest: str
    """Exact copies have the same pixel digest, whatever else is in their files."""
    is_grey: bool
    flat_colour: str | None
    """An image has a flat colour if all its pixels are the same."""
    levels: Sequence[int] | None
    """Only a 16-bit image has levels, which are the fields of `Levels`."""
    was_inverted: bool
    ink_brightness: float | None
    """The ink is what shows of a partly transparent image. Its brightness is the mean over that."""
    encoded_thumbnail: str

    @property
    def thumbnail(self) -> bytes:
        """Return the grey pixels by which near copies are found."""
        return b64decode(self.encoded_thumbnail)


def inspect_file(data: bytes) -> ImageInfo:
    """Inspect an image file. This fails if reading it for training would."""
    picture = read_picture(data, as_draft=True)
    return inspect_picture(picture, hashlib.sha256(data).hexdigest())


def inspect_picture(picture: Picture, checksum: str) -> ImageInfo:
    """Note what a decoded picture is like, given the checksum of its source."""
    levels = None
    if isinstance(picture.pixels, Image.Image):
        image = _shrunk(picture.pixels)
        comparable = image.convert("RGB") if image.mode == "L" else image
        pixel_bytes = comparable.tobytes()
    else:
        levels = levels_of(picture.pixels)
        image = scaled_to_8_bits(picture.pixels, levels.low, levels.high)
        pixel_bytes = picture.pixels.tobytes()
    digest = hashlib.sha256(repr(image.size).encode() + pixel_bytes)
    return ImageInfo(
        checksum=checksum,
        pixel_digest=digest.hexdigest()[:24],
        is_grey=picture.is_grey,
        flat_colour=_flat_colour(pixel_bytes, pixel_count=image.width * image.height),
        levels=levels,
        was_inverted=picture.was_inverted,
        ink_brightness=_ink_brightness(image),
        encoded_thumbnail=b64encode(_thumbnail(image).tobytes()).decode(),
    )


def levels_of_deep_images(infos: Iterable[ImageInfo]) -> list[Levels]:
    """Return the levels of those images that have 16 bits."""
    return [Levels(*info.levels) for info in infos if info.levels]


def _shrunk(image: Image.Image) -> Image.Image:
    factor = min(image.size) // COMPARED_SIDE
    return image.reduce(factor) if factor > 1 else image


def _flat_colour(pixel_bytes: bytes, pixel_count: int) -> str | None:
    bytes_per_pixel = len(pixel_bytes) // pixel_count
    # All pixels are the same if shifting them by one changes nothing.
    is_flat = pixel_bytes[bytes_per_pixel:] == pixel_bytes[:-bytes_per_pixel]
    return pixel_bytes[:bytes_per_pixel].hex() if is_flat else None


def _ink_brightness(image: Image.Image) -> float | None:
    if image.mode != "RGBA":
        return None
    brightness, alpha = np.asarray(image.convert("LA"), np.float32).reshape(-1, 2).T
    return float(np.average(brightness, weights=alpha + 1e-9))  # all of it may be transparent


def _thumbnail(image: Image.Image) -> Image.Image:
    grey = laid_over(image, "grey").convert("L")
    return grey.resize((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.BILINEAR)
