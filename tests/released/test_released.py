"""What version 0.1 stored still opens."""

import json
from dataclasses import replace

import pytest
from conftest import DEMO

from ftgan import Matcher, NoFaceError, UncalibratedError
from ftgan.matching.calibration import POSES, read_calibration
from ftgan.models.generator import Generator, GeneratorArchitecture
from ftgan.models.weights import BUNDLED, load_model, read_tensors, save_model, weights_digest, write_tensors
from ftgan.training.faces.labellers import PredictedLabels

NEWER = "network.kept = 0.5\npairing.blotch_share = 0.5"


def test_a_generator_without_kept_is_unchanged_and_can_start_a_run(train, config, tmp_path):
    path = tmp_path / "old.safetensors"
    save_model(path, Generator(GeneratorArchitecture(channels=4)), [])
    tensors, metadata = read_tensors(path, "frontalizer")
    architecture = '{"channels": 4, "blocks": 9, "guided": true}'
    write_tensors(
        path, tensors, metadata | {"architecture": architecture, "digest": weights_digest(tensors, architecture)}
    )
    assert load_model(Generator, path).network.architecture.kept == 0
    assert train("frontalizer", "--init", path, *config(NEWER)).status == 0
    assert load_model(Generator, tmp_path / "run" / "model.safetensors").network.architecture.kept == 0.5


def test_a_run_goes_on_without_newer_settings_or_newly_found_faces(train, config, dataset, tmp_path, monkeypatch):
    label = PredictedLabels.__call__

    def missing_one(labeller, photo, image):
        if photo.path.name == "001_01.jpg":
            raise NoFaceError("no face found")
        return label(labeller, photo, image)

    with monkeypatch.context() as patch:
        patch.setattr(PredictedLabels, "__call__", missing_one)
        train("frontalizer")
    run = tmp_path / "run"
    wanted, record = (
        load_model(Generator, run / "model.safetensors").digest,
        json.loads((run / "settings.json").read_text()),
    )
    del record["sgd_momentum"], record["network"]["kept"], record["pairing"]["blotch_share"]
    (run / "settings.json").write_text(json.dumps(record))
    (run / "model.safetensors").unlink()
    assert train("frontalizer", *config(NEWER)).status == 0
    assert load_model(Generator, run / "model.safetensors").digest == wanted


def test_thresholds_for_an_earlier_generator_hold_where_it_played_no_part(facenet, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ftgan.matching.calibration.EARLIER_GENERATORS", ["old"])
    stored = read_calibration(BUNDLED / "thresholds-facenet.json")
    stages, shares = stored.frontalizer.rpartition("-")[0], dict.fromkeys(POSES, 0.0) | {"profile": 1.0}
    replace(stored, frontalizer=f"{stages}-old", frontalized_share=shares).save(tmp_path / "t.json")
    matcher = Matcher(facenet, thresholds=tmp_path / "t.json")
    assert "frontal / profile" in capsys.readouterr().err
    assert matcher.calibration.pairs == {name: pair for name, pair in stored.pairs.items() if "profile" not in name}
    assert [bool(matcher.verify(DEMO / "b_front.jpg", DEMO / f"b_left_{v}.jpg")) for v in ("quarter", "profile")] == [
        1,
        0,
    ]
    save_model(tmp_path / "own.safetensors", Generator(GeneratorArchitecture(channels=2)), [])
    with pytest.raises(UncalibratedError):
        Matcher(facenet, tmp_path / "own.safetensors", tmp_path / "t.json")


def test_the_bundled_thresholds_are_for_the_bundled_generator(frontalizer):
    assert {read_calibration(path).frontalizer for path in BUNDLED.glob("thresholds-*.json")} == {frontalizer.digest}
