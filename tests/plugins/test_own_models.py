"""Ordinary models train rightly, or are refused at their line before any job starts."""

import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import tiny
import torch
import torchvision
from plugins import nets
from project import SELECTION, SEMI, listed_only

import fedrepro
from fedrepro import InputError, average
from fedrepro.data.prepared import Prepared
from fedrepro.jobs.classifier import Classifier
from fedrepro.models.timm_model import timm_model

NETS = Path(nets.__file__)
pytestmark = pytest.mark.filterwarnings("ignore:.*weight_norm")


def trained(model, method="random", **changes):
    component, options = tiny.case(method, rounds=2, model="nets.py:net", build=model, **changes)
    return tiny.finished(component, **options)


@pytest.mark.parametrize("method", ["random", "sage", "fedirm"])
@pytest.mark.parametrize(
    ("model", "equal"),
    [
        (nets.InPlace, nets.Copying),
        (nets.Viewing, nets.Plain),
        (nets.Squeezing, nets.Plain),
        (nets.WithFeatures, nets.Plain),
        (nets.Named, nets.Plain),
        (nets.Closure, nets.Plain),
        (nets.Hooked, nets.Plain),
        (nets.WithTemporary, nets.Plain),
        (nets.Counting, nets.Plain),
        (nets.LogSoftmax, nets.Plain),
    ],
)
def test_a_model_gives_the_numbers_of_its_plain_twin(model, equal, method):
    sizes = {"sizes": (17, 9, 9, 10), "held_out": 0}  # which leave batches of one image
    found, expected = (trained(each, method, **sizes) for each in (model, equal))
    tiny.assert_close(found.server.weights, expected.server.weights)
    assert tiny.column(found, "loss") == pytest.approx(tiny.column(expected, "loss"), rel=1e-4)


@pytest.mark.parametrize("method", ["random", "cbafed", "fedirm", "rscfed", "fixmatch"])
@pytest.mark.parametrize("model", [nets.Masked, nets.Least])
def test_a_constant_is_left_as_it_is_and_a_mask_is_no_divergence(model, method):
    stored, unstored = trained(model, method), trained(nets.Unstored, method)
    assert stored.state.diverged_round is None
    assert tiny.column(stored, "loss") == pytest.approx(tiny.column(unstored, "loss"))
    for name, constant in model((1, 8, 8), 3).named_buffers():
        assert torch.equal(stored.server.weights[name], constant)


def test_a_models_own_hook_writes_to_the_clients_model():
    client = trained(nets.Hooked).server.client(0)
    client.logits(client.view(0)[:5])
    assert len(client.model.maps) == 5


def test_a_model_with_a_mask_can_still_diverge():
    assert trained(nets.Masked, lr=1e30, weight_decay=1).state.diverged_round == 1


def test_averaging_leaves_equal_tensors_exactly_as_they_are():
    constant = {"scale": torch.rand(1000), "mask": torch.full((3,), torch.finfo().min)}
    assert tiny.identical(average([constant] * 7, range(1, 8)), constant)


@pytest.mark.parametrize("method", ["sage", "fedirm", "fed-consist"])
def test_weight_norm_trains_with_methods_that_copy_the_model(method):
    first, *_, last = tiny.column(trained(nets.Normed, method), "loss")
    assert last < first


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Softmax", "returns probabilities in training mode"),
        ("SoftmaxInTests", "returns probabilities in evaluation mode"),
        ("Sigmoid", "Take out its last softmax or sigmoid"),
        ("TwoHeads", "Return the logits alone, or name them"),
        ("ExtraState", "take `get_extra_state` out"),
        ("Unlisted", "Keep layers in nn.ModuleList"),
        ("NoBackward", "fails in the backward pass"),
        ("BrokenInTraining", "in training mode: AttributeError"),
        ("shared", "must build new layers at each call"),
        ("colour_only", r"cannot take images of shape \(1, 28, 28\). Check its channels"),
    ],
)
def test_an_unfit_model_is_refused_by_the_plan_with_its_line(plan, name, cause):
    shutil.copy(NETS, ".")
    lines = NETS.read_text().splitlines()
    [line] = [number for number, text in enumerate(lines, 1) if text.endswith(f"# {name}")]
    with pytest.raises(InputError, match=rf"(?s){cause}.*nets.py, line {line}\."):
        plan(SELECTION | {"model": f"nets.py:{name}"})


def test_the_plan_rehearses_with_the_datas_own_channels_and_classes(plan):
    Path("fixed.py").write_text(
        "from torch import nn\n"
        "def net(shape, classes): return nn.Sequential(nn.Flatten(), nn.Linear(3 * 32**2, 100))"
    )
    study = {"model": "fixed.py:net", "seeds": [1], "methods": ["cbafed"]}
    assert plan(study | {"extends": "cbafed/cifar100"}).targets
    with pytest.raises(InputError, match="one logit for each of the 10 classes"):
        plan(study | {"extends": "cbafed/cifar10"})


@pytest.mark.parametrize(
    ("name", "corrections"),
    [
        ("Plain", []),
        ("Viewing", []),
        ("InPlace", ["a model cannot change the images"]),
        ("Counting", ["a model remembers nothing but its weights"]),
        ("Least", ["a constant mask is no divergence"]),
    ],
)
def test_only_a_model_whose_result_has_changed_is_corrected(plan, name, corrections):
    shutil.copy(NETS, ".")
    [job] = plan(SEMI | {"model": f"nets.py:{name}"}).targets
    assert job.corrections == corrections


def test_a_stored_model_that_returns_a_pair_predicts_what_was_recorded(plan):
    shutil.copy(NETS, ".")
    study = SELECTION | {"model": "nets.py:WithFeatures", "methods": ["random"]}
    [job] = plan(listed_only(study)).targets
    run = fedrepro.train("study.yaml", "selection", "random", 1)
    data = Prepared.load(job.input("data").folder)
    guesses = Classifier(job.artifact, 10).logits(data.test_images.copy()).argmax(1)
    assert (guesses == data.test_labels).mean() == run.rounds["accuracy"].iloc[-1]


def of_torchvision(name, **options):
    return lambda shape, classes: torchvision.models.get_model(name, num_classes=classes, **options)


def small_transformer(shape, classes):
    return torchvision.models.VisionTransformer(shape[1], 8, 2, 2, 16, 32, num_classes=classes)


def small_swin(shape, classes):
    return torchvision.models.SwinTransformer(
        [4, 4], 8, [2, 2], [1, 2], [4, 4], num_classes=classes
    )


TIMM = ["test_convnext", "test_nfnet", "test_efficientnet_evos", "test_vit3", "test_mambaout"]
ZOO = {
    "googlenet": of_torchvision("googlenet", init_weights=False),
    "squeezenet": of_torchvision("squeezenet1_1"),
    "shufflenet": of_torchvision("shufflenet_v2_x0_5"),
    "mobilenet": of_torchvision("mobilenet_v3_small"),
    "densenet": lambda shape, n: torchvision.models.DenseNet(4, (2, 2), 8, num_classes=n),
    "transformer": small_transformer,
    "swin": small_swin,
    **{f"timm/{name}": partial(timm_model, name=name) for name in TIMM},
}


@pytest.mark.parametrize("method", ["random", "sage"])
@pytest.mark.parametrize("name", ZOO)
def test_unlike_classifiers_train_a_round(name, method):
    component, options = tiny.case(method, rounds=1, image_size=32, sizes=(4, 4), held_out=0)
    options |= {"model": name if "/" in name else f"zoo.py:{name}", "build": ZOO[name]}
    options |= {"prepared": tiny.data(8, classes=2, channels=3), "batch_size": 4, "lr": 0.001}
    run = tiny.run(component, **options)
    run.begin()
    before = run.server.weights
    assert tiny.finish(run).state.diverged_round is None
    trainable = run.backend.copies.trainable
    assert any(not torch.equal(run.server.weights[key], before[key]) for key in trainable)


PRECISION = """
import torch, fedrepro
from torch import backends
switches = backends, backends.cuda.matmul, backends.cudnn.conv, backends.mkldnn.matmul
for seed, setting in enumerate([
    "backends.cuda.matmul.fp32_precision = 'tf32'",
    "backends.fp32_precision = 'tf32'",
    "backends.mkldnn.matmul.fp32_precision = 'bf16'",
    "torch.set_float32_matmul_precision('high')",
], 1):
    exec(setting)
    before = [each.fp32_precision for each in switches]
    fedrepro.train("study.yaml", "selection", "Checking", seed)
    assert [each.fp32_precision for each in switches] == before, setting
assert torch.get_float32_matmul_precision() == "high"
"""
CHECKING = """
from torch.backends import cuda, cudnn, mkldnn
from fedrepro import Selector

class Checking(Selector):
    def select(self, server, count):
        assert not (cuda.matmul.allow_tf32 or cudnn.allow_tf32)
        assert mkldnn.matmul.fp32_precision == "ieee"
        return [0]
"""


def test_a_notebooks_choice_of_tf32_neither_stops_nor_reaches_a_run_and_is_kept(plan):
    Path("mine.py").write_text(CHECKING)
    plan(
        SELECTION | {"methods": ["mine.py:Checking"], "method_settings": {}, "seeds": [1, 2, 3, 4]}
    )
    subprocess.run([sys.executable, "-c", PRECISION], check=True)
