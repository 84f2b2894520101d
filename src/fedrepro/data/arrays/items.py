"""Turns one image or one label, as NumPy, torch and Pillow hold them, into our own form.

Each function raises ValueError with what is wrong, and what would mend it.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from fedrepro.data.image_files.pictures import Picture, as_picture

CHANNEL_COUNTS = (1, 3)
FEW_LEVELS = 32
"""An image that is really almost black has no more distinct values than this."""
ROUNDING = 1e-3
"""Resizing or half precision may put a float this far outside 0 to 1."""


def picture_of(image: Any) -> Picture:
    """Return a PIL image, an array or a tensor as a picture."""
    if isinstance(image, Picture):
        return image
    if isinstance(image, Image.Image):
        return as_picture(image)
    array = np.asarray(image)
    if array.dtype.kind not in "uif":
        raise ValueError(
            f"its image is a {type(image).__name__} of {array.dtype}. Give a PIL image, or an "
            "array or a tensor of numbers"
        )
    is_tensor = type(image).__module__.startswith("torch")
    array = _channels_last(array, is_tensor=is_tensor)
    is_grey = array.ndim == 2
    has_16_bits = array.dtype.kind in "ui" and array.dtype.itemsize == 2
    if has_16_bits:
        return Picture(array.astype(np.int32), is_grey)
    return Picture(Image.fromarray(_as_8_bits(array)), is_grey)


def _channels_last(array: NDArray[Any], *, is_tensor: bool) -> NDArray[Any]:
    """Return the rows and columns, with the channels after them if there are three."""
    if array.ndim == 2 and array.size:
        return array
    if array.ndim == 3 and array.size:
        may_be_first = array.shape[0] in CHANNEL_COUNTS
        may_be_last = array.shape[2] in CHANNEL_COUNTS
        if may_be_first and (is_tensor or not may_be_last):
            array = array.transpose(1, 2, 0)
        if may_be_first or may_be_last:
            return array[:, :, 0] if array.shape[2] == 1 else array
    raise ValueError(
        f"its image has the shape {array.shape}. An image is (height, width), or has 1 or 3 "
        "channels before or after those. Of a DataLoader, give its `dataset`"
    )


def _as_8_bits(array: NDArray[Any]) -> NDArray[np.uint8]:
    """Return whole numbers from 0 to 255, or floats from 0 to 1, as bytes."""
    if array.dtype == np.uint8:
        return array
    least = array.min()
    greatest = array.max()
    if array.dtype.kind != "f":
        if least < 0 or greatest > 255:
            raise ValueError(f"its pixels are {least} to {greatest}, and not within 0 to 255")
        return array.astype(np.uint8)
    if not -ROUNDING <= least <= greatest <= 1 + ROUNDING:
        raise ValueError(
            f"its pixels are {least:.3g} to {greatest:.3g}. Floats must lie from 0 to 1, as "
            "`ToTensor` gives them. Divide by 255, or leave out `Normalize`, which fedrepro does"
        )
    if 0 < greatest <= 1 / 255 and len(np.unique(array)) > FEW_LEVELS:
        raise ValueError(f"its brightest pixel is {greatest:.2g}, as if divided by 255 twice")
    return np.rint(array.astype(np.float32) * 255).astype(np.uint8)


def as_name(value: Any) -> str:
    """Return a label, a group or a site as text. It is a whole number or a name."""
    array = np.asarray(value)
    if array.size != 1:
        raise ValueError(
            f"it has {array.size} labels, and not one. If they are one-hot, give their `argmax`. "
            "If an image has several classes, choose one column"
        )
    single = array.item()
    if isinstance(single, bytes):
        return single.decode().strip()
    if isinstance(single, str):
        return single.strip()
    if isinstance(single, int | float) and float(single).is_integer():
        return str(int(single))
    raise ValueError(f"{single!r} is neither a whole number nor a name")
