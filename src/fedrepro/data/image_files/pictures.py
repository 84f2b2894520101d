"""Decodes an image file as a picture, which is upright and in one of a few plain forms."""

import io
import warnings
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "AVIF", "PPM", "JPEG2000")
READABLE_SUFFIXES = (
    ".jpg .jpeg .jpe .jfif .png .bmp .gif .tif .tiff .webp .avif .ppm .pgm .pbm .pnm .jp2 .j2k .jpx"
)
REFUSED_SUFFIXES = (
    ".heic .heif .jxl .dcm .dicom .nii .nii.gz .mha .nrrd .svs "
    ".tga .pcx .psd .exr .svg .dng .cr2 .nef .fits"
)
"""Files with these suffixes count as images, so that they are refused and not passed over."""
IMAGE_SUFFIXES = (*READABLE_SUFFIXES.split(), *REFUSED_SUFFIXES.split())
TEXT_SUFFIXES = (".txt", ".csv", ".tsv", ".json", ".xml", ".md", ".yaml")
TURN_BY_ORIENTATION = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
"""Each EXIF orientation needs a turn. Pillow's function also rewrites tags, and fails on some."""
OTHER_BYTE_ORDER = {
    "RGB;16B": "RGB;16L",
    "RGB;16L": "RGB;16B",
    "RGB;16N": "RGB;16B",
    "RGBA;16B": "RGBA;16L",
    "RGBA;16L": "RGBA;16B",
    "RGBA;16N": "RGBA;16B",
}
"""Of 16-bit colour, Pillow keeps the high bytes. In the other byte order, it keeps the low ones."""
DRAFT_SIZE = (64, 64)
LARGEST_16_BIT_VALUE = 2**16 - 1

DeepPixels = NDArray[np.int32]
"""A 16-bit picture has its values by row and column, and by channel if it has colour."""


class Picture(NamedTuple):
    """A picture is a decoded, upright image. One that has 16 bits is called deep."""

    pixels: Image.Image | DeepPixels
    """A PIL image here has the mode L or RGB, or RGBA if some of it is transparent."""
    is_grey: bool
    was_inverted: bool = False
    """A 16-bit picture was inverted if 0 stood for white in its file."""


def is_image(path: str) -> bool:
    """Judge a file by its suffix, or else by its content.

    A file that cannot be opened counts as an image, so that it is refused by name.
    """
    lower_path = path.lower()
    if lower_path.endswith(IMAGE_SUFFIXES):
        return True
    if lower_path.endswith(TEXT_SUFFIXES):
        return False
    try:
        if not Path(path).resolve(strict=True).is_file():
            return False
        _open(path).close()
    except Exception as error:
        return not isinstance(error.__cause__, UnidentifiedImageError)
    return True


def read_picture(data: bytes, *, as_draft: bool = False) -> Picture:
    """Decode a file. As a draft, a large JPEG is read to its end, but at a smaller size.

    Pillow's decoders raise errors of every kind.
    """
    image = _open(io.BytesIO(data))
    is_photo_with_preview = image.format == "MPO"
    if getattr(image, "is_animated", False) and not is_photo_with_preview:
        raise ValueError("it has several pages or frames; save each as a file of its own")
    has_deep_colour = any(_raw_mode(tile.args) in OTHER_BYTE_ORDER for tile in image.tile)
    if as_draft:
        image.draft(None, DRAFT_SIZE)
    picture = as_picture(image)
    if has_deep_colour and not _is_transparent(image):
        high_bytes = np.asarray(picture.pixels, np.int32)
        return Picture(256 * high_bytes + _low_bytes(data), is_grey=False)
    return picture


def as_picture(image: Image.Image) -> Picture:
    """Turn a PIL image upright, and bring it into one of the plain forms."""
    upright = _upright(image)
    if image.mode.startswith(("I", "F")):
        return _deep_grey_picture(image, upright)
    is_grey = image.mode != "P" and Image.getmodebase(image.mode) == "L"
    mode = "L" if is_grey else "RGB"
    if upright.has_transparency_data:
        upright = upright.convert("RGBA")
        if _is_transparent(upright):
            mode = "RGBA"
    if upright.mode != mode:
        upright = upright.convert(mode)
    return Picture(upright, is_grey)


def _open(file: str | BinaryIO) -> ImageFile.ImageFile:
    try:
        with warnings.catch_warnings(action="error", category=Image.DecompressionBombWarning):
            return Image.open(file, formats=FORMATS)
    except UnidentifiedImageError as error:
        raise ValueError("damaged, or not in an image format that is read here") from error
    except (Image.DecompressionBombWarning, Image.DecompressionBombError) as error:
        raise ValueError(f"it has over {Image.MAX_IMAGE_PIXELS:,} pixels; shrink it") from error


def _upright(image: Image.Image) -> Image.Image:
    image.load()
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    turn = TURN_BY_ORIENTATION.get(orientation)
    return image if turn is None else image.transpose(turn)


def _is_transparent(image: Image.Image) -> bool:
    return image.mode == "RGBA" and image.getchannel("A").getextrema() != (255, 255)


def _deep_grey_picture(original: Image.Image, upright: Image.Image) -> Picture:
    tags = original.getexif()
    if original.mode == "F" or tags.get(ExifTags.Base.BitsPerSample) in (32, (32,)):
        raise ValueError("32-bit pixels have no known range; save it with 8 or 16 bits")
    values = np.asarray(upright).astype(np.int32)
    # Pillow undoes TIFF's white-is-zero only for 8 bits.
    if original.format == "TIFF" and tags.get(ExifTags.Base.PhotometricInterpretation) == 0:
        return Picture(LARGEST_16_BIT_VALUE - values, is_grey=True, was_inverted=True)
    return Picture(values, is_grey=True)


def _raw_mode(arguments: object) -> object:
    """Return the layout of the bytes, which is a decoder's only argument, or its first."""
    if isinstance(arguments, tuple) and arguments:
        return arguments[0]
    return arguments


def _low_bytes(data: bytes) -> DeepPixels:
    """Decode a file of 16-bit colour in the other byte order, which gives each value's low byte."""
    image = _open(io.BytesIO(data))
    for index, tile in enumerate(image.tile):
        swapped_mode = OTHER_BYTE_ORDER[str(_raw_mode(tile.args))]
        if isinstance(tile.args, tuple):
            image.tile[index] = tile._replace(args=(swapped_mode, *tile.args[1:]))
        else:
            image.tile[index] = tile._replace(args=swapped_mode)
    return np.asarray(_upright(image), np.int32)[..., :3]


def laid_over(image: Image.Image, colour: str) -> Image.Image:
    """Return the image with a background of this colour behind whatever is transparent."""
    if image.mode != "RGBA":
        return image
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image)
