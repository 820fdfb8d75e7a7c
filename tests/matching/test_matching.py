import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from conftest import DEMO, VIEWS, read_csv
from PIL import Image

from ftgan import FtganError, Matcher, NoFaceError, UncalibratedError
from ftgan.data.layouts import Photo
from ftgan.data.splits import subgroups_of_people
from ftgan.files.images import load_image
from ftgan.matching.calibration import POSES
from ftgan.matching.fitting import Samples, choose_shares, fit_pairs
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.weights import save_model
from recognition.fingerprint import same_fingerprint
from recognition.interface import stock_embedding
from recognition.search import distances

OWN_RECOGNIZER = """
import numpy as np

class Thumbnail:
    name = "thumbnail"
    stock_threshold = 5.0

    def detect(self, picture):
        return []

    def embed(self, picture, face):
        x, y, width, height = face
        return np.array(picture.crop((x, y, x + width, y + height)).resize((6, 6))).ravel() / 255
"""


@pytest.fixture
def blank(tmp_path):
    Image.new("RGB", (200, 200), "grey").save(tmp_path / "blank.png")
    return tmp_path / "blank.png"


def test_verify_tells_a_person_from_a_stranger(ftgan, recognizer):
    def verify(other):
        ran = ftgan("verify", DEMO / "b_front.jpg", DEMO / f"{other}.jpg", "--recognizer", recognizer.name, "--json")
        result = json.loads(ran.out)
        assert result["match"] == (result["distance"] < result["threshold"]) == (ran.status == 0)
        return ran.status

    assert [verify(other) for other in ("b_left_quarter", "c_left_quarter", "c_right_profile")] == [0, 1, 1]


def test_a_photo_without_a_face_is_never_a_match(ftgan, mobilefacenet, blank):
    with pytest.raises(NoFaceError, match=r"blank\.png"):
        Matcher().verify(blank, blank)
    assert ftgan("verify", blank, blank).status == 2


def test_a_front_is_embedded_nearly_as_the_stock_pipeline_embeds_it(recognizer):
    photo = load_image(DEMO / "a_front.jpg")
    (template,) = Matcher(recognizer).templates(photo)
    assert np.linalg.norm(template.embedding - stock_embedding(recognizer, photo)) < recognizer.stock_threshold / 4


def test_a_large_photo_is_matched_too(recognizer):
    large = Image.new("RGB", (3000, 2000), "white")
    large.paste(load_image(DEMO / "b_front.jpg").resize((1000, 1000)), (1800, 300))
    result = Matcher(recognizer).verify(large, DEMO / "b_front.jpg")
    assert result.distance < result.threshold / 2


def test_thresholds_depend_on_both_poses_and_not_on_their_order(dlib):
    matcher = Matcher(dlib)
    front, profile = (matcher.templates(DEMO / f"a_{view}.jpg")[0] for view in ("front", "left_profile"))
    assert matcher.threshold(front, profile) == matcher.threshold(profile, front)
    assert len({matcher.threshold(*pair) for pair in ((front, front), (front, profile), (profile, profile))}) == 3


def test_unsupported_poses_and_tiny_faces_do_not_match_and_say_why(facenet):
    matcher, photo = Matcher(facenet), load_image(DEMO / "a_left_profile.jpg")
    assert matcher.verify(photo, photo)
    tiny = matcher.verify(*[photo.resize((70, 70))] * 2)
    assert (tiny.match, "too small" in tiny.message) == (False, True)
    del matcher.calibration.pairs["profile / profile"]
    unsupported = matcher.verify(photo, photo)
    assert (unsupported.match, "Too few people" in unsupported.message) == (False, True)


def test_other_weights_never_borrow_thresholds(facenet, dlib, tmp_path):
    class Retrained:
        name, stock_threshold, detect = "facenet", 1.0, facenet.detect

        def embed(self, picture, face):
            return np.roll(facenet.embed(picture, face), 1)

    with pytest.raises(UncalibratedError, match="ftgan calibrate DATA --recognizer"):
        Matcher(Retrained())
    save_model(tmp_path / "other", Generator(GeneratorArchitecture(channels=2)), [])
    with pytest.raises(UncalibratedError, match=f"--model {tmp_path}/other"):
        Matcher(Retrained(), model=tmp_path / "other")
    Matcher(dlib).calibration.save(tmp_path / "dlib.json")
    with pytest.raises(UncalibratedError, match="other weights"):
        Matcher(facenet, thresholds=tmp_path / "dlib.json")


def test_a_fingerprint_tolerates_rounding(facenet):
    exact = facenet.fingerprint()
    assert same_fingerprint(exact, exact.round(3))


def test_identify_names_people_and_refuses_strangers(ftgan, recognizer, folder, blank, tmp_path):
    gallery = folder({"=Ann/1.jpg": "a_front", "=Ann/more/2.jpg": "a_right_quarter", "Bo.b.jpg": "b_front"}, "gallery")
    probes = folder({"1.jpg": "a_left_quarter", "2.jpg": "b_right_quarter", "3.jpg": "c_front"})
    (probes / "4.jpg").touch()
    ran = ftgan("identify", gallery, probes, blank, "-o", tmp_path / "m.csv", "--recognizer", recognizer.name)
    rows = read_csv(tmp_path / "m.csv")
    assert ran.status == 1
    assert ",".join(rows[0]).startswith("source,face,status,nearest,distance,threshold,match,")
    assert [row["status"] for row in rows] == ["match", "match", "no_match", "unreadable", "no_face"]
    assert [row["match"] for row in rows] == ["true", "true", "false", "false", "false"]
    assert [row["nearest"] for row in rows[:2]] == ["'=Ann", "Bo.b"]
    assert rows[2]["nearest"]


def test_a_gallery_is_embedded_once_and_tightens_as_it_grows(ftgan, mobilefacenet, folder, tmp_path, monkeypatch):
    gallery, embedded = folder({"a.jpg": "a_front"}, "gallery"), []
    monkeypatch.setattr("ftgan.files.images.load_photo", lambda path: embedded.append(path) or load_image(path))

    def identify():
        embedded.clear()
        ftgan("identify", gallery, DEMO / "a_front.jpg", "-o", tmp_path / "m.csv")
        (row,) = read_csv(tmp_path / "m.csv")
        return [path.name for path in embedded[:-1]], row["nearest"], float(row["threshold"])

    first, again = identify(), identify()
    assert (first[:2], again[:2]) == ((["a.jpg"], "a"), ([], "a"))
    shutil.copy(DEMO / "a_front.jpg", gallery / "b.jpg")
    shutil.copy(DEMO / "b_front.jpg", gallery / "a.jpg")
    others = [f"{view}.jpg" for view in sorted(VIEWS)]
    folder({f"c/{name}": f"c_{name[:-4]}" for name in others}, "gallery")
    grown = identify()
    assert grown[:2] == (["a.jpg", "b.jpg", *others], "b")
    assert grown[2] < first[2]


def test_identify_overwrites_no_photo(ftgan, mobilefacenet, folder):
    gallery = folder({"a.jpg": "a_front"})
    assert ftgan("identify", gallery, gallery, "-o", gallery / "a.jpg").status == 2
    assert (gallery / "a.jpg").read_bytes() == (DEMO / "a_front.jpg").read_bytes()


def test_a_users_recogniser_works_once_calibrated(ftgan, tmp_path, monkeypatch):
    monkeypatch.setenv("FTGAN_MODELS", str(tmp_path / "models"))
    (tmp_path / "own.py").write_text(OWN_RECOGNIZER)
    lines = ["image,person,yaw"]
    for person in range(9):
        photo = load_image(DEMO / f"{'abc'[person % 3]}_front.jpg")
        photo.point(lambda value, gain=1 - person // 3 * 0.25: value * gain).save(tmp_path / f"{person}.png")
        lines.append(f"{person}.png,p{person},0")
    (tmp_path / "few.csv").write_text("\n".join(lines[:7]))
    (tmp_path / "list.csv").write_text("\n".join(lines))
    own, front = ("--recognizer", f"{tmp_path}/own.py:Thumbnail"), DEMO / "a_front.jpg"

    assert f"ftgan calibrate DATA {' '.join(own)}" in ftgan("verify", front, front, *own).err
    assert "at least 8 people" in ftgan("calibrate", tmp_path / "few.csv", *own).err
    assert "profile / profile: too few people" in ftgan("calibrate", tmp_path / "list.csv", *own).out
    assert "Too few people" in ftgan("verify", front, DEMO / "a_left_profile.jpg", *own).out
    assert ftgan("verify", front, DEMO / "c_front.jpg", *own).status == 1


def made_up_samples(profile_noise, frontalized_noise, unseen_people=20):
    random = np.random.default_rng(0)
    person, yaw = np.arange(30).repeat(5), np.tile(list(VIEWS.values()), 30)
    faces = random.normal(size=(30, 32))[person]

    def embeddings(noise):
        return faces + random.normal(size=faces.shape) * np.where(abs(yaw) == 90, noise, 0.1)[:, None]

    return Samples(
        person, 0 * person, yaw, person < unseen_people, *map(embeddings, (profile_noise, frontalized_noise)), distances
    )


def test_frontalizing_is_chosen_only_where_it_helps_unseen_people():
    assert choose_shares(made_up_samples(8, 0.1)) == {**dict.fromkeys(POSES, 0), "profile": 1}
    assert not any(choose_shares(made_up_samples(0.1, 8)).values())
    assert not any(choose_shares(made_up_samples(8, 0.1, unseen_people=5)).values())


@pytest.mark.parametrize(("turned_sign", "share"), [(1, 0), (-1, 1)])
def test_frontalizing_may_not_cost_a_pair_of_poses_that_works(turned_sign, share):
    samples = made_up_samples(0.1, 0.1)
    # Only trained-on people were photographed slightly turned, and only the others' profiles need frontalizing.
    turned, spoilt = samples.at("three-quarter") & ~samples.unseen, samples.at("profile") & samples.unseen
    original = samples.original * np.select([turned, spoilt], [turned_sign, -1], 1)[:, None]
    samples = replace(samples, yaw=np.where(turned, samples.yaw / 2, samples.yaw), original=original)
    assert choose_shares(samples)["profile"] == share


def test_a_gain_for_two_people_could_be_chance():
    samples = made_up_samples(0.1, 0.1)
    unlucky = np.isin(samples.person, np.unique(samples.person[samples.unseen])[:2]) & samples.at("profile")
    spoiled = replace(samples, original=np.where(unlucky[:, None], -samples.original, samples.original))
    assert not any(choose_shares(spoiled).values())


def test_trained_on_people_count_for_originals_only():
    samples, shares = made_up_samples(8, 0.1), {**dict.fromkeys(POSES, 0), "profile": 1}
    pairs = fit_pairs(samples, shares, np.inf)
    assert (pairs["frontal / three-quarter"].people, pairs["frontal / profile"].people) == (30, 20)
    assert "frontal / turned" not in pairs
    spoiled = replace(samples, frontalized=samples.frontalized * samples.unseen[:, None])
    assert fit_pairs(spoiled, shares, np.inf) == pairs


def test_strangers_who_come_out_like_the_training_people_get_a_tighter_threshold():
    samples, shares = made_up_samples(8, 0.1), {**dict.fromkeys(POSES, 0), "profile": 1}
    learnt = samples.original[~samples.unseen & samples.at("frontal")][0]
    drifted = replace(samples, frontalized=0.2 * samples.frontalized + 0.8 * learnt)
    limit = fit_pairs(drifted, shares, np.inf)["frontal / profile"].distance
    to_learnt = np.linalg.norm(drifted.frontalized[samples.unseen & samples.at("profile")] - learnt, axis=1)
    assert (to_learnt < limit).mean() < 0.1


def test_faces_that_come_out_alike_get_a_tighter_threshold():
    samples = made_up_samples(8, 0.1)
    alike = replace(samples, frontalized=samples.frontalized / 3)
    pairs = fit_pairs(alike, {**dict.fromkeys(POSES, 0), "profile": 1}, np.inf)
    assert pairs["profile / profile"].distance < pairs["frontal / frontal"].distance / 2


def test_each_source_is_split_by_its_own_people_file_and_no_test_person_calibrates(ftgan, cfp, folder, tmp_path):
    (tmp_path / "own.py").write_text(OWN_RECOGNIZER)
    # This 005 is not CFP's, who is a test person.
    split = folder({f"{name}/1.jpg": "a_front" for name in ("005", "Ann")}, "split")
    (split / "people.csv").write_text("person,split\n005,val\nAnn,test\n")
    whole = folder({f"p{i}/1.jpg": f"{'abc'[i % 3]}_front" for i in range(7)}, "whole")
    options = "--recognizer", f"{tmp_path}/own.py:Thumbnail", "-o", tmp_path / "t.json"
    assert ftgan("calibrate", split, whole, cfp, *options).status == 0
    people = json.loads((tmp_path / "t.json").read_text())["people"]
    assert people == [*(f"cfp/00{i}" for i in range(1, 5)), "list/005", *(f"list/p{i}" for i in range(7))]


@pytest.mark.parametrize("degrees", [45, 90, 180, 270])
@pytest.mark.parametrize("name", ["facenet", "mobilefacenet"])
def test_a_real_face_is_known_at_any_roll(request, name, data, degrees):
    matcher = Matcher(request.getfixturevalue(name))
    photo = load_image(data / "london" / "neutral_left_3quarter" / "002_02.jpg")
    turned = photo.rotate(degrees, Image.Resampling.BICUBIC, fillcolor="white")
    assert matcher.compare(matcher.embed(photo), matcher.embed(turned)).distance < 0.7


def test_a_gallery_works_without_its_cache(facenet, folder, tmp_path, monkeypatch):
    matcher, known = Matcher(facenet), folder({"a.jpg": "a_front"})
    monkeypatch.setenv("XDG_CACHE_HOME", str(known / "a.jpg"))
    assert matcher.gallery(known).identify(DEMO / "a_left_quarter.jpg")[0].name == "a"


def test_portraits_count_as_further_strangers_unless_a_generator_made_them(ftgan, folder, tmp_path):
    (tmp_path / "own.py").write_text(OWN_RECOGNIZER)
    people = folder({f"p{number}/1.jpg": f"{'abc'[number % 3]}_front" for number in range(8)}, "people")
    portraits = folder({f"{number}.jpg": "a_front" for number in range(3)}, "portraits")
    (portraits / "index.csv").write_text("image,source,made_by\n0.jpg,staff,\n1.jpg,staff,\n2.jpg,drawn,sdxl\n")
    options = "--recognizer", f"{tmp_path}/own.py:Thumbnail", "--portraits", portraits, "-o", tmp_path / "t.json"
    assert "Left out: 1 generated portrait" in ftgan("calibrate", people, *options).err
    assert json.loads((tmp_path / "t.json").read_text())["pairs"]["frontal / frontal"]["people"] == 10


def test_the_rate_holds_within_a_subgroup_whose_people_look_alike():
    samples, shares = made_up_samples(0.1, 0.1), dict.fromkeys(POSES, 0)
    alike = samples.person < 8
    samples = replace(samples, original=np.where(alike[:, None], samples.original / 3, samples.original))
    pooled, grouped = (fit_pairs(one, shares, np.inf) for one in (samples, replace(samples, subgroups=[alike])))
    assert grouped["frontal / profile"].distance < pooled["frontal / profile"].distance
    assert grouped["frontal / profile"].people == pooled["frontal / profile"].people


def test_subgroups_are_read_from_a_column_of_the_people_file(tmp_path):
    (file := tmp_path / "people.csv").write_text(
        "person,split,Family\n007,val,Doe\nAnn,val,doe\nBob,val,\nCy,val,Roe\n"
    )
    photos = [Photo(tmp_path / "a.jpg", "list", name, 0) for name in ("7", "Ann", "Bob", "Cy")]
    assert subgroups_of_people(photos, [file], "Family") == [{"list/7", "list/Ann"}, {"list/Cy"}]
    with pytest.raises(FtganError, match="column 'age'"):
        subgroups_of_people(photos, [file], "age")


def test_look_alikes_who_are_too_few_to_frontalize_tighten_a_gallery_too():
    samples, shares = made_up_samples(8, 0.1), {**dict.fromkeys(POSES, 0), "profile": 1}
    alike = samples.person >= 22
    samples = replace(samples, original=np.where(alike[:, None], samples.original / 2, samples.original))
    pooled, grouped = (fit_pairs(one, shares, np.inf) for one in (samples, replace(samples, subgroups=[alike])))
    tight, loose = grouped["frontal / profile"], pooled["frontal / profile"]
    assert tight.distance < 0.9 * loose.distance
    assert tight.at(0.03) / loose.at(0.03) == pytest.approx(tight.distance / loose.distance, abs=0.01)
