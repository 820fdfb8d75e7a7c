"""Combining never gives the wrong person."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import DEMO, read_csv
from PIL import Image

from ftgan import DifferentPeopleError
from ftgan.files.images import load_image
from ftgan.models.storage.downloads import DOWNLOADS
from ftgan.pipeline.people.combine import View
from ftgan.pipeline.people.grouping import Group
from ftgan.pipeline.people.recurring import Appearance, RecurringPerson

pytestmark = pytest.mark.usefixtures("mobilefacenet")
SIDE_VIEWS = ("left_quarter", "right_quarter", "left_profile", "right_profile")


def together(larger, smaller):
    photo = Image.new("RGB", (600, 350), "white")
    photo.paste(load_image(DEMO / f"{larger}.jpg"))
    photo.paste(load_image(DEMO / f"{smaller}.jpg").resize((200, 200)), (350, 0))
    return photo


def test_her_own_face_is_taken_from_a_photo_in_which_a_friend_is_larger(frontalizer):
    face = frontalizer.combine([*(DEMO / f"b_{view}.jpg" for view in SIDE_VIEWS), together("c_front", "b_front")])
    assert (face.source, face.box[0] > 350, face.left_out) == (4, True, {})


@pytest.mark.parametrize("views", [["front"], ["left_profile"], ["left_quarter", "right_quarter"]])
def test_as_many_photos_of_one_person_as_of_another_give_no_picture(frontalizer, views):
    with pytest.raises(DifferentPeopleError):
        frontalizer.combine([DEMO / f"{name}_{view}.jpg" for name in "bc" for view in views])


def test_of_two_who_are_in_every_photo_it_is_the_one_who_is_always_larger_or_neither(frontalizer):
    first = together("b_left_quarter", "c_front")
    assert frontalizer.combine([first, together("b_right_quarter", "c_left_quarter")]).box[0] < 350
    with pytest.raises(DifferentPeopleError):
        frontalizer.combine([first, together("c_left_quarter", "b_right_quarter")])


def test_the_name_goes_to_the_person_once_the_strangers_photos_are_deleted(ftgan, folder, tmp_path):
    people, out = folder({"ann/1.jpg": "c_front"}), tmp_path / "out"
    command = "frontalize", people, "-o", out, "--combine"
    ftgan(*command)
    stranger = (out / "ann.png").read_bytes()
    (people / "ann" / "1.jpg").unlink()
    folder({"ann/2.jpg": "b_left_quarter", "ann/3.jpg": "b_right_quarter"})
    assert "is kept as ann-earlier.png" in ftgan(*command).out
    assert (out / "ann-earlier.png").read_bytes() == stranger != (out / "ann.png").read_bytes()

    folder({"ann/4.jpg": "c_front", "ann/5.jpg": "c_left_quarter"})
    assert "different people" in ftgan(*command).err
    assert [row["status"] for row in read_csv(out / "results.csv")] == ["different_people"]
    assert sorted(path.name for path in out.glob("*.png")) == ["ann-earlier-2.png", "ann-earlier.png"]


def test_a_real_stranger_is_named_and_left_out(ftgan, data, tmp_path):
    (person := tmp_path / "people" / "ann").mkdir(parents=True)
    for name in ("left_profile/003_01", "right_3quarter/003_04", "left_3quarter/003_02", "front/004_03"):
        shutil.copy(data / "london" / f"neutral_{name}.jpg", person)
    ran = ftgan("frontalize", tmp_path / "people", "-o", tmp_path / "out", "--combine")
    assert "004_03.jpg: it seems to show someone else" in ran.err
    assert [row["status"] for row in read_csv(tmp_path / "out" / "results.csv")] == ["frontalized", "someone_else"]


def test_without_the_guide_single_photos_are_still_done(ftgan, folder, tmp_path, monkeypatch):
    (published,), tries = DOWNLOADS["mobilefacenet"], []
    monkeypatch.setitem(DOWNLOADS, "mobilefacenet", [replace(published, url="http://127.0.0.1/absent.espdl")])
    monkeypatch.setattr(type(published), "_retrieve", lambda *_: tries.append(1) or open(tmp_path / "none"))  # noqa: PTH123, SIM115
    people = folder({"ann/1.jpg": "a_front", "bob/1.jpg": "b_front", "cy.jpg": "c_front"})
    ran = ftgan("frontalize", people, "-o", tmp_path / "out", "--combine")
    statuses = [row["status"] for row in read_csv(tmp_path / "out" / "results.csv")]
    assert (ran.status, statuses, tries) == (1, ["needs_download", "needs_download", "aligned"], [1])
    assert ran.out.count("put it in") == 1


def test_among_many_photos_few_views_are_held_and_the_best_is_one_of_them(frontalizer):
    (face,), random, recurring = frontalizer.locator(DEMO / "a_front.jpg"), np.random.default_rng(0), RecurringPerson()
    own, everyone = random.normal(size=512), []
    for source in range(100):
        embeddings = random.normal(size=512), own + random.normal(size=512) / 2
        everyone += [Appearance(Group(row, 0), [View(face, preference=1 + (source == 40))]) for row in embeddings]
        recurring.add(source, everyone[-2:])
        assert sum(len(one.views) for one in everyone) <= 24
    person = recurring.find()
    assert (list(person.values()), len(person[40].views)) == (everyone[1::2], 1)
