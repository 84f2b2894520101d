import numpy as np
import pytest
import torch
from sklearn import metrics

from fedrepro.engine.metrics import auc, score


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


def test_a_test_set_of_one_class_has_defined_scores():
    found = score(torch.tensor([[2.0, 0], [0, 1]]), np.array([1, 1]))
    assert (found["balanced_accuracy"], found["auc"]) == (0.5, 0.5)
