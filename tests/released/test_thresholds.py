"""Thresholds that version 0.3.0 stored still open, and hold wherever they don't rest on another model's pictures."""

import json
from pathlib import Path

import pytest
import torch
from conftest import DEMO

from ftgan import Frontalizer, Matcher
from ftgan.matching.calibration import read_calibration
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.weights import BUNDLED, load_model, save_model
from recognition.deepface import DeepFace, DeepFaceArchitecture

DLIB = Path(__file__).parent / "0.3.0" / "thresholds-dlib.json"
STORED = json.loads(DLIB.read_text())
FRONT, QUARTER, PROFILE = (DEMO / f"b_{view}.jpg" for view in ("front", "left_quarter", "left_profile"))


def test_the_bundled_thresholds_are_for_the_bundled_models(frontalizer, mobilefacenet):
    digests = {read_calibration(path).frontalizer for path in BUNDLED.glob("thresholds-*.json")}
    assert digests == {frontalizer.digest, Frontalizer(refine=True, device="cpu").digest}


def test_a_file_holds_whole_for_the_pictures_that_it_was_made_with():
    calibration = read_calibration(DLIB).holding_for(STORED["frontalizer"])
    assert {name: vars(pair) for name, pair in calibration.pairs.items()} == {
        name: pair | {"tail": ()} for name, pair in STORED["pairs"].items()
    }
    assert calibration.frontalized_share["profile"] == 0.5


def test_with_another_model_only_the_poses_that_embed_originals_match(ftgan, dlib, tmp_path):
    save_model(tmp_path / "new.safetensors", Generator(GeneratorArchitecture(channels=2)), [])
    options = "--recognizer", "dlib", "--model", tmp_path / "new.safetensors", "--thresholds", DLIB, "--json"
    ran = ftgan("verify", FRONT, QUARTER, *options)
    assert (ran.status, json.loads(ran.out)["threshold"]) == (0, STORED["pairs"]["frontal / three-quarter"]["distance"])
    assert {name for name in STORED["pairs"] if name in ran.err} == {n for n in STORED["pairs"] if "profile" in n}
    assert f"ftgan calibrate DATA --recognizer dlib --model {tmp_path}/new.safetensors" in ran.err
    ran = ftgan("verify", PROFILE, PROFILE, *options)
    assert (ran.status, json.loads(ran.out)["distance"]) == (1, pytest.approx(0, abs=1e-4))
    assert "another frontalizer" in json.loads(ran.out)["message"]


def test_a_deepface_model_and_its_calibration_still_open(tmp_path):
    torch.manual_seed(0)
    model, pair = (
        tmp_path / "deepface.safetensors",
        {"distance": 0.25, "spread": 0.1, "people": 8, "true_accepts": None},
    )
    notes = {"stock": 0.3, "pairs": {"frontal / frontal": pair}, "people": ["list/Ann"]}
    save_model(model, DeepFace(DeepFaceArchitecture(2, 2, 20)), [], thresholds=json.dumps(notes))
    assert Matcher(model).verify(FRONT, FRONT).threshold == 0.25

    # The fingerprint as 0.3.0 took it.
    network = load_model(DeepFace, model).network
    y, x = torch.meshgrid(torch.arange(152.0), torch.arange(152.0), indexing="ij")
    pattern = torch.stack([(x / period + y / 23).sin() * (y / period).cos() for period in (7, 11, 17)])
    fingerprint = network.descriptors(network(pattern[None] / 2 + 0.5))[0].tolist()
    (tmp_path / "t.json").write_text(json.dumps(STORED | {"fingerprint": fingerprint}))
    calibrated = Matcher(model, thresholds=tmp_path / "t.json")
    assert calibrated.verify(FRONT, FRONT).threshold == STORED["pairs"]["frontal / frontal"]["distance"]
