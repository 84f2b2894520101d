"""Draws a few images of each class, as the model sees them.

The sheet is as private as the images, and so stays with the data.
"""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from fedrepro.data.prepared import UNLABELLED, Prepared
from fedrepro.files import written_whole
from fedrepro.fonts import fonts_for

IMAGES_PER_CLASS = 8
MOST_CLASSES = 100
TILE_SIDE = 96
MARGIN = 2


def draw_contact_sheet(data: Prepared, path: Path) -> None:
    """Save a figure that has a row of training images for each class."""
    name_by_label = dict(enumerate(data.classes[:MOST_CLASSES]))
    if UNLABELLED in data.train_labels:
        name_by_label[UNLABELLED] = "(no label)"
    names = list(name_by_label.values())
    tiles = _tiles(data, labels=list(name_by_label))
    title = f"Training images at {data.side} × {data.side} pixels, before augmentation"
    if len(data.classes) > MOST_CLASSES:
        title += f", for the first {MOST_CLASSES} classes"

    with fonts_for("".join(names)), written_whole(path) as scratch:
        figure = Figure((IMAGES_PER_CLASS, len(names)), dpi=TILE_SIDE)
        axes = figure.add_axes((0, 0, 1, 1), frameon=False)
        axes.imshow(tiles, interpolation="none")
        row_centres = TILE_SIDE * (np.arange(len(names)) + 0.5)
        row_names = [textwrap.fill(name, 20, max_lines=4) for name in names]
        axes.set_yticks(row_centres, row_names, parse_math=False)
        axes.set_xticks([])
        axes.set_title(title)
        figure.savefig(scratch, bbox_inches="tight")


def _tiles(data: Prepared, labels: list[int]) -> Image.Image:
    """Return a grid with a row for each label, of images that are spread evenly over its class."""
    grid = Image.new("RGB", (IMAGES_PER_CLASS * TILE_SIDE, len(labels) * TILE_SIDE), "white")
    shown_side = TILE_SIDE - 2 * MARGIN
    for row, label in enumerate(labels):
        members = np.flatnonzero(data.train_labels == label)
        examples = [part[0] for part in np.array_split(members, IMAGES_PER_CLASS) if len(part)]
        for column, index in enumerate(examples):
            image = Image.fromarray(np.moveaxis(data.train_images[index], 0, -1).squeeze())
            as_model_sees = image.resize((data.side, data.side), Image.Resampling.BILINEAR)
            tile = as_model_sees.resize((shown_side, shown_side), Image.Resampling.NEAREST)
            grid.paste(tile, (column * TILE_SIDE + MARGIN, row * TILE_SIDE + MARGIN))
    return grid
