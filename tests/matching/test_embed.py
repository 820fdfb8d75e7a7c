"""`ftgan embed`, and templates that users keep."""

import json
import sys
from dataclasses import replace

import numpy as np
import pytest
from conftest import DEMO
from PIL import Image

from ftgan import FtganError, Matcher, Template
from ftgan.files.images import load_image
from ftgan.matching.embedder import Embedder


@pytest.fixture(scope="module")
def matcher(mobilefacenet):
    return Matcher()


@pytest.fixture
def photos(folder):
    photos = folder({"1 Zoë.jpg": "b_left_quarter"})
    group = Image.new("RGB", (560, 340), "white")
    group.paste(load_image(DEMO / "a_front.jpg").resize((220, 220)))
    group.paste(load_image(DEMO / "b_front.jpg").resize((340, 340)), (220, 0))
    group.save(photos / "2.png")
    Image.new("RGB", (90, 90)).save(photos / "3.png")
    (photos / "4.jpg").write_text("no picture")
    return photos


def test_each_face_gets_a_line_that_a_matcher_can_compare(ftgan, matcher, photos, tmp_path):
    ran = ftgan("embed", photos, "-o", out := tmp_path / "faces.jsonl", "--faces", "all")
    lines = out.read_text().splitlines()
    rows = list(map(json.loads, lines))
    assert (ran.status, rows[0]["source"]) == (1, f"{photos}/1 Zoë.jpg")
    assert [(row["face"], row["status"]) for row in rows] == [
        (0, "embedded"), (0, "embedded"), (1, "embedded"), (None, "no_face"), (None, "unreadable"),
    ]  # fmt: skip
    assert {row["recognizer"] for row in rows} == {"mobilefacenet"}
    first, *group = map(Template.from_json, lines[:3])
    assert [matcher.compare(first, other).match for other in group] == [True, False]
    assert sys.platform == "win32" or out.stat().st_mode & 0o077 == 0
    with pytest.raises(FtganError, match="photo without a face"):
        Template.from_json(lines[3])


def test_the_archive_and_python_give_the_same_faces(ftgan, matcher, photos, tmp_path):
    for _ in range(2):
        assert ftgan("embed", photos, "-o", tmp_path / "faces.npz", "--faces", "all").status == 1
    found = list(matcher.embed_many(iter(sorted(photos.iterdir())[:3]), faces="all"))
    assert list(map(len, found)) == [1, 2, 0]
    with np.load(tmp_path / "faces.npz") as arrays:
        assert np.allclose(arrays["embedding"], [face.embedding for own in found for face in own], atol=1e-3)
        assert arrays["box"].tolist() == [list(face.box) for own in found for face in own]
        assert (arrays["source"][0], arrays["face"].tolist()) == (f"{photos}/1 Zoë.jpg", [0, 0, 1])


@pytest.mark.parametrize("name", ["notes.jsonl", "notes.npz", "faces.csv"])
def test_no_other_file_is_overwritten(ftgan, mobilefacenet, tmp_path, name):
    (tmp_path / name).write_text('{"note": 1}\n')
    assert ftgan("embed", DEMO / "a_front.jpg", "-o", tmp_path / name).status == 2
    assert (tmp_path / name).read_text() == '{"note": 1}\n'


def test_a_saved_template_comes_back_whole_with_its_refusal(matcher, frontalizer, tmp_path):
    for photo in (DEMO / "b_left_quarter.jpg", frontalizer(DEMO / "b_left_quarter.jpg")[0].image):
        (made := matcher.embed(photo)).save(tmp_path / "face.json")
        loaded = Template.load(tmp_path / "face.json")
        assert np.array_equal(loaded.embedding, made.embedding)
        assert (loaded.box, loaded.yaw, loaded.origin) == (made.box, made.yaw, made.origin)
        assert matcher.compare(loaded, loaded).match != made.synthesized
    assert loaded.synthesized


def test_templates_of_two_recognisers_are_never_compared(matcher, facenet, folder):
    own, other = matcher.embed(DEMO / "a_front.jpg"), Matcher(facenet).embed(DEMO / "a_front.jpg")
    assert own.embedding.shape == other.embedding.shape
    with pytest.raises(FtganError, match="from facenet, and this matcher uses mobilefacenet"):
        matcher.compare(own, other)
    with pytest.raises(FtganError, match="from facenet"):
        matcher.gallery(folder({"ann.jpg": "a_front"})).search([other])
    with pytest.raises(FtganError, match="other weights of mobilefacenet"):
        matcher.compare(own, replace(other, origin=replace(other.origin, recognizer="mobilefacenet")))
    with pytest.raises(FtganError, match="frontalizes a frontal face otherwise"):
        matcher.compare(own, replace(own, origin=replace(own.origin, frontalized_share=0.5)))


def test_a_users_class_that_asks_for_keypoints_gets_them_in_its_pictures_pixels():
    class NoseFinder:
        name, stock_threshold = "nose", 1.0

        def detect(self, picture):
            return []

        def embed(self, picture, face, keypoints):
            return (keypoints[30] - face[:2]) / face[2:]

    embedder = Embedder.load(NoseFinder())
    small = load_image(DEMO / "a_left_quarter.jpg")
    faces = embedder.frontalizer.locator.largest_of_each([small, small.resize((1600, 1600))])
    in_photo, on_canvas = embedder.originals(faces)
    assert np.allclose(in_photo, (faces[0].keypoints[30] - faces[0].rectangle[:2]) / faces[0].rectangle[2:])
    assert np.allclose(on_canvas, (faces[1].keypoints[30] - faces[1].rectangle[:2]) / faces[1].rectangle[2:], atol=0.02)
