"""Sizes, framings, backgrounds and formats."""

import numpy as np
import pytest
from conftest import DEMO, ROOT, read_csv
from PIL import Image, ImageDraw, ImageFilter

from alignment.head.face3d import Pose
from ftgan import Frontalizer, FtganError
from ftgan.files.images import load_image
from ftgan.files.marks import is_synthesized

PHOTO = DEMO / "b_left_quarter.jpg"


def levels(picture):
    return np.array(picture, float)


@pytest.mark.parametrize("method", ["gan", "warp", "align"])
def test_a_large_picture_shows_the_same_face_with_the_photos_own_detail(method):
    grain = np.random.default_rng(0).normal(0, 20, (600, 600, 1)).repeat(2, 0).repeat(2, 1)
    photo = Image.fromarray((levels(load_image(PHOTO).resize((1200, 1200))) + grain).clip(0, 255).astype(np.uint8))
    small, large = (Frontalizer(method, size=size)(photo)[0].image for size in (160, 640))
    assert large.size == (640, 640)
    assert np.abs(levels(large.resize(small.size, Image.Resampling.LANCZOS)) - levels(small)).mean() < 4

    def detail(picture):
        cheek = picture.crop((360, 320, 420, 380))
        return (levels(cheek) - levels(cheek.filter(ImageFilter.GaussianBlur(1.5)))).std()

    assert detail(large) > 4 * detail(small.resize(large.size, Image.Resampling.LANCZOS))


def test_a_small_picture_is_the_usual_one_reduced(frontalizer):
    reduced = frontalizer(PHOTO)[0].image.resize((64, 64))
    assert np.abs(levels(Frontalizer(size=64)(PHOTO)[0].image) - levels(reduced)).mean() < 1


@pytest.mark.parametrize("view", ["front", "left_quarter", "right_profile"])
def test_the_whole_head_is_cut_out(view):
    picture = Frontalizer(framing="head", background="transparent", size=200)(DEMO / f"b_{view}.jpg")[0].image
    alpha = np.array(picture.getchannel("A"))
    assert (alpha[:2] == 0).all()
    assert (alpha[:120, :20] == 0).all()
    assert (alpha[50:165, 90:110] == 255).all()


@pytest.mark.parametrize("view", ["front", "left_quarter"])
def test_the_surroundings_are_kept_unmirrored_or_else_removed(frontalizer, view):
    photo = load_image(DEMO / f"b_{view}.jpg")
    ImageDraw.Draw(photo).rectangle((0, 0, 55, 300), (20, 150, 40))
    kept = levels(Frontalizer(framing="head")(photo)[0].image)[:100]
    green = kept[..., 1] - kept[..., 0] > 60
    assert (green[:, :20].mean() > 0.8, green[:, 80:].any()) == (True, False)
    plain = levels(Frontalizer(framing="head", background="plain")(photo)[0].image)[:100]
    assert (plain[..., 1] - plain[..., 0] > 30).mean() < 0.01


@pytest.mark.parametrize("method", ["gan", "warp"])
def test_a_small_turn_is_undone_in_full_or_not_at_all(method, monkeypatch):
    frontalizer = Frontalizer(method)
    face = frontalizer.locator.largest(load_image(PHOTO))
    with monkeypatch.context() as patch:
        made = []
        for yaw in (14.9, 15.1):
            patch.setattr(Pose, "yaw", yaw)
            made += frontalizer.render([face])
    assert [one.synthesized for one in made] == [False, True]
    aligned, frontalized = (abs(frontalizer(one.image)[0].yaw) for one in made)
    assert frontalized < 10 < 30 < aligned


@pytest.mark.parametrize(("suffix", "kind"), [("jpg", "JPEG"), ("webp", "WEBP")])
def test_other_formats_keep_the_mark_and_replace_no_png(ftgan, tmp_path, suffix, kind):
    ftgan("frontalize", PHOTO, "-o", tmp_path)
    assert ftgan("frontalize", PHOTO, "-o", tmp_path, "--format", suffix, "--size", 96, "--sheet").status == 0
    with Image.open(tmp_path / read_csv(tmp_path / "results.csv")[0]["output"]) as picture:
        assert (picture.format, picture.size, is_synthesized(picture)) == (kind, (96, 96), True)
    assert load_image(tmp_path / "b_left_quarter.png").size == (160, 160)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--size", 63], "from 64 to 1024"),
        (["--size", "413,531"], "such as 413x531"),
        (["--size", 512, "--framing", "photo"], "own size"),
        (["--method", "warp", "--framing", "photo"], "Only the gan method"),
        (["--background", "wite"], "a colour such as white"),
        (["--min-yaw", -5], "from 0 to 90"),
        (["--min-quality", 50], "from 0 to 1"),
        (["--format", "jpg", "--background", "transparent"], "can't be transparent"),
        (["--size", 320, "--model", ROOT / "tests/released/0.3.0/model.safetensors"], "no outline"),
        (["--combine"], "a folder for each person"),
    ],
)
def test_options_that_cannot_be_met_are_explained(ftgan, tmp_path, options, says):
    ran = ftgan("frontalize", PHOTO, "-o", tmp_path / "out", *options)
    assert (ran.status, says in ran.err, (tmp_path / "out").exists()) == (2, True, False)


def test_a_transparent_picture_is_not_saved_as_a_jpeg(tmp_path):
    with pytest.raises(FtganError, match="transparent"):
        Frontalizer(background="transparent")(PHOTO)[0].save(tmp_path / "a.jpg")


@pytest.mark.parametrize("hair", [(200, 30, 30), (235, 225, 190)])
def test_hair_that_the_photo_cuts_off_is_smooth_and_of_the_persons_own_colour(frontalizer, hair):
    photo = load_image(DEMO / "b_left_profile.jpg")
    keypoints = frontalizer(photo)[0].keypoints
    (brow_x, brow_y), (ear_x, ear_y) = keypoints[26], keypoints[16]
    ImageDraw.Draw(photo).rectangle((brow_x + 12, 0, ear_x + 80, ear_y - 4), hair)
    crown = levels(frontalizer(photo.crop((0, int(brow_y) - 28, 300, 300)))[0].image)[2:8, 68:92]
    assert crown.mean((0, 1)) == pytest.approx(hair, abs=35)
    assert np.abs(np.diff(crown, 2, axis=1)).mean() < 1.5
