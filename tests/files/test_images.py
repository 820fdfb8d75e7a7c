import io
import logging
import os
import struct
import subprocess
import sys
import zlib

import numpy as np
import pillow_heif
import pytest
import torch
from conftest import DEMO
from PIL import Image

from ftgan import FtganError, ImageTooLargeError, UnreadableImageError
from ftgan.files.formats import is_photo, open_picture
from ftgan.files.images import each_of, load_image


@pytest.fixture
def photo():
    return load_image(DEMO / "a_left_quarter.jpg").crop((0, 0, 280, 260))


def difference(a, b):
    return np.abs(np.array(a, float) - np.array(b, float)).mean()


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tiff"])
@pytest.mark.parametrize(
    ("orientation", "stored"),
    [(2, "FLIP_LEFT_RIGHT"), (3, "ROTATE_180"), (6, "ROTATE_90"), (8, "ROTATE_270")],
)
def test_exif_orientation_is_applied(photo, tmp_path, suffix, orientation, stored):
    exif = Image.Exif()
    exif[0x0112] = orientation
    path = tmp_path / f"a.{suffix}"
    photo.transpose(Image.Transpose[stored]).save(path, exif=exif)
    assert difference(load_image(path), photo) < 3
    with Image.open(path) as opened:
        assert difference(load_image(opened), photo) < 3


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("LA", "png"), ("RGBA", "png"), ("P", "png"), ("CMYK", "jpg")]
)
def test_every_mode_reads_as_rgb(photo, tmp_path, mode, suffix):
    (photo.quantize() if mode == "P" else photo.convert(mode)).save(tmp_path / f"a.{suffix}")
    expected = photo.convert("L").convert("RGB") if mode.startswith("L") else photo
    assert difference(load_image(tmp_path / f"a.{suffix}"), expected) < 3


@pytest.mark.parametrize("alpha", [0, 3])
def test_what_transparency_hides_stays_hidden(photo, alpha):
    photo.putalpha(alpha)
    assert np.array(load_image(photo)).min() >= 255 - alpha


@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
@pytest.mark.parametrize("white", [65535, 4095])
def test_sixteen_bits_are_scaled(photo, tmp_path, suffix, white):
    grey = photo.convert("L")
    Image.fromarray((np.array(grey) / 255 * white).round().astype(np.uint16)).save(tmp_path / f"a.{suffix}")
    assert difference(load_image(tmp_path / f"a.{suffix}"), grey.convert("RGB")) < 0.1


@pytest.mark.parametrize("name", ["a.jpg", "a.JPG", "no suffix"])
@pytest.mark.parametrize("kind", ["HEIC", "WEBP", "AVIF", "GIF", "BMP", "TIFF", "PPM", "MPO"])
def test_files_are_read_by_content(photo, tmp_path, kind, name):
    if kind == "HEIC":
        pillow_heif.from_pillow(photo).save(tmp_path / name, quality=90)
    else:
        more = {"save_all": True, "append_images": [photo.rotate(180)]} if kind == "MPO" else {}
        photo.save(tmp_path / name, kind, **more)
    assert is_photo(tmp_path / name)
    assert difference(load_image(tmp_path / name), photo) < 4


@pytest.mark.parametrize("side", [12_300, 60_000])
def test_a_huge_header_is_refused_before_decoding(tmp_path, side):
    def chunk(kind, body):
        return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"not pixels"))
    with pytest.raises(ImageTooLargeError):
        load_image(tmp_path / "a.png")


@pytest.mark.parametrize("array", [np.zeros((9, 9, 3)), np.zeros((3, 9, 9), np.uint8), np.zeros(9, np.uint8)])
def test_a_wrong_array_is_explained(array):
    with pytest.raises(UnreadableImageError, match="uint8 RGB"):
        load_image(array)


def encoded(picture, kind, **options):
    file = io.BytesIO()
    picture.save(file, kind, **options)
    return file.getvalue()


def test_bytes_and_streams_are_read_like_their_file(photo, tmp_path):
    content = encoded(photo.resize((40, 30)), "PNG")
    (tmp_path / "a.png").write_bytes(content)
    just_written = io.BytesIO()
    just_written.write(content)
    reading, writing = os.pipe()
    os.write(writing, content)
    os.close(writing)
    with (tmp_path / "a.png").open("rb") as file, os.fdopen(reading, "rb") as pipe:
        for source in (content, bytearray(content), memoryview(content), just_written, file, pipe):
            assert difference(load_image(source), load_image(tmp_path / "a.png")) == 0
        assert not file.closed


def test_what_is_no_picture_is_refused_with_the_cause(photo):
    cut, closed = encoded(photo, "JPEG")[:3000], io.BytesIO()
    closed.close()
    for source, cause in [
        (None, "None: expected a path"),
        (torch.zeros(3, 9, 9), "Tensor: expected a path"),
        ([DEMO / "a_front.jpg"], "list: expected a path"),
        (Image.open(io.BytesIO(cut)), "truncated"),
        (cut, "truncated"),
        (b"", "empty"),
        (b"hello", "not a picture"),
        (io.StringIO("hello"), "'rb'"),
        (closed, "closed"),
        (DEMO, "a folder, not a picture"),
    ]:
        with pytest.raises(UnreadableImageError, match=cause):
            load_image(source)


@pytest.mark.parametrize("one", ["a.jpg", DEMO, b"abc", io.BytesIO(b"a"), np.zeros((9, 9, 3), np.uint8), None])
def test_one_photo_is_not_taken_for_several(one):
    with pytest.raises(FtganError, match="list of photos"):
        each_of(one)


def exif_of(*tags):
    """EXIF from (tag, type, count, four bytes), which Pillow would refuse to write."""
    entries = b"".join(struct.pack("<HHI4s", *tag) for tag in sorted(tags))
    return b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags)) + entries + bytes(4)


TEXT, SHORT, LONG, FLOAT = 2, 3, 4, 11


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize(
    "odd",
    [(0x011A, TEXT, 3, b"72"), (0x011A, TEXT, 2, b"7"), (0x010F, FLOAT, 1, b"abcd"), (0x8769, LONG, 1, b"\xff\xff")],
    ids=["XResolution as text", "XResolution as a letter", "Make as a number", "a pointer to nowhere"],
)
def test_only_the_orientation_tag_matters(photo, kind, odd):
    exif = exif_of((0x0112, SHORT, 1, b"\x06"), (0x0128, SHORT, 1, b"\x02"), odd)
    content = encoded(photo.transpose(Image.Transpose.ROTATE_90), kind, exif=exif)
    assert difference(load_image(content), photo) < 3
    assert difference(load_image(load_image(open_picture(content))), photo) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_exif_that_is_rubbish_is_ignored(photo, kind):
    assert difference(load_image(encoded(photo, kind, exif=b"Exif\0\0rubbish!")), photo) < 3


@pytest.mark.parametrize(("white", "stray"), [(1, 1.02), (1, 900), (1, np.nan), (1, np.inf), (1, -5), (255, 256)])
def test_a_stray_pixel_does_not_set_a_float_pictures_scale(photo, white, stray):
    values = np.array(photo.convert("L"), np.float32) / 255 * white
    values[0, 0] = stray
    assert difference(load_image(encoded(Image.fromarray(values), "TIFF")), photo.convert("L").convert("RGB")) < 0.1


def test_overexposed_floats_and_hot_pixels_leave_the_rest_as_it_is(photo):
    grey = np.array(photo.convert("L"))
    floats, twelve_bits = (grey / 255).astype(np.float32), (grey / 255 * 4095).round().astype(np.uint16)
    floats[:30], twelve_bits[0, :3] = 3, 65535
    for values in (floats, twelve_bits):
        assert difference(np.array(load_image(encoded(Image.fromarray(values), "TIFF")))[30:, :, 0], grey[30:]) < 0.1


@pytest.mark.parametrize(("kind", "warnings"), [("TIFF", 1), ("GIF", 1), ("WEBP", 1), ("MPO", 0)])
def test_further_pages_are_mentioned_once(photo, tmp_path, caplog, monkeypatch, kind, warnings):
    monkeypatch.setattr(logging.getLogger("ftgan"), "handlers", [caplog.handler])
    monkeypatch.setattr(logging.getLogger("ftgan"), "propagate", False)
    photo.save(tmp_path / "one", kind)
    photo.save(tmp_path / "two", kind, save_all=True, append_images=[photo.rotate(180)])
    for name in ("one", "two"):
        assert difference(load_image(load_image(tmp_path / name)), photo) < 4
    assert len(caplog.messages) == caplog.text.count(f"{tmp_path / 'two'}: it has several pages") == warnings


def test_camera_raw_is_refused_by_name(photo, tmp_path):
    files = {
        "a.NEF": encoded(photo, "TIFF"),
        "a.cr3": b"unknown to Pillow",
        "dng.tif": encoded(photo, "TIFF", tiffinfo={0xC612: b"\1\4\0\0"}),
        "nef.tif": encoded(photo, "TIFF", tiffinfo={0x00FE: 1, 0x014A: 8}),
        "raf": b"FUJIFILMCCD-RAW 0201",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        assert is_photo(tmp_path / name)
        with pytest.raises(UnreadableImageError, match="camera RAW"):
            load_image(tmp_path / name)
    (tmp_path / "exported.dng").write_bytes(encoded(photo, "JPEG"))
    assert difference(load_image(tmp_path / "exported.dng"), photo) < 3


SETTINGS_AROUND_USE = """
import logging, sys, warnings
import facenet_pytorch, torch, torchvision
from PIL import Image, ImageFile

def settings():
    pillow = Image.core.get_block_size(), Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES
    about_pillow = [rule for rule in warnings.filters if "PIL" in str(rule) or rule[1:4] == (None, Warning, None)]
    return pillow, about_pillow, list(logging.root.handlers), logging.root.level, torch.is_grad_enabled()

before = settings()
from ftgan import Frontalizer, Matcher
assert Frontalizer(device="cpu")(sys.argv[1])
assert settings() == before, (before, settings())
assert ".heic" in Image.registered_extensions()
"""


def test_the_library_changes_no_global_setting():
    subprocess.run([sys.executable, "-c", SETTINGS_AROUND_USE, DEMO / "a_front.jpg"], check=True)
