"""One look for a method in every figure, from Okabe and Ito's and Tol's colour-blind safe sets."""

from typing import Any

import numpy as np
import seaborn as sns
from matplotlib import colormaps
from matplotlib.colors import to_hex

from fedrepro.analysis.problems import Problem, problems_of
from fedrepro.analysis.studies import VariantResults
from fedrepro.store.manifest import StudyEntry, VariantEntry

BLUE, RED = "#0072B2", "#D55E00"
OTHERS = ["#332288", "#44AA99", "#AA4499", "#999933", "#88CCEE", "#882255"]
DASHES = ["-", "--", "-.", ":"]


class Palette:
    """A plain method has the colour that it declares. Other variants get one as they are listed."""

    def __init__(self, studies: list[StudyEntry]) -> None:
        self._others: dict[str, int] = {}
        for problem in (problem for study in studies for problem in problems_of(study)):
            for variant in problem.variants:
                is_plain = variant.colour and not own_settings(variant, problem)
                if not is_plain and variant.row not in problem.untuned:
                    self._others.setdefault(identity(variant, problem), len(self._others))

    def colour(self, variant: VariantResults) -> str:
        return str(self.line(variant)["color"])

    def line(self, variant: VariantResults) -> dict[str, Any]:
        position = self._others.get(identity(variant.entry, variant.problem))
        if position is None:
            return {"color": variant.entry.colour or OTHERS[0], "linestyle": "-"}
        lap, index = divmod(position, len(OTHERS))
        return {"color": OTHERS[index], "linestyle": DASHES[lap % len(DASHES)]}


def own_settings(variant: VariantEntry, problem: Problem) -> dict[str, Any]:
    """Return what sets it apart from its plain method, for all problems and swept values alike."""
    settings = variant.changes | dict.fromkeys(variant.sweep)
    return {
        name: settings[name] for name in sorted(settings.keys() - problem.entry.settings.keys())
    }


def identity(variant: VariantEntry, problem: Problem) -> str:
    return repr((variant.method, own_settings(variant, problem)))


def ordered_colours(count: int) -> list[str]:
    """Return colours for the values of a sweep, from dark to light."""
    return [to_hex(colour) for colour in colormaps["viridis"](np.linspace(0, 0.85, count))]


def class_colours(count: int) -> list[str]:
    return list(sns.color_palette("colorblind" if count <= 10 else "husl", count).as_hex())
