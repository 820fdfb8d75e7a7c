"""People's folders as a benchmark, and the sentences that it ends in."""

from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import read_csv
from PIL import Image

from ftgan.benchmark.recognition.answer import answer
from ftgan.benchmark.recognition.evaluators import Comparisons
from ftgan.benchmark.recognition.likeness import ssim_map
from ftgan.benchmark.recognition.scores import Result
from ftgan.data.layouts import Photo
from ftgan.data.protocols import Trial


def sentences(people, **right):
    """Each method recognises the first so many people."""
    gallery, probes = ([Photo(Path(), "list", str(i), yaw) for i in range(people)] for yaw in (0, 90))
    results = []
    for method, count in right.items():
        distances = 1 + np.diag(np.where(np.arange(people) < count, -0.5, 0.5))
        results.append(Result("dlib", method, Comparisons(distances, distances < 1, np.zeros(people, bool))))
    return " ".join(answer(Trial(gallery, probes, np.ones(people)), results))


def test_the_answer_follows_the_paired_differences():
    said = sentences(40, original=20, warp=5, align=21, gan=30, mine=40)
    for part in (
        "dlib, 90° (40 people)",
        "warp hurts, -38",
        "align makes no clear",
        "gan helps, +25",
        "mine beats the",
    ):
        assert part in said


def test_few_people_give_no_verdict():
    said = sentences(5, original=0, gan=5)
    assert ("too few people" in said, "helps" in said) == (True, False)


def test_identical_results_differ_by_nothing_and_the_best_input_is_named():
    said = sentences(40, original=20, align=20, gan=30, refined=31)
    assert "align makes no clear difference, +0 [+0, +0]" in said
    assert said.startswith(
        "For dlib, the best input is refined, with a rank-1 of 78% over all probes. It is not clearly better than gan."
    )


def test_ssim_is_wang_et_als():
    flat, darker = torch.full((1, 3, 32, 32), 0.6), torch.full((1, 3, 32, 32), 0.3)
    assert ssim_map(flat, darker).mean() == pytest.approx(2 * 0.6 * 0.3 / (0.6**2 + 0.3**2), abs=2e-3)
    noise = torch.rand(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    assert ssim_map(noise, noise).mean() == pytest.approx(1, abs=1e-3)
    assert ssim_map(noise, 1 - noise).mean() < -0.8


def test_peoples_folders_are_benchmarked(ftgan, mobilefacenet, facenet, dlib, folder, tmp_path):
    photos = {f"{name}/{view}.jpg": f"{name}_{view}" for name in "ab" for view in ("front", "left_quarter")}
    people = folder(photos | {"<b>cy/1.jpg": "c_left_profile"})
    Image.new("RGB", (60, 60)).save(people / "a" / "blank.png")
    methods = (f"--method={name}" for name in ("original", "align", "gan", "refined"))
    judges = (f"--recognizer={name}" for name in ("mobilefacenet", "facenet", "dlib"))
    ran = ftgan("benchmark", "recognition", people, "-o", tmp_path / "out", *methods, *judges)
    assert "no frontal photo was found for the gallery: <b>cy." in ran.out
    rows = read_csv(tmp_path / "out" / "results.csv")
    value = {(row["recognizer"], row["method"], row["yaw"], row["metric"]): float(row["value"]) for row in rows}
    assert (value["dlib", "refined", "45", "rank1"], value["dlib", "gan", "unknown", "rank1"]) == (1, 0)
    assert {key[0] for key in value if key[1] == "refined"} == {"facenet", "dlib", ""}
    assert "mobilefacenet does not judge refined" in ran.err
    assert value["", "gan", "45", "ssim"] > value["", "align", "45", "ssim"]
    assert value["", "gan", "45", "perceptual"] < value["", "align", "45", "perceptual"]
    assert all(float(row["low"]) <= float(row["value"]) <= float(row["high"]) for row in rows if row["low"])
    assert (
        value["facenet", "refined", "45", "identity_similarity"] > value["facenet", "gan", "45", "identity_similarity"]
    )
    page = (tmp_path / "out" / "report.html").read_text()
    assert page.index("too few people to tell") < page.index("<table>")
    assert "<b>cy" not in page
