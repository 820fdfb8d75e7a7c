"""Locate, warp and paint, each used alone."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from conftest import DEMO, levels_apart

from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import square_frame
from ftgan import Frontalizer, FtganError, Locator, Painter, warp
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.weights import save_model

PHOTO = DEMO / "b_left_quarter.jpg"


def test_the_three_stages_give_the_frontalizers_picture(frontalizer):
    (located,) = Locator("cpu")(PHOTO)
    painted, (face,) = Painter(device="cpu")(warp([located])), frontalizer(PHOTO)
    assert levels_apart(to_picture(painted.pictures[0]), face.image) <= 1
    assert 0.8 < located.confidence == face.confidence <= 1


def test_a_callers_boxes_replace_the_detector(frontalizer, monkeypatch):
    (detected,) = frontalizer(PHOTO)
    monkeypatch.setattr(frontalizer.locator, "detector", None)
    rough = tuple(np.add(detected.box, (6, -5, -8, 4)).tolist())
    (face,) = frontalizer(PHOTO, boxes=[rough])
    assert (face.box, face.confidence) == (rough, None)
    assert np.abs(face.keypoints - detected.keypoints).mean() < 1
    assert frontalizer(PHOTO, boxes=[]) == []


@pytest.mark.parametrize("boxes", [(9, 9, 90, 90), [(0.2, 0.2, 0.5, 0.5)], [(900, 9, 90, 90)], "face", [[np.nan] * 4]])
def test_wrong_boxes_are_explained(frontalizer, boxes):
    with pytest.raises(FtganError, match="x, y, width, height"):
        frontalizer(PHOTO, boxes=boxes)


def test_a_warp_shows_the_same_face_in_a_finer_frame(frontalizer):
    faces = frontalizer.locator(PHOTO)
    fine = warp(faces, square_frame(320, 88))
    assert (F.avg_pool2d(fine.pictures(), 2) - warp(faces).pictures()).abs().mean() < 0.005
    with pytest.raises(FtganError, match="another frame"):
        frontalizer.painter(warp(faces, square_frame(320, 44)))


def test_a_generators_frame_travels_with_it(tmp_path):
    torch.manual_seed(0)
    save_model(tmp_path / "m", Generator(GeneratorArchitecture(channels=2, blocks=1), square_frame(96, 24)), [])
    assert Frontalizer(model=tmp_path / "m")(PHOTO)[0].image.size == (96, 96)
