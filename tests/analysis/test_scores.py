"""Results by class, site and client, against scikit-learn's."""

import shutil

import numpy as np
import pandas as pd
import pytest
from analysis.synthetic import on_test_images
from scipy.special import softmax
from sklearn import metrics

from fedrepro.analysis.client_accuracy import on_class_mixes
from fedrepro.analysis.scores import Scores
from fedrepro.analysis.tables import write_tables

SITES = {"north": list(range(40)), "south": list(range(40, 60))}
CLASSES = {"classes": np.array(list("abc")), "class_counts": np.array([[4, 0, 0], [1, 1, 2]])}


def by_scikit_learn(logits, labels):
    precision, recall, _, images = metrics.precision_recall_fscore_support(
        labels, logits.argmax(1), labels=range(3), zero_division=0
    )
    chances = softmax(logits.astype(float), axis=1)
    auc = metrics.roc_auc_score(labels, chances, multi_class="ovr", average=None)
    return np.transpose([images, 100 * recall, 100 * precision, auc])


@pytest.fixture
def runs(experiment):
    rng = np.random.default_rng(0)
    experiment.study("fedcor/cifar10-dir", "comparison", "s").manifest.studies[0].test_sites = SITES
    tested = [on_test_images(rng, 3, skill=1) for _ in range(2)]
    tested[1]["labels"] = tested[0]["labels"]
    for seed, each in enumerate(tested):
        experiment.run("own", seed, [0.1, 0.5], tested=each, details=CLASSES)
    return [(each["logits"], each["labels"]) for each in tested]


def table(experiment, kind):
    write_tables(experiment.collect())
    return pd.read_csv(experiment.folder / f"tables/s_{kind}.csv")


COLUMNS = ["Images", "Recall (%)", "Precision (%)", "AUC"]


def test_each_class(experiment, runs):
    expected, rows = [by_scikit_learn(*run) for run in runs], table(experiment, "by-class")
    np.testing.assert_allclose(rows[COLUMNS], np.mean(expected, axis=0), atol=1e-5)
    np.testing.assert_allclose(rows["Recall (%) SD"], np.std(expected, axis=0, ddof=1)[:, 1])


def test_each_site_and_the_worst(experiment, runs):
    sites, classes = table(experiment, "by-site"), table(experiment, "by-site-and-class")
    for site, at in SITES.items():
        expected = np.mean([by_scikit_learn(logits[at], true[at]) for logits, true in runs], axis=0)
        np.testing.assert_allclose(classes[classes["Site"] == site][COLUMNS], expected, atol=1e-5)
        accuracy = np.mean([logits[at].argmax(1) == true[at] for logits, true in runs])
        [row] = sites.loc[sites["Site"] == site, ["Accuracy (%)", *COLUMNS]].to_numpy()
        np.testing.assert_allclose(row, [100 * accuracy, len(at), *expected.mean(0)[1:]], atol=1e-5)
    worst = sites.nsmallest(1, "Accuracy (%)")
    assert table(experiment, "worst-site").to_dict("records") == worst.to_dict("records")


def test_images_with_no_site_are_not_the_worst_site(experiment, runs):
    wrong = np.flatnonzero(runs[0][0].argmax(1) != runs[0][1]).tolist()
    experiment.manifest.studies[0].test_sites = {"north": SITES["north"], "(no site)": wrong}
    assert table(experiment, "worst-site")["Site"].tolist() == ["north"]


def test_the_confusion_matrix(experiment, runs):
    expected = [metrics.confusion_matrix(labels, logits.argmax(1)) for logits, labels in runs]
    rows = table(experiment, "confusion").query("Site == '(all)'")
    np.testing.assert_allclose(rows[["As a", "As b", "As c"]], np.mean(expected, axis=0))


def test_a_clients_accuracy_is_that_on_its_mix_of_classes():
    scores = Scores(np.array([[3, 1, 0], [1, 1, 0], [0, 0, 0]]), np.zeros(3))
    counts = np.array([[8, 0, 0], [1, 3, 5], [0, 0, 2]])  # the last class has no test image
    expected = [0.75, (0.75 + 3 * 0.5) / 4, np.nan]
    np.testing.assert_equal(on_class_mixes(scores.recalls, counts), expected)


def test_the_spread_over_clients(experiment, runs):
    recalls = [by_scikit_learn(*run)[:, 1] for run in runs]
    clients = np.array([[each[0], each @ [0.25, 0.25, 0.5]] for each in recalls])
    [row] = table(experiment, "by-client")[["Lowest (%)", "Spread (points)"]].to_numpy()
    np.testing.assert_allclose(row, [clients.min(1).mean(), clients.std(1).mean()])


def test_a_site_of_one_class_has_no_auc_and_no_recall_of_the_others():
    scores = Scores.of(np.array([[2.0, 0], [0, 1], [3, 0]]), np.zeros(3, int))
    assert scores.overall().dropna().to_dict() == pytest.approx(
        {"images": 3, "accuracy": 2 / 3, "recall": 2 / 3, "precision": 1}
    )


def test_the_results_folder_keeps_them_but_never_under_other_sites(experiment, runs):
    before = table(experiment, "by-site")
    shutil.rmtree(experiment.cache)
    assert table(experiment, "by-site").equals(before)
    experiment.manifest.studies[0].test_sites = {"north": [0, 1], "south": list(range(2, 60))}
    assert len(table(experiment, "by-class")) == 3
    assert "missing for 2 runs of own" in (experiment.folder / "tables/s_by-class.md").read_text()
    assert not list(experiment.folder.glob("tables/*site*"))


def test_they_come_back_with_a_run_that_was_unlisted(experiment, runs):
    before, study = table(experiment, "by-site"), experiment.manifest.studies[0]
    shutil.rmtree(experiment.cache)
    last = study.runs.pop()
    assert table(experiment, "by-site")["Seeds"].tolist() == [1, 1]
    study.runs.append(last)
    assert table(experiment, "by-site").equals(before)
