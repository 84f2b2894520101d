import os
from itertools import product

import numpy as np
import pytest
import tiny
from PIL import Image

from fedrepro.data.image_files import reader
from fedrepro.data.image_files.pictures import read_picture
from fedrepro.data.image_files.rendering import PixelRendering
from fedrepro.data.partition import VALIDATION, PartitionSettings, make_partition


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
    names = ["2", "10", "test_tube", "train", "valid"]
    bench.images(*(f"scans/{name}/{i}.png" for name in names for i in (1, 2)))
    assert bench.prepare(images="scans").classes == names


def test_mixed_modes_sizes_and_names_are_read_correctly(bench):
    train = "mes données/train/café au lait"
    bench.image(f"{train}/1 grey.png", 50, "L", (9, 3))
    bench.image(f"{train}/2.png", (1, 2, 3, 255), "RGBA", (2, 7))
    palette = Image.new("P", (5, 5), 1)
    palette.putpalette([0, 0, 0, 200, 100, 50])
    palette.save(bench.root / train / "3.png", transparency=bytes([0, 255]))
    bench.image(f"{train}/4.JPG", (128, 128, 128), "RGB", (40, 30))
    bench.image(f"{train}/5.png", 0x8000, "I;16")
    bench.image("mes données/train/thé/1.png")
    bench.image("mes données/test/thé/1.png", 9)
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
    grey = PixelRendering(channels=1)
    plain, turned = ((tmp_path / name).read_bytes() for name in ("plain.png", "turned.png"))
    assert grey.render(read_picture(plain), 4)[0, 0, 0].tolist() == [0, 50, 150, 200]
    assert grey.render(read_picture(turned), 4)[0, 0, :, 0].tolist() == [0, 50, 150, 200]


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
        (["train/a/1", "train/b/1", "more/a/1"], "ignore: [more]"),
    ],
)
def test_folders_that_cannot_be_learnt_from_are_refused(bench, files, said):
    (bench.root / "scans").mkdir()
    bench.images(*(f"scans/{file}.png" for file in files))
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
    calls = tiny.spy(monkeypatch, reader, "inspect_file")
    changed = bench.image("scans/a/0.png", 99, size=(30, 30))
    bench.identify(images=scans)
    assert [given for given, _ in calls] == [(changed.read_bytes(),)]


def test_a_subset_is_taken_before_decoding(bench, scans, monkeypatch):
    calls = tiny.spy(monkeypatch, reader, "read_picture")
    bench.prepare(images=scans, max_train=3, max_test=2)
    assert len(calls) == 5


def patients(bench, count, layout="scans/{label}/{label}{patient}/{i}.png"):
    """Shade // 4 is the patient."""
    cases = product("ab", range(count), range(4))
    bench.images(*(layout.format(label=label, patient=p, i=i) for label, p, i in cases))


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/{label}{patient}",
        "{label}/images/{label}{patient}/left",
        "{label}/{i}0X/{label}{patient}",
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_split_keeps_subfolders_whole(bench, layout, seed):
    patients(bench, 10, f"scans/{layout}/{{i}}.png")
    told = {"subfolders": "groups"} if "0X" in layout else {}  # or those may be the classes
    data = bench.prepare(images="scans", split_seed=seed, **told)
    train, _, test = ({shade // 4 for shade in side} for side in bench.shades(data))
    assert (len(train), len(test), train & test) == (16, 4, set())
    assert np.bincount(data.groups).tolist() == [4] * 16


def test_a_patient_in_two_classes_is_one_group(bench):
    patients(bench, 10, "scans/{label}/{patient}/{i}.png")
    train, _, test = bench.shades(bench.prepare(images="scans", subfolders="groups"))
    assert not {shade // 4 % 10 for shade in train} & {shade // 4 % 10 for shade in test}


def test_one_subfolder_is_no_group_and_too_few_are_asked_about(bench):
    patients(bench, 5, "one/{label}/images/{patient}{i}.png")
    assert bench.sizes(images="one") == (32, 8)
    patients(bench, 2)
    assert [bench.sizes(images="scans", **each) for each in bench.answers(images="scans")] == [
        (12, 4),
        (8, 8),
    ]


@pytest.mark.parametrize("seed", range(5))
def test_copies_of_a_picture_are_never_on_both_sides(bench, scans, seed):
    for i in range(10):
        bench.image(f"scans/a/copy of {i}.bmp", (i, i, i), "RGB")
    train, _, test = bench.shades(bench.prepare(images=scans, split_seed=seed))
    assert (len(train), len(test), set(train) & set(test)) == (20, 5, set())


def test_with_a_given_split_the_training_copy_is_left_out_and_counted(bench):
    bench.images("scans/train/a/1.png", "scans/train/b/1.png", "scans/test/a/1.png")
    bench.image("scans/train/a/2.png", 2)
    assert bench.shades(bench.prepare(images="scans")) == [[0, 1], [], [2]]
    assert bench.summary(images="scans").passed_over == {"copies of a test or validation image": 1}


@pytest.mark.parametrize("target", [".", "..", "../..", "../b", "0.png"])
def test_a_link_makes_no_file_count_twice(bench, scans, target):
    clean = bench.identify(images=scans)
    (scans / "a" / ("link.png" if "png" in target else "link")).symlink_to(target)
    assert bench.identify(images=scans) == clean
    assert list(bench.summary(images=scans).passed_over.values()) == [1]


@pytest.mark.parametrize(
    "layout",
    [
        "{side}ing_set/{label}",
        "seg_{side}/{label}",
        "seg_{side}/seg_{side}/{label}",
        "{label}/{side}",
        "{side}Data/{label}",
        "{side}dir/{label}",
    ],
)
def test_a_split_is_known_by_its_folders_however_they_are_named(bench, layout):
    folders = (layout.format(side=s, label=c) for s in ("train", "test") for c in ("cats", "dogs"))
    bench.images(*(f"scans/{folder}/1.png" for folder in folders))
    data = bench.prepare(images="scans")
    assert (data.classes, bench.shades(data)) == (["cats", "dogs"], [[0, 1], [], [2, 3]])


def test_val_is_the_validation_split_and_reaches_no_client(bench):
    bench.images(*(f"scans/{s}/{c}/1.png" for s in ("train", "val", "test") for c in "ab"))
    data = bench.prepare(images="scans")
    assert bench.shades(data) == [[0, 1], [2, 3], [4, 5]]
    owners = make_partition(data, PartitionSettings(clients=1), seed=1).owners
    assert owners.tolist() == [0, 0, VALIDATION, VALIDATION]


def test_a_folder_that_may_hold_unlabelled_images_is_asked_about(bench, scans):
    bench.image("scans/Unlabeled/1.png", 99)
    unlabelled, _ = bench.answers(images=scans)
    assert bench.classes_by_shade(bench.prepare(images=scans, **unlabelled))[99] is None


@pytest.mark.parametrize(
    "mask", ["a/1_mask.png", "a/1_mask_2.png", "a/masks/1.png", "a/mask_1.png", "a/1_masks.png"]
)
def test_masks_are_asked_about(bench, scans, mask):
    clean = bench.identify(images=scans)
    bench.image(f"scans/{mask}", 99)
    masks, images = bench.answers(images=scans)
    assert bench.identify(images=scans, **masks) == clean
    assert sum(bench.sizes(images=scans, **images)) == 16


def test_a_folder_that_cannot_be_listed_is_named(bench, scans, monkeypatch):
    def scandir(path, real=os.scandir):  # root may list any folder
        if str(path).endswith("locked"):
            raise PermissionError(13, "Permission denied")
        return real(path)

    (scans / "a/locked").mkdir()
    monkeypatch.setattr(os, "scandir", scandir)
    assert "a/locked/: Permission denied" in bench.refusal(images=scans)
    assert bench.sizes(images=scans, ignore="locked") == (12, 3)


def test_the_summary_accounts_for_every_file(bench, scans):
    bench.image("scans/b/old/1.png", 99)
    for name in ("notes.txt", "a/.DS_Store", "a/Thumbs.db"):
        (scans / name).write_text("junk")
    assert bench.summary(images=scans, ignore="old", max_test=2).in_words() == {
        "Images": "12 for training, 2 for test",
        "Classes": "a (9), b (5)",
        "Split": "drawn with seed 0, image by image",
        "Passed over": "files that are not images: 2; hidden files and folders: 1; images beyond "
        "`max_train` or `max_test`: 1; images that `ignore` names: 1",
    }


@pytest.mark.parametrize(
    ("layout", "said"),
    [
        ("{side}/{label}/{label}{i}", "on several sides"),
        ("{label}/images/{side}", "a split?"),
        ("site{i}/{side}/{label}", "folders: site/class"),
    ],
)
def test_subfolders_that_undo_a_split_are_asked_about(bench, layout, said):
    cases = product(("train", "val", "test"), "ab", range(2))
    folders = (layout.format(side=side, label=label, i=i) for side, label, i in cases)
    bench.images(*(f"scans/{folder}/{number}.png" for number, folder in enumerate(folders)))
    assert said in bench.refusal(images="scans")


@pytest.mark.parametrize(
    ("folders", "classes"),
    [
        (["train/images", "bus/images"], ["bus", "train"]),
        (["train_val/a", "train_val/b", "test/a"], ["a", "b"]),
        (["with_mask", "without_mask"], ["with_mask", "without_mask"]),
    ],
)
def test_ordinary_folders_need_no_setting(bench, folders, classes):
    bench.images(*(f"scans/{folder}/{i}.png" for folder in folders for i in range(2)))
    assert bench.prepare(images="scans").classes == classes


def test_a_folder_of_any_name_can_be_the_test_set(bench):
    sides = ("training", "validation", "evaluation")
    bench.images(*(f"scans/{side}/{label}/1.png" for side in sides for label in ("bread", "egg")))
    _, as_test = bench.answers(images="scans")
    assert bench.shades(bench.prepare(images="scans", **as_test)) == [[0, 1], [2, 3], [4, 5]]
