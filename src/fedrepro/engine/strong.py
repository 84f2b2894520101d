"""FixMatch's strong view: two of RandAugment's operations, and then cutout, on uint8 images.

It is made on the host, because on a GPU torchvision's kernels wait for the device at each call.
"""

from collections.abc import Callable
from math import atan, degrees

import numpy as np
import torch
import torchvision.transforms.v2.functional as kernels
from numpy.typing import NDArray
from torch import Tensor

Operation = Callable[[Tensor, int], Tensor]
"""Takes images, and a level from 1 to 9. Those that move pixels also take −1 to −9."""
Draws = NDArray[np.int64]
"""For each image: an operation and its level, another such pair, and the cutout's centre."""
GREY = 127


def enhancing(kernel: Callable[[Tensor, float], Tensor]) -> Operation:
    return lambda pixels, level: kernel(pixels, 0.05 + 0.09 * level)


def sheared(pixels: Tensor, x: int, y: int) -> Tensor:
    angles = [degrees(atan(0.03 * level)) for level in (x, y)]
    moved: Tensor = kernels.affine(pixels, 0, [0, 0], 1, angles, center=[0, 0])
    return moved


def translated(pixels: Tensor, x: int, y: int) -> Tensor:
    shifts = [int(3 * level * pixels.shape[-1] / 100) for level in (x, y)]
    moved: Tensor = kernels.affine(pixels, 0, shifts, 1, [0, 0])
    return moved


FIXED: dict[str, Operation] = {
    "identity": lambda pixels, _: pixels,
    "autocontrast": lambda pixels, _: kernels.autocontrast(pixels),
    "equalise": lambda pixels, _: kernels.equalize(pixels),
}
GRADED: dict[str, Operation] = {
    "brightness": enhancing(kernels.adjust_brightness),
    "colour": enhancing(kernels.adjust_saturation),
    "contrast": enhancing(kernels.adjust_contrast),
    "sharpness": enhancing(kernels.adjust_sharpness),
    "posterise": lambda pixels, level: kernels.posterize(pixels, 4 + 4 * level // 10),
    "solarise": lambda pixels, level: kernels.solarize(pixels, 256 - 256 * level // 10),
}
SIGNED: dict[str, Operation] = {
    "rotate": lambda pixels, level: kernels.rotate(pixels, 3 * level),
    "shear x": lambda pixels, level: sheared(pixels, level, 0),
    "shear y": lambda pixels, level: sheared(pixels, 0, level),
    "translate x": lambda pixels, level: translated(pixels, level, 0),
    "translate y": lambda pixels, level: translated(pixels, 0, level),
}
OPERATIONS = [*FIXED.values(), *GRADED.values(), *SIGNED.values()]


def draw(count: int, side: int, rng: np.random.Generator) -> Draws:
    """An operation that is not applied is the identity. Unused levels and signs are alike."""
    shape = (count, 2)
    operations = rng.integers(len(OPERATIONS), size=shape) * rng.integers(2, size=shape)
    levels, signs = rng.integers(1, 10, shape), rng.choice([-1, 1], shape)
    levels *= np.where(operations < len(FIXED | GRADED), operations >= len(FIXED), signs)
    pairs = np.stack([operations, levels], axis=2).reshape(count, 4)
    return np.column_stack([pairs, rng.integers(side, size=shape)])


def cut_out(pixels: Tensor, centres: Tensor) -> Tensor:
    """A grey square about each (x, y). It is moved in at the near edges, and clipped at the far."""
    side = pixels.shape[-1]
    offsets = torch.arange(side) - (centres[..., None] - side // 4).clamp(0)
    columns, rows = ((offsets >= 0) & (offsets <= side // 2)).unbind(1)
    return pixels.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], GREY)


def distorted(pixels: Tensor, draws: Draws) -> Tensor:
    """The images that drew one operation and level go through its kernel together."""
    pixels = pixels.clone(memory_format=torch.contiguous_format)
    for slot in (draws[:, :2], draws[:, 2:4]):
        kinds, groups, sizes = np.unique(slot, axis=0, return_inverse=True, return_counts=True)
        members = torch.from_numpy(np.argsort(groups.ravel(), kind="stable"))
        for (operation, level), rows in zip(
            kinds.tolist(), members.split(sizes.tolist()), strict=True
        ):
            if operation:
                pixels[rows] = OPERATIONS[operation](pixels[rows], level)
    return cut_out(pixels, torch.from_numpy(draws[:, 4:]))
