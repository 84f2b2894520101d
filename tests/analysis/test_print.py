"""Figures are fit for print. These tests measure what is drawn."""

from itertools import combinations

import matplotlib
import numpy as np
import pytest
from analysis.made_up import FAILED, PENDING, STUDY, MadeUp, level
from analysis.synthetic import curve, drawn, labelling_run
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from fedrepro.analysis.exhibits import figures_of
from fedrepro.analysis.figures.canvas import STYLE
from fedrepro.analysis.figures.labels import shortened, without_shared
from fedrepro.analysis.figures.legends import Series, add_legend
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.figures.rendering import render
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.study_results import results_by_study
from fedrepro.files import write_json, write_text
from fedrepro.fonts import fonts_for

pytestmark = pytest.mark.filterwarnings("ignore:Glyph .* missing from font")

OPENING = "A method of ours with a very long name that costs $5 and $6 at"
LABELS = {
    "differ in the middle": [f"{OPENING} step {n} and then goes on for a while" for n in range(24)],
    "differ at the end": [f"{'W' * 97}{n}" for n in range(24)],
    "chinese": [f"{'联邦学习方法' * 8}第{n}号{'个性化模型' * 8}" for n in range(24)],
    "few": [f"{OPENING} step {n}" for n in range(7)],
}
SKEWS = {"extends": "fedcor/fashion-mnist-dir", "partition": "dirichlet-classes"}


def laid_out(figure):
    with matplotlib.rc_context(STYLE), fonts_for(""):
        figure.canvas.draw()
    return figure


def legend_labels(figure):
    return [text.get_text() for text in figure.legends[0].texts]


def ink_of(handle):
    """Return the pixels of a legend's handle, drawn in black so that its colour cannot help."""
    figure = Figure((0.5, 0.1), dpi=200)
    with matplotlib.rc_context(STYLE):
        line = Line2D([0.1, 0.5, 0.9], [0.5] * 3, markevery=[1])
        line.update_from(handle)
        line.set(color="black", markeredgecolor="black", transform=figure.transFigure)
        line.set(clip_on=False)
        if handle.get_markerfacecolor() != "white":
            line.set_markerfacecolor("black")
    figure.add_artist(line)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return np.asarray(canvas.buffer_rgba())[..., 0] < 128


def inks(figure):
    handles = figure.legends[0].legend_handles
    pairs = zip(legend_labels(figure), handles, strict=True)
    return {label: ink_of(handle) for label, handle in pairs if isinstance(handle, Line2D)}


def check_for_print(figure):
    page = laid_out(figure).bbox
    box = figure.legends[0].get_window_extent()
    assert box.height < page.height / 3
    assert figure.get_figheight() < 9
    with matplotlib.rc_context(STYLE), fonts_for(""):
        boxes = [axes.get_tightbbox() for axes in figure.axes]
    for part in [box, *boxes]:
        assert page.padded(1).contains(part.x0, part.y0)
        assert page.padded(1).contains(part.x1, part.y1)
    assert not any(box.overlaps(part) for part in boxes)
    labels = legend_labels(figure)
    assert len(set(labels)) == len(labels)
    for (first, ink), (second, other) in combinations(inks(figure).items(), 2):
        assert np.count_nonzero(ink != other) >= 15, (first, second)


def labelled(labels):
    return [{"method": "random", "label": label, "lr": 0.1 + n} for n, label in enumerate(labels)]


def test_every_legend_of_a_folder_is_fit_for_print(built):
    results = load_results(built)
    kinds = ("curves", "warmup", "refit-every", "labels", "selections", "embeddings")
    written = [path.stem for path in built.glob("figures/*.png") if path.stem.endswith(kinds)]
    assert len(written) == 9
    for name in written:
        check_for_print(drawn(name, results_by_study(results)))


@pytest.mark.parametrize("labels", LABELS.values(), ids=LABELS)
def test_many_long_labels_stay_apart_in_a_small_legend(plan, labels):
    def outcome(run):
        return {1: level(run, 50), 2: FAILED, 3: PENDING}[run.seed]

    made = MadeUp(plan(STUDY | {"methods": labelled(labels), "seeds": [1, 2, 3]}), outcome)
    figure = made.figure("s_curves")
    check_for_print(figure)
    *shown, target = legend_labels(figure)
    assert target.startswith("Our target")
    assert len(shown) == len(labels)
    for number, label in enumerate(shown):
        assert str(number) in label.removesuffix("(1 failed, 1 pending)")
        assert label.endswith("(1 failed, 1 pending)")


def test_the_values_of_a_long_sweep_stay_apart(plan):
    methods = [{"method": "random", "sweep": {"lr": [step / 700 for step in range(1, 25)]}}]
    made = MadeUp(plan(STUDY | {"methods": methods, "seeds": [1]}), lambda run: level(run, 50))
    figure = made.figure("s_sweep-lr")
    check_for_print(figure)
    assert len(legend_labels(figure)) == 24


def test_rows_that_are_thinned_from_many_stay_apart(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison")
    for number in range(185):
        experiment.run(f"own{number}", 1, [0.1, 0.5] if number % 8 == 0 else None)
    figure = drawn("cifar10-dir_curves", experiment.studies())
    assert len(legend_labels(figure)) == 24
    check_for_print(figure)


def test_two_labels_of_one_method_stay_apart(plan):
    methods = [{"method": "random", "label": label} for label in "AB"]
    made = MadeUp(plan(STUDY | {"methods": methods, "seeds": [1]}), lambda run: level(run, 50))
    check_for_print(made.figure("s_curves"))


def test_a_method_has_one_style_in_all_figures_and_panels(plan):
    sweep = {"concentration": [0.1, 0.3]}
    methods = [{"method": name, "sweep": sweep} for name in ("random", "powd", "afl")]
    planned = plan(STUDY | SKEWS | {"methods": methods, "seeds": [1]})
    made = MadeUp(planned, lambda run: level(run, 50))
    problems = made.figure("s_problems")
    check_for_print(problems)
    for name in ("s_curves", "s_selections"):
        figure = made.figure(name)
        assert figure.legends[0].get_title().get_text() == "concentration=0.1"
        for method in ("Rand", "Pow-d", "AFL"):
            assert (inks(figure)[method] == inks(problems)[method]).all()
    handles = problems.legends[0].legend_handles
    for panel in problems.axes:
        for line, handle in zip(panel.lines, handles, strict=True):
            assert line._dash_pattern == handle._dash_pattern


def test_the_panels_of_all_problems_share_one_limit_on_rows(plan):
    labels = [f"Method {number}" for number in range(30)]
    methods = [
        method | {"concentration": 0.1 + number % 2}
        for number, method in enumerate(labelled(labels))
    ]
    planned = plan(STUDY | SKEWS | {"methods": methods, "seeds": [1]})
    exhibit = figures_of(planned.manifest)["s_problems"]
    assert len(exhibit.runs) == 24
    assert "24 of the 30 methods" in exhibit.remark


def test_markers_show_above_noisy_curves_and_their_bands(experiment):
    rng = np.random.default_rng(0)
    experiment.study("fedcor/cifar10-dir", "comparison", rounds=500)
    for method in ("fedcor", "powd", "afl", "random"):
        for seed in (1, 2, 3):
            experiment.run(method, seed, curve(rng, 500, 0.6, 0.02, noise=0.08))
    figure = laid_out(drawn("cifar10-dir_curves", experiment.studies()))
    pixels = np.asarray(figure.canvas.buffer_rgba())[::-1, :, :3]
    [axes] = figure.axes
    markers = [found for found in axes.collections if isinstance(found, PathCollection)]
    assert len(markers) == 4
    for marks in markers:
        x, y = axes.transData.transform(marks.get_offsets()).astype(int).T
        face = 255 * marks.get_facecolor()[0, :3]
        is_visible = np.abs(pixels[y, x] - face).max(axis=1) < 3
        assert is_visible.sum() >= 5


def test_bounds_the_target_and_unfinished_runs_look_like_no_other_line(experiment):
    experiment.study("cbafed/svhn", "table-1", target=0.6).finals("cbafed", [70])
    for method in ("fedavg-lower", "fedavg-residual"):
        experiment.run(method, warmup=[0.1, 0.5])
    for method in ("rscfed", "fedirm"):
        unfinished = experiment.run(method)
        write_text(unfinished.rounds_so_far, "phase,round,accuracy\ntrain,0,0.5\ntrain,1,0.9\n")
        write_json(unfinished.progress, {"round": 1, "rounds": 3})
    figure = drawn("svhn_curves", experiment.studies())
    assert len(legend_labels(figure)) == 7
    check_for_print(figure)


def test_the_classes_of_pseudo_labels_stay_apart(experiment):
    experiment.study("cbafed/svhn", "table-1")
    labelling_run(experiment, np.random.default_rng(0), "cbafed", 1, 0.8, classes=14)
    check_for_print(drawn("svhn_classes", experiment.studies()))


def test_a_handle_shows_its_dashes_twice():
    figure = Figure((3.25, 2), layout="constrained")
    FigureCanvasAgg(figure)
    with matplotlib.rc_context(STYLE):
        add_legend(figure, [Series(str(number), Look("black", number)) for number in range(1, 7)])
    for handle in figure.legends[0].legend_handles:
        _, dashes = handle._dash_pattern
        assert np.ptp(handle.get_xdata()) >= 2 * sum(dashes)


@pytest.mark.parametrize(
    ("labels", "rests", "shared"),
    [
        (["Prox, mu=1, lr=2", "Prox, mu=3, lr=2"], ["mu=1", "mu=3"], "Prox, lr=2"),
        (["Prox", "Prox, mu=3"], ["Prox", "Prox, mu=3"], ""),
        (["Prox, mu=1"], ["Prox, mu=1"], ""),
        (["A (x=1, y=2)", "B (x=3, y=2)"], ["A (x=1, y=2)", "B (x=3, y=2)"], ""),
        (
            ["Ours with a head of 2 dense layers", "Ours with a head of 3 dense layers"],
            ["2", "3"],
            "Ours with a head of … dense layers",
        ),
        (
            ["FedAvg upper bound", "FedAvg lower bound"],
            ["FedAvg upper bound", "FedAvg lower bound"],
            "",
        ),
        (["A, B", "B, A"], ["A, B", "B, A"], ""),
    ],
)
def test_what_all_labels_share_is_said_once(labels, rests, shared):
    assert without_shared(labels) == (rests, shared)


def test_shortening_keeps_each_setting_that_differs():
    filler = "with many words that every one of these labels has"
    labels = [f"Ours a={a} {filler} b={b} {filler}" for a in (1, 2) for b in (1, 2)]
    with matplotlib.rc_context(STYLE):
        short, *cut = shortened(["Rand", *labels], [100] * 5)
    assert short == "Rand"
    for label, (a, b) in zip(cut, [(1, 1), (1, 2), (2, 1), (2, 2)], strict=True):
        assert all(part in label for part in ("Ours", f"a={a}", f"b={b}", "…"))
        assert len(label) < 30


def test_the_rows_of_a_forest_plot_stay_apart(plan):
    labels = LABELS["differ in the middle"][:3]
    planned = plan(STUDY | {"methods": labelled(labels), "baseline": labels[0], "seeds": [1]})
    axes = MadeUp(planned, lambda run: level(run, 50)).figure("s_comparison").axes[0]
    first, second = (text.get_text() for text in axes.get_yticklabels())
    assert "1" in first
    assert "2" in second


def test_a_study_of_no_paper_names_none(plan):
    study = STUDY | {"methods": ["fedavg-lower", "fedavg-residual", "fed-consist"], "seeds": [1]}
    study |= {"extends": "cbafed/fashion-mnist", "target": None, "baseline": "fedavg-lower"}
    planned = plan(study)
    [entry] = planned.manifest.studies
    entry.preset = entry.experiment = "fedavg/iid"
    entry.poses_other_problem = True
    warmup = [0.1, *[0.5] * 12]

    def outcome(run):
        return {"accuracy": level(run, 50) if run.rounds else None, "warmup": warmup}

    made = MadeUp(planned, outcome)
    renderings = render(made.results, list(figures_of(made.manifest).values()), "", [])
    assert "mixing epochs" in renderings["s_warmup"].entry["caption"]
    for name, rendering in renderings.items():
        texts = made.figure(name).findobj(matplotlib.text.Text)
        said = " ".join([str(rendering.entry), *(text.get_text() for text in texts)]).lower()
        assert not any(word in said for word in ("fedcor", "cbafed", "paper")), name


def test_a_curve_says_when_clients_do_not_use_its_model(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison").finals("random", [50])
    experiment.finals(
        "own.py:Per",
        [30],
        label="Per",
    )
    experiment.runs[-1].has_personal_models = True
    results = experiment.collect()
    exhibit = figures_of(results.manifest)["cifar10-dir_curves"]
    caption = render(results, [exhibit], "", [])[exhibit.name].entry["caption"]
    assert "For Per, this is the global model, and not the clients' personal ones" in caption
