from functools import partial

import pytest
import safetensors.torch
import timm
import tiny
import torch
import torch.nn.functional as F
import torchvision
from torch import nn

from fedrepro.engine.rehearsal import Blueprint, suits_channels_last
from fedrepro.errors import InputError
from fedrepro.models.timm_model import timm_model


def parameters(model):
    return sum(each.numel() for each in model.parameters())


@pytest.mark.parametrize(
    ("name", "shape", "count"),
    [
        ("mlp", (1, 28, 28), 785 * 64 + 65 * 30 + 31 * 10),
        ("cnn", (3, 32, 32), 28 * 32 + 289 * 64 + 577 * 64 + 1025 * 64 + 65 * 10),
        ("small-cnn", (1, 32, 32), 27 * 16 + 146 * 32 + 290 * 64 + 1025 * 10),
        ("resnet18", (3, 32, 32), 11_181_642),
    ],
)
def test_parameter_counts(name, shape, count):
    model = tiny.builder(name)(shape, 10)
    assert parameters(model) == count
    assert model(torch.rand(2, *shape)).shape == (2, 10)


@pytest.mark.parametrize("name", ["mlp", "cnn", "small-cnn"])
@pytest.mark.parametrize("shape", [(1, 28, 28), (3, 19, 19), (3, 45, 45)])
def test_other_shapes_and_classes(name, shape):
    assert tiny.builder(name)(shape, 7)(torch.rand(2, *shape)).shape == (2, 7)


def test_the_mlp_drops_half_after_each_hidden_layer():
    model = tiny.builder("mlp")((1, 28, 28), 10)
    assert [layer.p for layer in model if isinstance(layer, nn.Dropout)] == [0.5, 0.5]


def test_the_cnn_is_the_published_one():
    model, images = tiny.builder("cnn")((3, 32, 32), 10), torch.randn(2, 3, 32, 32)
    first, second, third, dense, last = (layer for layer in model if hasattr(layer, "weight"))
    maps = F.max_pool2d(second(F.max_pool2d(first(images).relu(), 2)).relu(), 2)
    assert torch.equal(model(images), last(dense(third(maps).relu().flatten(1)).relu()))


def test_resnet_is_torchvisions_and_repeats_a_grey_channel():
    model = tiny.builder("resnet18")((1, 32, 32), 10).eval()
    stock = torchvision.models.resnet18(num_classes=10).eval()
    stock.load_state_dict(model.state_dict())
    grey = torch.rand(2, 1, 32, 32)
    torch.testing.assert_close(model(grey), stock(grey.repeat(1, 3, 1, 1)))


def test_vit_tiny_loads_a_file_at_another_size_with_a_new_head(tmp_path):
    name, path = "vit_tiny_patch16_224.augreg_in21k_ft_in1k", tmp_path / "model.safetensors"
    published = timm.create_model(name).state_dict()
    safetensors.torch.save_file(published, path)
    model = timm_model((1, 32, 32), 10, name, path)
    # 5,526,346 at 224 px, less the positions of 192 patches
    assert parameters(model) == 5_526_346 - 192 * 192
    assert model(torch.rand(2, 1, 32, 32)).shape == (2, 10)
    for key in ("patch_embed.proj.weight", "blocks.11.mlp.fc2.weight"):
        assert torch.equal(model.state_dict()[key], published[key])


def test_any_timm_model_works_without_weights():
    assert timm_model((3, 24, 24), 4, "test_resnet")(torch.rand(2, 3, 24, 24)).shape == (2, 4)


@pytest.mark.parametrize(
    ("builder", "message"),
    [
        (tiny.builder("cnn"), "`image_size`"),
        (lambda shape, classes: None, "must return a torch.nn.Module"),
        (lambda shape, classes: nn.Flatten(), "each of the 3 classes"),
    ],
)
def test_an_unfit_model_is_refused(builder, message):
    with pytest.raises(InputError, match=message):
        Blueprint(builder, (1, 8, 8), 3, "mine").build()


@pytest.mark.parametrize("fault", ["a prefix", "another model's", "one missing"])
def test_a_file_that_lacks_any_of_the_models_weights_is_refused(tmp_path, fault):
    tensors = timm.create_model("test_vit" if "another" in fault else "test_resnet").state_dict()
    tensors = {("module." if "prefix" in fault else "") + name: t for name, t in tensors.items()}
    if "missing" in fault:
        del tensors["bn1.weight"]
    safetensors.torch.save_file(tensors, tmp_path / "weights")
    with pytest.raises(InputError, match="does not hold this model's weights"):
        timm_model((3, 24, 24), 4, "test_resnet", tmp_path / "weights")


def test_a_size_that_would_leave_pixels_unseen_is_refused():
    with pytest.raises(InputError, match="Use a multiple of 16"):
        timm_model((1, 28, 28), 10, "vit_tiny_patch16_224")


@pytest.mark.parametrize(
    ("layer", "suits"),
    [
        (nn.Conv2d(3, 48, 1, stride=2), False),
        (nn.Conv2d(15, 48, 1, stride=2), False),
        (nn.Conv3d(3, 4, 1), False),
        (nn.Conv2d(16, 48, 1, stride=2), True),
        (nn.Conv2d(3, 48, 3, stride=2), True),
    ],
)
def test_a_model_that_channels_last_would_break_keeps_the_plain_layout(layer, suits):
    assert suits_channels_last(nn.Sequential(layer)) == suits


def test_repvgg_trains_in_the_plain_layout():
    options = {"sizes": (4, 4), "prepared": tiny.data(8, channels=3), "rounds": 1}
    run = tiny.finished(
        model="timm/repvgg_a0", build=partial(timm_model, name="repvgg_a0"), **options
    )
    assert run.test.images.plain(torch.arange(2)).is_contiguous()
    assert all(each.is_contiguous() for each in run.backend.copies.model.parameters())
    assert run.state.history.rows[-1]["round"] == 1
