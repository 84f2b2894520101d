import numpy as np
import pytest
import tiny
import torch
from PIL import Image
from torchvision.transforms import functional as transforms

from fedrepro.engine import images
from fedrepro.engine.training import Training
from fedrepro.errors import InputError

ROWS = torch.tensor([5, 0, 3, 3, 7, 1])
MEAN, STD = (0.1, 0.5, 0.3), (0.2, 0.4, 0.3)


def held(side=8, channels=3, **training):
    data = tiny.data(8, side=side, channels=channels)
    return images.Images(data.train_images, data, Training(**training), tiny.CPU)


def picture(source, row, side):
    image = Image.fromarray(source.pixels[row].permute(1, 2, 0).numpy())
    return image.resize((side, side), Image.Resampling.BILINEAR)


def assert_shows(tensor, image):
    expected = transforms.normalize(transforms.to_tensor(image), MEAN, STD)
    # Pillow rounds after each axis, so it can differ by one grey level.
    torch.testing.assert_close(tensor, expected, atol=1.01 / 255 / min(STD), rtol=0)


@pytest.mark.parametrize("side", [8, 12, 30])
def test_views_are_pillows_resize_crop_and_flip(side):
    source = held(side, image_size=8, crop_margin=4, flip=True, mean=MEAN, std=STD)
    view = source.view(ROWS, np.random.default_rng(0))
    assert set(view.draws[:, 2].tolist()) == {0, 1}
    for row, (top, left, mirror), found in zip(ROWS, view.draws.tolist(), view[:], strict=True):
        crop = transforms.crop(picture(source, row, 12), top, left, 8, 8)
        assert_shows(found, transforms.hflip(crop) if mirror else crop)
    for row, found in zip(ROWS, source.plain(ROWS), strict=True):
        assert_shows(found, picture(source, row, 8))


@pytest.mark.parametrize("flip", [False, True])
def test_every_offset_is_drawn(flip):
    source = held(image_size=8, crop_margin=2, flip=flip)
    draws = source.view(ROWS.repeat(100), np.random.default_rng(0)).draws
    expected = [[y, x, m] for y in range(3) for x in range(3) for m in range(1 + flip)]
    assert draws.unique(dim=0).tolist() == expected


@pytest.mark.parametrize("channels", [1, 3])
def test_resizing_once_equals_resizing_each_batch(monkeypatch, channels):
    def seen():
        source = held(channels=channels, image_size=10, crop_margin=3, flip=True)
        source.chunk_size = 4
        view = source.view(ROWS, np.random.default_rng(0))
        scored = images.EvaluationSet(source, ROWS.numpy(), np.zeros(8, int))
        chunks = [*view.chunks(), view[torch.tensor([4, 1])], *scored.chunks()]
        return torch.cat(chunks), (source.enlarged is not None, bool(scored.kept))

    once, kept = seen()
    monkeypatch.setattr(images, "KEPT_BYTES", 0)
    each_time, unkept = seen()
    assert (kept, unkept) == ((True, True), (False, False))
    assert torch.equal(once, each_time)
    assert torch.equal(once[[4, 1]], once[6:8])


def test_a_given_mean_of_zero_is_used_and_the_datas_own_is_the_default():
    source = held(image_size=8)
    torch.testing.assert_close(source.plain(ROWS), (source.pixels[ROWS] / 255 - 0.4) / 0.25)
    raw = held(image_size=8, mean=0, std=1)
    torch.testing.assert_close(raw.plain(ROWS), raw.pixels[ROWS] / 255)


def test_three_means_for_grey_images_are_refused():
    with pytest.raises(InputError, match="grey"):
        held(channels=1, mean=MEAN)
