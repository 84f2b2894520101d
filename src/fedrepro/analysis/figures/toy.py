"""The toy case: what two picks buy when they are made by loss, and by correlation."""

import numpy as np
import seaborn as sns

from fedrepro.analysis.claims import toy
from fedrepro.analysis.figures.canvas import Drawing, panels
from fedrepro.analysis.figures.palette import BLUE, RED, Palette
from fedrepro.analysis.studies import StudyResults


def toy_case(studies: list[StudyResults], palette: Palette) -> Drawing:
    """It trains nothing, so it shows no study."""
    figure, (losses, alike, falls) = panels(3, 2, wide=True, width_ratios=[1, 1.1, 1.4])
    losses.bar_label(losses.bar(toy.CLIENTS, toy.LOSSES, 0.6, color="#888888"), fmt="%.1f")
    losses.set(xlabel="Client", ylabel="Loss", ymargin=0.12)
    deviations = np.sqrt(toy.COVARIANCE.diagonal())
    correlations = toy.COVARIANCE / np.outer(deviations, deviations)
    names = {"xticklabels": toy.CLIENTS, "yticklabels": toy.CLIENTS}
    sns.heatmap(correlations, annot=True, fmt=".2f", cmap="Blues", cbar=False, ax=alike, **names)
    alike.set(xlabel="Correlation of loss changes")
    alike.tick_params(length=0, rotation=0)
    picks = toy.picks()
    bars = falls.bar(
        [f"{way}:\n{' and '.join(toy.CLIENTS[k] for k in ks)}" for way, ks in picks.items()],
        [toy.expected_fall(picked) for picked in picks.values()],
        0.55,
        color=[BLUE, RED],
    )
    falls.bar_label(bars, fmt="%.2f")
    falls.set(ylabel="Expected fall in global loss", ymargin=0.12)
    for axes in (losses, falls):
        axes.grid(False, axis="x")
    caption = (
        "A and B have the highest losses, but are so alike that training one does the other's "
        "work. The case is this project's own."
    )
    return Drawing("A toy case: three clients, two picks", caption, figure)
