from copy import deepcopy

import pytest
import tiny
import torch
import torch.nn.functional as F
import torchvision

from fedrepro.engine import matmul
from fedrepro.engine.backends import bilinear, shortcuts, stacked
from fedrepro.engine.backends.shortcuts import take_shortcut, tiled
from fedrepro.engine.backends.small_maps import SmallMapConv
from fedrepro.engine.backends.trimmed import TrimmedConv, trimmed
from fedrepro.engine.dropout import dropout_masks
from fedrepro.models.cnn import cnn
from fedrepro.optimisers.fedprox import FedProx
from fedrepro.selection.uniform import Uniform


def pretend_vendor(monkeypatch, is_amd):
    for module in (shortcuts, stacked):
        monkeypatch.setattr(module, "is_amd", lambda: is_amd)


@pytest.fixture
def on_amd(monkeypatch):
    """Without AVX-512, AMD's processors take every fast path that there is."""
    pretend_vendor(monkeypatch, True)
    monkeypatch.setattr(shortcuts, "has_avx512", lambda: False)


def assert_stacks_as_the_general_path(name, settings, **options):
    options |= {"rounds": 3, "lr_halved_after": (1,), "local_epochs": 3, "weight_decay": 0.1}
    fast = tiny.finished(optimiser=tiny.optimiser(name, **settings), **options)
    general = tiny.finished(optimiser=tiny.optimiser(name, **settings), fast_paths=False, **options)
    assert isinstance(fast.backend, stacked.StackedMlp)
    assert not isinstance(general.backend, stacked.StackedMlp)
    tiny.assert_close(fast.server.weights, general.server.weights, atol=1e-6)
    assert tiny.column(fast, "loss") == pytest.approx(tiny.column(general, "loss"), rel=1e-5)
    return fast


OPTIMISERS = [("fedavg", {}), ("fedprox", {"mu": 1}), ("scaffold", {})]


@pytest.mark.parametrize("optimiser", OPTIMISERS, ids=lambda each: each[0])
@pytest.mark.parametrize("is_amd", [False, True])
@pytest.mark.parametrize(
    ("sizes", "channels", "stack"),
    [((16, 16), 1, 1000), ((9, 30, 1, 17), 3, 1000), ((3, 5), 1, 1000), ((9, 30, 1, 17), 1, 60)],
)
def test_the_stacked_mlp_equals_the_general_path(
    monkeypatch, sizes, channels, stack, is_amd, optimiser
):
    pretend_vendor(monkeypatch, is_amd)
    monkeypatch.setattr(stacked, "STACKED_IMAGES", stack)
    prepared = tiny.data(sum(sizes), channels=channels)
    fast = assert_stacks_as_the_general_path(*optimiser, sizes=sizes, prepared=prepared)
    took_the_dual_form = bool(fast.backend.grams)
    assert took_the_dual_form == is_amd


def test_the_servers_own_turn_stays_uncorrected_among_stacked_clients(on_amd):
    options = {"sizes": (16, 20, 12), "scenario": "server", "rounds": 2, "batch_size": 4}
    fast, general = (
        tiny.finished(
            tiny.component("fedavg-upper"),
            optimiser=tiny.optimiser("fedprox", mu=5),
            fast_paths=fast_paths,
            **options,
        )
        for fast_paths in (True, False)
    )
    assert isinstance(fast.backend, stacked.StackedMlp)
    assert fast.server.itself
    tiny.assert_close(fast.server.weights, general.server.weights, atol=1e-6)


def test_clients_with_far_more_images_than_pixels_keep_no_gram_matrix(on_amd):
    assert not tiny.finished(sizes=(90,), prepared=tiny.data(90), local_epochs=3).backend.grams


def test_a_users_own_correction_leaves_the_stacked_path():
    class Doubled(FedProx):
        def correction(self, step):
            return {name: 2 * term for name, term in super().correction(step).items()}

    options = {"rounds": 2, "local_epochs": 2}
    own = tiny.finished(optimiser=Doubled.create({"mu": 1}), **options)
    built_in = tiny.finished(optimiser=tiny.optimiser("fedprox", mu=2), **options)
    tiny.assert_close(own.server.weights, built_in.server.weights, atol=1e-6)


def test_stacked_masks_drop_half_and_keep_the_mean():
    client = tiny.run().server.client(0)
    first, second = (dropout_masks(client.rng, epoch, 200).float() for epoch in (0, 1))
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
        (2, 3, 1, SmallMapConv),
        (3, 3, 2, torch.nn.Conv2d),
    ],
)
def test_each_shortcut_is_its_convolution_through_many_steps(side, kernel, stride, kind):
    torch.manual_seed(0)
    stock = torch.nn.Sequential(torch.nn.Conv2d(3, 4, kernel, stride, kernel // 2, bias=False))
    fast, maps = deepcopy(stock.double()), torch.randn(9, 3, side, side, dtype=torch.float64)
    for shortcut in (trimmed, tiled):
        take_shortcut(shortcut, fast, maps)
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


@pytest.mark.parametrize(
    ("algorithm", "row", "expected"),
    [
        (bilinear.karatsuba(), [1, 2], [210, 21]),
        (bilinear.winograd(), [1, 2, 3, 4, 5, 6], [321, 432, 543, 654]),
        (bilinear.winograd().without_margin(1), [1, 2, 3, 4], [210, 321, 432, 43]),
        (bilinear.direct(), [1, 2], [210, 21]),
    ],
)
def test_each_bilinear_algorithm_by_hand(algorithm, row, expected):
    products = (algorithm.of_taps @ [1, 10, 100]) * (algorithm.of_pixels @ row)
    assert algorithm.sums @ products == pytest.approx(expected)


def assert_same_function(fast, stock, maps):
    def outputs_and_gradients(model):
        outputs = model(maps)
        return outputs, torch.autograd.grad(outputs.sin().sum(), [maps, *model.parameters()])

    torch.testing.assert_close(outputs_and_gradients(fast), outputs_and_gradients(stock))
    with torch.no_grad():
        torch.testing.assert_close(fast(maps), stock(maps))


@pytest.mark.parametrize("images", [1, 48])
@pytest.mark.parametrize("padding", [0, 1])
@pytest.mark.parametrize("stride", [1, 2])
def test_a_tiled_convolution_has_the_outputs_and_gradients_of_torchs(
    on_amd, images, padding, stride
):
    torch.manual_seed(0)
    stock, tiled_sides = torch.nn.Conv2d(32, 5, 3, stride, padding).double(), []
    for side in range(3 - 2 * padding, 21):
        maps = torch.randn(images, 32, side, side, dtype=torch.float64, requires_grad=True)
        if fast := tiled(stock, maps):
            tiled_sides.append(side)
            assert fast.suits(images) == (images > 1)
            assert_same_function(fast, stock, maps)
    expected = {(1, 0): [6, 10, 14], (1, 1): [2, 4, 8, 12, 16]}
    assert tiled_sides == expected.get((stride, padding), [])


def test_winograds_rounding_stays_near_that_of_float32(on_amd):
    torch.manual_seed(0)
    stock, maps = torch.nn.Conv2d(64, 64, 3, padding=1), torch.randn(16, 64, 8, 8)
    with matmul.fastest_library():
        found = tiled(stock, maps)(maps)
    exact = stock.double()(maps.double())
    assert (found - exact).norm() / exact.norm() < 5e-6


def tiled_layers(run):
    layers = run.backend.copies.model.named_modules()
    return [name for name, layer in layers if isinstance(layer, SmallMapConv)]


@pytest.mark.parametrize(("model", "count"), [("cnn", 2), ("resnet8", 2), ("resnet18", 10)])
def test_each_tiled_model_takes_the_general_paths_update(on_amd, model, count):
    options = {"model": model, "image_size": 32, "sizes": (48,), "prepared": tiny.data(48)}
    options |= {"batch_size": 48}
    fast, general = tiny.begun(**options), tiny.begun(fast_paths=False, **options)
    assert (len(tiled_layers(fast)), len(tiled_layers(general))) == (count, 0)
    first = general.server.weights
    found, expected = (tiny.finish(run).server.weights for run in (fast, general))
    error, update = (
        torch.cat([(weights[name] - expected[name]).flatten() for name in first]).norm()
        for weights in (found, first)
    )
    assert error < 1e-3 * update
    assert tiny.column(fast, "loss") == pytest.approx(tiny.column(general, "loss"), rel=1e-3)


def test_a_users_selector_leaves_the_training_on_the_same_kernels():
    class Own(Uniform):
        pass

    options = {"model": "resnet18", "image_size": 32, "sizes": (48,), "batch_size": 48}
    own, built_in = (tiny.finished(kind(), **options).server.weights for kind in (Own, Uniform))
    torch.testing.assert_close(own, built_in, atol=0, rtol=0)


OF_TWO_BY_TWO = ["layer3.0.conv2", "layer3.1.conv1", "layer3.1.conv2"]


def test_other_processors_get_karatsubas_method_alone(monkeypatch):
    pretend_vendor(monkeypatch, False)
    assert tiled_layers(tiny.run(model="resnet18", image_size=32)) == OF_TWO_BY_TWO
    assert not tiled_layers(tiny.run(model="cnn", image_size=32))


def test_with_avx_512_only_padded_maps_are_tiled(on_amd, monkeypatch):
    monkeypatch.setattr(shortcuts, "has_avx512", lambda: True)
    assert len(tiled_layers(tiny.run(model="resnet18", image_size=32))) == 10
    assert not tiled_layers(tiny.run(model="cnn", image_size=32))


@pytest.mark.parametrize("side", range(18, 34))
def test_the_cnn_drops_only_pixels_that_never_reach_its_output(side):
    torch.manual_seed(0)
    model, images = cnn((3, side, side), 4).double(), torch.randn(2, 3, side, side).double()
    torch.testing.assert_close(model(images), torch.nn.Sequential(*model)(images))


def test_the_fastest_library_rounds_no_factor_and_leaves_torchs_switch_as_it_was():
    torch.manual_seed(0)
    left, right = torch.randn(2, 4, 200, 200)
    before = torch.backends.mkldnn.matmul.fp32_precision
    with matmul.fastest_library():
        found = left @ right
    assert torch.backends.mkldnn.matmul.fp32_precision == before
    torch.testing.assert_close(found.double(), left.double() @ right.double(), atol=1e-4, rtol=0)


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
    run = tiny.run(model="resnet18", image_size=32, sizes=(8,), precision="bfloat16", lr=1e-4)
    client = run.server.client(0)
    images = client.view(0)[:]
    assert tiled_layers(run) == OF_TWO_BY_TWO
    exact = tiny.Naive(run, 0).load(run.server.weights).predict(images)
    torch.testing.assert_close(client.predict(images), exact, atol=0.05, rtol=0)
    client.train_epoch(0)
    assert all(
        each.dtype == torch.float32 and each.isfinite().all()
        for each in run.backend.copies.parameters
    )
    assert not torch.equal(client.model.fc.weight, run.server.weights["fc.weight"])
