"""Draws the clients' images by class, how often each is chosen, and what selectors learn."""

from math import ceil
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
from fedrepro.analysis.figures.canvas import Drawing
from fedrepro.analysis.figures.labels import fitted_names, wrap
from fedrepro.analysis.figures.legends import Series, add_legend
from fedrepro.analysis.figures.looks import DISTINCT_MARKERS, class_looks, ordered_looks
from fedrepro.analysis.figures.palette import RED, Palette
from fedrepro.analysis.statistics import chance_share, distance_from_gaussian, nearest_share
from fedrepro.analysis.study_results import Details, StudyResults, VariantResults
from fedrepro.analysis.text import sentences
from fedrepro.declarations import ARRAYS

SHADES = sns.color_palette("mako_r", as_cmap=True).with_extremes(under="white")
MOST_STRIPES = 150  # so that each is a pixel wide on any screen
MOST_NAMED_CLIENTS = 20
MOST_LEVEL_CHARACTERS = 24  # Clients' names that need more are turned upright.
MOST_EMBEDDED = 500  # t-SNE takes half a minute for 10,000 clients
MOST_FOR_EXACT_TSNE = 300


def partition(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw how many images of each class each client holds, in one run."""
    run = study.first_run_with("class_counts")
    if not run:
        return None
    counts, classes = class_counts(run.arrays)
    if len(counts) < 2:
        return None
    # Labelled clients come first. Then clients go by their main class, and by their images of it.
    order = np.lexsort((-counts.max(axis=1), counts.argmax(axis=1), ~run.arrays["labelled"]))
    figure, [axes] = canvas.panels(height=2.5)
    draw_stripes(axes, counts[order].T, "Training images")
    axes.set(xlabel="Clients, by their main class")
    if len(classes) <= canvas.MOST_NAMED_CLASSES:
        class_names = [wrap(name, 16) for name in classes]
        axes.set_yticks(range(len(classes)), class_names)
    else:
        axes.set(ylabel="Class")
    if len(counts) <= MOST_NAMED_CLIENTS:
        name_clients(axes, run.arrays, order)
    caption = sentences(
        "Images of each class on each client. White is none.",
        note_on_stripes(len(counts)),
        note_on_labels(run.arrays),
    )
    return Drawing(f"the partition (seed {run.seed})", caption, figure)


def class_counts(arrays: Details) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return the images as clients × classes, and the classes' names.

    The images of a client that has no known label count as one more class.
    """
    counts = arrays["class_counts"]
    classes = arrays["classes"]
    has_no_label = counts.sum(axis=1) == 0
    if has_no_label.any() and "sizes" in arrays:
        unlabelled_images = np.where(has_no_label, arrays["sizes"], 0)
        counts = np.column_stack([counts, unlabelled_images])
        classes = np.append(classes, "(no label)")
    return counts, classes


def name_clients(axes: Axes, arrays: Details, order: NDArray[Any]) -> None:
    """Name the clients along the x axis, by their sites or else by their numbers."""
    labelled = arrays["labelled"]
    sites = arrays.get("sites", range(len(order)))
    names = []
    for client in order:
        name = str(sites[client])
        if labelled[client] and not labelled.all():
            name += " (labelled)"
        names.append(wrap(name))
    is_crowded = len(names) * max(map(len, names)) > MOST_LEVEL_CHARACTERS
    rotation = 90 if is_crowded else 0
    axes.set_xticks(range(len(names)), names, rotation=rotation)


def note_on_labels(arrays: Details) -> str:
    """Say where the labels lie, unless every image has one."""
    hidden = "No method sees the others' classes."
    if "label_counts" in arrays:
        label_totals = arrays["label_counts"].sum(axis=1)
        at_the_server = label_totals[-1]
        holders = "The server has" if at_the_server else "Among them, the clients have"
        return f"{holders} {label_totals.sum():,} labelled images. {hidden}"
    if not arrays["labelled"].all():
        return f"Labelled clients come first. {hidden}"
    return ""


def draw_stripes(axes: Axes, counts: NDArray[Any], label: str) -> None:
    """Draw rows × clients as a heat map. If clients share a stripe, it has their highest count."""
    rows, clients = counts.shape
    width = clients_per_stripe(clients)
    first_clients = np.arange(0, clients, width)
    stripes = np.maximum.reduceat(counts, first_clients, axis=1)
    extent = (-0.5, width * len(first_clients) - 0.5, rows - 0.5, -0.5)
    image = axes.imshow(
        stripes, SHADES, vmin=0.5, aspect="auto", interpolation="none", extent=extent
    )
    ticks = MaxNLocator(5, integer=True, steps=canvas.TICK_STEPS)
    axes.figure.colorbar(image, label=label, pad=0.02, ticks=ticks)
    axes.grid(False)
    axes.spines[:].set_visible(False)  # They would cover the first stripe.
    canvas.integer_ticks(axes.xaxis)


def clients_per_stripe(clients: int) -> int:
    return ceil(clients / MOST_STRIPES)


def note_on_stripes(clients: int) -> str:
    width = clients_per_stripe(clients)
    return f"A stripe shows the most of {width} clients." if width > 1 else ""


def selections(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw how often each method selects each client."""
    variants = chosen_variants(study)
    series = {variant: Series(variant.name, palette.look(variant)) for variant in variants}
    return times_selected(series)


def swept_selections(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw how often each client is selected at each value of a sweep."""
    looks = ordered_looks(len(study.variants))
    series = {}
    for variant, look in zip(study.variants, looks, strict=True):
        series[variant] = Series(variant.sweep_text, look)
    swept_settings = ", ".join(study.variants[0].entry.sweep)
    return times_selected(series, swept_settings)


def times_selected(
    series_by_variant: dict[VariantResults, Series], swept_settings: str = ""
) -> Drawing | None:
    """Draw the first seed's counts by client, and below them all seeds' counts by rank."""
    counts: dict[Series, pd.DataFrame] = {}
    for variant, series in series_by_variant.items():
        by_seed = {
            seed: arrays["selections"] for seed, arrays in variant.arrays_by_seed("selections")
        }
        if by_seed:
            counts[series] = pd.DataFrame(by_seed)
    if not counts:
        return None
    full_names = [series.name for series in counts]
    names = fitted_names(full_names)
    heights = [canvas.height_for_rows(names) - 0.3, 1.4]
    figure, [by_client, by_rank] = canvas.panels(2, 0.4 + sum(heights) / 2, height_ratios=heights)

    first_seeds = [frame.iloc[:, 0] for frame in counts.values()]
    # A sweep over `clients` has rows of several lengths.
    first_counts = pd.DataFrame(first_seeds).fillna(0).to_numpy()
    draw_stripes(by_client, first_counts, "Times selected")
    by_client.set_yticks(range(len(names)), names)
    by_client.set(xlabel="Client", ylabel=wrap(swept_settings))

    for series, frame in counts.items():
        descending = np.sort(frame, axis=0)[::-1]
        ranks = range(1, len(frame) + 1)
        lines.draw_band(by_rank, pd.DataFrame(descending, ranks), series.look)
    by_rank.set(xlabel="Clients, most selected first", ylabel="Times selected")
    add_legend(figure, list(counts), title=swept_settings)
    caption = sentences(
        "Above is the first seed, and white is never.",
        note_on_stripes(clients=first_counts.shape[1]),
        f"Below: {lines.BAND_NOTE.lower()}",
    )
    return Drawing("how often each client is selected", caption, figure)


def embeddings(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw the clients' embeddings of one run in two dimensions, marked by their main labels."""
    run = study.first_run_with(ARRAYS["embeddings"])
    if not run:
        return None
    vectors = run.arrays[ARRAYS["embeddings"]]
    labels = run.arrays["class_counts"].argmax(axis=1)
    if len(labels) < 2:
        return None
    share = 100 * nearest_share(vectors, labels)
    chance = 100 * chance_share(labels)
    caption = (
        f"A point is a client. The nearest embedding has the same main label for {share:.0f} % of "
        f"them, where chance gives {chance:.0f} %. That is measured before t-SNE."
    )
    if len(labels) > MOST_EMBEDDED:
        caption += f" A random {MOST_EMBEDDED} of the {len(labels):,} clients are drawn."
        sampled = np.random.default_rng(0).choice(len(labels), MOST_EMBEDDED, replace=False)
        vectors = vectors[:, sampled]
        labels = labels[sampled]

    x, y = tsne(vectors.T).T
    figure, [axes] = canvas.panels(height=2.5)
    main_labels = np.unique(labels)
    series = []
    for label, look in zip(main_labels, class_looks(len(main_labels)), strict=True):
        lines.draw_markers(axes, x[labels == label], y[labels == label], look.marker)
        series.append(Series(str(run.arrays["classes"][label]), look, has_line=False))
    if len(series) <= DISTINCT_MARKERS:
        add_legend(figure, series, title="Main label")
    axes.set(xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
    return Drawing(f"client embeddings ({run.name})", caption, figure)


def tsne(points: NDArray[Any]) -> NDArray[Any]:
    """Reduce clients × dimensions to clients × 2."""
    from sklearn.manifold import TSNE  # It is slow to import, and many folders have no embeddings.

    method = "exact" if len(points) <= MOST_FOR_EXACT_TSNE else "barnes_hut"
    perplexity = min(15, len(points) / 4)
    model = TSNE(perplexity=perplexity, init="random", method=method, max_iter=600, random_state=0)
    return np.asarray(model.fit_transform(points))


def entropies(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw a selector's guess at the entropy of each client's labels against the true one."""
    run = study.first_run_with(ARRAYS["entropies"])
    if not run:
        return None
    counts = run.arrays["class_counts"]
    has_labels = counts.any(axis=1)
    truths = stats.entropy(counts[has_labels], axis=1)
    guesses = run.arrays[ARRAYS["entropies"]][has_labels]
    figure, [axes] = canvas.panels()
    axes.axline((0, 0), slope=1, color="0.7", linewidth=1)
    axes.scatter(truths, guesses, s=20, c=palette.colour(run.variant), linewidth=0)
    axes.set(xlabel="Entropy of its labels (nats)", ylabel="The selector's guess (nats)")
    # A scale that was fitted to equal values would show only their rounding.
    highest_entropy = np.log(counts.shape[1])
    limits = (-0.05 * highest_entropy, 1.05 * highest_entropy)
    axes.set(xlim=limits, ylim=limits)
    caption = "A point is a client. On the line, the guess at how even its labels are is right."
    return Drawing(f"guessed label balance ({run.name})", caption, figure)


def gaussian_check(study: StudyResults, palette: Palette) -> Drawing | None:
    """Draw one run's loss changes against a Gaussian, as a histogram and by their quantiles."""
    run = study.first_run_with(ARRAYS["loss changes"])
    if not run:
        return None
    changes = run.arrays[ARRAYS["loss changes"]]
    deviation = changes.std() or 1
    standardised = (changes - changes.mean()) / deviation
    figure, [histogram, quantiles] = canvas.panels(2, 1.7)

    sns.histplot(x=standardised, stat="density", bins=30, color=RED, ax=histogram)
    x = np.linspace(-4, 4, 200)
    histogram.plot(x, stats.norm.pdf(x), color=canvas.INK, label="Gaussian")
    histogram.set(xlabel="First principal component, standardised", ylabel="Density")
    histogram.legend(loc="upper right")

    expected, observed = stats.probplot(standardised, fit=False)
    quantiles.plot(expected, observed, ".", color=RED, markersize=3)
    quantiles.axline((0, 0), slope=1, color=canvas.INK, linewidth=1)
    quantiles.set(xlabel="Gaussian quantile", ylabel="Observed quantile")
    caption = (
        f"Loss changes of {len(changes):,} random cohorts at the end of warm-up. Their "
        f"distribution function is at most {distance_from_gaussian(standardised):.3f} from the "
        "Gaussian's."
    )
    return Drawing(f"are loss changes Gaussian? (seed {run.seed})", caption, figure)
