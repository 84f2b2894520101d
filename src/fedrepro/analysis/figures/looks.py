"""Defines the looks that tell a figure's series apart, even when it is printed in grey."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import colormaps
from matplotlib.colors import to_hex

DASHES = [
    "solid",
    (0, (4, 1.5)),
    (0, (5, 1.3, 1, 1.3)),
    (0, (9, 2)),
    (0, (2.5, 2.5)),
    (0, (4, 1.2, 1, 1.2, 1, 1.2)),
    (0, (7, 1.3, 2.5, 1.3)),
]
"""The lengths are in points. No pattern is dotted, as that means an unfinished run."""
SHAPES = {
    "o": 3.8,
    "s": 3.4,
    "^": 4.2,
    "D": 3.2,
    "X": 4.6,
    "v": 4.2,
    "*": 5.6,
    "p": 4.4,
    "P": 4.6,
    "<": 4.2,
    "d": 4.0,
    (4, 1, 0): 5.6,
}
"""Each marker has the size, in points, at which it seems as large as the others."""
DISTINCT_MARKERS = 2 * len(SHAPES)
"""A shape is filled or hollow."""


@dataclass(frozen=True)
class Look:
    """A series has a colour, and a number that stands for its dashes and its marker.

    Noise breaks up the dashes of a long curve, so the marker alone must tell it from the others.
    """

    colour: str
    number: int

    @property
    def stroke(self) -> dict[str, Any]:
        """These options of matplotlib's give a line this look."""
        return {"color": self.colour, "linestyle": DASHES[self.number % len(DASHES)]}

    @property
    def marker(self) -> dict[str, Any]:
        """These options of matplotlib's give a marker this look.

        Filled and hollow shapes alternate, and change over once all shapes have been used.
        """
        repeat, index = divmod(self.number, len(SHAPES))
        shape = list(SHAPES)[index]
        is_hollow = (repeat + index) % 2 == 1
        face = "white" if is_hollow else self.colour
        return {
            "marker": shape,
            "markersize": SHAPES[shape],
            "markerfacecolor": face,
            "markeredgecolor": self.colour,
            "markeredgewidth": 0.7,
        }


def ordered_looks(count: int) -> list[Look]:
    """Return looks for the values of a sweep, from dark to light."""
    colours = colormaps["viridis"](np.linspace(0, 0.85, count))
    return [Look(to_hex(colour), number) for number, colour in enumerate(colours)]


def class_looks(count: int) -> list[Look]:
    """Return looks for the classes of a data set. The colour-blind safe set has ten colours."""
    palette = "colorblind" if count <= 10 else "husl"
    colours = sns.color_palette(palette, count).as_hex()
    return [Look(colour, number) for number, colour in enumerate(colours)]
