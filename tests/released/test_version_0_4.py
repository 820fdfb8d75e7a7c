"""What version 0.4.0 stored still opens, and still means what it did."""

import json
import lzma
import shutil

import numpy as np
import pytest
import torch
from conftest import DEMO, ROOT, read_csv

from alignment.keypoints.masks import MaskNetwork
from alignment.quality import QualityNetwork
from ftgan import FtganError, Matcher, Template
from ftgan.models.generators.generator import Generator
from ftgan.models.storage.weights import load_model
from ftgan.training.run import choose_settings

STORED = ROOT / "tests" / "released" / "0.4.0"
FRONT, QUARTER, PROFILE = (DEMO / f"b_{view}.jpg" for view in ("front", "left_quarter", "left_profile"))


def test_an_unfinished_run_goes_on(train, folder, tmp_path):
    views = "front", "left_quarter", "right_profile"
    people = folder({f"{name}/{view}.jpg": f"{name[0]}_{view}" for name in ("ann", "bob") for view in views}, "people")
    run = shutil.copytree(STORED / "run", tmp_path / "run")
    # Had it used the identity loss, that would have been FaceNet's.
    assert choose_settings("frontalizer", "tiny", run=run).identity_recognizer == "facenet"
    before = torch.cat(
        [values.flatten() for values in load_model(Generator, STORED / "model.safetensors").network.parameters()]
    )
    ran = train("frontalizer", "--config", STORED / "run.toml", data=people)
    assert (ran.status, "Resuming from step 3" in ran.err) == (0, True), ran.err
    after = torch.cat(
        [values.flatten() for values in load_model(Generator, run / "model.safetensors").network.parameters()]
    )
    # Adam's last step moves the average weight by about 0.0003, so a run that took another step would fail this.
    assert (after - before).abs().mean() < 1e-4


def test_an_output_folder_goes_on_under_the_same_names(ftgan, mobilefacenet, folder, tmp_path):
    photos = folder({"a.jpg": "a_left_profile", "bob/1.jpg": "b_left_quarter", "bob/2.jpg": "b_right_profile"})
    out = shutil.copytree(STORED / "out", tmp_path / "out")
    assert "Replaced: 2 pictures" in ftgan("frontalize", photos, "-o", out, "--combine", "--size", 64).out
    pictures = {path.name for path in out.glob("*.png")}
    assert pictures == {row["output"] for row in read_csv(out / "results.csv")} == {"a.png", "bob.png"}


def test_a_thresholds_file_alone_still_means_facenet(ftgan, facenet):
    file = STORED / "thresholds-facenet.json"
    result = json.loads(ftgan("verify", FRONT, PROFILE, "--thresholds", file, "--json").out)
    assert result["threshold"] == json.loads(file.read_text())["pairs"]["frontal / profile"]["distance"]


def test_thresholds_for_facenets_refining_hold_where_they_embed_the_photo(dlib, mobilefacenet):
    matcher = Matcher(thresholds=STORED / "thresholds-dlib-refined.json", refine=True)
    assert matcher.verify(FRONT, QUARTER)
    assert "another frontalizer" in matcher.verify(FRONT, PROFILE).message


def test_a_stored_embedding_matches_with_facenet_and_is_refused_by_the_new_default(facenet, mobilefacenet):
    stored = Template(np.array(json.loads((STORED / "facenet-embedding.json").read_text())), (0, 0, 1, 1), 0.0)
    matcher = Matcher("facenet")
    assert matcher.compare(stored, matcher.embed(FRONT)).distance < 0.15
    with pytest.raises(FtganError, match=r'Matcher\("facenet"\)'):
        Matcher().compare(stored, stored)


@pytest.mark.parametrize(("kind", "network_type"), [("masks", MaskNetwork), ("quality", QualityNetwork)])
def test_a_mask_or_quality_model_answers_as_it_did(tmp_path, kind, network_type):
    (tmp_path / "model").write_bytes(lzma.decompress((STORED / f"{kind}.safetensors.xz").read_bytes()))
    pattern = torch.linspace(0, 40, 3 * 96 * 96).sin().view(1, 3, 96, 96) / 2 + 0.5
    answers = load_model(network_type, tmp_path / "model").network(pattern).flatten()
    stored = json.loads((STORED / "answers.json").read_text())[kind]
    assert answers[:: len(answers) // 6][:6].tolist() == pytest.approx(stored, rel=1e-3)
