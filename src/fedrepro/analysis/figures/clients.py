"""Figures about clients: what they hold, how often they are chosen, and what FedCor learns."""

from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray
from scipy import stats

from fedrepro.analysis.comparison import chosen_variants
from fedrepro.analysis.figures import canvas, lines
from fedrepro.analysis.figures.canvas import NAMED_CLASSES, Drawing, panels, short
from fedrepro.analysis.figures.labels import wrapped
from fedrepro.analysis.figures.legends import Series, legend
from fedrepro.analysis.figures.looks import MARKERS, class_looks, ordered_looks
from fedrepro.analysis.figures.palette import RED, Palette
from fedrepro.analysis.statistics import chance_share, distance_from_gaussian, nearest_share
from fedrepro.analysis.studies import StudyResults, VariantResults
from fedrepro.declarations import ARRAYS

SHADES = sns.color_palette("mako_r", as_cmap=True).with_extremes(under="white")
STRIPES = 150  # at most, so that each is a pixel wide on any screen
EMBEDDED = 500  # t-SNE takes half a minute for 10,000 clients


def client_map(axes: Axes, counts: NDArray[Any], label: str) -> str:
    """Draw rows × clients. Returns what the caption must add."""
    rows, clients = counts.shape
    width = -(-clients // STRIPES)
    stripes = np.maximum.reduceat(counts, np.arange(0, clients, width), axis=1)
    extent = (-0.5, width * stripes.shape[1] - 0.5, rows - 0.5, -0.5)
    image = axes.imshow(
        stripes, SHADES, vmin=0.5, aspect="auto", interpolation="none", extent=extent
    )
    ticks = MaxNLocator(5, integer=True, steps=canvas.STEPS)
    axes.figure.colorbar(image, label=label, pad=0.02, ticks=ticks)
    axes.grid(False)
    axes.spines[:].set_visible(False)  # they would cover the first stripe
    canvas.whole_numbers(axes)
    return f" A stripe shows the most of {width} clients." if width > 1 else ""


def partition(study: StudyResults, palette: Palette) -> Drawing | None:
    if not (run := study.first_with("class_counts")):
        return None
    arrays = run.arrays
    counts, labelled, classes = arrays["class_counts"], arrays["labelled"], arrays["classes"]
    if len(counts) < 2:
        return None
    if (empty := counts.sum(axis=1) == 0).any() and "sizes" in arrays:
        counts = np.column_stack([counts, arrays["sizes"] * empty])
        classes = np.append(classes, "(no label)")
    figure, (axes,) = panels(height=2.5)
    order = np.lexsort((-counts.max(axis=1), counts.argmax(axis=1), ~labelled))
    caption = "Images of each class on each client. White is none."
    caption += client_map(axes, counts[order].T, "Training images")
    axes.set(xlabel="Clients, by their main class")
    if len(classes) <= NAMED_CLASSES:
        axes.set_yticks(range(len(classes)), [short(name, 16) for name in classes])
    else:
        axes.set(ylabel="Class")
    if len(counts) <= 20:
        marks = np.where(labelled & ~labelled.all(), " (labelled)", "")
        sites = arrays.get("sites", range(len(counts)))
        names = [short(f"{sites[client]}{marks[client]}") for client in order]
        is_crowded = len(names) * max(map(len, names)) > 24
        axes.set_xticks(range(len(counts)), names, rotation=90 * is_crowded)
    if "label_counts" in arrays:
        held = arrays["label_counts"].sum(axis=1)
        place = "The server has" if held[-1] else "Among them, the clients have"
        caption += f" {place} {held.sum():,} labelled images. No method sees the others' classes."
    elif not labelled.all():
        caption += " Labelled clients come first. No method sees the others' classes."
    return Drawing(f"the partition (seed {run.seed})", caption, figure)


def selections(study: StudyResults, palette: Palette) -> Drawing | None:
    variants = chosen_variants(study)
    series = {variant: Series(variant.name, palette.look(variant)) for variant in variants}
    return times_selected("", series)


def swept_selections(study: StudyResults, palette: Palette) -> Drawing | None:
    looks = zip(study.variants, ordered_looks(len(study.variants)), strict=True)
    series = {variant: Series(variant.swept, look) for variant, look in looks}
    return times_selected(", ".join(study.variants[0].entry.sweep), series)


def times_selected(setting: str, series: dict[VariantResults, Series]) -> Drawing | None:
    counts: dict[Series, pd.DataFrame] = {}
    for variant, entry in series.items():
        by_seed = {seed: arrays["selections"] for seed, arrays in variant.details("selections")}
        if by_seed:
            counts[entry] = pd.DataFrame(by_seed)
    if not counts:
        return None
    names = wrapped([entry.name for entry in counts])
    heights = [canvas.height_for(names) - 0.3, 1.4]
    figure, (heatmap, ranked) = panels(2, 0.4 + sum(heights) / 2, height_ratios=heights)
    # A sweep over `clients` has rows of several lengths.
    first = pd.DataFrame([frame.iloc[:, 0] for frame in counts.values()]).fillna(0).to_numpy()
    pooled = client_map(heatmap, first, "Times selected")
    heatmap.set_yticks(range(len(counts)), names)
    heatmap.set(xlabel="Client", ylabel=short(setting))
    for entry, frame in counts.items():
        ranks = pd.DataFrame(np.sort(frame, axis=0)[::-1], range(1, len(frame) + 1))
        lines.band(ranked, ranks, entry.look)
    ranked.set(xlabel="Clients, most selected first", ylabel="Times selected")
    legend(figure, list(counts), title=setting)
    caption = f"Above is the first seed, and white is never.{pooled} Below: {lines.BAND.lower()}"
    return Drawing("how often each client is selected", caption, figure)


def embeddings(study: StudyResults, palette: Palette) -> Drawing | None:
    if not (run := study.first_with(ARRAYS["embeddings"])):
        return None
    from sklearn.manifold import TSNE  # Slow to import, and many folders have no embeddings.

    arrays = run.arrays
    vectors, labels = arrays[ARRAYS["embeddings"]], arrays["class_counts"].argmax(axis=1)
    if len(labels) < 2:
        return None
    share, chance = 100 * nearest_share(vectors, labels), 100 * chance_share(labels)
    caption = (
        f"A point is a client. The nearest embedding has the same main label for {share:.0f} % of "
        f"them, where chance gives {chance:.0f} %. That is measured before t-SNE."
    )
    if len(labels) > EMBEDDED:
        caption += f" A random {EMBEDDED} of the {len(labels):,} clients are drawn."
        drawn = np.random.default_rng(0).choice(len(labels), EMBEDDED, replace=False)
        vectors, labels = vectors[:, drawn], labels[drawn]
    method = "exact" if len(labels) <= 300 else "barnes_hut"
    perplexity = min(15, len(labels) / 4)
    tsne = TSNE(perplexity=perplexity, init="random", method=method, max_iter=600, random_state=0)
    x, y = tsne.fit_transform(vectors.T).T
    figure, (axes,) = panels(height=2.5)
    main_labels = np.unique(labels)
    series = []
    for label, look in zip(main_labels, class_looks(len(main_labels)), strict=True):
        lines.mark(axes, x[labels == label], y[labels == label], look.marker)
        series.append(Series(str(arrays["classes"][label]), look, has_line=False))
    if len(series) <= MARKERS:
        legend(figure, series, title="Main label")
    axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    return Drawing(f"client embeddings ({run.name})", caption, figure)


def entropies(study: StudyResults, palette: Palette) -> Drawing | None:
    if not (run := study.first_with(ARRAYS["entropies"])):
        return None
    arrays = run.arrays
    guesses = arrays[ARRAYS["entropies"]]
    known = arrays["class_counts"].any(axis=1)
    truth = stats.entropy(arrays["class_counts"][known], axis=1)
    figure, (axes,) = panels()
    axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
    axes.scatter(truth, guesses[known], 20, palette.colour(run.variant), lw=0)
    axes.set(xlabel="Entropy of its labels (nats)", ylabel="The selector's guess (nats)")
    # Entropy lies between these, and a scale fitted to equal values would show only rounding.
    most = np.log(arrays["class_counts"].shape[1])
    axes.set(xlim=(-0.05 * most, 1.05 * most), ylim=(-0.05 * most, 1.05 * most))
    caption = "A point is a client. On the line, the guess at how even its labels are is right."
    return Drawing(f"guessed label balance ({run.name})", caption, figure)


def gaussian_check(study: StudyResults, palette: Palette) -> Drawing | None:
    if not (run := study.first_with(ARRAYS["loss changes"])):
        return None
    changes = run.arrays[ARRAYS["loss changes"]]
    sample = (changes - changes.mean()) / (changes.std() or 1)
    figure, (histogram, quantiles) = panels(2, 1.7)
    sns.histplot(x=sample, stat="density", bins=30, color=RED, ax=histogram)
    grid = np.linspace(-4, 4, 200)
    histogram.plot(grid, stats.norm.pdf(grid), color=canvas.INK, label="Gaussian")
    histogram.set(xlabel="First principal component, standardised", ylabel="Density")
    histogram.legend(loc="upper right")
    quantiles.plot(*stats.probplot(sample, fit=False), ".", color=RED, markersize=3)
    quantiles.axline((0, 0), slope=1, color=canvas.INK, linewidth=1)
    quantiles.set(xlabel="Gaussian quantile", ylabel="Observed quantile")
    caption = (
        f"Loss changes of {len(sample):,} random cohorts at the end of warm-up. Their "
        f"distribution function is at most {distance_from_gaussian(sample):.3f} from the "
        "Gaussian's."
    )
    return Drawing(f"are loss changes Gaussian? (seed {run.seed})", caption, figure)
