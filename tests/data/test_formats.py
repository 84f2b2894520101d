"""Unofficial files in each official format, written here from the formats' descriptions."""

import gzip
import os
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import pytest
from scipy.io import savemat

ISIC_PART = Path(__file__).parents[3] / "shared/data/isic2018-part"
PREFIX = "ISIC2018_Task3_Training_"


@pytest.fixture
def folder(bench):
    (bench.root / "files").mkdir()
    return bench.root / "files"


def write_svhn(folder, labels):
    images = np.zeros((32, 32, 3, 3), np.uint8)
    images[5, 7, 2, 1] = 200  # row, column, channel, image
    for side in ("train", "test"):
        savemat(folder / f"{side}_32x32.mat", {"X": images, "y": np.array(labels)[:, None]})


def test_svhn_label_ten_is_the_digit_zero(bench, folder):
    write_svhn(folder, [10, 1, 9])
    data = bench.prepare(format="svhn", path=folder)
    assert [data.classes[label] for label in data.train_labels] == ["0", "1", "9"]
    assert np.argwhere(data.test_images).tolist() == [[1, 2, 5, 7]]
    assert data.std[:2] == [1, 1]  # constant channels must not be divided by 0


def test_labels_that_do_not_fit_are_refused(bench, folder):
    write_svhn(folder, [1, 2])
    assert "have 2 labels" in bench.refusal(format="svhn", path=folder)
    (folder / "batches.meta.txt").write_text("cat\ndog\n")
    for name in ("data_batch_1.bin", "test_batch.bin"):
        (folder / name).write_bytes(cifar_record(1) + cifar_record(2))
    assert "[2] belong to no class" in bench.refusal(format="cifar10", path=folder)


@pytest.mark.parametrize("content", [b"", b"<html>Not found</html>" * 20])
def test_a_file_that_is_not_matlab_is_named(bench, folder, content):
    write_svhn(folder, [1, 2, 3])
    (folder / "test_32x32.mat").write_bytes(content)
    assert "test_32x32.mat is not a MATLAB" in bench.refusal(format="svhn", path=folder)


def test_all_missing_files_are_named(bench, folder):
    assert "lacks train.bin, test.bin" in bench.refusal(format="cifar100", path=folder)
    assert "dataset.path" in bench.refusal(format="cifar100", path="nowhere")


def cifar_record(*labels):
    return bytes(labels) + bytes([10]) * 1024 + bytes([20]) * 1024 + bytes(range(32)) * 32


def test_cifar100_takes_the_fine_label_and_colour_planes(bench, folder):
    for name in ("train.bin", "test.bin"):
        (folder / name).write_bytes(cifar_record(4, 0) + cifar_record(13, 99))
    data = bench.prepare(format="cifar100", path=folder)
    assert [data.classes[label] for label in data.train_labels] == ["0", "99"]
    assert data.train_images[1, :, 3, 7].tolist() == [10, 20, 7]


def test_unofficial_files_are_keyed_by_content_alone(bench, folder):
    for name, label in [("data_batch_1", 3), ("data_batch_2", 5), ("test_batch", 3)]:
        (folder / f"{name}.bin").write_bytes(cifar_record(label))
    before = bench.identify(format="cifar10", path=folder)
    moved = folder.rename(bench.root / "moved")
    os.utime(moved / "test_batch.bin", (1, 1))
    assert bench.identify(format="cifar10", path=moved) == before
    assert bench.sizes(format="cifar10", path=moved) == (2, 1)
    (moved / "test_batch.bin").write_bytes(cifar_record(5))
    assert bench.identify(format="cifar10", path=moved) != before
    (moved / "test_batch.bin").write_bytes(cifar_record(5)[:-1])
    assert "test_batch.bin must hold whole" in bench.refusal(format="cifar10", path=moved)


def test_idx_files_may_be_gzipped_or_not(bench, folder):
    images = struct.pack(">4I", 2051, 2, 2, 3) + bytes(range(12))
    labels = struct.pack(">2I", 2049, 2) + bytes([7, 1])
    (folder / "train-images-idx3-ubyte").write_bytes(images)
    (folder / "t10k-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
    for side in ("train", "t10k"):
        (folder / f"{side}-labels-idx1-ubyte").write_bytes(labels)
    data = bench.prepare(format="fashion-mnist", path=folder)
    assert data.test_images[1].tolist() == [[[6, 7, 8], [9, 10, 11]]]
    assert (data.classes, data.train_labels.tolist()) == (["1", "7"], [1, 0])
    (folder / "train-images-idx3-ubyte").write_bytes(images[:-1])
    assert "not a whole IDX" in bench.refusal(format="fashion-mnist", path=folder)


@pytest.mark.parametrize("classes", [10, 47])
def test_mnist_and_its_kin_have_numbered_classes_that_are_counted(bench, folder, classes):
    images = struct.pack(">4I", 2051, classes, 1, 1) + bytes(range(classes))
    labels = struct.pack(">2I", 2049, classes) + bytes(range(classes))
    for side in ("train", "t10k"):
        (folder / f"{side}-images-idx3-ubyte").write_bytes(images)
        (folder / f"{side}-labels-idx1-ubyte").write_bytes(labels)
    assert bench.summary(format="fashion-mnist", path=folder).class_count == classes
    data = bench.prepare(format="fashion-mnist", path=folder)
    assert bench.classes_by_shade(data) == {digit: str(digit) for digit in range(classes)}


def test_isic_reads_the_same_zipped_and_unzipped(bench, folder):
    for i in range(8):
        bench.image(f"files/{PREFIX}Input/ISIC_{i}.jpg", (30 * i, 0, 0), "RGB")
    rows = [f"ISIC_{i},{i // 4}.0,{1 - i // 4}.0" for i in range(8)] + ["ISIC_99,1.0,0.0"]
    (folder / f"{PREFIX}GroundTruth.csv").write_text("\r\n".join(["image,MEL,NV", *rows]))
    lesions = ["image,lesion_id", *(f"ISIC_{i},L{i // 2}" for i in range(8))]
    (folder / f"{PREFIX}LesionGroupings.csv").write_text("\n".join(lesions))
    isic = {"format": "isic2018", "path": folder}
    loose = bench.prepare(sides=(6, 4), **isic)
    assert (loose.train_images.shape, loose.test_images.shape) == ((4, 3, 6, 6), (4, 3, 4, 4))
    assert [loose.classes[label] for label in loose.train_labels] == ["NV", "NV", "MEL", "MEL"]
    assert loose.groups.tolist() == [0, 0, 1, 1]

    shutil.make_archive(folder / f"{PREFIX}Input", "zip", folder, f"{PREFIX}Input")
    shutil.rmtree(folder / f"{PREFIX}Input")
    with zipfile.ZipFile(folder / f"{PREFIX}GroundTruth.zip", "w") as archive:
        archive.write(folder / f"{PREFIX}GroundTruth.csv", f"any/{PREFIX}GroundTruth.csv")
    (folder / f"{PREFIX}GroundTruth.csv").unlink()
    assert bench.prepare(sides=(6, 4), **isic).checksum == loose.checksum


@pytest.mark.skipif(not ISIC_PART.is_dir(), reason="needs a part of the real ISIC 2018")
def test_real_isic_is_the_same_through_its_own_tables_and_through_ham10000s(bench):
    folder = bench.root / "isic"
    folder.mkdir()
    shutil.unpack_archive(ISIC_PART / "images-200x150.tar.xz", folder / f"{PREFIX}Input")
    for table in ISIC_PART.glob(f"{PREFIX}*"):
        shutil.copyfile(table, folder / table.name)
    columns = {"file": "image_id", "label": "dx", "group": "lesion_id"}
    own = {"images": folder, "table": ISIC_PART / "HAM10000_metadata.csv", "columns": columns}
    assert "`missing_images: skip` (8,022)" in bench.refusal(**own)

    as_own = bench.prepare(**own, missing_images="skip", max_train=200)
    as_isic = bench.prepare(format="isic2018", path=folder, max_train=200)
    assert [name.lower() for name in as_isic.classes] == as_own.classes
    assert np.array_equal(as_own.test_labels, as_isic.test_labels)
    assert np.array_equal(as_own.train_images, as_isic.train_images)
    assert as_own.mean == pytest.approx([0.7630, 0.5456, 0.5700], abs=0.02)

    bare = {"images": folder, "table": own["table"]}
    answers = bench.answers(**bare)
    assert {"columns": {"label": "dx"}} in answers
    assert answers[-2:] == [{"columns": {"group": "lesion_id"}}, {"columns": {"group": None}}]
    assert "`missing_images: skip`" in bench.refusal(**bare)
    answered = {"columns": {"label": "dx", "group": "lesion_id"}, "missing_images": "skip"}
    assert bench.identify(**bare, **answered) == bench.identify(**own, missing_images="skip")

    diagnoses = folder / "diagnoses.csv"
    with zipfile.ZipFile(folder / f"{PREFIX}GroundTruth.zip") as archive:
        [name] = (name for name in archive.namelist() if name.endswith(".csv"))
        diagnoses.write_bytes(archive.read(name))
    tables = [diagnoses, folder / f"{PREFIX}LesionGroupings.csv"]
    joined = {"images": folder, "table": tables, "missing_images": "skip"}
    *_, one_hot, lesions, _ = bench.answers(**joined)
    columns = one_hot["columns"] | lesions["columns"]
    assert bench.prepare(**joined, columns=columns, max_train=200).checksum == as_isic.checksum


def test_isic_by_image_tells_how_many_test_images_show_a_lesion_from_training(bench, folder):
    bench.images(*(f"files/{PREFIX}Input/ISIC_{i}.png" for i in range(20)))
    rows = [f"ISIC_{i},{i // 10},{1 - i // 10}" for i in range(20)]
    (folder / f"{PREFIX}GroundTruth.csv").write_text("\n".join(["image,MEL,NV", *rows]))
    assert "split_by: image" in bench.refusal(format="isic2018", path=folder)
    lesions = (f"ISIC_{i},L{min(i, 10)}" for i in range(20))  # all melanomas are one lesion
    (folder / f"{PREFIX}LesionGroupings.csv").write_text("\n".join(["image,lesion_id", *lesions]))
    assert bench.prepare(format="isic2018", path=folder, split_by="image").shared_lesions == 0.5
