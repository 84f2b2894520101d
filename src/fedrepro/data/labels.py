"""Says where the labels lie when few images have one, and which images those are."""

from typing import Literal, Self

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from fedrepro.data.schemes import Ids
from fedrepro.errors import InputError
from fedrepro.settings import Settings

Scenario = Literal["labelled-clients", "every-client", "server"]


class LabelSettings(Settings):
    """These settings say how few images keep their label, and who holds those."""

    at: Literal["every-client", "server"]
    """Who holds the labelled images. All other images have their labels hidden."""
    per_class: PositiveInt | None = None
    """How many images of each class keep their label."""
    share: float | None = Field(None, gt=0, lt=1)
    """Or which share of each class does, at least one image. With neither, all that have one do."""

    @model_validator(mode="after")
    def _one_amount(self) -> Self:
        if self.per_class and self.share:
            raise ValueError("give `per_class` or `share`, and not both.")
        return self

    def describe(self) -> str:
        """Return a few words for a caption."""
        where = "at the server" if self.at == "server" else "spread over the clients"
        if self.share:
            return f"labels for {100 * self.share:g} % of each class {where}"
        if self.per_class:
            return f"{self.per_class:,} labels a class {where}"
        return f"labels {where}"

    def kept_of(self, count: int) -> int:
        """Return how many of a class's `count` images keep their label."""
        if self.share:
            wanted = int(round(self.share * count, 6))  # or 0.29 × 100 would give 28
            return min(max(wanted, 1), count)
        return self.per_class or count


def draw_labelled(
    labels: Ids, classes: list[str], settings: LabelSettings, rng: Generator
) -> NDArray[np.bool_]:
    """Draw the images that keep their label. Those of a smaller amount are among them."""
    kept = np.zeros(len(labels), bool)
    for label, name in enumerate(classes):
        members = rng.permutation(np.flatnonzero(labels == label))
        count = settings.kept_of(len(members))
        if count > len(members):
            raise InputError(
                f"labels: per_class is {count}, but the class '{name}' has only {len(members)} "
                "labelled images to train on. Lower it, or give a `share`."
            )
        kept[members[:count]] = True
    return kept
