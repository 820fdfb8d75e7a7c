"""What lies on a face is named, and is never mirrored. Nor is an animal's face a person's."""

import numpy as np
import pytest
import skimage.data
import torch
from conftest import DEMO
from PIL import Image, ImageDraw, ImageEnhance

from ftgan import Frontalizer
from ftgan.files.images import load_image
from ftgan.pipeline.stages.locate.quality import Fault
from scripts.measure.covers import read_labels


@pytest.mark.parametrize("method", ["gan", "warp"])
def test_a_phone_on_one_cheek_is_named_and_left_out_of_the_picture(frontalizer, method):
    photo = load_image(DEMO / "b_left_quarter.jpg")
    (clear,) = frontalizer(photo)
    x, y = clear.keypoints[13].tolist()
    ImageDraw.Draw(photo).line((x - 15, y - 12, x - 43, y + 90), (30, 60, 190), 30)
    (face,) = Frontalizer(method)(photo)
    assert (clear.warnings, face.warnings) == ((), ("face covered",))
    assert face.quality < clear.quality / 2
    cheeks = np.array(face.image, int)[70:125, 40:120]
    assert (cheeks[..., 2] - cheeks[..., 0] > 40).mean() < 0.005


def test_real_hands_are_found_and_clear_faces_are_left_alone(frontalizer, data):
    images = data.parent / "cfp" / "Data" / "Images"
    if not images.is_dir():
        pytest.skip("needs CFP in ../shared/cfp")

    def warned(names):
        faces = frontalizer.locator.largest_of_each([load_image(images / name) for name in names])
        return sum(Fault.COVERED in face.quality.faults for face in faces)

    labels = read_labels()
    covered = [name for name, label in labels.items() if label == "covered"][:12]
    clear = [name for person in range(1, 15) if (name := f"{person:03}/profile/01.jpg") not in labels]
    assert (warned(covered) >= 8, warned(clear) <= 1) == (True, True)


def test_a_cat_is_no_face_even_where_the_quality_network_takes_it_for_one(frontalizer, monkeypatch):
    cat, box = Image.fromarray(skimage.data.chelsea()), (110, 30, 270, 270)
    surely_a_flawless_face = torch.tensor([20.0, *[-20.0] * 5])
    monkeypatch.setattr(frontalizer.locator.reader, "judge", lambda crops: surely_a_flawless_face.expand(len(crops), 6))
    assert "no upright face" in frontalizer(cat, boxes=[box])[0].warnings
    assert frontalizer(cat) == []
    assert frontalizer(DEMO / "a_front.jpg")[0].warnings == ()


def test_a_dark_face_is_no_sooner_too_dark_than_a_pale_one_in_the_same_light(frontalizer):
    pale = load_image(DEMO / "b_front.jpg")
    x, y, width, height = box = frontalizer(pale)[0].box
    dark, around = pale.copy(), (x - 10, y - 10, x + width + 10, y + height + 10)
    dark.paste(ImageEnhance.Brightness(pale.crop(around)).enhance(0.45), around)

    def is_too_dark(photo, light):
        return "too dark" in frontalizer(ImageEnhance.Brightness(photo).enhance(light), boxes=[box])[0].warnings

    assert [is_too_dark(photo, light) for light in (0.2, 0.1) for photo in (pale, dark)] == [False, False, True, True]
