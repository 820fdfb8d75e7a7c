"""What a gallery's folder may hold besides one photo of each person."""

import pytest
from conftest import DEMO, read_csv
from PIL import Image

from ftgan import FtganError, Matcher
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.commands.identify import identify
from ftgan.files.images import load_image
from ftgan.matching.gallery_folder import known_photos


@pytest.fixture(scope="module")
def matcher(mobilefacenet):
    return Matcher()


@pytest.fixture
def warnings(monkeypatch):
    said = []
    monkeypatch.setattr("ftgan.matching.gallery.log.warning", said.append)
    return said


@pytest.fixture
def answers(matcher, tmp_path):
    def run(gallery, *probes):
        identify(matcher, gallery, [DEMO / probe for probe in probes], tmp_path / "m.csv")
        return [(row["status"], row["nearest"], row["match"]) for row in read_csv(tmp_path / "m.csv")]

    return run


def names(gallery):
    return [photo.name for photo in known_photos(gallery)]


def test_ftgans_own_pictures_are_no_people(frontalizer, folder):
    gallery = folder({"ann/1.jpg": "a_left_profile", "bob.jpg": "b_front"})
    frontalize_folder(frontalizer, Request([gallery], gallery / "fronts", sheet=True))
    (gallery / "fronts/sheet.png").rename(gallery / "sheet.png")
    frontalizer(gallery / "ann/1.jpg")[0].save(gallery / "guess.jpg")
    assert names(gallery) == ["ann", "bob"]


def test_a_link_names_nobody_unless_it_leads_outside(folder):
    gallery, elsewhere = folder({"bob/1.jpg": "b_front", "ann/1.jpg": "a_front"}), folder({"1.jpg": "c_front"}, "7")
    for link, target in {"_latest": "bob", "zz": "bob", "ann/friend": "../bob", "cy": elsewhere}.items():
        (gallery / link).symlink_to(target)
    assert names(gallery) == ["ann", "bob", "cy"]
    (gallery / "_first").symlink_to("cy")
    with pytest.raises(FtganError, match=r"_first and .*cy are one folder under two names"):
        known_photos(gallery)


@pytest.mark.parametrize(("ann", "bob"), [("ann/1.jpg", "bob/1.jpg"), ("ann.jpg", "bob.jpg")])
def test_two_people_under_one_name_are_named(answers, folder, warnings, ann, bob):
    answers(folder({f"family/{ann}": "a_front", f"family/{bob}": "b_front"}), "a_front.jpg")
    (warning,) = warnings
    assert all(part in warning for part in ("family/ann", "family/bob", "different people"))


def test_one_persons_subfolders_are_one_name(answers, folder, warnings):
    gallery = folder({"ann/2019/1.jpg": "a_front", "ann/2020/1.jpg": "a_left_quarter", "ann/1.jpg": "a_front"})
    assert answers(gallery, "a_right_quarter.jpg") == [("match", "ann", "true")]
    assert not warnings


def test_one_photo_under_two_names_matches_neither(answers, folder, warnings):
    gallery = folder({"ann.jpg": "a_front", "bob.jpg": "b_front"})
    load_image(gallery / "ann.jpg").resize((240, 240)).save(gallery / "eve.jpg", quality=70)
    first, second, bob = answers(gallery, "a_front.jpg", "a_left_quarter.jpg", "b_left_quarter.jpg")
    assert first[::2] == second[::2] == ("ambiguous", "false")
    assert bob == ("match", "bob", "true")
    (warning,) = warnings
    assert all(part in warning for part in ("ann.jpg", "eve.jpg", "two names"))


def test_a_synthesized_probe_gets_no_name(answers, frontalizer, folder, tmp_path):
    frontalizer(DEMO / "a_left_quarter.jpg")[0].save(tmp_path / "guess.jpg")
    assert answers(folder({"ann.jpg": "a_front"}), tmp_path / "guess.jpg") == [("synthesized", "ann", "false")]


def test_one_name_in_two_unicode_forms_is_one_person(folder):
    assert set(names(folder({"Zo\u00eb/1.jpg": "a_front", "Zoe\u0308.jpg": "a_left_quarter"}))) == {"Zo\u00eb"}


def test_in_one_photo_a_name_goes_only_to_the_nearer_face(matcher, folder):
    photo = Image.new("RGB", (650, 350), "white")
    photo.paste(load_image(DEMO / "b_left_quarter.jpg"))
    photo.paste(load_image(DEMO / "b_front.jpg").resize((300, 300)), (350, 0))
    found = matcher.gallery(folder({"bob.jpg": "b_front"})).identify(photo, faces="all")
    further, nearer = sorted(found, key=lambda one: one.face.box[0])
    assert (further.name, further.distance < further.threshold, nearer.name) == (None, True, "bob")
