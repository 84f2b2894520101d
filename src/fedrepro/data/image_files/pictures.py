"""Open an image file as a picture: upright, and in one of a few plain forms."""

import io
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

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
OTHER_BYTE = {
    f"{mode};16{order}": f"{mode};16{other}"
    for mode in ("RGB", "RGBA")
    for order, other in (("B", "L"), ("L", "B"), ("N", "B"))
}
"""Of 16-bit colour, Pillow keeps the high bytes. In the other byte order, it keeps the low ones."""
DRAFT_SIDE = 64

DeepPixels = NDArray[np.int32]
"""The values of a 16-bit picture, by row and column, and by channel if it has colour."""


class Picture(NamedTuple):
    """An upright picture."""

    pixels: Image.Image | DeepPixels
    """An image has the mode L or RGB, or RGBA if some of it is transparent."""
    grey: bool
    inverted: bool = False
    """Whether it had 16 bits, and 0 stood for white."""


def is_image(path: str) -> bool:
    """Judge by the suffix, or else by the content. What cannot be opened counts, to be named."""
    if path.lower().endswith(SUFFIXES):
        return True
    if path.lower().endswith(TEXT):
        return False
    try:
        if not Path(path).resolve(strict=True).is_file():
            return False
        _opened(path).close()
    except Exception as error:
        return not isinstance(error.__cause__, UnidentifiedImageError)
    return True


def read_picture(data: bytes, *, as_draft: bool = False) -> Picture:
    """Decode a file. As a draft, a large JPEG is read to its end, but at a smaller size.

    Pillow's decoders raise errors of every kind.
    """
    image = _opened(io.BytesIO(data))
    if getattr(image, "is_animated", False) and image.format != "MPO":  # a photo and its preview
        raise ValueError("it has several pages or frames; save each as a file of its own")
    has_deep_colour = any(_raw_mode(tile.args) in OTHER_BYTE for tile in image.tile)
    if as_draft:
        image.draft(None, (DRAFT_SIDE, DRAFT_SIDE))
    picture = as_picture(image)
    if has_deep_colour and not _is_transparent(image):
        high_bytes = np.asarray(picture.pixels, np.int32)
        return Picture(256 * high_bytes + _low_bytes(data), grey=False)
    return picture


def as_picture(image: Image.Image) -> Picture:
    upright = _upright(image)
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image, upright)
    grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
    mode = "L" if grey else "RGB"
    if upright.has_transparency_data:
        upright = upright.convert("RGBA")
        mode = "RGBA" if _is_transparent(upright) else mode
    return Picture(upright if upright.mode == mode else upright.convert(mode), grey)


def _opened(file: str | BinaryIO) -> ImageFile.ImageFile:
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError as error:
        raise ValueError("damaged, or not in an image format that is read here") from error
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise ValueError(f"it has over {Image.MAX_IMAGE_PIXELS:,} pixels; shrink it") from error


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    turn = UPRIGHT.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    return image if turn is None else image.transpose(turn)


def _is_transparent(image: Image.Image) -> bool:
    return image.mode == "RGBA" and image.getchannel("A").getextrema() != (255, 255)


def _deep_grey(opened: Image.Image, upright: Image.Image) -> Picture:
    tags = opened.getexif()
    if opened.mode == "F" or tags.get(ExifTags.Base.BitsPerSample) in (32, (32,)):
        raise ValueError("32-bit pixels have no known range; save it with 8 or 16 bits")
    values = np.asarray(upright).astype(np.int32)
    # Pillow undoes TIFF's white-is-zero only for 8 bits.
    if opened.format == "TIFF" and tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        return Picture(2**16 - 1 - values, grey=True, inverted=True)
    return Picture(values, grey=True)


def _raw_mode(arguments: object) -> object:
    """A decoder gets the layout of the bytes as its only argument, or as its first."""
    return arguments[0] if isinstance(arguments, tuple) and arguments else arguments


def _low_bytes(data: bytes) -> DeepPixels:
    image = _opened(io.BytesIO(data))
    for index, tile in enumerate(image.tile):
        other = OTHER_BYTE[str(_raw_mode(tile.args))]
        arguments = (other, *tile.args[1:]) if isinstance(tile.args, tuple) else other
        image.tile[index] = tile._replace(args=arguments)
    return np.asarray(_upright(image), np.int32)[..., :3]
