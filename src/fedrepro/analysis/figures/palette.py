"""One colour a method in every figure, from Okabe and Ito's and Tol's colour-blind safe sets."""

from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import colormaps
from matplotlib.colors import to_hex

from fedrepro.analysis.studies import StudyResults, VariantResults

METHODS = {
    "fedcor": "#D55E00",
    "powd": "#0072B2",
    "afl": "#009E73",
    "random": "#555555",
    "fedcor-2023": "#E69F00",
    "clustered": "#56B4E9",
    "divfl": "#CC79A7",
    "oort": "#8C510A",
    "hics": "#7B3FA0",
    "central": "#000000",
    "cbafed": "#D55E00",
    "fedavg-upper": "#000000",
    "fedavg-lower": "#888888",
    "fedavg-residual": "#E69F00",
    "fedirm": "#CC79A7",
    "fed-consist": "#56B4E9",
    "fed-consist-fixed": "#0072B2",
    "rscfed": "#009E73",
    "flexmatch": "#8C510A",
    "fixmatch": "#7B3FA0",
    "sage": "#117733",
}
SPARE = ["#332288", "#44AA99", "#AA4499", "#999933", "#88CCEE", "#882255"]
DASHES = ["-", "--", "-.", ":"]


class Palette:
    """Variants and users' methods take spare colours, in the order of their first mention."""

    def __init__(self, studies: list[StudyResults]) -> None:
        variants = [
            each
            for study in studies
            for each in study.variants
            if not each.sweep or each.label not in study.entry.entrants
        ]
        others = (v for v in variants if v.changes or v.sweep or v.method not in METHODS)
        self._spares = {each: i for i, each in enumerate(dict.fromkeys(map(_identity, others)))}

    def colour(self, variant: VariantResults) -> str:
        return str(self.line(variant)["color"])

    def line(self, variant: VariantResults) -> dict[str, Any]:
        if _identity(variant) not in self._spares:
            return {"color": METHODS.get(variant.method, SPARE[0]), "linestyle": "-"}
        lap, index = divmod(self._spares[_identity(variant)], len(SPARE))
        return {"color": SPARE[index], "linestyle": DASHES[lap % len(DASHES)]}


def ordered_colours(count: int) -> list[str]:
    """For the values of a sweep, from dark to light."""
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 0.85, count))]


def class_colours(count: int) -> list[str]:
    return list(sns.color_palette("colorblind" if count <= 10 else "husl", count).as_hex())


def _identity(variant: VariantResults) -> str:
    """The same for all the values of a sweep."""
    return repr((variant.method, sorted((variant.changes | dict.fromkeys(variant.sweep)).items())))
