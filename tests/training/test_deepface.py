"""Training DeepFace."""

import json

import numpy as np
import pytest
import torch
from conftest import DEMO, VIEWS, read_csv

from ftgan import Matcher
from ftgan.models.storage.weights import load_model, save_model
from ftgan.training.deepface import PRESETS
from ftgan.training.engine.optimizers import make_optimizers
from recognition.deepface import DeepFace, DeepFaceArchitecture


@pytest.fixture
def people(folder):
    return folder({f"{name}/{view}.jpg": f"{name}_{view}" for name in "ab" for view in list(VIEWS)[:3]}, "people")


def test_it_trains_with_momentum_sgd():
    (optimizer,) = make_optimizers(DeepFace(DeepFaceArchitecture(2, 2, 20)), PRESETS["paper"])
    assert (type(optimizer), optimizer.defaults["momentum"]) == (torch.optim.SGD, 0.9)


def test_a_trained_model_works_wherever_a_recogniser_does(train, ftgan, people, dataset, folder, tmp_path):
    assert "will match nobody" in train("deepface", data=people).err
    model, photos = tmp_path / "run" / "model.safetensors", (DEMO / "c_front.jpg", DEMO / "a_front.jpg")
    ran = ftgan("verify", photos[0], photos[0], "--recognizer", model)
    assert (ran.status, "Too few people" in ran.out) == (1, True)
    ran = ftgan("calibrate", people, "--recognizer", model)
    assert (ran.status, "new to the recogniser, and the data has 0" in ran.err) == (2, True)
    ran = ftgan("verify", *photos, "--recognizer", tmp_path / "run" / "so-far.safetensors")
    assert (ran.status, "unfinished run" in ran.err) == (2, True)

    loaded, matcher = load_model(DeepFace, model), Matcher(model)
    embeddings = [matcher.templates(photo)[0].embedding[None] for photo in photos]
    distance = loaded.network.distances(*embeddings)[0, 0]
    assert matcher.verify(*photos).distance == pytest.approx(distance) != np.linalg.norm(np.subtract(*embeddings))
    pair = {"distance": distance / 2, "spread": 0.0, "people": 8, "true_accepts": None}
    notes = json.loads(loaded.notes["thresholds"]) | {"pairs": {"frontal / frontal": pair}, "people": ["london/003"]}
    save_model(model, loaded.network, loaded.people, thresholds=json.dumps(notes))
    assert [ftgan("verify", photos[0], other, "--recognizer", model).status for other in photos] == [0, 1]
    ftgan("identify", folder({"Cy.jpg": "c_front"}), *photos, "-o", tmp_path / "m.csv", "--recognizer", model)
    rows = read_csv(tmp_path / "m.csv")
    assert [row["match"] for row in rows] == ["true", "false"]
    assert float(rows[1]["distance"]) == pytest.approx(distance, abs=1e-4)

    options = "--recognizer", model, "--method", "original", "--protocol", "everyone"
    assert ftgan("benchmark", "recognition", dataset, "-o", tmp_path / "out", *options).status == 0
    names = {(row["recognizer"], row["method"]) for row in read_csv(tmp_path / "out" / "results.csv")}
    assert names == {("run", "original (trained on probes)")}


def test_it_resumes_exactly(train, people, tmp_path, monkeypatch):
    train("deepface", data=people, run="unbroken")
    with monkeypatch.context() as patch:
        patch.setattr("ftgan.training.engine.loop._validation_due", lambda step, *_: step == 4 and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train("deepface", "--checkpoint-every", 3, data=people)
    assert "Resuming from step 3" in train("deepface", data=people).err
    assert len({load_model(DeepFace, tmp_path / run / "model.safetensors").digest for run in ("run", "unbroken")}) == 1


def test_one_person_is_too_few(train):
    ran = train("deepface")
    assert (ran.status, "at least two people" in ran.err) == (2, True)
