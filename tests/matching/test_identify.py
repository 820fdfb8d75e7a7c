"""Galleries from Python, operating points, and faces too poor to judge."""

import numpy as np
import pytest
from conftest import DEMO, ROOT, read_csv

from ftgan import FtganError, Matcher, NoFaceError
from ftgan.files.images import load_image
from recognition.thresholds import Threshold, measure_tail
from scripts.measure.spoilers import SPOILERS

KNOWN = {"ann.jpg": "a_front", "bob/1.jpg": "b_front", "bob/2.jpg": "b_right_quarter", "cy.jpg": "c_front"}


@pytest.fixture(scope="module")
def matcher(mobilefacenet):
    return Matcher()


def test_a_gallery_names_a_face_and_lists_each_other_person_once(matcher, folder):
    gallery = matcher.gallery(folder(KNOWN))
    (found,) = gallery.identify((DEMO / "b_left_quarter.jpg").read_bytes(), top=5)
    assert (found.name, found.match, 30 < found.face.yaw < 60) == ("bob", True, True)
    assert sorted(name for name, _ in found.candidates) == ["ann", "bob", "cy"]
    assert [distance for _, distance in found.candidates] == sorted(distance for _, distance in found.candidates)
    blank = np.zeros((40, 40, 3), np.uint8)
    assert gallery.identify(blank) == []
    with pytest.raises(NoFaceError):
        matcher.embed(blank)
    assert matcher.compare(matcher.embed(DEMO / "b_front.jpg"), found.face)


def test_the_table_takes_further_names_and_goes_back_to_one(ftgan, mobilefacenet, folder, tmp_path):
    command = "identify", folder(KNOWN), DEMO / "a_left_quarter.jpg", "-o", tmp_path / "m.csv"
    ftgan(*command, "--top", 2)
    (row,) = read_csv(tmp_path / "m.csv")
    assert (row["nearest"], row["nearest_2"] in ("bob", "cy"), 0 < float(row["quality"]) < 1) == ("ann", True, True)
    assert ftgan(*command).status == 0


def test_a_poor_face_is_refused_with_its_fault_and_left_out_of_a_gallery(matcher, frontalizer, folder, caplog):
    blurred = [SPOILERS["blur 3.0%"](frontalizer.locator(DEMO / f"{name}_front.jpg")[0]) for name in "ab"]
    result = matcher.verify(*blurred)
    assert (result.match, result.threshold, "blurred" in result.message) == (False, 0, True)
    known = folder({"cy.jpg": "c_front"})
    blurred[0].save(known / "ann.png")
    gallery = matcher.gallery(known)
    assert gallery.names == ["cy"]
    assert gallery.identify(blurred[1])[0].status == "low_quality"


def test_two_soft_photos_still_match_but_under_a_tighter_threshold(matcher, frontalizer):
    sharp = load_image(DEMO / "a_front.jpg")
    soft = SPOILERS["blur 1.0%"](frontalizer.locator(sharp)[0])
    assert matcher.verify(soft, sharp)
    assert 0 < matcher.verify(soft, soft).threshold < matcher.verify(sharp, sharp).threshold


def test_the_operating_point_moves_within_what_was_measured(facenet, dlib):
    front = DEMO / "a_front.jpg"
    limits = [Matcher(facenet, false_accepts=rate).verify(front, front).threshold for rate in (1e-4, 0.01, 0.1)]
    assert limits[0] < limits[1] < limits[2]
    with pytest.raises(FtganError, match="support false accepts of from"):
        Matcher(facenet, false_accepts=1e-9)
    with pytest.raises(FtganError, match=r"only 0\.01"):
        Matcher(dlib, thresholds=ROOT / "tests/released/0.3.0/thresholds-dlib.json", false_accepts=0.001)


@pytest.mark.parametrize("rate", [1e-3, 1e-4])
def test_a_measured_tail_holds_for_new_strangers_without_being_timid(rate):
    def strangers(seed, count):
        # Skewed, as look-alikes make them. A normal fit would let far too many pass.
        return 1.6 - np.random.default_rng(seed).gamma(4, 0.05, count)

    seen = strangers(0, 400_000)
    distance = float(np.quantile(seen, 0.01))
    limit = Threshold(distance, seen.std(), measure_tail([seen], distance)).at(rate)
    assert rate / 4 < (strangers(1, 1_000_000) < limit).mean() < rate
    harder = measure_tail([seen, strangers(2, 2000) - 0.2], distance)
    assert Threshold(distance, seen.std(), harder).at(rate) < limit - 0.1


def test_refining_is_for_other_recognisers_and_has_thresholds_of_its_own(ftgan, mobilefacenet, dlib):
    photos = DEMO / "b_front.jpg", DEMO / "b_left_profile.jpg"
    assert "for other recognisers" in ftgan("verify", *photos, "--refine").err
    plain, refined = (Matcher(dlib, refine=refine) for refine in (False, True))
    assert (plain.calibration.refined, refined.calibration.refined) == (False, True)
    assert refined.calibration.guide == "mobilefacenet"
    assert 0 < refined.verify(*photos).threshold != plain.verify(*photos).threshold
