"""Turn one image file into pixels."""

import io
import zipfile
import zlib

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from fedrepro.data.prepared import Images

# Pillow reports a broken PNG chunk as a SyntaxError.
UNREADABLE = (
    *(OSError, ValueError, SyntaxError, Image.DecompressionBombError),
    *(zipfile.BadZipFile, zlib.error),
)


def is_grey(data: bytes) -> bool:
    mode = _opened(data).mode
    return mode != "P" and Image.getmodebase(mode) == "L"


def check(data: bytes) -> None:
    """Raise one of UNREADABLE unless `decode` would succeed."""
    image = _opened(data)
    image.draft(None, (1, 1))  # a JPEG is still read to its end, at an eighth of the size
    _plain(image)


def decode(data: bytes, channels: int, side: int) -> Images:
    """A batch of one image, of shape (1, channels, side, side)."""
    image = _plain(_opened(data)).convert("L" if channels == 1 else "RGB")
    square = image.resize((side, side), Image.Resampling.BILINEAR)
    return np.asarray(square).reshape(1, side, side, channels).transpose(0, 3, 1, 2)


def _opened(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data))
    except UnidentifiedImageError:
        raise ValueError("not in an image format that Pillow reads") from None


def _plain(image: Image.Image) -> Image.Image:
    """The image upright, with 8 bits a channel."""
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    # Left to itself, Pillow would clip the deeper modes at 255.
    if image.mode.startswith("I;16"):
        return Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    if image.mode in ("I", "F"):
        raise ValueError("32-bit pixels have no known range; save it with 8 or 16 bits")
    return image.convert("RGBA") if image.mode == "P" else image
