import os

import numpy as np
import pytest
from PIL import Image

from fedrepro.data import decoding


@pytest.fixture
def scans(bench):
    """Ten images of class a and five of class b. Each one's shade is its number."""
    for i in range(15):
        bench.image(f"scans/{'a' if i < 10 else 'b'}/{i}.png", i)
    return bench.root / "scans"


def test_a_fifth_of_each_class_is_held_out(bench, scans):
    data = bench.prepare(images=scans, sides=(6, 5))
    assert (data.train_images.shape, data.test_images.shape) == ((12, 1, 6, 6), (3, 1, 5, 5))
    assert bench.sizes(images=scans) == (12, 3)
    assert data.test_labels.tolist() == [0, 0, 1]
    assert bench.classes_by_shade(data) == {i: "a" if i < 10 else "b" for i in range(15)}
    assert data.mean == pytest.approx([data.train_images.mean() / 255])
    assert bench.prepare(images=scans, sides=(6, 5), split_seed=1).checksum != data.checksum
    assert len(bench.prepare(images=scans, test_share=0.4).test_labels) == 6


def test_train_and_test_share_one_class_map_and_hidden_entries_are_skipped(bench):
    for shade, folder in enumerate(["train/a", "train/b", "train/c", "Test/a", "Test/c"]):
        bench.image(f"scans/{folder}/x.png", shade)
    bench.image("scans/train/.ipynb_checkpoints/x.png", 9)
    for junk in ("train/.DS_Store", "train/a/._x.png", "train/a/Thumbs.db", "notes.txt"):
        (bench.root / "scans" / junk).write_text("junk")
    data = bench.prepare(images="scans")
    assert data.classes == ["a", "b", "c"]
    assert (data.train_labels.tolist(), data.test_labels.tolist()) == ([0, 1, 2], [0, 2])


def test_a_class_may_be_called_train_and_numbers_sort_as_numbers(bench):
    for name in ("train", "10", "2"):
        bench.image(f"scans/{name}/1.png")
        bench.image(f"scans/{name}/2.png")
    assert bench.prepare(images="scans").classes == ["2", "10", "train"]


def test_mixed_modes_sizes_and_names_are_read_correctly(bench):
    train = "mes données/train/café au lait"
    bench.image(f"{train}/1 grey.png", 50, "L", (9, 3))
    bench.image(f"{train}/2.png", (1, 2, 3, 128), "RGBA", (2, 7))
    palette = Image.new("P", (5, 5), 1)
    palette.putpalette([0, 0, 0, 200, 100, 50])
    palette.save(bench.root / train / "3.png", transparency=bytes([0, 128]))
    bench.image(f"{train}/4.JPG", (128, 128, 128), "RGB", (40, 30))
    bench.image(f"{train}/5.png", 0x8000, "I;16")
    bench.image("mes données/train/thé/1.png")
    bench.image("mes données/test/thé/1.png")
    data = bench.prepare(images="mes données")
    assert data.classes == ["café au lait", "thé"]
    expected = [[50] * 3, [1, 2, 3], [200, 100, 50], [128] * 3, [128] * 3, [0] * 3]
    assert data.train_images[:, :, 2, 1].tolist() == expected


def test_resizing_is_bilinear_and_upright(tmp_path):
    image = Image.fromarray(np.array([[0, 200], [0, 200]], np.uint8))
    image.save(tmp_path / "plain.png")
    exif = Image.Exif()
    exif[274] = 6  # to be shown a quarter turn clockwise
    image.save(tmp_path / "turned.png", exif=exif)
    plain, turned = ((tmp_path / name).read_bytes() for name in ("plain.png", "turned.png"))
    assert decoding.decode(plain, 1, 4)[0, 0, 0].tolist() == [0, 50, 150, 200]
    assert decoding.decode(turned, 1, 4)[0, 0, :, 0].tolist() == [0, 50, 150, 200]


def test_every_problem_is_named_at_once(bench, scans):
    noise = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    Image.fromarray(noise).save(scans / "a/half.jpg")
    os.truncate(scans / "a/half.jpg", 2000)
    (scans / "b/empty.jpg").touch()
    (scans / "b/gone.png").symlink_to("nowhere")
    bench.image("scans/b/float.tif", 0.5, "F")
    bench.image("scans/loose.png")
    (scans / "hollow").mkdir()
    message = bench.refusal(images=scans)
    for name in ("a/half.jpg", "b/empty.jpg", "gone.png", "float.tif", "loose.png", "hollow"):
        assert name in message


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ([], "two classes"),
        (["a/1", "a/2"], "two classes"),
        (["a/1", "b/1"], "no test set"),
        (["train/a/1", "train/b/1", "test/c/1"], "no training image"),
        (["train/a/1", "train/b/1", "val/a/1"], "beside train/"),
    ],
)
def test_folders_that_cannot_be_learnt_from_are_refused(bench, files, said):
    (bench.root / "scans").mkdir()
    for file in files:
        bench.image(f"scans/{file}.png")
    assert said in bench.refusal(images="scans")


def test_identity_follows_content_and_not_place_or_time(bench, scans):
    before = bench.identify(images=scans)
    moved = scans.rename(bench.root / "elsewhere")
    os.utime(moved / "a/0.png", (1, 1))
    assert bench.identify(images=moved) == before
    bench.image("elsewhere/a/0.png", 99)
    assert bench.identify(images=moved) != before


def test_only_changed_files_are_read_again(bench, scans, monkeypatch):
    bench.identify(images=scans)
    read = []
    monkeypatch.setattr(decoding, "check", read.append)
    changed = bench.image("scans/a/0.png", 99, size=(30, 30))
    bench.identify(images=scans)
    assert read == [changed.read_bytes()]


def test_a_subset_is_taken_before_decoding(bench, scans, monkeypatch):
    calls, decode = [], decoding.decode
    monkeypatch.setattr(decoding, "decode", lambda *given: calls.append(1) or decode(*given))
    bench.prepare(images=scans, max_train=3, max_test=2)
    assert len(calls) == 5
