"""Which calibration is used, when there are several."""

import json
from dataclasses import replace

import pytest
from conftest import ROOT

from ftgan import Matcher, ModelFileError, UncalibratedError
from ftgan.matching.calibration import POSES, Calibration, PosePair, pair_names, read_calibration
from ftgan.matching.choosing import choose, default_recognizer


def made(frontalizer, distance, profile_share=0.5, poses=POSES, spread=0.1):
    return Calibration(
        frontalizer=frontalizer,
        frontalized_share=dict.fromkeys(POSES, 0.0) | {"profile": profile_share},
        pairs=dict.fromkeys(pair_names(poses), PosePair(distance, spread, people=8, true_accepts=None)),
        people=[],
    )


def test_of_the_users_own_one_that_holds_wholly_comes_before_a_newer_one():
    outdated, originals, current = made("old", 0.4), made("old", 0.5, profile_share=0.0), made("new", 0.6)
    assert choose([outdated, originals, current], made("new", 0.1), "new") is current
    assert choose([outdated, originals], made("new", 0.1), "new") is originals
    assert choose([outdated, made("older", 0.3)], None, "new") is outdated


@pytest.mark.parametrize(
    ("own", "gives_way"),
    [
        (made("old", 0.6), True),
        (made("old", 0.4), False),
        (made("old", 0.6, spread=0.3), False),
        (made("old", 0.6, poses=["frontal"]), False),
    ],
    ids=["looser", "stricter", "stricter in a gallery", "refuses more poses"],
)
def test_a_partly_outdated_one_gives_way_only_to_one_that_is_as_strict(own, gives_way):
    bundled = made("new", 0.5)
    assert choose([own], bundled, "new") is (bundled if gives_way else own)
    assert choose([own], bundled, "another") is own


def test_the_users_thresholds_on_originals_outlive_every_model(facenet, tmp_path, monkeypatch):
    monkeypatch.setenv("FTGAN_MODELS", str(tmp_path))
    own = replace(made("gone", 0.123, profile_share=0.0), fingerprint=Matcher(facenet).calibration.fingerprint)
    own.save(own.default_path)
    assert Matcher(facenet).calibration == own


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format_version": 99}, "newer version"),
        ({"pairs": {"frontal / frontal": {"distance": "near"}}}, "damaged"),
        ({"frontalized_share": {"frontal": 0}}, "damaged"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, change, cause):
    made("new", 0.5).save(file := tmp_path / "t.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(ModelFileError, match=cause):
        read_calibration(file)


def test_a_thresholds_file_names_its_recogniser(facenet, tmp_path):
    stored = ROOT / "tests/released/0.4.0/thresholds-facenet.json"
    assert Matcher(thresholds=stored).embedder.recognizer.name == "facenet"
    replace(read_calibration(stored), recognizer="thumbnail").save(tmp_path / "own.json")
    with pytest.raises(UncalibratedError, match=r"'thumbnail'\. Give that with --recognizer"):
        Matcher(thresholds=tmp_path / "own.json")


def test_thresholds_that_were_set_for_the_earlier_default_are_not_dropped_in_silence(tmp_path, monkeypatch):
    monkeypatch.setenv("FTGAN_MODELS", str(tmp_path))
    monkeypatch.setattr("ftgan.matching.choosing.log.warning", (said := []).append)
    assert (default_recognizer(None), said) == ("mobilefacenet", [])
    replace(made("old", 0.5), recognizer="facenet").save(tmp_path / "thresholds-1.json")
    assert default_recognizer(None) == "mobilefacenet"
    assert "--recognizer facenet" in said[0]
