"""Draws the toy case, which compares two picks made by loss with two made by correlation."""

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes

from fedrepro.analysis.claims import toy
from fedrepro.analysis.figures.canvas import Drawing, panels
from fedrepro.analysis.figures.palette import BLUE, RED, Palette
from fedrepro.analysis.study_results import StudyResults


def toy_case(studies: list[StudyResults], palette: Palette) -> Drawing:
    """Draw the toy case. It trains nothing, so it shows no study."""
    figure, [left, middle, right] = panels(3, 2, wide=True, width_ratios=[1, 1.1, 1.4])
    draw_losses(left)
    draw_correlations(middle)
    draw_expected_falls(right)
    caption = (
        "A and B have the highest losses, but are so alike that training one does the other's "
        "work. The case is this project's own."
    )
    return Drawing("A toy case: three clients, two picks", caption, figure)


def draw_losses(axes: Axes) -> None:
    bars = axes.bar(toy.CLIENTS, toy.LOSSES, width=0.6, color="#888888")
    axes.bar_label(bars, fmt="%.1f")
    axes.set(xlabel="Client", ylabel="Loss", ymargin=0.12)
    axes.grid(False, axis="x")


def draw_correlations(axes: Axes) -> None:
    deviations = np.sqrt(toy.COVARIANCE.diagonal())
    correlations = toy.COVARIANCE / np.outer(deviations, deviations)
    names = {"xticklabels": toy.CLIENTS, "yticklabels": toy.CLIENTS}
    sns.heatmap(correlations, annot=True, fmt=".2f", cmap="Blues", cbar=False, ax=axes, **names)
    axes.set(xlabel="Correlation of loss changes")
    axes.tick_params(length=0, rotation=0)


def draw_expected_falls(axes: Axes) -> None:
    """Draw a bar for each way of picking, which names the clients that it picks."""
    names = []
    falls = []
    for way, picked in toy.picks().items():
        clients = " and ".join(toy.CLIENTS[client] for client in picked)
        names.append(f"{way}:\n{clients}")
        falls.append(toy.expected_fall(picked))
    bars = axes.bar(names, falls, width=0.55, color=[BLUE, RED])
    axes.bar_label(bars, fmt="%.2f")
    axes.set(ylabel="Expected fall in global loss", ymargin=0.12)
    axes.grid(False, axis="x")
