"""Finding and downloading, with tiny stand-ins for the official files and mirrors on loopback."""

import gzip
import hashlib
import io
import pickle
import resource
import tarfile
import threading
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image

from fedrepro.data import catalog
from fedrepro.data.download.official import OFFICIAL, Download, Official, Photographs
from fedrepro.errors import InputError

ARCHIVE = "cifar-10-binary.tar.gz"
MEMBERS = {"data_batch_1.bin": bytes([3]) * 3072 + b"\0", "test_batch.bin": bytes([5]) * 3073}


def pins(members):
    return {name: f"sha256:{hashlib.sha256(data).hexdigest()}" for name, data in members.items()}


def tarred(members, folder="cifar-10-batches-bin"):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, data in members.items():
            entry = tarfile.TarInfo(f"{folder}/{name}")
            entry.size = len(data)
            tar.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()


def put(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        (folder / name).write_bytes(data)


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


GOOD = tarred(MEMBERS)
FAILURES = {
    "503": (503, b"busy"),
    "html": (200, b"<html>Sign in</html>"),
    "half an archive": (200, GOOD[: len(GOOD) // 2]),
    "connection dropped": (200, b"", len(GOOD)),
    "other content": (200, tarred(MEMBERS | {"data_batch_1.bin": bytes(3073)})),
    "no members": (200, tarred({"readme.html": b""})),
}


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body, *promised = self.server.answers.pop(0) if self.server.answers else (404, b"")
        self.server.ranges.append(self.headers["Range"])
        self.send_response(status)
        self.send_header("Content-Length", str(promised[0] if promised else len(body)))
        if status != 200 and self.server.retry_after:
            self.send_header("Retry-After", self.server.retry_after)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def server(monkeypatch):
    """Stands in for every mirror, and gives the answers that a test queues, in turn."""
    with HTTPServer(("127.0.0.1", 0), Mirror) as server:
        server.answers, server.asked, server.ranges = [], [], []
        server.retry_after = None
        mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{name}/" for name in "ab")
        for name, official in OFFICIAL.items():
            monkeypatch.setitem(OFFICIAL, name, replace(official, mirrors=mirrors, installed=None))
        OFFICIAL["cifar10"] = replace(
            OFFICIAL["cifar10"], downloads=(Download(ARCHIVE, pins(MEMBERS)),)
        )
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("fedrepro.data.download.transfer.RETRIES", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
def fetch(bench):
    root = bench.root
    return lambda name: catalog.fetch(bench.spec(name=name), root / "data", root / "downloads")


def test_a_download_is_read_and_not_repeated(bench, server):
    server.answers = [(200, GOOD)]
    for _ in range(2):
        assert bench.prepare(name="cifar10").train_labels.tolist() == [3]
    assert server.asked == [f"/a/{ARCHIVE}"]


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_a_failing_mirror_is_passed_over(fetch, server, failure):
    server.answers = [failure, (200, GOOD)]
    assert files_in(fetch("cifar10")) == MEMBERS
    assert server.asked == [f"/a/{ARCHIVE}", f"/b/{ARCHIVE}"]


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_when_all_fail_nothing_stays_and_the_remedy_works(bench, fetch, server, failure):
    server.answers = [failure] * 2
    with pytest.raises(InputError) as caught:
        fetch("cifar10")
    folder = bench.root / "downloads/cifar10"
    assert f"/b/{ARCHIVE}" in str(caught.value)
    assert f"`data_dir` or in {folder}" in str(caught.value)
    assert not any(files_in(folder).values())
    put(folder, {ARCHIVE: GOOD})
    assert files_in(fetch("cifar10")) == MEMBERS | {ARCHIVE: GOOD}


def test_a_busy_mirror_is_tried_again(fetch, server, monkeypatch):
    monkeypatch.setattr("fedrepro.data.download.transfer.RETRIES", 1)
    server.answers = [FAILURES["503"], (200, GOOD)]
    assert files_in(fetch("cifar10")) == MEMBERS
    assert server.asked == [f"/a/{ARCHIVE}"] * 2


@pytest.fixture
def naps(monkeypatch):
    """The download's pauses, which take no time."""
    naps = []
    monkeypatch.setattr("fedrepro.data.download.transfer.time", SimpleNamespace(sleep=naps.append))
    return naps


@pytest.mark.parametrize("status", [429, 503])
def test_a_mirror_that_says_when_to_come_back_is_waited_for(fetch, server, naps, capsys, status):
    server.retry_after = "10"
    server.answers = [(status, b"busy")] * 4 + [(200, GOOD)]
    assert files_in(fetch("cifar10")) == MEMBERS
    assert server.asked == [f"/a/{ARCHIVE}"] * 5
    assert naps == [10] * 4
    assert "asks to wait 10 s" in capsys.readouterr().out


@pytest.mark.parametrize("when", ["3600", "Fri, 01 Jan 2100 00:00:00 GMT", "soon"])
def test_a_mirror_that_asks_for_too_long_a_wait_is_passed_over(fetch, server, naps, when):
    server.retry_after = when
    server.answers = [FAILURES["503"], (200, GOOD)]
    assert files_in(fetch("cifar10")) == MEMBERS
    assert (server.asked, naps) == ([f"/a/{ARCHIVE}", f"/b/{ARCHIVE}"], [])


CUT = len(GOOD) // 2
DROPPED, REST = (200, GOOD[:CUT], len(GOOD)), (206, GOOD[CUT:])


def test_a_dropped_download_goes_on_for_as_long_as_it_gains(fetch, server):
    pieces = [(206, GOOD[at : at + 1], len(GOOD) - at) for at in range(CUT, len(GOOD))]
    server.answers = [DROPPED, *pieces]
    assert files_in(fetch("cifar10")) == MEMBERS
    assert server.ranges == [None, *(f"bytes={at}-" for at in range(CUT, len(GOOD)))]


@pytest.mark.parametrize(
    ("answers", "ranges"),
    [
        ([REST], [f"bytes={CUT}-"]),
        ([(200, GOOD)], [f"bytes={CUT}-"]),
        ([(206, b"of a newer file"), (200, GOOD)], [f"bytes={CUT}-", None]),
        ([(416, b""), (200, GOOD)], [f"bytes={CUT}-", None]),
        ([(404, b""), (200, GOOD)], [f"bytes={CUT}-", None]),
    ],
    ids=["the rest", "no ranges", "changed", "shorter", "another mirror"],
)
def test_the_next_command_goes_on_from_the_part_and_leaves_none(fetch, server, answers, ranges):
    server.answers = [DROPPED]
    with pytest.raises(InputError):
        fetch("cifar10")
    server.answers, server.ranges = list(answers), []
    assert files_in(fetch("cifar10")) == MEMBERS
    assert server.ranges == ranges


def test_what_a_killed_job_was_unpacking_is_removed(bench, fetch, server):
    put(bench.root / "downloads/cifar10", {".123.data_batch_1.bin": b"half"})
    server.answers = [(200, GOOD)]
    assert files_in(fetch("cifar10")) == MEMBERS


@pytest.mark.parametrize("room", [CUT, 1000], ids=["downloading", "unpacking"])
def test_a_full_disk_is_named_and_no_mirror_is_blamed(bench, fetch, server, room):
    server.answers = [(200, GOOD), REST if room == CUT else (416, b"")]
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(InputError, match=r"The disk that holds .*cifar10 is full"):
            fetch("cifar10")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert files_in(fetch("cifar10")) == MEMBERS
    assert server.asked == [f"/a/{ARCHIVE}"] * 2


def test_no_member_is_written_outside_the_data_folder(bench, fetch, server):
    server.answers = [(200, tarred({"x": b"stray"} | MEMBERS, folder=".."))]
    folder = fetch("cifar10")
    written = {path for path in bench.root.rglob("*") if path.is_file() and path.stat().st_size}
    assert written == {folder / name for name in MEMBERS}


@pytest.mark.parametrize(
    ("place", "files"), [("", {ARCHIVE: GOOD}), ("cifar/cifar-10-batches-bin", MEMBERS)]
)
def test_data_dir_is_used_as_it_is_and_left_alone(bench, fetch, server, place, files):
    put(bench.root / "data" / place, files)
    assert files_in(fetch("cifar10")) == MEMBERS
    assert files_in(bench.root / "data") == files
    assert server.asked == []


def test_a_file_altered_since_it_was_found_is_replaced_but_not_overwritten(bench, fetch, server):
    put(bench.root / "data", MEMBERS)
    fetch("cifar10")
    put(bench.root / "data", {"test_batch.bin": b"mine"})
    server.answers = [(200, GOOD)]
    assert files_in(fetch("cifar10")) == MEMBERS
    assert (bench.root / "data/test_batch.bin").read_bytes() == b"mine"


def test_fashion_mnist_is_told_from_its_namesake_however_it_is_compressed(bench, fetch, server):
    name = "train-images-idx3-ubyte"
    OFFICIAL["fashion-mnist"] = Official(1, 1, "", (Download(f"{name}.gz", pins({name: b"shoe"})),))
    put(bench.root / "data/MNIST/raw", {name: b"digit"})
    with pytest.raises(InputError, match=r"MNIST/raw.*official checksum"):
        fetch("fashion-mnist")
    put(bench.root / "data/FashionMNIST/raw", {f"{name}.gz": gzip.compress(b"shoe", 1)})
    assert files_in(fetch("fashion-mnist")) == {name: b"shoe"}


def test_a_file_that_is_not_packed_is_checked_too(fetch, server):
    digits = {"train_32x32.mat": b"digits"}
    downloads = (Download("train_32x32.mat", pins(digits)),)
    OFFICIAL["svhn"] = replace(OFFICIAL["svhn"], downloads=downloads)
    server.answers = [FAILURES["html"], (200, b"digits")]
    assert files_in(fetch("svhn")) == digits


@pytest.mark.parametrize("packed", [False, True])
def test_torchvisions_pickles_are_used_only_if_its_sums_hold(bench, monkeypatch, packed):
    from torchvision.datasets import CIFAR10

    pixels = (np.arange(3072) // 1024 + (np.arange(3072) == 0)).astype(np.uint8)[None]
    batch = pickle.dumps({"data": pixels, "labels": [1]})
    meta = pickle.dumps({"label_names": ["airplane", "automobile"]})
    files = {"batch": batch, "batches.meta": meta}
    data_dir, archive = bench.root / "data", tarred(files, "cifar-10-batches-py")
    if packed:
        put(data_dir, {"cifar-10-python.tar.gz": archive})
    else:
        put(data_dir / "cifar-10-batches-py", files)
    with pytest.raises(InputError, match=r"cifar-10-(python|batches-py)"):
        bench.prepare(name="cifar10", data_dir=data_dir)

    for side in ("train_list", "test_list"):
        monkeypatch.setattr(CIFAR10, side, [["batch", hashlib.md5(batch).hexdigest()]])
    monkeypatch.setitem(CIFAR10.meta, "md5", hashlib.md5(meta).hexdigest())
    monkeypatch.setattr(CIFAR10, "tgz_md5", hashlib.md5(archive).hexdigest())
    data = bench.prepare(name="cifar10", data_dir=data_dir)
    assert data.train_images[0, :, 9, 9].tolist() == [0, 1, 2]
    assert data.test_labels.tolist() == [1]


PHOTOGRAPHS = "ISIC2018_Task3_Training_Input"


def jpeg(size):
    buffer = io.BytesIO()
    Image.linear_gradient("L").resize(size).save(buffer, "JPEG")
    return buffer.getvalue()


@pytest.fixture
def isic(bench):
    """Pin a set of four photographs, put its table in data_dir, and return its ZIP file."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for i in range(4):
            archive.writestr(f"{PHOTOGRAPHS}/ISIC_{i}.jpg", jpeg((8, 6)))
    name = "ISIC2018_Task3_Training_GroundTruth.csv"
    table = {name: b"image,MEL,NV\nISIC_0,1,0\nISIC_1,1,0\nISIC_2,0,1\nISIC_3,0,1\n"}
    put(bench.root / "data", table)
    OFFICIAL["isic2018"] = replace(
        OFFICIAL["isic2018"],
        downloads=(Download(name, pins(table)),),
        photographs=Photographs(PHOTOGRAPHS, buffer.tell(), "ISIC_{}.jpg", range(4), (8, 6)),
    )
    return buffer.getvalue()


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data + b"more",
        lambda data: data.replace(b"JFIF", b"JFIX", 1),
        lambda data: data.replace(b"ISIC_3", b"ISIC_9"),
    ],
    ids=["size", "crc", "ids"],
)
def test_isics_zip_is_checked_without_a_sum(bench, server, isic, damage):
    server.answers = [(200, damage(isic)), (200, isic)]
    data = bench.prepare(name="isic2018", split_by="image", data_dir=bench.root / "data")
    assert len(server.asked) == 2
    assert (data.classes, data.test_labels.tolist()) == (["MEL", "NV"], [0, 1])


def test_a_partial_or_shrunken_isic_is_not_taken_for_the_official_one(bench, fetch, isic):
    folder = bench.root / "data" / PHOTOGRAPHS
    put(folder, {f"ISIC_{i}.jpg": jpeg((8, 6)) for i in range(3)})
    with pytest.raises(InputError, match="lacks 1 of the 4 images"):
        fetch("isic2018")
    put(folder, {"ISIC_3.jpg": jpeg((4, 3))})
    with pytest.raises(InputError, match=r"ISIC_3\.jpg has been resized"):
        fetch("isic2018")
    put(folder, {"ISIC_3.jpg": jpeg((8, 6))})
    assert (
        len(
            bench.prepare(
                name="isic2018", split_by="image", data_dir=bench.root / "data"
            ).train_labels
        )
        == 2
    )
