import shutil
from unittest.mock import patch

import matplotlib
import numpy as np
import pandas as pd
import pytest
from analysis import synthetic
from analysis.synthetic import AWKWARD, drawn
from joblib import parallel_config
from matplotlib import font_manager
from matplotlib.figure import Figure
from PIL import Image

from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.figures.lines import draw_band
from fedrepro.analysis.figures.looks import Look
from fedrepro.analysis.figures.palette import Palette
from fedrepro.analysis.figures.rendering import as_png
from fedrepro.analysis.figures.typeface import trimmed_font_first
from fedrepro.analysis.stored_results import load_results
from fedrepro.analysis.study_results import results_by_study
from fedrepro.errors import InputError
from fedrepro.files import write_json, write_text
from fedrepro.fonts import fonts_for


def test_each_study_gets_the_figures_that_its_results_allow(built):
    kinds = {
        "ete-1": "curves target sweep-refit-every selections selections-refit-every embeddings "
        "gaussian partition comparison confusion",
        "again": "curves last-round models-sent partition",
        "cifar100": "curves last-round warmup pseudo-labels classes models-sent partition "
        "confusion",
    }
    expected = {f"{study}_{kind}" for study in kinds for kind in kinds[study].split()} | {
        "toy-case"
    }
    for suffix in ("pdf", "png", "tex"):
        assert {path.stem for path in built.glob(f"figures/*.{suffix}")} == expected


def test_no_picture_is_cut_off_at_its_edges(built):
    for path in built.glob("figures/*.png"):
        grey = np.asarray(Image.open(path).convert("L"))
        assert min(grey[[0, -1]].min(), grey[:, [0, -1]].min()) > 240, path.name


def test_a_figure_is_as_wide_as_a_column_or_a_page(built):
    for path in built.glob("figures/*.png"):
        spans = "figure*" in path.with_suffix(".tex").read_text("utf-8")
        assert Image.open(path).width / 200 == (6.875 if spans else 3.25), path.name


def test_a_users_file_where_a_caption_would_go_is_kept(experiment):
    experiment.study("cbafed/svhn", "table-1").finals("cbafed", [70])
    experiment.collect()
    released = [{"name": "svhn_curves", "study": "svhn", "title": "", "caption": ""}]
    write_json(experiment.folder / "figures/index.json", released)
    write_text(own := experiment.folder / "figures/svhn_curves.tex", "mine")
    with pytest.raises(InputError, match="did not write"):
        write_figures(experiment.collect())
    assert own.read_text() == "mine"


def test_characters_that_no_font_has_get_one_message(experiment, capsys, recwarn):
    experiment.study("cbafed/svhn", "table-1").finals("own", [70], label="皮肤")
    experiment.collect()
    with patch("matplotlib.font_manager.findSystemFonts", list):
        write_figures(experiment.collect())
    assert capsys.readouterr().err.count("fonts-noto-cjk") == 1
    assert not [each for each in recwarn if "Glyph" in str(each.message)]


def test_an_installed_font_fills_in(capsys, monkeypatch):
    stix = font_manager.findfont("STIXGeneral")  # It has this letter, and DejaVu Sans has not.
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: [stix])
    with fonts_for("\N{MATHEMATICAL SCRIPT CAPITAL A}"):
        assert matplotlib.rcParams["font.family"] == ["DejaVu Sans", "STIXGeneral"]
    assert not capsys.readouterr().err


def test_the_partition_names_sites(experiment):
    sites = ["Graz", "Linz", "Wien", "Zell"]
    experiment.study("cbafed/svhn", "table-1").finals("own", [70], details={"sites": sites})
    axes = drawn("svhn_partition", experiment.studies()).axes[0]
    assert sorted(each.get_text() for each in axes.get_xticklabels()) == sites


def test_each_single_pick_among_ten_thousand_clients_shows(experiment):
    details = synthetic.clients(np.random.default_rng(0), 10_000, 3)
    details["class_counts"][:] = 1
    details["selections"] = (np.arange(10_000) % 999 == 7).astype(int)
    experiment.study("fedcor/cifar10-dir", "comparison").finals("afl", [70], details=details)
    figure = drawn("cifar10-dir_selections", experiment.studies())
    figure.canvas.draw()
    box, pixels = figure.axes[0].bbox, np.asarray(figure.canvas.buffer_rgba())[::-1]
    line = pixels[int((box.y0 + box.y1) / 2) + 4, int(box.x0) : int(box.x1), :3]
    coloured = line.min(axis=1) < 200
    assert np.count_nonzero(np.diff(coloured.astype(int), prepend=0) > 0) == 11


def test_a_band_is_one_deviation_about_the_mean():
    axes = Figure().subplots()
    draw_band(axes, pd.DataFrame([[1, 2, 3], [10, 20, 30]]), Look("red", 0))
    assert axes.lines[0].get_ydata().tolist() == [2, 20]
    assert set(axes.collections[0].get_paths()[0].vertices[:, 1]) == {1, 3, 10, 30}


def test_labels_reach_the_legend_as_typed(built):
    legend = drawn("ete-1_curves", results_by_study(load_results(built))).legends[0]
    assert {text.get_text() for text in legend.texts} >= set(AWKWARD)
    assert not any(text.get_parse_math() for text in legend.texts)


def test_a_method_keeps_its_look_across_studies_and_shares_it_with_no_other(experiment):
    methods = ["fedcor", "random", *(f"own{index}" for index in range(8))]
    for preset, order in [("fedcor/cifar10-dir", methods), ("fedcor/cifar10-1spc", methods[::-1])]:
        experiment.study(preset, "comparison")
        for method in order:
            experiment.run(method, label=f"{method} on {preset}")
    found = experiment.studies()
    palette = Palette([study.entry for study in found])
    first, second = ({a.entry.method: palette.look(a) for a in study.variants} for study in found)
    assert first == second
    assert len({look.number for look in first.values()}) == len(methods)


def test_a_censored_run_is_a_ring_at_the_budget(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison", target=0.6, rounds=2)
    experiment.run("afl", 1, [0.1, 0.7, 0.7])
    experiment.run("afl", 2, [0.1, 0.1, 0.1])
    dots = drawn("cifar10-dir_target", experiment.studies()).axes[0].collections[0]
    assert dots.get_offsets()[:, 0].tolist() == [1, 2]
    assert (dots.get_facecolors() == 1).all(axis=1).tolist() == [False, True]


def test_a_sweep_of_a_users_setting_shows_validation_accuracy(experiment):
    experiment.study("cbafed/svhn", "table-1")
    for value in (0.25, 0.5):
        sweep = {"heat": value}
        options = {"sweep": sweep, "changes": sweep, "validation_accuracy": value}
        experiment.finals("own.py:Own", [70], label=str(value), **options)
    axes = drawn("svhn_sweep-heat", experiment.studies()).axes[-1]
    assert axes.get_xlabel().startswith("Validation")
    assert [dots.get_offsets()[0, 0] for dots in axes.collections[::2]] == [25, 50]


def test_the_partition_shown_is_not_the_upper_bounds(experiment):
    experiment.study("cbafed/svhn", "table-1").finals("fedavg-upper", [80])
    experiment.finals("cbafed", [70], details={"labelled": np.arange(4) == 2})
    axes = drawn("svhn_partition", experiment.studies()).axes[0]
    assert axes.get_xticklabels()[0].get_text() == "2 (labelled)"
    assert axes.images[0].get_array()[:, 0].tolist() == [0, 3]


@pytest.mark.parametrize("stored", [{"accuracy": [0.1]}, {"warmup": [0.1]}])
def test_figures_go_when_their_runs_do(experiment, stored):
    experiment.study("cbafed/svhn", "table-1").run("cbafed", diverged=1, **stored)
    write_figures(experiment.collect())
    assert len(list(experiment.folder.glob("figures/svhn_*"))) == 3
    experiment.manifest.studies[0].runs[0].key = "0" * 16
    write_figures(experiment.collect())
    assert not list(experiment.folder.glob("figures/svhn_*"))


def test_an_unfinished_run_is_drawn_as_far_as_it_has_got_and_is_in_no_mean(experiment):
    experiment.study("fedcor/cifar10-dir", "comparison").run("fedcor", 1, [0.1, 0.2, 0.3, 0.4])
    rows = "phase,round,accuracy\ntrain,0,0.5\ntrain,1,0.9\n"
    unfinished = experiment.run("fedcor", 2)
    write_text(unfinished.rounds_so_far, rows)
    write_json(unfinished.progress, {"round": 1, "rounds": 3})
    experiment.collect()
    shutil.rmtree(experiment.cache)
    figure = drawn("cifar10-dir_curves", experiment.studies())
    so_far, mean = figure.axes[0].lines
    assert (so_far.get_ydata().tolist(), so_far.is_dashed()) == ([50, 90], True)
    arrow = figure.axes[0].collections[1]
    assert arrow.get_offsets().tolist() == [[1, 90]]
    assert mean.get_ydata().tolist() == [10, 20, 30, 40]
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == ["fedcor (1 pending)", "An unfinished run, so far"]


def test_the_figure_of_ever_fewer_labels_counts_pending_runs_at_every_count(experiment):
    experiment.study("cbafed/fashion-mnist-very-few", "very-few-labels", "s")
    finished = {"fedavg-lower": {30: 2, 100: 2}, "cbafed": {30: 1, 100: 0}}
    for method, by_count in finished.items():
        for count, last_finished_seed in by_count.items():
            sweep = {"labelled_images": count}
            variant = {"label": f"{method} {count}", "sweep": sweep, "changes": sweep}
            for seed in (1, 2):
                accuracy = [0.1, 0.5] if seed <= last_finished_seed else None
                experiment.run(method, seed, accuracy, **variant)
    figure = drawn("s_ever-fewer-labels", experiment.studies())
    labels = [text.get_text() for text in figure.legends[0].texts]
    assert labels == ["FedAvg, lower bound", "CBAFed (3 pending)"]


def test_several_processes_draw_the_same_files_as_one(built, tmp_path, monkeypatch):
    folder = shutil.copytree(built, tmp_path / "mine", ignore=shutil.ignore_patterns("figures"))
    monkeypatch.setattr("fedrepro.analysis.figures.writing.FIGURES_PER_PROCESS", 1)
    with parallel_config(n_jobs=2):
        write_figures(load_results(folder))
    assert synthetic.contents(folder / "figures") == synthetic.contents(built / "figures")


@pytest.mark.parametrize("weight", ["normal", "bold"])
def test_the_trimmed_font_draws_the_pixels_of_the_whole_one(weight):
    def pixels():
        figure = Figure()
        figure.text(0, 0.5, "AVATAR office −1 ± 2 … Ελλάδα e\u0301 ≥ Ж", fontweight=weight)
        return as_png(figure)

    with fonts_for(""):
        whole = pixels()
        with matplotlib.rc_context(trimmed_font_first("Ελλάδα e\u0301")):
            assert pixels() == whole
