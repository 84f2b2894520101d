"""FixMatch's strong view applies two of RandAugment's operations, then cutout, to uint8 images.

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
"""An operation takes images, and a level from 1 to 9. One that moves pixels also takes −1 to −9."""
Draws = NDArray[np.int64]
"""An image's draws are an operation and its level, another such pair, and the cutout's centre."""
GREY = 127


def enhancing(kernel: Callable[[Tensor, float], Tensor]) -> Operation:
    """Return the operation that calls a kernel with a factor from 0.14 to 0.86, by level."""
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
IDENTITY = 0


def draw(count: int, side: int, rng: np.random.Generator) -> Draws:
    """Draw two operations and a cutout for each of `count` images. Half the operations apply."""
    shape = (count, 2)
    candidates = rng.integers(len(OPERATIONS), size=shape)
    is_applied = rng.integers(2, size=shape) == 1
    operations = np.where(is_applied, candidates, IDENTITY)

    # An unused level is 0 and an unused sign is +, so that like distortions have equal draws.
    levels = rng.integers(1, 10, shape)
    signs = rng.choice([-1, 1], shape)
    is_fixed = operations < len(FIXED)
    is_signed = operations >= len(FIXED) + len(GRADED)
    levels[is_fixed] = 0
    levels[is_signed] *= signs[is_signed]

    pairs = np.stack([operations, levels], axis=2).reshape(count, 4)
    centres = rng.integers(side, size=shape)
    return np.column_stack([pairs, centres])


def cut_out(pixels: Tensor, centres: Tensor) -> Tensor:
    """Paint a grey square about each image's (x, y).

    The square is moved in at the near edges, and clipped at the far ones.
    """
    side = pixels.shape[-1]
    corners = (centres[..., None] - side // 4).clamp(0)
    offsets = torch.arange(side) - corners
    is_inside = (offsets >= 0) & (offsets <= side // 2)
    columns, rows = is_inside.unbind(1)
    return pixels.masked_fill(rows[:, None, :, None] & columns[:, None, None, :], GREY)


def apply_operations(pixels: Tensor, pairs: Draws) -> None:
    """Change each image in place by its (operation, level). Equal pairs share one call."""
    distinct, group_of, sizes = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    by_group = torch.from_numpy(np.argsort(group_of.ravel(), kind="stable"))
    groups = by_group.split(sizes.tolist())
    for (operation, level), rows in zip(distinct.tolist(), groups, strict=True):
        if operation != IDENTITY:
            pixels[rows] = OPERATIONS[operation](pixels[rows], level)


def distorted(pixels: Tensor, draws: Draws) -> Tensor:
    """Return a copy of the images, each with the two operations and the cutout that it drew."""
    pixels = pixels.clone(memory_format=torch.contiguous_format)
    apply_operations(pixels, draws[:, 0:2])
    apply_operations(pixels, draws[:, 2:4])
    return cut_out(pixels, torch.from_numpy(draws[:, 4:]))
