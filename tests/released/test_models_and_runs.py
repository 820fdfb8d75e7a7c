"""The models and runs that version 0.3.0 stored still open."""

import copy
import json
import shutil

import numpy as np
import pytest
import torch
from conftest import DEMO, ROOT
from safetensors.torch import load_file

from ftgan import Frontalizer
from ftgan.files.images import load_image
from ftgan.models.generators.generator import Generator
from ftgan.models.storage.weights import load_model
from ftgan.training.faces.labellers import PredictedLabels

STORED = ROOT / "tests" / "released" / "0.3.0"


@pytest.fixture
def people(folder):
    """What the stored model and run trained on."""
    views = "front", "left_quarter", "right_profile"
    return folder({f"{name}/{view}.jpg": f"{name[0]}_{view}" for name in ("ann", "bob") for view in views}, "people")


@pytest.mark.parametrize("stored", [STORED, STORED.with_name("0.4.0")], ids=lambda folder: folder.name)
def test_a_model_paints_as_before_from_the_same_keypoints(monkeypatch, float32, stored):
    frontalizer = Frontalizer(model=stored / "model.safetensors", device="cpu")
    box, keypoints = map(torch.tensor, json.loads((stored / "located.json").read_text()).values())
    monkeypatch.setattr(frontalizer.locator, "align", lambda photos, boxes: box)
    monkeypatch.setattr(frontalizer.locator.reader.keypoints, "locate", lambda *_: keypoints)
    (face,) = frontalizer(DEMO / "a_left_quarter.jpg")
    # It was painted from a warp with a triangulation of its own, where every face now has the mean face's.
    assert np.abs(np.array(face.image, float) - np.array(load_image(stored / "painted.png"))).mean() < 2


def test_a_model_can_start_a_run(train, people):
    ran = train("frontalizer", "--init", STORED / "model.safetensors", "--config", STORED / "run.toml", data=people)
    assert ran.status == 0, ran.err


def mean_gap(first, second):
    pairs = zip(first.parameters(), second.parameters(), strict=True)
    return torch.cat([(a - b).flatten() for a, b in pairs]).abs().mean()


def test_an_unfinished_run_goes_on_with_the_settings_that_it_began_with(train, people, tmp_path):
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    ran = train("frontalizer", "--config", STORED / "run.toml", data=people)
    assert (ran.status, "Resuming from step 3" in ran.err) == (0, True), ran.err
    ended, unbroken = (load_model(Generator, folder / "model.safetensors").network for folder in (run, STORED))
    assert ended.architecture == unbroken.architecture
    before_the_step, state = copy.deepcopy(ended), load_file(STORED / "run" / "checkpoint.safetensors")
    before_the_step.load_state_dict({name: state[f"average.{name}"] for name in ended.state_dict()})
    # Without its last step, the run would be as far from the unbroken one as its checkpoint is.
    assert mean_gap(ended, unbroken) < mean_gap(before_the_step, unbroken) / 3
    assert json.loads((run / "settings.json").read_text())["format_version"] == 1


def test_a_run_keeps_its_faces_when_the_bundled_models_change(train, people, monkeypatch):
    train("frontalizer", data=people)
    monkeypatch.setattr(PredictedLabels, "__init__", lambda labeller, *_: setattr(labeller, "stamp", "newer"))
    monkeypatch.setattr("ftgan.files.images.load_photo", lambda path: pytest.fail(f"{path} was read again"))
    assert train("frontalizer", data=people).status == 0
