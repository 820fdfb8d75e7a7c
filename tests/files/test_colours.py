"""Colour profiles. Each is built here from its published numbers, and the expected colours are computed without it."""

import struct
from itertools import product

import numpy as np
import pytest
from conftest import DEMO
from PIL import Image, ImageCms

from ftgan.files.images import load_image

# Linear RGB to XYZ under D50.
SRGB = [[0.4361, 0.3851, 0.1431], [0.2225, 0.7169, 0.0606], [0.0139, 0.0971, 0.7141]]
SPACES = {
    "ProPhoto": ([[0.7977, 0.1352, 0.0313], [0.2880, 0.7119, 0.0001], [0, 0, 0.8249]], 1.8),
    "Adobe RGB": ([[0.6097, 0.2053, 0.1492], [0.3111, 0.6257, 0.0632], [0.0195, 0.0609, 0.7446]], 2.2),
    "Display P3's primaries": ([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]], 2.2),
}
D50 = (0.9642, 1, 0.8249)


def fixed(*numbers):
    return b"".join(struct.pack(">i", round(number * 65536)) for number in numbers)


def curve(gamma):
    return b"curv" + struct.pack(">IIHH", 0, 1, round(gamma * 256), 0)


def profile(kind, tags):
    tags = {b"wtpt": b"XYZ " + bytes(4) + fixed(*D50), **tags}
    start, table, bodies = 132 + 12 * len(tags), b"", b""
    for name, body in tags.items():
        table, bodies = table + struct.pack(">4sII", name, start + len(bodies), len(body)), bodies + body
    header = struct.pack(">I4xI12s12x4s28x", start + len(bodies), 0x02100000, kind, b"acsp") + fixed(*D50)
    return header.ljust(128, b"\0") + struct.pack(">I", len(tags)) + table + bodies


def rgb_profile(matrix, gamma):
    tags = {}
    for letter, primary in zip((b"r", b"g", b"b"), np.transpose(matrix), strict=True):
        tags |= {letter + b"XYZ": b"XYZ " + bytes(4) + fixed(*primary), letter + b"TRC": curve(gamma)}
    return profile(b"mntrRGB XYZ ", tags)


def linear(picture):
    values = np.array(picture) / 255
    return np.where(values > 0.04045, ((values + 0.055) / 1.055) ** 2.4, values / 12.92)


def with_gamma(values, gamma):
    return Image.fromarray((values.clip(0, 1) ** (1 / gamma) * 255).round().astype(np.uint8))


def difference(a, b):
    return np.abs(np.array(a, float) - np.array(b, float)).mean()


@pytest.fixture
def skin():
    return load_image(DEMO / "a_front.jpg").crop((100, 100, 180, 180))


@pytest.mark.parametrize(("suffix", "mode"), [("jpg", "RGB"), ("png", "RGBA"), ("tif", "RGB"), ("heic", "RGB")])
@pytest.mark.parametrize("space", SPACES)
def test_wide_gamuts_become_srgb(skin, tmp_path, space, suffix, mode):
    matrix, gamma = SPACES[space]
    stored, path = with_gamma(linear(skin) @ np.linalg.solve(matrix, SRGB).T, gamma), tmp_path / f"a.{suffix}"
    quality = {"quality": 98} if suffix in ("jpg", "heic") else {}
    stored.convert(mode).save(path, icc_profile=rgb_profile(matrix, gamma), **quality)
    with Image.open(path) as opened:
        for loaded in (load_image(path), load_image(opened), load_image(load_image(path))):
            assert difference(loaded, skin) < min(2, difference(stored, skin) / 2)


def test_a_grey_profile_is_applied(skin, tmp_path):
    grey = skin.convert("L")
    with_gamma(linear(grey), 1).save(tmp_path / "a.png", icc_profile=profile(b"mntrGRAYXYZ ", {b"kTRC": curve(1)}))
    assert difference(load_image(tmp_path / "a.png"), grey.convert("RGB")) < 1


def test_a_cmyk_profile_is_applied(tmp_path):
    """In this press, any ink at all prints a neutral grey of L* = 50."""
    straight = bytes(range(256))
    corners = b"".join(bytes([128 if any(inks) else 255, 128, 128]) for inks in product((0, 1), repeat=4))
    table = (
        b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + fixed(*np.eye(3).ravel()) + straight * 4 + corners + straight * 3
    )
    press = profile(b"prtrCMYKLab ", {b"A2B0": table})
    Image.new("CMYK", (8, 8), (255, 0, 0, 0)).save(tmp_path / "cyan.jpg", icc_profile=press)
    red, green, blue = load_image(tmp_path / "cyan.jpg").getpixel((4, 4))
    assert max(red, green, blue) - min(red, green, blue) <= 3


@pytest.mark.parametrize("kind", ["sRGB", "damaged", "grey"])
def test_srgb_and_unusable_profiles_change_nothing(skin, tmp_path, kind):
    profiles = {
        "sRGB": ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes(),
        "damaged": rgb_profile(*SPACES["ProPhoto"])[:150],
        "grey": profile(b"mntrGRAYXYZ ", {b"kTRC": curve(1)}),
    }
    skin.save(tmp_path / "a.png", icc_profile=profiles[kind])
    assert difference(load_image(tmp_path / "a.png"), skin) == 0
