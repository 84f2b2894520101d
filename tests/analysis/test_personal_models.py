"""Clients are scored with the models that they would use. All values are worked by hand."""

from pathlib import Path

import numpy as np
import pytest
from analysis.made_up import STUDY, MadeUp, level

from fedrepro.analysis.tables.formats import as_csv, as_markdown

PLUGIN = """
from fedrepro import Method


class Own(Method):
    def personal(self, server, id):
        return server.weights
"""
OWN = {"method": "own.py:Own", "label": "Own"}
LABELS = np.array([0, 0, 1, 1, 0, 1])
SITES = {"north": [0, 1, 2, 3], "south": [4], "west": [5]}
CLASS_COUNTS = np.array([[3, 0], [1, 1], [0, 2], [1, 3]])
RECALLS = np.array([[1, 0], [0.5, 0.7], [0, 0.9], [0.2, 1]])
"""With those counts, the clients have 100, 60, 90 and 80 %."""


def logits(*answers):
    return np.eye(2)[list(answers)]


GLOBAL = logits(0, 0, 0, 0, 0, 1)
"""Its recalls are 1 and 1/3."""
PERSONAL = np.stack(
    [logits(1, 1, 1, 1, 1, 0), logits(0, 0, 1, 0, 1, 0), logits(0, 0, 1, 1, 1, 0), 1 - GLOBAL]
)
AT_SITES = {"sites": np.array(["south", "north", "north", "east"]), "sizes": np.array([3, 9, 2, 4])}


@pytest.fixture
def planned(plan):
    Path("own.py").write_text(PLUGIN)
    usual = STUDY | {"methods": ["random", OWN], "baseline": "Rand"}
    return lambda *others, **study: plan(usual | study, *(usual | other for other in others))


def stored(run, details=None, personal_logits=None):
    details = {"class_counts": CLASS_COUNTS} | (details or {})
    tested = {"logits": GLOBAL, "labels": LABELS}
    if run.has_personal_models:
        details["client_recalls"] = RECALLS
        if personal_logits is not None:
            tested["personal_logits"] = personal_logits
    return {"accuracy": level(run, 50), "details": details, "tested": tested}


def client_accuracies(made):
    return made.results.runs.groupby("label")["client_accuracy"].first().to_dict()


def test_personal_models_are_compared_by_their_clients_by_default(planned):
    made = MadeUp(planned(), stored)
    plain = (1 + 2 / 3 + 1 / 3 + 1 / 2) / 4
    assert client_accuracies(made) == pytest.approx({"Rand": plain, "Own": 0.825})
    row = made.differences().loc["Own"]
    assert (row["Difference"], row["Verdict"]) == (pytest.approx(20), "better")
    assert made.bold("s_metric") == {("Own", "Client accuracy (%)")}
    clients = made.table("s_by-client").numbers.set_index("Method")
    shown = clients.loc["Own", ["Mean (%)", "Lowest (%)", "Median (%)", "Highest (%)"]]
    assert shown.tolist() == pytest.approx([82.5, 60, 85, 100])


def test_a_stated_metric_stays_and_other_studies_keep_accuracy(planned):
    plain = {"name": "t", "methods": ["random", "powd"]}
    studies = planned(plain, metric="accuracy").manifest.studies
    assert [study.settings["metric"] for study in studies] == ["accuracy", "accuracy"]


def test_each_table_of_the_global_model_says_so(planned):
    made = MadeUp(planned({"name": "t"}, metric="accuracy"), stored)
    for name in ("s_accuracy", "s_target", "s_comparison", "s_by-class", "s_confusion"):
        assert "Own (global model)" in as_markdown(made.table(name))
        assert "Rand (global model)" not in as_markdown(made.table(name))
        assert "This is its global model" in as_csv(made.table(name))
    for name in ("t_metric", "t_comparison", "t_by-client"):
        assert "(global model)" not in as_markdown(made.table(name))
    across = made.cells("across-studies").loc["Own", ["s", "t"]]
    assert across.tolist() == ["50.0 ± 0.0 (global model)", "82.5 ± 0.0"]


def with_sites(planned):
    plan = planned()
    plan.manifest.studies[0].test_sites = SITES
    return plan


def test_a_site_is_scored_with_its_own_model_on_its_own_images(planned):
    made = MadeUp(with_sites(planned), lambda run: stored(run, AT_SITES, PERSONAL))
    sites = made.table("s_by-site").numbers.set_index(["Method", "Site"])["Accuracy (%)"]
    assert sites["Rand"].to_dict() == {"north": 50, "south": 100, "west": 100}
    # North has two clients, and west has none.
    assert sites["Own"].to_dict() == {"north": 75, "south": 0, "west": 100}
    # East has no test images, so its client is scored on its mix of classes.
    expected = {"Rand": (1 + 0.5 + 0.5 + 0.5) / 4, "Own": (0 + 0.75 + 1 + 0.8) / 4}
    assert client_accuracies(made) == pytest.approx(expected)


def test_the_global_model_never_stands_in_for_personal_ones(planned):
    made = MadeUp(with_sites(planned), lambda run: stored(run, AT_SITES))
    assert set(made.table("s_by-site").numbers["Method"]) == {"Rand"}
    assert made.cells("s_metric").loc["Own", "Client accuracy (%)"] == "not recorded"
    assert made.differences().loc["Own", "Verdict"] == "not compared"


def test_a_diverged_run_counts_as_0(planned):
    def outcome(run):
        return stored(run) | {"diverged": 3 if (run.label, run.seed) == ("Own", 1) else None}

    made = MadeUp(planned(), outcome)
    assert made.differences().loc["Own", "Difference"] == pytest.approx(0.75 * 82.5 - 62.5)


def test_tuning_takes_the_clients_accuracy_on_the_validation_split(planned):
    def outcome(run):
        is_best = run.sweep.get("local_epochs") == 2
        made = stored(run, {"validation_client_recalls": RECALLS * (0.8 if is_best else 0.4)})
        made["details"]["client_recalls"] = RECALLS * (0.5 if is_best else 1)
        return made | {"validation_accuracy": 0.1 if is_best else 0.9}

    methods = ["random", OWN | {"sweep": {"local_epochs": [1, 2]}}]
    cells = MadeUp(planned(methods=methods, validation=0.1), outcome).cells("s_tuning")
    assert cells.to_numpy().tolist() == [["33.0 ± 0.0", "–"], ["66.0 ± 0.0", "yes"]]
