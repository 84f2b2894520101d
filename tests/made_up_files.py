"""Noise, in the files and formats in which each data set and the ViT's weights are published."""

import gzip
import hashlib
import io
import zipfile
from dataclasses import replace

import numpy as np
import scipy.io
from PIL import Image

from fedrepro.data.archives import members
from fedrepro.data.download.official import OFFICIAL

DIAGNOSES = ("MEL", "NV", "BCC", "AKIEC", "BKL", "DF", "VASC")
VIT = "vit_tiny_patch16_224.augreg_in21k_ft_in1k"
TRAIN, TEST, PHOTOGRAPHS = 1000, 100, 70


def noise(rng, *shape):
    return rng.integers(256, size=shape, dtype=np.uint8)


def labels(count, classes):
    return (np.arange(count) % classes).astype(np.uint8)


def write_fashion_mnist(folder, rng):
    for side, count in (("train", TRAIN), ("t10k", TEST)):
        arrays = {"images-idx3": noise(rng, count, 28, 28), "labels-idx1": labels(count, 10)}
        for name, array in arrays.items():
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            (folder / f"{side}-{name}-ubyte.gz").write_bytes(
                gzip.compress(header + array.tobytes())
            )


def write_cifar10(folder, rng):
    counts = {f"data_batch_{number}": TRAIN // 5 for number in range(1, 6)} | {"test_batch": TEST}
    for name, count in counts.items():
        np.column_stack([labels(count, 10), noise(rng, count, 3072)]).tofile(folder / f"{name}.bin")


def write_cifar100(folder, rng):
    for side, count in (("train", TRAIN), ("test", TEST)):
        fine = labels(count, 100)
        np.column_stack([fine // 5, fine, noise(rng, count, 3072)]).tofile(folder / f"{side}.bin")


def write_svhn(folder, rng):
    for side, count in (("train", TRAIN), ("test", TEST)):
        arrays = {"X": noise(rng, 32, 32, 3, count), "y": labels(count, 10)[:, None] + 1}
        scipy.io.savemat(folder / f"{side}_32x32.mat", arrays)


def write_isic2018(folder, rng):
    stem = "ISIC2018_Task3_Training"
    truth, lesions = [",".join(["image", *DIAGNOSES])], ["image,lesion_id,diagnosis_confirm_type"]
    with zipfile.ZipFile(folder / f"{stem}_Input.zip", "w") as archive:
        for number, label in enumerate(labels(PHOTOGRAPHS, len(DIAGNOSES))):
            name, jpeg = f"ISIC_{number:07}", io.BytesIO()
            Image.fromarray(noise(rng, 9, 12, 3)).resize((600, 450)).save(jpeg, "JPEG")
            archive.writestr(f"{stem}_Input/{name}.jpg", jpeg.getvalue())
            truth.append(",".join([name, *map(str, np.eye(len(DIAGNOSES))[label])]))
            lesions.append(f"{name},HAM_{number:07},histopathology")
    with zipfile.ZipFile(folder / f"{stem}_GroundTruth.zip", "w") as archive:
        archive.writestr(f"{stem}_GroundTruth/{stem}_GroundTruth.csv", "\r\n".join(truth))
    (folder / f"{stem}_LesionGroupings.csv").write_text("\n".join(lesions))


def write_vit(folder):
    import timm  # it takes seconds to import
    from safetensors.torch import save_file

    save_file(timm.create_model(VIT).state_dict(), folder / f"{VIT}.safetensors")


WRITERS = {
    "fashion-mnist": write_fashion_mnist,
    "cifar10": write_cifar10,
    "cifar100": write_cifar100,
    "svhn": write_svhn,
    "isic2018": write_isic2018,
}


def with_its_sums(download, folder):
    def content(name):
        if (folder / name).exists():
            return (folder / name).read_bytes()
        return next(file.read() for _, file in members(folder / download.name))

    sums = {name: hashlib.sha256(content(name)).hexdigest() for name in download.members}
    return replace(download, members={name: f"sha256:{each}" for name, each in sums.items()})


def described(official, folder):
    """Return the facts by which these files pass for the official ones. They have no mirror."""
    downloads = tuple(with_its_sums(each, folder) for each in official.downloads)
    official = replace(official, downloads=downloads, mirrors=(), installed=None)
    if not official.photographs:
        return replace(official, train=TRAIN, test=TEST)
    size = (folder / official.photographs.name).stat().st_size
    photographs = replace(official.photographs, zip_bytes=size, numbers=range(PHOTOGRAPHS))
    return replace(official, train=PHOTOGRAPHS, photographs=photographs)


def write_all(data_dir):
    """Fill a `data_dir`, and return what must take the place of OFFICIAL's entries."""
    for name, write in WRITERS.items():
        (data_dir / name).mkdir(parents=True)
        write(data_dir / name, np.random.default_rng(0))
    write_vit(data_dir)
    return {name: described(OFFICIAL[name], data_dir / name) for name in WRITERS}
