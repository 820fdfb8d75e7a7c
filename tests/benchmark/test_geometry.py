"""The two benchmarks that read keypoint labels."""

import shutil

import numpy as np
import pytest
import torch
from conftest import read_csv
from labelled_faces import table, write_pts
from PIL import Image

from ftgan.benchmark.geometry.damage import damaged
from ftgan.models.storage.weights import build_keypoint_network, save_model
from ftgan.training.keypoints import PRESETS


def test_the_keypoint_benchmark_ranks_networks_and_counts_a_miss(ftgan, w300, points, tmp_path):
    """The labels are the hourglass's own points, but for one face of the four, whose are moved by 20% of its size."""
    moved = points["a_left_quarter"]
    write_pts(w300 / "a_left_quarter.pts", moved + 1 + np.sqrt(np.ptp(moved, axis=0).prod()) * np.array([0.12, 0.16]))
    Image.new("RGB", (280, 280)).save(w300 / "<b>lank.png")
    shutil.copy(w300 / "a_front.pts", w300 / "<b>lank.pts")
    (w300 / "b_front.jpg").rename(w300 / "<i>.jpg")
    (w300 / "b_front.pts").rename(w300 / "<i>.pts")
    save_model(tmp_path / "=nose.safetensors", build_keypoint_network(PRESETS["nose"].for_labels(68).network), [])
    ran = ftgan("benchmark", "keypoints", w300, "-o", tmp_path / "out", "--model", tmp_path / "=nose.safetensors")
    rows = read_csv(tmp_path / "out" / "results.csv")
    found = {(row["method"], row["yaw"], row["metric"]): float(row["value"]) for row in rows}
    assert ran.status == 0
    assert found["hourglass", "", "error"] == pytest.approx(0.2 / 4, abs=0.01)
    assert found["hourglass", "", "nose_error"] < found["'=nose", "", "nose_error"]
    assert (found["hourglass", "", "within_5pct"], found["hourglass", "", "miss_rate"]) == (0.6, 0.2)
    assert ("hourglass", "0", "error") in found
    assert ("'=nose", "", "error") not in found
    page = (tmp_path / "out" / "report.html").read_text()
    assert ("First-layer filters" in page, "&lt;i&gt;" in page, "<i>" in page) == (True, True, False)


def test_people_whom_a_model_trained_on_are_not_measured(ftgan, imm, tmp_path):
    network = build_keypoint_network(PRESETS["tiny"].for_labels(58).network)
    save_model(tmp_path / "m.safetensors", network, ["imm/01"])
    ran = ftgan("benchmark", "keypoints", imm, "-o", tmp_path / "out", "--model", tmp_path / "m.safetensors")
    assert (ran.status, ran.out.startswith("2 photos")) == (0, True)


def test_the_aligner_benchmark_reads_bioid(ftgan, bioid, tmp_path):
    assert ftgan("benchmark", "aligner", bioid, "-o", tmp_path / "out").status == 0
    rows = [row for row in read_csv(tmp_path / "out" / "results.csv") if not row["yaw"]]
    found = {(row["method"], row["condition"], row["metric"]): float(row["value"]) for row in rows}
    assert found["aligner", "clean", "within_10pct"] == found["aligner", "rolled 30", "within_10pct"] == 1
    assert found["detector", "rolled 30", "within_10pct"] == 0
    for condition in ("noise 150", "scarf 40", "random 40"):
        assert found["aligner", condition, "corner_error"] > found["aligner", "clean", "corner_error"]
    assert ("aligner", "clean", "faces_per_second") in found


def test_damage_has_the_stated_size():
    photo = Image.new("RGB", (300, 300), (128, 128, 128))
    pictures = dict(damaged(photo, torch.tensor([50.0, 40, 100, 200]), np.random.default_rng(0)))
    assert np.std(pictures["noise 25"]) == pytest.approx(25, rel=0.02)
    for name in ("scarf 40", "random 40"):
        black = np.array(pictures[name])[..., 0] == 0
        assert black.sum() == black[40:240, 50:150].sum() == pytest.approx(0.4 * 100 * 200, rel=0.03)
    assert not np.array(pictures["scarf 10"])[220:240, 50:150].any()


def test_labels_made_on_larger_photos_are_refused(train, ftgan, w300, points, tmp_path):
    (w300 / "large.csv").write_text(table({name: 3 * own for name, own in points.items()}, 68))
    runs = [ftgan("benchmark", kind, w300 / "large.csv", "-o", tmp_path / kind) for kind in ("aligner", "keypoints")]
    for ran in (*runs, train("keypoints", data=w300 / "large.csv")):
        assert (ran.status, "pixels" in ran.err) == (2, True)
