"""A few images of each class, as the model sees them. They are private, and stay with the data."""

import textwrap
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from PIL import Image

from fedrepro.data.prepared import UNLABELLED, Prepared
from fedrepro.files import written_whole
from fedrepro.fonts import fonts_for

PER_CLASS, MAX_CLASSES, TILE = 8, 100, 96


def draw_contact_sheet(data: Prepared, path: Path) -> None:
    names = dict(enumerate(data.classes[:MAX_CLASSES]))
    names |= {UNLABELLED: "(no label)"} if UNLABELLED in data.train_labels else {}
    sheet, side = Image.new("RGB", (PER_CLASS * TILE, len(names) * TILE), "white"), data.side
    for row, label in enumerate(names):
        members = np.flatnonzero(data.train_labels == label)
        spread = (part[0] for part in np.array_split(members, PER_CLASS) if len(part))
        for column, index in enumerate(spread):
            image = Image.fromarray(np.moveaxis(data.train_images[index], 0, -1).squeeze())
            seen = image.resize((side, side), Image.Resampling.BILINEAR)
            tile = seen.resize((TILE - 4, TILE - 4), Image.Resampling.NEAREST)
            sheet.paste(tile, (column * TILE + 2, row * TILE + 2))
    with fonts_for("".join(names.values())), written_whole(path) as scratch:
        axes = Figure((PER_CLASS, len(names)), dpi=TILE).add_axes((0, 0, 1, 1), frameon=False)
        axes.imshow(sheet, interpolation="none")
        labels = [textwrap.fill(name, 20, max_lines=4) for name in names.values()]
        axes.set_yticks(TILE * (np.arange(len(names)) + 0.5), labels, parse_math=False)
        axes.set_xticks([])
        first = f", for the first {MAX_CLASSES} classes" if len(data.classes) > MAX_CLASSES else ""
        axes.set_title(f"Training images at {side} × {side} pixels, before augmentation{first}")
        axes.figure.savefig(scratch, bbox_inches="tight")  # type: ignore[union-attr]
