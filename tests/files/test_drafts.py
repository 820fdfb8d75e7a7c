"""A large JPEG is decoded no finer than needed, and gives what it would give whole."""

import pickle

import numpy as np
import pytest
from conftest import DEMO, levels_apart
from PIL import ExifTags, Image

from ftgan import Frontalizer, UnreadableImageError
from ftgan.files import images
from ftgan.files.images import load_image, load_photo


@pytest.fixture
def large(tmp_path):
    def build(side_px, on_its_side=False):
        photo, exif = Image.new("RGB", (4031, 3023), "white"), Image.Exif()
        photo.paste(load_image(DEMO / "b_left_quarter.jpg").resize((side_px, side_px)), (1100, 100))
        exif[ExifTags.Base.Orientation] = 6 if on_its_side else 1
        photo.rotate(90 * on_its_side, expand=True).save(tmp_path / "large.jpg", quality=92, exif=exif)
        return tmp_path / "large.jpg"

    return build


@pytest.fixture
def reductions(monkeypatch):
    decoded, seen = images._decoded, []
    monkeypatch.setattr(images, "_decoded", lambda *arguments: seen.append(arguments[2]) or decoded(*arguments))
    return seen


@pytest.mark.parametrize(
    ("side_px", "on_its_side", "needed"), [(2800, False, [4]), (2800, True, [4]), (500, False, [4, 1])]
)
def test_the_face_decides_how_finely_it_is_decoded(frontalizer, large, reductions, side_px, on_its_side, needed):
    path = large(side_px, on_its_side)
    whole = load_image(path)
    reductions.clear()
    (face,), (wanted,) = frontalizer(path), frontalizer(whole)
    assert [reductions[0], min(reductions)] == [needed[0], needed[-1]]
    assert np.abs(face.keypoints - wanted.keypoints).mean() < 0.01 * wanted.box[3]
    assert np.abs(np.array(face.image, float) - wanted.image).mean() < 5


def test_a_large_picture_is_cut_from_a_finer_draft(large, reductions):
    frontalizer, path = Frontalizer("align", size=1024, device="cpu"), large(2800)
    reductions.clear()
    frontalizer(path)
    assert reductions == [4, 1]


def test_all_its_pixels_are_there_when_asked_for_though_the_file_is_gone(large):
    path = large(500, on_its_side=True)
    photo, whole = load_photo(path), load_image(path)
    path.unlink()
    assert levels_apart(pickle.loads(pickle.dumps(photo)), whole) == 0
    assert levels_apart(photo.crop((1200, 200, 1400, 400)), whole.crop((1200, 200, 1400, 400))) == 0


def test_a_cut_off_one_is_refused_at_once(large):
    with pytest.raises(UnreadableImageError, match="truncated"):
        load_photo(large(2800).read_bytes()[:200_000])
