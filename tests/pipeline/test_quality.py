"""Faults, things that aren't faces, and photos that lie on their side."""

import numpy as np
import pytest
from conftest import DEMO, read_csv
from PIL import Image, ImageDraw, ImageFilter

from alignment.detection.detector import Detector
from ftgan import Frontalizer
from ftgan.files.images import load_image
from scripts.measure.spoilers import SPOILERS, turned


@pytest.fixture(scope="module", params=["b_front", "c_left_quarter"])
def face(frontalizer, request):
    return frontalizer.locator.largest(load_image(DEMO / f"{request.param}.jpg"))


@pytest.mark.parametrize(
    ("spoiler", "warning"),
    [
        ("blur 3.0%", "blurred"),
        ("shake 15%", "blurred"),
        ("enlarged from 16 px", "blurred"),
        ("brightness 10%", "too dark"),
        ("grain of 60 levels", "noisy"),
        ("masked", "mouth covered"),
        ("in sunglasses", "eyes covered"),
    ],
)
def test_a_fault_is_named_and_lowers_the_quality(frontalizer, face, spoiler, warning):
    (spoilt,) = frontalizer(SPOILERS[spoiler](face), boxes=[face.pixel_box])
    assert warning in spoilt.warnings
    assert spoilt.quality < face.quality.score / 2


@pytest.mark.parametrize("spoiler", ["as it is", "grey", "brightness 40%"])
def test_an_ordinary_photo_gets_no_warning(frontalizer, face, spoiler):
    assert frontalizer(SPOILERS[spoiler](face))[0].warning == ""


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_photo_gives_the_upright_face_in_its_own_coordinates(frontalizer, face, degrees):
    photo = face.photo.crop((0, 0, 300, 270))
    (upright,), (found,) = frontalizer(photo), frontalizer(photo.rotate(-degrees, expand=True))
    assert abs((found.roll - upright.roll - degrees + 180) % 360 - 180) < 5
    assert np.abs(np.array(found.image, float) - np.array(upright.image)).mean() < 6
    x, y = upright.keypoints.T
    expected = {90: (269 - y, x), 180: (299 - x, 269 - y), 270: (y, 299 - x)}[degrees]
    assert np.abs(found.keypoints - np.transpose(expected)).mean() < 2
    assert (np.abs(np.add(found.box[:2], np.divide(found.box[2:], 2)) - found.keypoints.mean(0)) < 25).all()


def test_every_face_of_a_turned_group_is_found():
    group = Image.new("RGB", (600, 300), "white")
    for left, name in ((0, "a_front"), (300, "b_left_quarter")):
        group.paste(load_image(DEMO / f"{name}.jpg"), (left, 0))
    faces = Frontalizer("align", faces="all")(group.rotate(90, expand=True))
    assert [round(face.roll / 90) for face in faces] == [-1, -1]


def test_a_face_on_its_side_hides_no_upright_one():
    group = Image.new("RGB", (700, 420), "white")
    group.paste(load_image(DEMO / "b_left_quarter.jpg").resize((420, 420)).rotate(90))
    group.paste(load_image(DEMO / "a_front.jpg"), (420, 0))
    assert any(abs(face.roll) < 10 and face.box[0] > 420 for face in Frontalizer("align", faces="all")(group))


def test_an_upright_photo_does_not_pay_for_the_search(frontalizer, face, monkeypatch):
    monkeypatch.setattr(Detector, "largest_turned", lambda *_: pytest.fail("it was searched turned"))
    assert frontalizer(face.photo)


def smiley(colour):
    picture = Image.new("RGB", (300, 300), "white")
    draw = ImageDraw.Draw(picture)
    draw.ellipse((60, 40, 240, 260), colour, "black", 3)
    for x in (105, 175):
        draw.ellipse((x, 115, x + 20, 135), "black")
    draw.line((150, 140, 145, 180), "black", 3)
    draw.arc((110, 175, 190, 220), 10, 170, "darkred", 5)
    return picture


def test_drawings_and_textures_are_no_faces(frontalizer):
    grain = np.random.default_rng(0).normal((215, 165, 135), 60, (300, 300, 3)).clip(0, 255).astype(np.uint8)
    pictures = [smiley("yellow"), smiley((228, 180, 150)), Image.fromarray(grain).filter(ImageFilter.GaussianBlur(5))]
    assert frontalizer.batch(pictures) == [[], [], []]
    for picture in pictures:
        assert "no upright face" in frontalizer(picture, boxes=[(75, 70, 150, 180)])[0].warnings


def test_doubtful_faces_are_shown_and_can_be_left_out(ftgan, face, folder, tmp_path):
    photos = folder({"good.jpg": "a_front"})
    SPOILERS["blur 3.0%"](face).save(photos / "poor.png")
    turned(90)(face).save(photos / "sideways.png")
    ran = ftgan("frontalize", photos, "-o", tmp_path / "all", "--sheet")
    good, poor, sideways = read_csv(tmp_path / "all" / "results.csv")
    assert "Doubtful: 1 picture (1 blurred" in ran.out
    assert (good["warning"], round(float(sideways["roll"]) / 90)) == ("", 1)
    assert float(poor["quality"]) < 0.3 < float(good["quality"])
    assert (np.array(load_image(tmp_path / "all" / "sheet.png")) == (200, 30, 30)).all(2).any()

    ftgan("frontalize", photos, "-o", tmp_path / "some", "--min-quality", 0.3)
    row = read_csv(tmp_path / "some" / "results.csv")[1]
    assert (row["status"], row["output"], row["x"]) == ("low_quality", "", poor["x"])
    assert not (tmp_path / "some" / "poor.png").exists()
    assert Frontalizer(min_quality=0.3)(photos / "poor.png") == []
