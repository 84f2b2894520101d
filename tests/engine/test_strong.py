"""The strong view, against worked values and Pillow."""

import numpy as np
import pytest
import tiny
import torch
from PIL import Image, ImageEnhance, ImageOps

from fedrepro.engine import images, strong

NAMED = strong.FIXED | strong.GRADED | strong.SIGNED
PIXELS = torch.from_numpy(np.random.default_rng(0).integers(20, 230, (6, 3, 32, 32), np.uint8))


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("solarise", [0, 100, 127, 55, 0]),
        ("posterise", [0, 100, 128, 200, 252]),
        ("brightness", [0, 50, 64, 100, 127]),
        ("colour", [0, 100, 128, 200, 255]),
    ],
)
def test_worked_values_at_level_five(name, expected):
    grey = torch.tensor([0, 100, 128, 200, 255], dtype=torch.uint8).view(1, 1, 1, 5)
    assert NAMED[name](grey, 5).flatten().tolist() == expected


def affine(*matrix):
    return lambda image: image.transform(image.size, Image.Transform.AFFINE, matrix)


PILLOW_AT_SEVEN = {
    "autocontrast": ImageOps.autocontrast,
    "equalise": ImageOps.equalize,
    "colour": lambda image: ImageEnhance.Color(image).enhance(0.68),
    "contrast": lambda image: ImageEnhance.Contrast(image).enhance(0.68),
    "sharpness": lambda image: ImageEnhance.Sharpness(image).enhance(0.68),
    "rotate": lambda image: image.rotate(21),
    "shear x": affine(1, 0.21, 0, 0, 1, 0),
    "shear y": affine(1, 0, 0, 0.21, 1, 0),
    "translate x": affine(1, 0, -6, 0, 1, 0),
    "translate y": affine(1, 0, 0, 0, 1, -6),
}


@pytest.mark.parametrize("name", PILLOW_AT_SEVEN)
def test_an_operation_is_pillows(name):
    theirs = PILLOW_AT_SEVEN[name](Image.fromarray(PIXELS[0].permute(1, 2, 0).numpy()))
    ours = NAMED[name](PIXELS, 7)[0].permute(1, 2, 0).int()
    assert np.abs(ours.numpy() - np.asarray(theirs)).max() <= 1


def test_cutout_starts_inside_and_is_clipped_at_the_far_edge():
    black = torch.zeros(2, 1, 32, 32, dtype=torch.uint8)
    first, second = strong.cut_out(black, torch.tensor([[20, 3], [31, 31]]))[:, 0]
    assert (first[:17, 12:29] == 127).all()
    assert (first.count_nonzero(), second.count_nonzero()) == (17 * 17, 81)


def test_half_of_the_operations_are_applied_with_even_chances():
    draws = strong.draw(50_000, 32, np.random.default_rng(0))
    shares = np.bincount(draws[:, [0, 2]].ravel()) / 100_000
    assert shares == pytest.approx([1 / 2 + 1 / 28, *[1 / 28] * 13], abs=0.004)
    assert set(draws[draws[:, 0] == 13, 1]) == {*range(-9, 10)} - {0}
    assert set(draws[draws[:, 0] == 3, 1]) == {*range(1, 10)}


@pytest.mark.parametrize("channels", [1, 3])
def test_an_images_view_is_the_same_alone_and_in_a_group(channels):
    pixels = PIXELS[:, :channels].repeat(40, 1, 1, 1)
    draws = strong.draw(len(pixels), 32, np.random.default_rng(0))
    together = strong.distorted(pixels, draws)
    alone = [strong.distorted(pixels[[i]], draws[[i]]) for i in range(len(pixels))]
    assert torch.equal(together, torch.cat(alone))
    assert len(together[::6].unique(dim=0)) > 35  # copies of one image


def test_a_view_is_drawn_from_the_turns_own_stream_whether_or_not_it_is_kept(monkeypatch):
    run, batch = tiny.begun(tiny.component("sage"), **tiny.SEMI), torch.tensor([5, 2, 7])
    before = torch.get_rng_state()
    kept, later = (tiny.turn(run, 1).strong_view(epoch)[batch] for epoch in (0, 1))
    monkeypatch.setattr(images, "KEPT_BYTES", 0)
    assert torch.equal(tiny.turn(run, 1).strong_view(0)[batch], kept)
    assert not torch.equal(kept, later)
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.parametrize("flip", [False, True])
def test_it_mirrors_only_if_asked(flip):
    data = tiny.data(200)
    data.train_images[:] = 0
    data.train_images[..., :4] = 120  # which no level solarises
    run = tiny.begun(prepared=data, sizes=(200,), flip=flip)
    view = tiny.turn(run, 0).strong_view(0)
    pixels = view.pixels(slice(None))[view.distortions[:, [0, 2]].max(1) < 8]
    assert (pixels[..., 4:] == 120).any() == flip


def test_a_reflected_margin_is_numpys():
    run = tiny.begun(crop_margin=4, margin_by="reflection")
    view = tiny.turn(run, 0).view(0)
    padded = np.pad(run.data.train_images, [(0, 0), (0, 0), (2, 2), (2, 2)], "reflect")
    for row, (top, left, _) in enumerate(view.draws.tolist()):
        np.testing.assert_equal(
            view.pixels(slice(None))[row].numpy(), padded[row, :, top : top + 8, left : left + 8]
        )
