"""What version 0.1 stored still opens."""

from dataclasses import replace

import pytest
from conftest import DEMO

from ftgan import Matcher, UncalibratedError
from ftgan.matching.calibration import POSES, read_calibration
from ftgan.models.generator import Generator, GeneratorArchitecture
from ftgan.models.weights import BUNDLED, save_model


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
