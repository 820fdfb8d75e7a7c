import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from conftest import DEMO
from PIL import Image

from ftgan import ImageTooLargeError, UnreadableImageError
from ftgan.files.images import is_photo, load_image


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


def test_what_transparency_hides_stays_hidden(photo):
    photo.putalpha(0)
    assert np.array(load_image(photo)).min() == 255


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
