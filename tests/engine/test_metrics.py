import numpy as np
import pytest
import torch
from sklearn import metrics

from fedrepro.auc import auc
from fedrepro.engine.scoring import score


def predictions(classes, present):
    rng = np.random.default_rng(0)
    labels = rng.choice(present, 200, p=rng.dirichlet([5] * len(present)))
    logits = torch.tensor(rng.normal(size=(200, classes)) + np.eye(classes)[labels])
    return logits.float(), logits.softmax(1).numpy(), labels


@pytest.mark.parametrize("classes", [2, 7])
def test_scores_are_scikit_learns(classes):
    logits, p, labels = predictions(classes, range(classes))
    assert score(logits, labels) == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, p.argmax(1)),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, p.argmax(1)),
            "auc": metrics.roc_auc_score(labels, p[:, 1] if classes == 2 else p, multi_class="ovr"),
            "loss": metrics.log_loss(labels, p),
        }
    )


def test_classes_absent_from_the_test_set_are_left_out():
    present = [0, 2, 3]
    logits, p, labels = predictions(5, present)
    found = score(logits, labels)
    recall = metrics.recall_score(labels, p.argmax(1), labels=present, average="macro")
    areas = [metrics.roc_auc_score(labels == label, p[:, label]) for label in present]
    assert found["balanced_accuracy"] == pytest.approx(recall)
    assert found["auc"] == pytest.approx(np.mean(areas))


def test_tied_scores_count_half():
    scores, positive = np.array([1, 1, 2, 2, 0.0]), np.array([True, False, True, False, False])
    assert auc(scores, positive) == pytest.approx(metrics.roc_auc_score(positive, scores))


def test_a_test_set_of_one_class_has_no_auc():
    found = score(torch.tensor([[2.0, 0], [0, 1]]), np.array([1, 1]))
    assert found["balanced_accuracy"] == 0.5
    assert np.isnan(found["auc"])


@pytest.mark.parametrize("scale", [1, 100, 1e4, 1e30])
def test_auc_is_exact_however_large_the_logits(scale):
    logits, _, labels = predictions(2, [0, 1])
    expected = metrics.roc_auc_score(labels, logits[:, 1] - logits[:, 0])
    assert score(logits * scale, labels)["auc"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("classes", [2, 7, 10])
def test_a_model_that_gives_every_image_the_same_logits_has_an_auc_of_a_half(classes):
    logits, _, labels = predictions(classes, range(classes))
    assert score(logits[:1].expand(200, -1), labels)["auc"] == pytest.approx(0.5, abs=1e-12)
