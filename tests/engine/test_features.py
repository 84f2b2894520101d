"""The last dense layer: its input in `client.features`, and its names in `server.head_names`."""

import pytest
import tiny
import torch
import torch.nn.functional as F
from torch import nn

from fedrepro import InputError, Method

MODELS = ["mlp", "cnn", "small-cnn", "lenet", "hics-cnn", "resnet8", "resnet18", "vit-tiny"]
MODELS += ["timm/test_convnext", "timm/mobilenetv3_small_050"]


class Mine(Method):
    """A method of a user's."""


def client_of(**options):
    run = tiny.begun(Mine(), sizes=(4,), **options)
    client = run.server.client(0)
    images, _ = next(client.labelled_batches())
    return run.server, client, images


@pytest.mark.parametrize(
    ("model", "precision"), [*((model, "float32") for model in MODELS), ("small-cnn", "bfloat16")]
)
def test_the_head_turns_the_features_into_the_logits(model, precision):
    server, client, images = client_of(model=model, image_size=32, precision=precision)
    features, logits = client.features(images)
    weight, bias = (server.weights[name] for name in server.head_names())
    tolerance = 0.03 if precision == "bfloat16" else 1e-5
    torch.testing.assert_close(F.linear(features, weight, bias), logits, atol=tolerance, rtol=0)
    features.square().sum().backward()
    assert next(client.model.parameters()).grad is not None


def test_it_is_one_training_pass_and_a_twins_is_one_without_gradients():
    server, client, images = client_of(model="small-cnn")
    twin = client.twin(server.weights)
    client.features(images)
    assert client.weights()["1.num_batches_tracked"] == 1
    features, logits = client.features(images, twin)
    assert not (features.requires_grad or logits.requires_grad)
    assert tiny.identical(twin.state_dict(), server.weights)
    torch.testing.assert_close(features, twin[:-1](images))
    assert not client.model[-1]._forward_hooks


class Branching(nn.Module):
    def __init__(self, ending):
        super().__init__()
        self.head = nn.Linear(5, 3)
        self.alias = self.head
        self.body = nn.Linear(64, 5)
        self.other = nn.Linear(5, 3)
        self.projection = nn.Linear(5, 7)
        self.ending = ending

    def forward(self, images):
        return self.ending(self, self.body(images.flatten(1)))


ENDINGS = {
    "unused layers": lambda net, x: net.head(input=x),
    "a projection after it": lambda net, x: (net.head(x), net.projection(2 * x)),
    "another head after it": lambda net, x: {"logits": net.head(x), "other": net.other(2 * x)},
    "a temperature": lambda net, x: (net.head(x) / 2).log_softmax(1),
    "more axes": lambda net, x: net.head(x[:, None, None]).flatten(1),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_head_is_the_layer_that_gives_the_logits(ending):
    server, client, images = client_of(model="own", build=lambda *_: Branching(ENDINGS[ending]))
    features, _ = client.features(images)
    torch.testing.assert_close(features, client.model.body(images.flatten(1)))
    assert server.head_names() == ["head.weight", "head.bias", "alias.weight", "alias.bias"]


def test_a_model_that_ends_in_no_dense_layer_is_refused_at_the_line_that_asks():
    def build(*_):
        return nn.Sequential(nn.Conv2d(1, 3, 8), nn.Flatten())

    server, client, images = client_of(model="own", build=build)
    for ask in (lambda: client.features(images), server.head_names):
        with pytest.raises(InputError, match=r"test_features.py, line \d+: .* torch.nn.Linear"):
            ask()
