"""Turn image files into pixels, in one way for a whole data set."""

import hashlib
import io
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from fedrepro.data.prepared import Pixels

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".avif"),
    *(".ppm", ".pgm", ".pbm", ".pnm", ".jp2", ".j2k", ".jpx"),
    # These count as images so that they are refused by name, and not passed over.
    *(".heic", ".heif", ".jxl", ".dcm", ".dicom", ".nii", ".nii.gz", ".mha", ".nrrd", ".svs"),
    *(".tga", ".pcx", ".psd", ".exr", ".svg", ".dng", ".cr2", ".nef", ".fits"),
)
TEXT = (".txt", ".csv", ".tsv", ".json", ".xml", ".md", ".yaml")
UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""By EXIF orientation. Pillow's own function also rewrites the tags, and fails on a bad one."""
LIGHT_INK = 192
COMPARED_SIDE = 128
"""Larger images are shrunk to about this before their pixels are compared, to save time."""


class ImageInfo(NamedTuple):
    """What one image is like."""

    checksum: str
    pixel_digest: str
    """A digest of its pixels, which copies share whatever else is in their files."""
    grey: bool
    flat: str | None
    """Its colour, if it has only one."""
    levels: Sequence[int] | None
    """The least and the greatest, if it has 16 bits."""
    inverted: bool
    ink: float | None
    """The brightness of what is not transparent, if anything is."""


@dataclass(frozen=True)
class Rendering:
    channels: int = 3
    levels: tuple[int, int] | None = None
    """The 16-bit values that become 0 and 255. None: the top 8 bits are kept."""
    background: str = "white"
    deep: bool = True
    """Whether any image has 16 bits. If none has, nothing tells their range."""

    @classmethod
    def suiting(cls, infos: Sequence[ImageInfo]) -> Self:
        deep = [level for info in infos for level in info.levels or ()]
        low, high = min(deep, default=0), max(deep, default=0)
        if low >= 0 and 0 < high < 256:
            low, high = 0, 255
        fills_16_bits = low >= 0 and high - low >= 2**15
        light = {info.ink > LIGHT_INK for info in infos if info.ink is not None}
        return cls(
            1 if all(info.grey for info in infos) else 3,
            None if fills_16_bits or low == high else (low, high),
            "grey" if len(light) > 1 else "black" if any(light) else "white",
            bool(deep),
        )


def is_image(path: str) -> bool:
    """By its suffix or else by its content. What cannot be opened counts, so that it is named."""
    if (is_named := path.lower().endswith(SUFFIXES)) or path.lower().endswith(TEXT):
        return is_named
    try:
        if not Path(path).resolve(strict=True).is_file():
            return False
        Image.open(path, formats=FORMATS).close()
    except Exception as error:
        return not isinstance(error, UnidentifiedImageError)
    return True


def image_info(data: bytes) -> ImageInfo:
    """Fails if `decode` would. Pillow's decoders raise errors of every kind."""
    opened, checksum = _opened(data), hashlib.sha256(data).hexdigest()
    grey = opened.mode != "P" and Image.getmodebase(opened.mode) == "L"
    opened.draft(None, (32, 32))  # a JPEG is still read to its end, but at a smaller size
    image, levels, ink = _upright(opened), None, None
    if (values := _deep_values(opened, image)) is not None:
        image, levels = Image.fromarray(values), (int(values.min()), int(values.max()))
    elif _is_transparent(image):
        image = image.convert("RGBA")
    elif image.mode not in ("L", "RGB"):
        image = image.convert("RGB")
    if (factor := min(image.size) // COMPARED_SIDE) > 1:
        image = image.reduce(factor)
    if image.mode == "RGBA":
        brightness, alpha = np.asarray(image.convert("LA"), np.float32).reshape(-1, 2).T
        ink = float(np.average(brightness, weights=alpha + 1e-9))
    pixels = (image.convert("RGB") if image.mode == "L" else image).tobytes()
    depth = len(pixels) // (image.width * image.height)
    flat = pixels[:depth].hex() if pixels[depth:] == pixels[:-depth] else None
    pixel_digest = hashlib.sha256(repr(image.size).encode() + pixels).hexdigest()[:24]
    inverted = bool(levels) and _is_negative(opened)
    return ImageInfo(checksum, pixel_digest, grey, flat, levels, inverted, ink)


def decode(data: bytes, side: int, rendering: Rendering) -> Pixels:
    """A batch of one image, of shape (1, channels, side, side)."""
    image = _upright(opened := _opened(data))
    if (values := _deep_values(opened, image)) is not None:
        if not rendering.deep:
            raise ValueError("it has 16 bits, and no image that was trained on had; save it with 8")
        levels = rendering.levels
        scaled = np.interp(values, levels, (0, 255)).round() if levels else values.clip(0) >> 8
        image = Image.fromarray(scaled.astype(np.uint8))
    elif image.has_transparency_data:
        background = Image.new("RGBA", image.size, rendering.background)
        image = Image.alpha_composite(background, image.convert("RGBA"))
    image = image.convert("L" if rendering.channels == 1 else "RGB")
    square = image.resize((side, side), Image.Resampling.BILINEAR)
    return np.asarray(square).reshape(1, side, side, rendering.channels).transpose(0, 3, 1, 2)


def _opened(data: bytes) -> Image.Image:
    try:
        image = Image.open(io.BytesIO(data), formats=FORMATS)
    except UnidentifiedImageError:
        raise ValueError("damaged, or not in an image format that is read here") from None
    if getattr(image, "is_animated", False) and image.format != "MPO":  # a photo and its preview
        raise ValueError("it has several pages or frames; save each as a file of its own")
    return image


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _is_transparent(image: Image.Image) -> bool:
    if not image.has_transparency_data:
        return False
    alpha = (image if image.mode == "RGBA" else image.convert("RGBA")).getchannel("A")
    return alpha.getextrema() != (255, 255)


def _deep_values(opened: Image.Image, upright: Image.Image) -> NDArray[np.int32] | None:
    """The values of a 16-bit image, which Pillow would clip at 255. None for one of 8 bits."""
    if not opened.mode.startswith(("I", "F")):
        return None
    if opened.mode == "F" or opened.getexif().get(ExifTags.Base.BitsPerSample) in (32, (32,)):
        raise ValueError("32-bit pixels have no known range; save it with 8 or 16 bits")
    values = np.asarray(upright).astype(np.int32)
    return 2**16 - 1 - values if _is_negative(opened) else values


def _is_negative(image: Image.Image) -> bool:
    """TIFF's white-is-zero, which Pillow undoes only for 8 bits."""
    photometric = image.getexif().get(ExifTags.Base.PhotometricInterpretation)
    return image.format == "TIFF" and photometric == 0
