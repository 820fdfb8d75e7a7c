"""The promised figures, on the real test people."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from conftest import read_csv

from ftgan import Frontalizer, Matcher
from ftgan.benchmark.recognition.choices import Choices
from ftgan.benchmark.recognition.ordinary import make_ordinary
from ftgan.benchmark.recognition.run import Plan, run_benchmark
from ftgan.data.portraits import read_portraits
from ftgan.data.splits import read_splits
from ftgan.files.images import load_image
from ftgan.matching.calibration import POSES
from recognition.interface import stock_embedding
from scripts.measure import cfp_keypoints, stages
from scripts.measure.matcher import embed_photos, pair_rates, stranger_rates
from scripts.measure.model import distance, small_turns
from scripts.measure.strangers import strangers_named


@pytest.fixture(scope="module")
def photos(data):
    return read_splits([data], None)["test"]


@pytest.fixture(scope="module")
def london_run(data, dlib, facenet, tmp_path_factory):
    out = tmp_path_factory.mktemp("london")
    run_benchmark(Plan(data / "london", Choices(["facenet", "dlib"], ["original", "gan", "matcher"])), out)
    return out


@pytest.fixture(scope="module")
def london(london_run):
    rows = read_csv(london_run / "results.csv")
    return {(row["recognizer"], row["method"], int(row["yaw"]), row["metric"]): float(row["value"]) for row in rows}


def test_boxes_and_keypoints(ftgan, data, tmp_path):
    assert ftgan("benchmark", "aligner", data / "london", "-o", tmp_path).status == 0
    rows = read_csv(tmp_path / "results.csv")
    keys = ("labels", "method", "condition", "yaw", "metric")
    found = {tuple(row[key] for key in keys): (float(row["value"]), int(row["n"])) for row in rows}
    for labels, count in (("london_templates189.csv", 16), ("landmarks68.csv", 144)):
        share, photos = found[labels, "aligner", "clean", "", "within_10pct"]
        assert (share >= 0.9, photos) == (True, count)
    assert found["landmarks68.csv", "detector", "clean", "90", "within_10pct"][0] < 0.5
    assert found["landmarks68.csv", "aligner + keypoints", "clean", "", "keypoint_error"][0] <= 0.03
    assert found["landmarks68.csv", "aligner + keypoints", "clean", "90", "keypoint_error"][0] <= 0.05


def test_no_side_view_that_stock_mtcnn_finds_is_missed(frontalizer, facenet, photos):
    views = [load_image(photo.path) for photo in photos if photo.dataset == "london" and not photo.frontal]
    found = frontalizer.locator.detector.largest(views)
    assert len(views) == 128
    assert not [view for view, faces in zip(views, found, strict=True) if not len(faces) and facenet.detect(view)]


def test_small_rolled_profiles_are_found_before_busy_backgrounds(frontalizer, photos):
    locator, hits = frontalizer.locator, []
    for photo in photos:
        if photo.dataset == "london" and abs(photo.yaw) == 90:
            picture = make_ordinary(locator.largest(load_image(photo.path)), photo.path.name)
            face = locator.largest(picture)
            hits.append(bool(face) and (face.box[0, :2] / picture.width - 0.5).norm() < 0.1)
    assert np.mean(hits) >= 0.9


def test_a_level_face_turned_a_little_stays_close_to_its_photo(frontalizer, dlib, photos):
    assert (small_turns(frontalizer, dlib, photos, [0])[0] < 0.45).mean() >= 0.85


def test_rolled_fronts_are_levelled(dlib, photos):
    assert (stages.remaining_rolls(dlib, [photo for photo in photos if photo.frontal]) <= 5).mean() >= 0.9


def test_three_quarter_views_come_out_facing_the_front(frontalizer, dlib, photos):
    views = [photo for photo in photos if photo.dataset == "london" and abs(photo.yaw) == 45]
    assert (stages.nose_offsets(frontalizer, dlib, views) <= 0.06).mean() >= 0.95


def test_dlib_knows_people_from_their_frontalized_pictures(london):
    assert london["dlib", "gan", 45, "rank1"] >= 0.93
    assert london["dlib", "gan", 90, "rank1"] >= 0.33 > london["dlib", "original", 90, "rank1"]


@pytest.mark.parametrize("name", ["facenet", "dlib"])
@pytest.mark.parametrize("yaw", [0, 45, 90])
def test_the_matcher_tells_people_apart_as_well_as_stock(london_run, name, yaw):
    """By how much nearer the own front is than any other. Rank-1 would only count how near-ties happen to fall."""
    rows = [row for row in read_csv(london_run / "scores.csv") if (row["recognizer"], float(row["yaw"])) == (name, yaw)]

    def leads(method):
        found = [row for row in rows if row["method"] == method and row["rank"]]
        return {row["photo"]: float(row["stranger_distance"]) - float(row["distance"]) for row in found}

    stock, matcher = leads("original"), leads("matcher")
    assert set() < stock.keys() <= matcher.keys()
    # A hundredth is under 2% of either recogniser's threshold.
    assert np.mean([matcher[photo] - lead for photo, lead in stock.items()]) > -0.01


def test_the_matcher_accepts_three_quarter_views(london):
    assert london["facenet", "matcher", 45, "true_accepts"] >= 0.9
    # Dlib can confirm nine in ten only at a threshold that also accepts too many strangers who look alike.
    assert london["dlib", "matcher", 45, "true_accepts"] >= 0.75


def test_strangers_are_refused_at_every_pair_of_poses_and_in_a_gallery(london_run, recognizer, data, photos):
    matcher, cache = Matcher(recognizer), london_run / "embeddings.sqlite"
    assert not {photo.person for photo in photos} & set(matcher.calibration.people)
    faces = embed_photos(matcher, [photo for photo in photos if photo.dataset == "london"], cache)
    rates = pair_rates(matcher, faces)
    assert set(combinations_with_replacement([POSES[0], *POSES[2:]], 2)) <= set(rates)
    assert max(false for _, false, pairs in rates.values() if pairs >= 500) <= 0.01
    assert stranger_rates(matcher, faces, faces)[1] <= 0.01


def test_few_strangers_are_named_among_people_of_one_age_and_look(recognizer, data, tmp_path):
    matcher, portraits = Matcher(recognizer), read_portraits(data.parent / "portraits")
    congress = [one for one in portraits.photos if one.sitting == "congress" and portraits.splits[one.path] == "val"]
    faces = [(photo.person, face) for photo, face in embed_photos(matcher, congress, tmp_path / "cache").items()]
    assert strangers_named(matcher, faces, faces, 20) <= 0.01
    # The check can fail: at a looser rate, some of these people are taken for each other.
    assert strangers_named(Matcher(recognizer, false_accepts=0.1), faces, faces, 2) > 0


def test_stock_recognisers_reproduce_the_known_hpid_figures(data, dlib, facenet, tmp_path):
    choices = Choices(["facenet", "dlib"], ["original"])
    scores = run_benchmark(Plan(data / "hpid", choices, protocol="everyone"), tmp_path).scores
    for name, percent in {"facenet": [100] * 6, "dlib": [100, 97, 97, 60, 30, 20]}.items():
        hits = [row.value * row.n for row in scores if (row.recognizer, row.metric) == (name, "rank1") and row.yaw]
        assert np.abs(np.round(hits) - np.round(np.array(percent) * 0.3)).max() <= 2


def test_real_profiles_are_located_and_refining_keeps_more_of_the_person(frontalizer, data, dlib, mobilefacenet):
    people = sorted((data.parent / "cfp" / "Data" / "Images").iterdir())[:24]
    profiles = [person / "profile" / "01.jpg" for person in people]
    assert (cfp_keypoints.errors(frontalizer.locator, profiles) > cfp_keypoints.GROSS_ERROR).sum() <= 2
    fronts = [stock_embedding(dlib, frontalizer(person / "frontal" / "01.jpg")[0].image) for person in people]

    def recognised(one):
        made = [stock_embedding(dlib, faces[0].image) if faces else None for faces in one.batch(profiles)]
        return np.mean([np.argmin([distance(own, front) for front in fronts]) == i for i, own in enumerate(made)])

    assert 0.4 < recognised(frontalizer) < recognised(Frontalizer(refine=True))
