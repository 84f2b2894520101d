"""Studies as users write them, in which a careless comparison would crown the wrong method."""

import numpy as np
import pytest
from analysis.made_up import FAILED, PENDING, STUDY, MadeUp, level, rising
from PIL import Image
from project import ROOT, SEMI, SMALL
from scipy import stats

from fedrepro.analysis.claims import judge_claims
from fedrepro.analysis.comparison import Comparison
from fedrepro.analysis.exhibits import figures_of, tables_of
from fedrepro.analysis.figures import write_figures
from fedrepro.analysis.metrics import ACCURACY
from fedrepro.analysis.tables.formats import as_csv, as_markdown, as_plain_text
from fedrepro.analysis.tables.latex import as_latex
from fedrepro.api.lookup import tuned_label
from fedrepro.errors import InputError

BY_ROUNDS = {"metric": "rounds_to_target", "baseline": "Rand"}
COPY = {"method": "random", "label": "Copy", "threads": 2}  # a run of its own, of the same method


@pytest.fixture
def made_up(plan):
    return lambda outcome, **study: MadeUp(plan(STUDY | study), outcome)


def ours(**settings):
    return {"method": "random", "label": "Ours", **settings}


def test_a_short_run_that_never_gets_there_loses(made_up):
    methods = ["random", ours(rounds=2)]
    made = made_up(lambda run: rising(run, 8 + run.seed), methods=methods, **BY_ROUNDS)
    row = made.differences().loc["Ours"]
    assert row[["Difference", "Wins", "Verdict"]].tolist() == [20 - 10.5, 0, "worse"]
    assert ("Rand", "Rounds") in made.bold("s_target")
    assert not made.bold("s_comparison")
    assert set(made.results.runs.query("label == 'Ours'")["rounds_to_target"]) == {20}
    assert set(made.results.runs.query("label == 'Ours'")["client_trainings_to_target"]) == {100}


@pytest.mark.parametrize(
    "methods",
    [["random", ours(rounds=60)], [{"method": "random", "label": "Rand", "rounds": 5}, ours()]],
)
def test_a_long_run_gains_nothing_by_rounds_that_the_baseline_never_had(made_up, methods):
    at = 25 if methods[0] == "random" else 10
    made = made_up(lambda run: rising(run, at + run.seed), methods=methods, **BY_ROUNDS)
    assert made.differences().loc["Ours", ["Difference", "Wins"]].tolist() == [0, 0]
    assert made.cells("s_target").loc["Ours", "Reached"] == "0 of 4"


def test_tuning_over_rounds_does_not_pick_the_shortest(made_up):
    def outcome(run):
        return {"accuracy": rising(run, 10), "validation_accuracy": rising(run, 10)}

    methods = ["random", ours(sweep={"rounds": [2, 15]})]
    made = made_up(outcome, methods=methods, validation=0.1, **BY_ROUNDS)
    assert made.cells("s_tuning")["Chosen"].tolist() == ["–", "yes"]


@pytest.mark.parametrize("metric", ["mean_accuracy", "rounds_to_target"])
@pytest.mark.parametrize("baseline", ["Rand", "Ours"])
@pytest.mark.parametrize("change", [{"rounds": 60}, {"evaluate_every": 5}], ids=str)
def test_a_copy_gains_nothing_by_more_rounds_or_other_tests(made_up, change, baseline, metric):
    def outcome(run):
        return [
            min(0.05 * r, 0.9) if r % run.evaluate_every == 0 else None
            for r in range(run.rounds + 1)
        ]

    made = made_up(outcome, methods=["random", ours(**change)], baseline=baseline, metric=metric)
    assert made.differences()["Difference"].tolist() == [0]
    assert not made.bold("s_target")


def test_rare_tests_leave_the_steady_count_more_than_one(made_up):
    def outcome(run):
        curve = spiking(run, 10) if run.label == "Copy" else rising(run, 30)
        return [value if round % 10 == 0 else None for round, value in enumerate(curve)]

    made = made_up(outcome, methods=["random", COPY], rounds=100, evaluate_every=10, target=0.65)
    assert made.cells("s_target")["Steady rounds"].tolist() == ["50 ± 0", "100 ± 0"]
    assert "Rounds" not in {column for _, column in made.bold("s_target")}


def test_each_problem_may_have_a_grid_of_its_own_under_one_label(made_up):
    def outcome(run):
        return {"accuracy": level(run, 50), "validation_accuracy": run.sweep["lr"]}

    methods = [ours(sweep={"lr": [0.01, 0.2]}), ours(partition="iid", sweep={"lr": [0.3, 0.02]})]
    made = made_up(outcome, methods=methods, validation=0.1)
    assert made.cells("s_tuning")["Chosen"].tolist() == ["–", "yes", "yes", "–"]
    with pytest.raises(InputError, match="Several studies or problems tune 'Ours'"):
        tuned_label(made.folder, None, "Ours")
    assert tuned_label(made.folder, None, "Ours, tuned (problem 2)") == "Ours, lr=0.3"


def test_a_swept_optimiser_with_settings_is_one_of_the_sweeps_values(made_up):
    sweep = {"optimiser": ["fedavg", "scaffold", {"name": "fedprox", "mu": 0.5}]}
    made = made_up(
        lambda run: level(run, 50 + 9 * ("optimiser.mu" in run.changes)),
        methods=[{"method": "random", "sweep": sweep}],
    )
    assert not made.bold("s_accuracy")


def test_folders_and_files_with_one_name_are_told_apart_without_their_paths(plan, tmp_path):
    for site in ("a", "b"):
        for image in range(8):
            (folder := tmp_path / site / "images" / f"class{image % 2}").mkdir(
                parents=True, exist_ok=True
            )
            Image.new("RGB", (8, 8), (30 * image, ord(site), 0)).save(folder / f"{image}.png")
        (tmp_path / site / "net.py").write_text((ROOT / "examples/lenet.py").read_text())
    sweep = {"dataset": [{"images": "a/images"}, {"images": "b/images"}]}
    methods = [
        {"method": "random", "model": f"{tmp_path}/{site}/net.py:lenet", "sweep": sweep}
        for site in "ab"
    ]
    study = {
        "name": "s",
        "extends": STUDY["extends"],
        "seeds": [1],
        "rounds": 2,
        "methods": methods,
    }
    made = MadeUp(plan(study | {"clients": 2, "clients_per_round": 1}), lambda run: level(run, 50))
    cells = made.cells("s_problems")
    assert cells.columns[:2].tolist() == ["dataset=own images", "dataset=own images (2)"]
    assert cells.index.tolist() == ["Rand, model=net.py:lenet", "Rand, model=net.py:lenet (2)"]
    assert str(tmp_path) not in (made.folder / "manifest.json").read_text()


def test_a_baseline_by_its_method_is_never_the_users_own_row(plan):
    study = STUDY | {"methods": ["random", "powd", ours(partition="iid")], "baseline": "random"}
    with pytest.raises(InputError, match="names 2 methods"):
        plan(study)


def test_another_partition_is_not_compared(made_up):
    def outcome(run):
        return level(run, run.seed + {"Rand": 45, "Pow-d": 47, "Ours": 66}[run.label])

    made = made_up(outcome, methods=["random", "powd", ours(partition="iid")], baseline="Rand")
    rows = made.differences()
    assert rows["Verdict"].to_dict() == {"Pow-d": "better", "Ours": "not compared"}
    assert rows.loc["Ours", ["Difference", "p"]].isna().all()
    assert made.cells("s_comparison").loc["Ours", "Difference"] == "Its problem has no baseline"
    assert made.bold("s_accuracy") == {("Pow-d", "Last round (%)")}
    assert made.bold("s_problems") == {("Pow-d", "partition=shards")}
    drawn = [text.get_text() for text in made.figure("s_comparison").axes[0].get_yticklabels()]
    assert drawn == ["Pow-d"]
    with pytest.raises(ValueError, match="different problems"):
        Comparison.among(made.studies[0].variants, ACCURACY)


@pytest.mark.parametrize(
    "change", [{"rounds": 60}, {"lr": 0.5}, {"local_epochs": 9}, {"model": "small-cnn"}], ids=str
)
def test_each_table_names_a_change_that_the_label_hides(plan, change):
    def outcome(run):
        tested = {"logits": np.eye(2, dtype=np.float32), "labels": np.arange(2)}
        return {"accuracy": level(run, 70), "tested": tested}

    study = STUDY | {"methods": ["random", ours(**change)], "baseline": "Rand", "seeds": [1]}
    made = MadeUp(plan(study, study | {"name": "t", "partition": "iid"}), outcome)
    [(name, value)] = change.items()
    names = set(tables_of(made.manifest)) - {
        "claims",
        "fedcor-rounds-to-target",
    }  # It is in neither.
    assert {"s_accuracy", "s_target", "s_comparison", "s_by-class", "across-studies"} <= names
    for table in map(made.table, names):
        for render in (as_markdown, as_plain_text, as_csv):
            assert f"{name}={value}" in render(table).replace("\\", ""), table.name
        assert f"={value}".replace("-", "{-}") in as_latex(table)
    legend = [text.get_text() for text in made.figure("s_curves").legends[0].texts]
    assert f"Ours ({name}={value})" in legend


def test_a_baseline_that_hides_a_change_is_named_with_it(made_up):
    made = made_up(lambda run: level(run, 70), methods=["random", ours(lr=0.5)], baseline="Ours")
    assert "against Ours (lr=0.5)" in made.table("s_comparison").title


SKEWS = {"sweep": {"concentration": [0.1, 0.3]}}
DIRICHLET = {"extends": "fedcor/fashion-mnist-dir", "partition": "dirichlet-classes"}


@pytest.mark.parametrize("baseline", ["FedAvg", "FedAvg, concentration=0.1", "random"])
def test_each_swept_partition_has_its_own_baseline(made_up, baseline):
    def outcome(run):
        easier = 6 * (run.sweep["concentration"] == 0.3)
        return level(run, 50 + run.seed + easier + 0.4 * (run.method == "powd"))

    methods = [{"method": "random", "label": "FedAvg"} | SKEWS, {"method": "powd"} | SKEWS]
    made = made_up(outcome, methods=methods, baseline=baseline, **DIRICHLET)
    rows = made.differences()
    assert rows["Difference"].tolist() == pytest.approx([0.4, 0.4])
    assert rows["Baseline"].tolist() == ["FedAvg, concentration=0.1", "FedAvg, concentration=0.3"]
    assert made.cells("s_problems").iloc[:, :3].to_dict("split") == {
        "index": ["FedAvg", "Pow-d"],
        "columns": ["concentration=0.1", "concentration=0.3", "Mean rank"],
        "data": [["52.5 ± 1.3", "58.5 ± 1.3", "2.00"], ["52.9 ± 1.3", "58.9 ± 1.3", "1.00"]],
    }
    assert made.bold("s_problems") == {("Pow-d", f"concentration={c}") for c in (0.1, 0.3)}
    titles = [axes.get_title() for axes in made.figure("s_problems").axes]
    assert titles == ["concentration=0.1", "concentration=0.3"]


def test_a_setting_swept_alongside_is_tuned_in_each_problem(made_up):
    def outcome(run):
        suits = (run.sweep["concentration"], run.sweep.get("optimiser.mu")) in [(0.1, 1), (0.3, 2)]
        return {"accuracy": level(run, 40 if suits else 50), "validation_accuracy": 0.5 + suits / 9}

    sweep = SKEWS["sweep"] | {"optimiser.mu": [1, 2]}
    methods = [{"method": "random"} | SKEWS, ours(optimiser="fedprox", sweep=sweep)]
    made = made_up(outcome, methods=methods, baseline="Rand", validation=0.1, **DIRICHLET)
    assert made.differences()["Difference"].to_dict() == pytest.approx(
        {
            "Ours, concentration=0.1, optimiser.mu=1.0": -10,
            "Ours, concentration=0.3, optimiser.mu=2.0": -10,
        }
    )
    assert made.cells("s_problems").index.tolist() == ["Rand", "Ours, tuned"]


def test_each_swept_data_set_is_a_problem_with_the_runs_of_a_study_of_its_own(plan):
    sweep = {"sweep": {"dataset": ["fashion-mnist", "cifar10"]}}
    study = {
        "name": "s",
        "extends": "cbafed/fashion-mnist",
        "seeds": [1],
        "baseline": "fedavg-lower",
    }
    swept = plan(study | {"methods": [{"method": m} | sweep for m in ("fedavg-lower", "cbafed")]})
    alone = plan(study | {"methods": ["fedavg-lower", "cbafed"], "dataset": "cifar10"})
    assert [run.key for run in swept.manifest.runs][1::2] == [r.key for r in alone.manifest.runs]
    made = MadeUp(swept, lambda run: [0.1, 0.5 + run.problem / 10 + (run.method == "cbafed") / 20])
    table = made.table("s_problems")
    assert table.header[1:3] == ["dataset=fashion-mnist", "dataset=cifar10"]
    assert table.rows[1][:3] == ["CBAFed", "55.0", "65.0"]
    assert "Fashion-MNIST; CIFAR-10" in table.title


def test_a_sweep_over_the_labels_gives_problems(plan):
    sweep = {"sweep": {"labels.per_class": [2, 4]}}
    methods = [{"method": name} | sweep for name in ("fedavg-lower", "cbafed")]
    typed = SEMI | {"labels": {"at": "server", "per_class": 2}, "baseline": "fedavg-lower"}
    [study] = plan(typed | {"methods": methods}).manifest.studies
    assert [each.settings for each in study.problems] == [{"labels.per_class": n} for n in (2, 4)]
    assert len(study.baseline) == 2


@pytest.mark.parametrize("missing", [FAILED, PENDING])
def test_a_copy_that_lacks_its_worst_seed_is_neither_bold_nor_ranked(plan, missing):
    def outcome(run):
        return missing if (run.label, run.seed) == ("Copy", 1) else level(run, 43 + run.seed)

    study = STUDY | {"methods": ["random", COPY], "baseline": "Rand"}
    made = MadeUp(plan(study, study | {"name": "t", "lr": 0.1}), outcome)
    for name in ("s_accuracy", "s_target", "s_comparison", "across-studies"):
        assert not made.bold(name)
    assert made.cells("across-studies")["Mean rank"].tolist() == ["–", "–"]
    assert made.differences().loc["Copy", "Verdict"] == "unfinished"
    mean = made.cells("s_accuracy").loc["Copy", "Last round (%)"]
    assert mean == ("–" if missing is FAILED else "46.0 ± 1.0")


def test_a_run_that_touches_the_target_and_diverges_never_reached_it(made_up):
    def outcome(run):
        return {"accuracy": [0.1, 0.9], "diverged": 2} if run.label == "Copy" else rising(run, 10)

    made = made_up(outcome, methods=["random", COPY], **BY_ROUNDS)
    cells = made.cells("s_target").loc["Copy"]
    assert cells[["Reached", "Rounds", "Reached steadily"]].tolist() == [
        "0 of 4",
        "20 ± 0",
        "0 of 4",
    ]
    assert {name for name, _ in made.bold("s_target")} == {"Rand"}
    assert made.differences().loc["Copy", "Verdict"] == "worse"


def test_a_value_that_only_the_test_set_chose_is_never_bold(made_up):
    def outcome(run):
        return level(
            run, 45 + run.seed + (11 if run.sweep.get("candidates") == 5 else 1) * bool(run.sweep)
        )

    methods = ["random", {"method": "powd", "sweep": {"candidates": [3, 4, 5, 6, 7, 8]}}]
    made = made_up(outcome, methods=methods, baseline="Rand")
    assert made.differences()["Difference"].max() == pytest.approx(11)
    # Nor is the best of the others, which would crown a method that all six values beat.
    assert not made.bold("s_accuracy") | made.bold("s_comparison") | made.bold("s_target")


def test_a_gain_that_luck_among_many_explains_is_inconclusive(made_up):
    gaps = [1.0, 2.0, 3.0, 1.2]
    assert 0.05 / 6 < stats.ttest_1samp(gaps, 0).pvalue < 0.05

    def outcome(run):
        return level(run, 50 + gaps[run.seed - 1] * (run.sweep.get("candidates") == 5))

    for values, verdict in [([5], "better"), ([3, 4, 5, 6, 7, 8], "inconclusive")]:
        methods = ["random", {"method": "powd", "sweep": {"candidates": values}}]
        made = made_up(outcome, methods=methods, baseline="Rand")
        assert made.differences().loc["Pow-d, candidates=5", "Verdict"] == verdict


def test_a_small_study_drops_no_method_from_the_ranks_and_both_tables_have_the_same(plan):
    times = {"fedcor": [10, 30], "powd": [20, 20], "afl": [30, 10], "random": [40, 40]}

    def outcome(run):
        return rising(run, times[run.method][run.seed % 2])

    def study(name, preset, seed, methods):
        typed = {"name": name, "extends": f"fedcor/{preset}", "metric": "rounds_to_target"}
        return typed | {"seeds": [seed], "methods": methods}

    planned = plan(
        study("a", "fashion-mnist-2spc", 2, list(times)),
        study("b", "fashion-mnist-1spc", 1, list(times)),
        study("few", "cifar10-2spc", 2, ["fedcor", "random"]),
    )
    planned.manifest.has_overview = True
    made = MadeUp(planned, outcome)
    expected = dict(zip(["FedCor", "Pow-d", "AFL", "Rand"], [2, 2, 2, 4], strict=True))
    for name in ("across-studies", "leaderboard-selectors"):
        assert made.cells(name)["Mean rank"].astype(float).to_dict() == expected
        assert not [cell for cell in made.bold(name) if "rank" in cell[1]]
    assert "among all rows, and are means over a; b," in made.table("across-studies").legend


def test_bounds_and_adapted_methods_are_not_ranked(plan):
    accuracies = {"fedavg-upper": 90, "fedavg-lower": 80, "sage": 70, "cbafed": 60, "rscfed": 50}
    study = SEMI | {"methods": list(accuracies)}
    planned = plan(study, study | {"name": "other", "lr": 0.1})
    made = MadeUp(planned, lambda run: [0.1, accuracies[run.method] / 100])
    assert made.cells("across-studies")["Mean rank"].tolist() == ["–", "–", "–", "1.00", "2.00"]
    assert "Ranks are among CBAFed; RSCFed," in made.table("across-studies").legend
    assert {name for name, _ in made.bold("across-studies")} == {"FedAvg lower bound"}


def spiking(run, at):
    return [0.9 if round == at else 0.5 for round in range(run.rounds + 1)]


def test_a_first_touch_that_the_steady_count_contradicts_decides_nothing(plan):
    def outcome(run):
        return (
            spiking(run, 10 + run.seed)
            if run.method == "fedcor"
            else rising(run, 50 + 2 * run.seed)
        )

    typed = {"name": "s", "extends": "fedcor/fashion-mnist-dir", "seeds": [1, 2, 3, 4]}
    made = MadeUp(plan(typed | BY_ROUNDS), outcome)
    cells = made.cells("s_target")[["Rounds", "Reached steadily", "Steady rounds"]]
    assert cells.loc["FedCor"].tolist() == ["12 ± 1", "0 of 4", "500 ± 0"]
    # Nine rounds at 70 % and one at 30 % are the first ten to average 64 % or more.
    assert cells.loc["Rand"].tolist() == ["55 ± 3", "4 of 4", "63 ± 3"]
    assert "Rounds" not in {column for _, column in made.bold("s_target")}
    assert not made.bold("fedcor-rounds-to-target") | made.bold("s_comparison")
    assert made.differences().loc["FedCor", "Verdict"] == "inconclusive"
    assert judge_claims(made.studies)[0].evidence[0].assessment.direction == "inconclusive"


@pytest.mark.parametrize(("before", "verdict"), [(60, "better"), (40, "inconclusive")])
def test_a_claim_and_a_baseline_both_need_the_last_tenth(plan, before, verdict):
    def outcome(run):
        is_ours = run.method == "fed-consist-fixed"
        last_two = [before, 55 + run.seed / 10] if is_ours else [50, 50]
        return [0.5] * 19 + [value / 100 for value in last_two]

    typed = {
        "name": "s",
        "extends": "cbafed/fashion-mnist",
        "rounds": 20,
        "baseline": "fed-consist",
    }
    made = MadeUp(plan(typed | {"methods": ["fed-consist", "fed-consist-fixed"]}), outcome)
    [row] = made.differences().to_dict("records")
    assert row["Low"] > 0
    assert row["Steady difference"] == pytest.approx((before + 55.2) / 2 - 50)
    assert row["Verdict"] == verdict
    assert bool(made.bold("s_comparison")) == (verdict == "better")
    [evidence] = [each for judgement in judge_claims(made.studies) for each in judgement.evidence]
    assert evidence.assessment.direction == verdict.replace("better", "holds")


@pytest.mark.parametrize(("length", "tenth"), [(101, 79), (51, 79), (41, (79 + 4 * 70) / 5)])
def test_the_last_tenth_of_a_sawtooth_is_over_its_mixing_steps_for_the_rivals_too(
    plan, length, tenth
):
    def outcome(run):
        curve = [0.79 if step % 5 == 1 else 0.7 for step in range(length + 1)]
        return {"accuracy": curve} if run.rounds else {"accuracy": None, "warmup": curve}

    methods = ["fedavg-lower", "fedavg-residual", "fed-consist", "cbafed"]
    made = MadeUp(
        plan(SEMI | {"methods": methods, "rounds": length, "warmup_epochs": length}), outcome
    )
    assert (100 * made.results.runs["last_tenth_accuracy"]).tolist() == pytest.approx([tenth] * 4)
    assert "after seeing our own results" in made.table("semi_accuracy").legend


def test_without_a_connection_the_last_tenth_is_over_all_its_rounds(plan):
    curve = [0.79 if step % 5 == 1 else 0.7 for step in range(101)]
    methods = ["fed-consist", {"method": "cbafed", "server_connection": False}]
    made = MadeUp(plan(SEMI | {"methods": methods, "rounds": 100}), lambda run: curve)
    assert made.results.runs["last_tenth_accuracy"].tolist() == pytest.approx([0.718] * 2)
    assert "mixing" not in made.table("semi_accuracy").legend


def test_the_figure_of_pseudo_labels_needs_every_method_that_it_draws(plan):
    planned = plan(SEMI | {"methods": ["fed-consist", "fedirm", "cbafed"]})
    needed = figures_of(planned.manifest)["semi_pseudo-labels"].runs
    assert [run.label for run in needed] == ["Fed-Consist", "CBAFed"]
    made = MadeUp(planned, lambda run: {"accuracy": level(run, 70), "pseudo_share": 0.5})
    legend = made.figure("semi_pseudo-labels").legends[0]
    assert [text.get_text() for text in legend.texts] == ["Fed-Consist", "CBAFed"]


def test_a_long_sweep_gives_figures_of_a_sane_size(plan):
    rates = [step / 1000 for step in range(1, 501)]
    methods = ["powd", {"method": "random", "sweep": {"lr": rates}}]
    planned = plan(STUDY | {"methods": methods, "baseline": "powd", "seeds": [1], "rounds": 2})
    exhibits = figures_of(planned.manifest).values()
    assert max(len(exhibit.runs) for exhibit in exhibits) == 25
    drawn = {run.key for exhibit in exhibits for run in exhibit.runs}
    made = MadeUp(planned, lambda run: level(run, 50) if run.key in drawn else PENDING)
    write_figures(made.results, "s_sweep-lr")
    assert max(Image.open(made.folder / "figures/s_sweep-lr.png").size) < 2000
    assert "24 of the 500 values" in (made.folder / "figures/s_sweep-lr.tex").read_text()


@pytest.mark.parametrize("label", ["lr /10", "Ours (/B/C)", "~/x"])
def test_a_label_stays_as_typed(made_up, label):
    methods = [{"method": "powd"} | SKEWS, {"method": "random", "label": label} | SKEWS]
    made = made_up(lambda run: level(run, 50), methods=methods, baseline=label, **DIRICHLET)
    assert made.cells("s_accuracy").index.tolist()[2:] == [
        f"{label}, concentration=0.1",
        f"{label}, concentration=0.3",
    ]
    assert made.cells("s_problems").index.tolist() == ["Pow-d", label]


def test_a_plug_ins_own_settings_and_name_mean_nothing_to_the_comparison(plan, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import fedrepro\n"
        "class Own(fedrepro.Settings):\n"
        "    target: float = 0.1\n"
        "    holdout: int = 1\n"
        "class PowD(fedrepro.Selector):\n"
        "    settings = Own()\n"
    )
    methods = ["random", {"method": "mine.py:PowD", "label": "Own", "target": 0.2, "holdout": 2}]
    planned = plan(STUDY | {"methods": methods, "dataset": SMALL} | BY_ROUNDS)
    made = MadeUp(planned, lambda run: rising(run, 9))
    assert made.differences().loc["Own", ["Difference", "Seeds"]].tolist() == [0, 4]
