"""Image files as scanners, cameras and drawing programs write them."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image

from fedrepro.errors import InputError

RAMP = np.arange(16).reshape(4, 4)


@pytest.fixture
def read(bench):
    """The pixels of some files of class a, which are read beside two plain images."""
    bench.images("scans/train/b/1.png", "scans/test/b/1.png")
    (folder := bench.root / "scans/train/a").mkdir()

    def pixels():
        data = bench.prepare(images="scans")
        return data.train_images[data.train_labels == 0, 0].astype(int)

    pixels.folder = folder
    return pixels


def tiff(values, bits=16, photometric=1, signed=False):
    """Written from the specification, as Pillow saves neither of the last two."""
    tags = {256: 4, 257: 4, 258: bits, 259: 1, 262: photometric, 273: 8, 278: 4, 279: 2 * bits}
    tags[339] = 2 if signed else 1
    pixels = values.astype(f"<{'i' if signed else 'u'}{bits // 8}").tobytes()
    entries = b"".join(struct.pack("<HHIHH", tag, 3, 1, value, 0) for tag, value in tags.items())
    return (
        b"II*\0"
        + struct.pack("<I", 8 + len(pixels))
        + pixels
        + struct.pack("<H", 9)
        + entries
        + bytes(4)
    )


@pytest.mark.parametrize(
    ("step", "expected"), [(17, RAMP * 17), (4, RAMP * 4), (273, RAMP * 17), (4369, RAMP * 17)]
)
def test_16_bits_are_scaled_by_one_range_for_the_whole_data_set(read, step, expected):
    Image.fromarray((RAMP * step).astype(np.uint16)).save(read.folder / "1.png")
    Image.fromarray((RAMP // 2 * step).astype(np.uint16)).save(read.folder / "2.png")
    assert read().tolist() == [expected.tolist(), expected.ravel()[RAMP // 2].tolist()]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("1.pgm", b"P5 4 4 65535\n" + (RAMP * 4369).astype(">u2").tobytes()),
        ("1.pgm", b"P5 4 4 4095\n" + (RAMP * 273).astype(">u2").tobytes()),
        ("1.tif", tiff(RAMP * 200 - 1024, signed=True)),
        ("1.tif", tiff(65535 - RAMP * 4369, photometric=0)),
        ("1.tif", tiff(4095 - RAMP * 273, photometric=0)),
    ],
    ids=["pgm", "12-bit pgm", "signed", "white is zero", "12-bit white is zero"],
)
def test_other_kinds_of_16_bits_are_read(read, name, content):
    (read.folder / name).write_bytes(content)
    assert read()[0].tolist() == (RAMP * 17).tolist()


@pytest.mark.parametrize(("ink", "expected"), [(0, 255 - RAMP * 17), (255, RAMP * 17)])
def test_strokes_in_the_alpha_channel_lie_on_a_plain_background(read, ink, expected):
    pixels = np.dstack([np.full((4, 4, 3), ink), RAMP * 17]).astype(np.uint8)
    Image.fromarray(pixels).save(read.folder / "1.png")
    assert read()[0].tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("name", "kind"), [("1.jp2", "JPEG2000"), ("1", "PNG"), ("1.2.840", "BMP")]
)
def test_an_image_is_known_by_its_content(read, name, kind):
    Image.fromarray(RAMP.astype(np.uint8)).save(read.folder / name, kind)
    assert read()[0].tolist() == RAMP.tolist()


def test_a_photograph_with_a_mistyped_tag_is_still_turned_upright(read):
    tags = struct.pack("<HHIHH", 274, 3, 1, 6, 0) + struct.pack("<HHI4s", 282, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray((RAMP * 17).astype(np.uint8)).save(
        read.folder / "1.jpg", exif=exif, quality=100
    )
    assert read()[0] == pytest.approx(np.rot90(RAMP * 17, -1), abs=2)


def test_what_cannot_be_read_whole_is_refused_by_name(bench, read):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8))
    noise.save(read.folder / "pages.tif", save_all=True, append_images=[noise])
    noise.save(avif := read.folder / "damaged.avif")
    avif.write_bytes(avif.read_bytes().replace(b"av1C", b"av1X"))
    (read.folder / "wide.tif").write_bytes(tiff(RAMP, bits=32, signed=True))
    (read.folder / "brain.nii.gz").write_bytes(b"\x1f\x8b")
    message = bench.refusal(images="scans")
    assert "Unreadable images. Replace or remove them (4)" in message
    assert all(f"a/{path.name}: " in message for path in read.folder.iterdir())


def test_images_that_are_all_one_flat_colour_are_refused(bench):
    for i in range(6):
        bench.image(f"scans/{'ab'[i % 2]}/{i}.png", size=(4, 4 + i))
    assert "same flat colour" in bench.refusal(images="scans")
    for i in range(6):  # a speck that resizing loses
        pixels = np.zeros((200, 200), np.uint8)
        pixels[i, i] = 1
        Image.fromarray(pixels).save(bench.root / f"scans/{'ab'[i % 2]}/{i}.png")
    with pytest.raises(InputError, match="comes out as the same flat colour"):
        bench.prepare(images="scans")


def test_dark_and_light_strokes_both_stay_visible(read):
    for ink in (0, 255):
        pixels = np.dstack([np.full((4, 4, 3), ink), RAMP * 17]).astype(np.uint8)
        Image.fromarray(pixels).save(read.folder / f"{ink}.png")
    assert [(image[0, 0], image[-1, -1]) for image in read()] == [(128, 0), (128, 255)]


@pytest.mark.parametrize("spoilt", [1, 5])
def test_a_hot_pixel_does_not_move_the_range(read, spoilt):
    values = np.random.default_rng(0).choice([300, 340, 500], (5, 4, 4)).astype(np.uint16)
    values[:spoilt, 0, 0] = 65535
    for number, image in enumerate(values):
        Image.fromarray(image).save(read.folder / f"{number}.png")
    expected = np.select([values == 300, values == 340], [0, 51], 255)
    assert read().tolist() == expected.tolist()


def colour_png(values):
    """Written from the specification, as Pillow cannot save 16-bit colour."""

    def chunk(kind, data):
        length, check = struct.pack(">I", len(data)), struct.pack(">I", zlib.crc32(kind + data))
        return length + kind + data + check

    kind = {3: 2, 4: 6}[values.shape[2]]
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", 4, 4, 16, kind, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize("step", [273, 4369])
@pytest.mark.parametrize("alpha", [[], [np.full((4, 4), 65535)]])
def test_16_bit_colour_is_scaled_as_grey_is(bench, read, step, alpha):
    planes = [RAMP, RAMP.T, 15 - RAMP]
    values = np.dstack([plane * step for plane in planes] + alpha)
    (read.folder / "1.png").write_bytes(colour_png(values))
    assert (
        bench.prepare(images="scans").train_images[0].tolist() == (17 * np.stack(planes)).tolist()
    )
