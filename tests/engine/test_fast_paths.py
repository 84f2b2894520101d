from copy import deepcopy

import pytest
import tiny
import torch
import torch.nn.functional as F
import torchvision

from fedrepro.engine.backends import matmul, stacked
from fedrepro.engine.backends.trimmed import DenseConv, TrimmedConv, dense_product, trim

needs_onednn = pytest.mark.skipif(
    not torch.backends.mkldnn.is_available(), reason="this torch lacks oneDNN"
)


@pytest.mark.parametrize("onednn", [False, pytest.param(True, marks=needs_onednn)])
@pytest.mark.parametrize(
    ("sizes", "channels", "stack"),
    [((16, 16), 1, 1000), ((9, 30, 1, 17), 3, 1000), ((3, 5), 1, 1000), ((9, 30, 1, 17), 1, 60)],
)
def test_the_stacked_mlp_equals_the_general_path(monkeypatch, sizes, channels, stack, onednn):
    monkeypatch.setattr(matmul, "ONEDNN", onednn)
    monkeypatch.setattr(stacked, "STACKED_IMAGES", stack)
    prepared = tiny.data(sum(sizes), channels=channels)
    options = {"sizes": sizes, "prepared": prepared, "rounds": 2, "lr_halved_after": (1,)}
    options |= {"local_epochs": 3, "weight_decay": 0.1}
    fast = tiny.finished(**options)
    general = tiny.begun(fast_paths=False, **options)
    assert isinstance(fast.backend, stacked.StackedMlp)
    assert not isinstance(general.backend, stacked.StackedMlp)
    tiny.assert_close(fast.server.weights, tiny.finish(general).server.weights, atol=1e-6)
    assert tiny.column(fast, "loss") == pytest.approx(tiny.column(general, "loss"), rel=1e-5)


def test_stacked_masks_drop_half_and_keep_the_mean():
    client = tiny.run().server.client(0)
    first, second = (stacked.dropout_masks(client.rng, epoch, 200).float() for epoch in (0, 1))
    assert first.unique().tolist() == [0, 2]
    assert first.mean() == pytest.approx(1, abs=0.03)
    assert (first == second).float().mean() == pytest.approx(0.5, abs=0.02)


@pytest.mark.parametrize(
    "extra",
    [
        {"momentum": 0.9},
        {"clip_norm": 1},
        {"flip": True},
        {"crop_margin": 1},
        {"precision": "bfloat16"},
    ],
)
def test_what_the_stacked_path_lacks_goes_the_general_way(extra):
    assert not isinstance(tiny.run(**extra).backend, stacked.StackedMlp)


@pytest.mark.parametrize(
    ("side", "kernel", "stride", "kind"),
    [
        (1, 3, 1, TrimmedConv),
        (2, 3, 2, TrimmedConv),
        (2, 1, 2, TrimmedConv),
        (2, 3, 1, DenseConv),
        (3, 3, 2, torch.nn.Conv2d),
    ],
)
def test_each_shortcut_is_its_convolution_through_many_steps(side, kernel, stride, kind):
    torch.manual_seed(0)
    stock = torch.nn.Sequential(torch.nn.Conv2d(3, 4, kernel, stride, kernel // 2, bias=False))
    fast, maps = deepcopy(stock.double()), torch.randn(5, 3, side, side, dtype=torch.float64)
    trim(fast, maps)
    assert isinstance(fast[0], kind)
    for model in (stock, fast):
        optimiser = torch.optim.SGD(model.parameters(), 0.1, 0.9, weight_decay=0.1)
        anchor = deepcopy(model.state_dict())
        for step in range(8):
            optimiser.zero_grad()
            F.mse_loss(model(maps), torch.ones_like(model(maps))).backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimiser.step()
            if step == 4:
                model.load_state_dict(tiny.blend([anchor, model.state_dict()], [0.8, 0.2]))
    torch.testing.assert_close(fast.state_dict(), stock.state_dict())
    torch.testing.assert_close(fast(maps), stock(maps))


def test_the_dense_product_is_its_convolution():
    torch.manual_seed(0)
    maps, weight = torch.randn(5, 3, 2, 2), torch.randn(4, 3, 3, 3)
    torch.testing.assert_close(dense_product(maps, weight), F.conv2d(maps, weight, padding=1))


def test_onednn_is_for_amds_avx_512_alone():
    amd, intel = "vendor_id\t: AuthenticAMD\n", "vendor_id\t: GenuineIntel\n"
    cases = [(amd, "AVX512"), (amd, "AVX2"), (intel, "AVX512"), ("", "DEFAULT")]
    assert [matmul.suits_onednn(*each) for each in cases] == [True, False, False, False]


def test_the_trimmed_resnet_trains_as_torchvisions_and_loads_into_it():
    options = {"momentum": 0.9, "weight_decay": 5, "clip_norm": 0.1, "lr": 0.002, "rounds": 2}
    prepared = tiny.data(8, channels=3)
    run = tiny.begun(model="resnet18", image_size=32, sizes=(8,), prepared=prepared, **options)
    assert sum(each.numel() for each in run.backend.copies.parameters) < 4.5e6
    naive, first = tiny.Naive(run, 0.002), run.server.weights
    assert type(naive.model) is torchvision.models.ResNet
    for round in (1, 2):
        expected = naive.epochs(tiny.turn(run, 0, round))
    found = tiny.finish(run).server.weights
    tiny.assert_close(found, expected, atol=1e-4)
    # Decay alone moves an idle tap: by 1 % of itself, then by 0.9 + 0.99 %.
    idle = [weights["layer4.1.conv2.weight"][:, :, 0, 0] for weights in (first, found)]
    torch.testing.assert_close(idle[1], idle[0] * 0.9711, rtol=1e-4, atol=0)
    images = run.test.chunks()[0]
    outputs = run.backend.evaluate(found, [images]).softmax(1)
    torch.testing.assert_close(outputs, naive.load(found).predict(images))


def test_the_trimmed_resnet_runs_in_bfloat16():
    run = tiny.run(model="resnet18", image_size=32, sizes=(4,), precision="bfloat16", lr=1e-4)
    client = run.server.client(0)
    images = client.view(0)[:]
    exact = client.model.eval()(images).softmax(1)
    torch.testing.assert_close(client.predict(images), exact, atol=0.05, rtol=0)
    client.model.train()
    client.train_epoch(0)
    assert all(
        each.dtype == torch.float32 and each.isfinite().all()
        for each in run.backend.copies.parameters
    )
    assert not torch.equal(client.model.fc.weight, run.server.weights["fc.weight"])
