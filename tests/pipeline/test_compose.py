"""The new face on the photo's own body and hair: as a portrait, and in the whole photo."""

import json

import numpy as np
import pytest
import torch
from conftest import DEMO, read_csv
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from alignment.geometry.canvas import to_picture
from ftgan import Composer, Frontalizer, warp
from ftgan.files.images import load_image
from ftgan.files.marks import is_synthesized
from ftgan.pipeline.stages.compose.hanging_hair import hair_to_erase
from ftgan.pipeline.stages.compose.scene import SCENE, Seen

GREEN = (20, 160, 40)


@pytest.fixture(scope="module")
def in_place():
    return Frontalizer(framing="photo", faces="all")


@pytest.fixture(scope="module")
def portraits():
    return Frontalizer(framing="head", size=256)


def levels(picture):
    return np.array(picture, float)


def is_green(picture):
    return levels(picture)[..., 1] - levels(picture)[..., 0] > 70


def in_a_room(*views):
    """The composites, side by side in a larger photo with a fine pattern all round them."""
    noise = np.random.default_rng(0).integers(170, 230, (700, 400 * len(views) + 400, 3), np.uint8)
    room = Image.fromarray(noise)
    for place, view in enumerate(views):
        room.paste(load_image(DEMO / f"{view}.jpg"), (250 + 400 * place, 200))
    return room


def test_a_head_is_turned_in_place_with_its_tilt_and_the_rest_stays_untouched(in_place, frontalizer):
    photo = in_a_room("b_left_quarter").rotate(-14, Image.Resampling.BICUBIC)
    (face,) = in_place(photo)
    assert (face.image.size, is_synthesized(face.image)) == (photo.size, True)
    rows, columns = np.nonzero((levels(face.image) != levels(photo)).any(2))
    x, y, width, height = face.box
    assert max(np.abs(columns - x - width / 2).max(), np.abs(rows - y - height / 2).max()) < 1.8 * height
    (after,) = frontalizer(face.image)
    assert abs(after.yaw) < 8 < 35 < face.yaw
    assert after.roll == pytest.approx(14, abs=4)
    assert after.box[3] == pytest.approx(height, rel=0.15)


def test_a_photo_that_faces_the_camera_is_left_as_it_is(in_place):
    photo = load_image(DEMO / "a_front.jpg")
    (face,) = in_place(photo)
    assert (face.synthesized, face.image.tobytes()) == (False, photo.tobytes())


def test_someone_who_stands_close_keeps_their_head(frontalizer):
    photo, friend = in_a_room("b_left_profile"), load_image(DEMO / "a_front.jpg").crop((70, 10, 210, 250))
    photo.paste(friend, (485, 205))
    (turned, other) = sorted(frontalizer.locator(photo), key=lambda face: -abs(face.yaw))
    (face,) = Frontalizer(framing="photo").render([turned])
    x, y, width, height = other.pixel_box
    changes = np.abs(levels(face.image) - levels(photo))
    assert (changes[y - 20 : y + height, x : x + width].mean() < 0.5, changes.max() > 50) == (True, True)


def test_everyone_is_turned_in_one_file(ftgan, frontalizer, tmp_path):
    in_a_room("a_left_profile", "b_right_quarter").save(tmp_path / "us.png")
    options = "--framing", "photo", "--faces", "all", "--format", "tif", "--sheet", "--json"
    ran = ftgan("frontalize", tmp_path / "us.png", "-o", tmp_path / "out", *options)
    assert [row["output"] for row in read_csv(tmp_path / "out" / "results.csv")] == ["us.tif"] * 2
    assert [np.shape(json.loads(line)["keypoints"]) for line in ran.out.splitlines()] == [(68, 2)] * 2
    picture = load_image(tmp_path / "out" / "us.tif")
    assert is_synthesized(picture)
    assert [abs(face.yaw) < 10 for face in frontalizer.locator(picture)] == [True, True]


@pytest.mark.parametrize("view", ["left_quarter", "right_profile"])
def test_a_portrait_keeps_the_photos_own_collar_where_its_transform_says(portraits, frontalizer, view):
    photo = ImageOps.expand(load_image(DEMO / f"b_{view}.jpg"), 60, "white")
    chin = frontalizer(photo)[0].keypoints[8]
    # Nearer the chin it would be on the throat, which is retouched at profile.
    badge = np.array([photo.width / 2, chin[1] + 46])
    ImageDraw.Draw(photo).circle(badge.tolist(), 5, GREEN)
    (face,) = portraits(photo)
    rows, columns = np.nonzero(is_green(face.image))
    assert face.transform @ (columns.mean(), rows.mean(), 1) == pytest.approx(badge, abs=3)


def test_a_face_below_the_usual_yaw_can_be_turned_and_keeps_its_own_hair_unmirrored(frontalizer):
    front = load_image(DEMO / "c_front.jpg")
    face = frontalizer.locator.largest(front)
    top = face.keypoints[27].numpy() - (-35, 0.55 * face.pixel_box[3])
    ImageDraw.Draw(front).circle(top.tolist(), 6, GREEN)
    (made,) = Frontalizer(framing="head", size=256, min_yaw=0)(front)
    rows, columns = np.nonzero(is_green(made.image))
    assert made.synthesized
    assert made.transform @ (columns.mean(), rows.mean(), 1) == pytest.approx(top, abs=4)
    assert columns.std() < 8


def test_shoulders_that_the_photo_cuts_off_fade_into_the_background(portraits, frontalizer):
    photo = load_image(DEMO / "b_left_quarter.jpg")
    chin = frontalizer(photo)[0].keypoints[8]
    picture = levels(portraits(photo.crop((0, 0, photo.width, int(chin[1]) + 12)))[0].image)
    # The backdrop is a light grey.
    assert (picture[-20:].min() > 170, np.ptp(picture[-20:], axis=2).max() < 8) == (True, True)


def test_the_new_face_is_as_grainy_as_the_photo(in_place):
    smooth = load_image(DEMO / "b_left_profile.jpg").resize((750, 750))
    grain = np.random.default_rng(0).normal(0, 8, (750, 750, 1))
    (face,) = in_place(Image.fromarray((levels(smooth) + grain).clip(0, 255).astype(np.uint8)))
    detail = (levels(face.image) - levels(face.image.filter(ImageFilter.BoxBlur(1)))).mean(2)
    x, y, width, height = face.box
    # The old face's place now holds the filled background and the new face.
    for part in np.array_split(detail[y + height // 4 : y + 3 * height // 4, x : x + width], 3, axis=1):
        assert 5 < part.std() < 11


def test_the_stage_works_alone(portraits, frontalizer):
    faces = frontalizer.locator(DEMO / "b_left_quarter.jpg")
    painted = frontalizer.painter(warp(faces, frontalizer.painter.frame.with_whole_head().resized(256)))
    composed = to_picture(Composer("cpu")(faces, painted).pictures[0])
    assert np.abs(levels(composed) - levels(portraits.render(faces)[0].image)).max() <= 1


def test_a_whole_photo_is_refined_combined_and_cut_out(mobilefacenet, frontalizer):
    photos = [in_a_room("b_left_quarter"), DEMO / "b_right_profile.jpg"]
    face = Frontalizer(framing="photo", refine=True, background="transparent").combine(photos)
    alpha, (x, y, width, height) = np.array(face.image.getchannel("A")), face.box
    assert (face.image.size, face.source) == (photos[0].size, 0)
    assert (alpha[y + height // 2, x + width], alpha[:150].max(), alpha[y, x - width]) == (255, 0, 0)
    assert abs(frontalizer(face.image)[0].yaw) < 8


@pytest.mark.parametrize(("size", "background"), [("413x531", "white"), ((300, 200), "#1e90ff")])
def test_any_shape_and_colour(size, background):
    (face,) = Frontalizer(framing="head", size=size, background=background)(DEMO / "b_left_quarter.jpg")
    expected = ((413, 531), (255, 255, 255)) if background == "white" else ((300, 200), (30, 144, 255))
    assert (face.image.size, face.image.getpixel((2, 2))) == expected
    middle = face.transform @ (face.image.width / 2, face.image.height / 2, 1)
    assert face.keypoints[:, 0].min() < middle[0] < face.keypoints[:, 0].max()
    assert face.transform[0, 0] == pytest.approx(face.transform[1, 1])


def test_a_ponytail_that_would_float_is_erased_to_its_end_and_a_shoulder_of_its_colour_is_kept():
    behind, heights = SCENE.unit_grid().unbind(-1)
    head = (behind.abs() < 2.2) & (heights.abs() < 0.5)
    ponytail = ((behind - 2.8).abs() < 0.2) & (heights > 0) & (heights < 2.4)
    shoulder = (behind < 2.9) & (heights > 1.8)

    def erased_share(part):
        person = (head | part).float()[None, None]
        seen = Seen(1 - 0.9 * person.expand(1, 3, -1, -1), person, torch.ones_like(person))
        erased = hair_to_erase(seen, behind, near_the_head=(behind**2 + heights**2 < 9).float())
        return erased[0, 0][part].mean()

    assert (erased_share(ponytail) > 0.98, erased_share(shoulder) < 0.02) == (True, True)
