"""The bundled models' results stay as stored. `scripts/pictures/pin_pictures.py` stores new ones."""

import json

import numpy as np
import pytest
from conftest import DEMO, ROOT, levels_apart

from ftgan import Frontalizer
from ftgan.files.images import load_image
from scripts.pictures.pin_pictures import CASES, PINNED


@pytest.mark.usefixtures("float32")
@pytest.mark.parametrize(("method", "photo"), CASES)
def test_keypoints_yaws_and_pictures_are_as_pinned(method, photo):
    stem = ROOT / PINNED / f"{method}-{photo}"
    facts, picture = json.loads(stem.with_suffix(".json").read_text()), load_image(stem.with_suffix(".png"))
    frontalizer = Frontalizer(method, device="cpu")
    (face,) = frontalizer(DEMO / f"{photo}.jpg")
    assert frontalizer.digest == facts["digest"]
    assert face.yaw == pytest.approx(facts["yaw"], abs=0.2)
    assert np.abs(face.keypoints - facts["keypoints"]).max() < 0.2
    assert np.abs(np.array(face.image, float) - np.array(picture)).mean() < 0.25
    assert levels_apart(face.image, picture) <= 12
