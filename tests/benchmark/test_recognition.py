import json
import re
import shutil
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import DEMO, ROOT, read_csv

from ftgan import FtganError
from ftgan.benchmark.recognition import evaluators
from ftgan.benchmark.recognition.methods import Probe
from ftgan.benchmark.recognition.ordinary import make_ordinary
from ftgan.benchmark.recognition.other_tool import OtherTool
from ftgan.benchmark.recognition.scores import Result, score
from ftgan.data.layouts import Photo, read_photos
from ftgan.data.protocols import Trial, plan_trial, training_photos
from ftgan.files.images import load_image
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.weights import save_model


@pytest.fixture
def benchmark(ftgan, facenet, folder, tmp_path):
    """The benchmark on a list of composites, giving {(method, metric): row}."""
    views = {"front": 0, "left_quarter": 45}
    photos = folder({f"{name}_{view}.jpg": f"{name}_{view}" for name in "abc" for view in views})
    lines = [f"{name}_{view}.jpg,<b>{name},{yaw}" for name in "abc" for view, yaw in views.items()]
    (photos / "list.csv").write_text("\n".join(["image,person,yaw", *lines]))

    def run(*options, status=0):
        arguments = photos / "list.csv", "-o", tmp_path / "out", "--recognizer", "facenet"
        ran = ftgan("benchmark", "recognition", *arguments, *options)
        assert ran.status == status, ran.err
        run.printed = ran.out
        return {(row["method"], row["metric"]): row for row in read_csv(tmp_path / "out" / "results.csv")}

    return run


def test_every_method_gets_every_metric_and_the_report_stands_alone(benchmark, mobilefacenet, tmp_path):
    rows = benchmark()
    assert ",".join(rows["gan", "rank1"]) == "recognizer,method,yaw,metric,value,low,high,n"
    assert Counter(method for method, _ in rows) == {
        **dict.fromkeys(("original", "fused", "matcher"), 6),
        **dict.fromkeys(("align", "warp", "gan", "refined"), 9),
    }
    assert [rows["original", "rank1"][column] for column in ("yaw", "value", "n")] == ["45", "1", "3"]
    links = re.findall(r'(?:src|href)="(.{5})', (tmp_path / "out" / "report.html").read_text())
    assert len(links) > 10
    assert set(links) == {"data:"}
    each = read_csv(tmp_path / "out" / "scores.csv")
    assert [(row["person"], float(row["rank"])) for row in each[:3]] == [(f"<b>{name}", 1) for name in "abc"]
    assert len(each) == 7 * 3
    page, tables = ((tmp_path / "out" / name).read_text() for name in ("report.html", "tables.tex"))
    assert tables.count(r"\begin{tabular}") == page.count("<table>") == 9


def test_an_interval_is_as_wide_as_the_people_make_it_however_many_photos_each_has():
    """70 of 100 people are recognised, in all five of their photos."""
    gallery = [Photo(Path(), "list", str(person), 0) for person in range(100)]
    trial = Trial(gallery, [replace(photo, yaw=45) for photo in gallery for _ in range(5)], np.ones(500))
    distances = (1 + np.diag(np.where(np.arange(100) < 70, -0.5, 0.5))).repeat(5, axis=0)
    rank1 = next(score(trial, Result("", "", evaluators.Comparisons(distances, distances < 1, np.zeros(500, bool)))))
    reach = 1.96 * (0.7 * 0.3 / 100) ** 0.5
    assert (rank1.low, rank1.value, rank1.high) == pytest.approx((0.7 - reach, 0.7, 0.7 + reach), abs=0.015)


def test_a_new_method_costs_only_itself(benchmark, monkeypatch):
    calls, embed = [], evaluators.stock_embedding
    monkeypatch.setattr(evaluators, "stock_embedding", lambda *arguments: calls.append(1) or embed(*arguments))
    first = benchmark("--method", "original")
    assert (benchmark("--method", "original"), len(calls)) == (first, 6)
    benchmark("--method", "original", "--method", "warp")
    assert len(calls) == 9


def test_ordinary_probes_are_embedded_anew_against_the_same_gallery(benchmark, monkeypatch):
    sizes, embed = [], evaluators.stock_embedding
    benchmark("--method", "original")
    monkeypatch.setattr(evaluators, "stock_embedding", lambda r, image, _: sizes.append(image.size) or embed(r, image))
    benchmark("--method", "original", "--ordinary")
    assert len(sizes) == 3
    assert max(sizes) < (220, 220)
    assert "made ordinary" in benchmark.printed


def test_an_ordinary_probe_is_repeatable_and_eighty_pixels_high(frontalizer):
    face = frontalizer.locator.largest(load_image(DEMO / "a_left_quarter.jpg"))
    first, again, other = (make_ordinary(face, name) for name in ("a", "a", "b"))
    assert first.tobytes() == again.tobytes() != other.tobytes()
    assert frontalizer(first)[0].box[3] == pytest.approx(80, abs=14)


def test_another_tools_missing_and_wrong_pictures_are_failures(benchmark, folder, tmp_path):
    tool = folder({"a_left_quarter.png": "a_front", "b_left_quarter.png": "c_front"}, "=<b>$x^$")
    rows = benchmark("--method", "original", "--outputs", tool)
    values = [float(rows["'=<b>$x^$", metric]["value"]) for metric in ("rank1", "miss_rate")]
    assert values == pytest.approx([1 / 3, 1 / 3], abs=1e-4)
    page = (tmp_path / "out" / "report.html").read_text()
    assert "nearest &lt;b&gt;c" in page
    assert "<b>" not in page
    assert r"=\textless{}b\textgreater{}\$x\textasciicircum{}\$ & 33" in (tmp_path / "out" / "tables.tex").read_text()
    shutil.copy(DEMO / "b_front.jpg", tool / "b_left_quarter.png")
    (tool / "c_left_quarter.png").touch()
    rows = benchmark("--method", "original", "--outputs", tool, status=1)
    assert float(rows["'=<b>$x^$", "rank1"]["value"]) == pytest.approx(2 / 3, abs=1e-4)


def test_a_mirror_gives_each_photo_its_own_picture_and_a_flat_folder_that_cannot_is_refused(folder, frontalizer):
    probes = [Path(f"/data/{name}/1.jpg") for name in "xy"]
    mirror = OtherTool("mirror", folder({"x/1.png": "a_front", "y/1.png": "b_front"}, "mirror"))
    mirror.pair_with(probes)
    pictures = [mirror.picture(Probe(photo, frontalizer.locator)).tobytes() for photo in probes]
    assert pictures == [load_image(DEMO / f"{name}_front.jpg").tobytes() for name in "ab"]
    with pytest.raises(FtganError, match="Mirror the folders"):
        OtherTool("flat", folder({"1.png": "a_front"}, "flat")).pair_with(probes)


def test_trained_on_people_are_skipped_or_marked(benchmark, tmp_path):
    save_model(tmp_path / "mine.safetensors", Generator(GeneratorArchitecture(channels=2)), ["list/<b>a"])
    options = "--method", "original", "--model", tmp_path / "mine.safetensors"
    rows = benchmark(*options)
    assert rows["mine", "rank1"]["n"] == rows["original", "rank1"]["n"] == "2"
    rows = benchmark(*options, "--protocol", "everyone")
    assert {method for method, _ in rows} == {"original", "mine (trained on probes)"}
    assert rows["original", "rank1"]["n"] == "3"
    assert benchmark.printed.count("mine (trained on probes)") == benchmark.printed.count("mine") > 5
    assert (tmp_path / "out" / "report.html").read_text().count("<th>facenet mine (trained on probes)") == 7


def multipie(people):
    sittings = [f"{recording}_{light:02}" for recording in ("01_01", "01_02", "04_01", "04_02") for light in (0, 7, 19)]
    return [
        Photo(Path(f"{person}_{sitting}_{yaw}"), "multipie", f"{person:03}", yaw, sitting=sitting)
        for person in people
        for sitting in sittings
        for yaw in (-90, -15, 0, 15, 90)
    ]


def test_setting_two_probes_the_later_peoples_side_views_in_each_sessions_first_recording():
    trial = plan_trial("setting2", multipie([199, 200, 201, 346]), lambda photo: True)
    assert [(p.name, p.sitting, p.yaw) for p in trial.gallery] == [("201", "01_01_07", 0), ("346", "01_01_07", 0)]
    assert {photo.sitting[:5] for photo in trial.probes} == {"01_01", "04_01"}
    assert len(trial.probes) == 2 * 6 * 4


def test_the_papers_multipie_protocol_redraws_its_probes_outside_the_training_photos():
    trial = plan_trial("paper-multipie", multipie(range(1, 61)), lambda photo: False)
    assert list(trial.by_yaw()) == [90]
    assert (trial.weights.sum(), len(trial.probes)) == (20 * 200, 60 * 12 - 400)


@pytest.mark.parametrize(("protocol", "side_views"), [("paper-multipie", 400), ("setting2", 30 * 6 * 4)])
def test_a_protocol_never_trains_on_its_probes(protocol, side_views):
    photos = multipie(range(171, 231))
    trained = training_photos(protocol, photos)
    assert sum(not photo.frontal for photo in trained) == side_views
    assert not set(trained) & set(plan_trial(protocol, photos, lambda photo: False).probes)


def test_the_papers_hpid_protocol_is_series_two_against_series_one(data):
    trial = plan_trial("paper-hpid", read_photos(data), lambda photo: False)
    assert ({p.sitting for p in trial.gallery}, {(p.sitting, p.tilt) for p in trial.probes}) == ({"1"}, {("2", 0)})
    assert (len(trial.gallery), trial.weights.sum()) == (15, 20 * 15 * 13)
    assert len(set(trial.weights)) > 5


@pytest.mark.parametrize("tree", [True, False])
def test_hpid_photos_under_multipie_names(ftgan, data, facenet, tmp_path, tree):
    for person, subject in (("03", "201"), ("06", "202"), ("09", "007")):
        for pan, camera in (("+0", "05_1"), ("-45", "08_0")):
            (source,) = (data / "hpid" / f"Person{person}").glob(f"person{person}1??+0{pan}.jpg")
            place = tmp_path / "pie" / (f"session01/multiview/{subject}/01/{camera}" if tree else "")
            place.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, place / f"{subject}_01_01_{camera.replace('_', '')}_07.png")
    options = "--protocol", "setting2", "--recognizer", "facenet", "--method", "original"
    assert ftgan("benchmark", "recognition", tmp_path / "pie", "-o", tmp_path / "out", *options).status == 0
    rank1 = read_csv(tmp_path / "out" / "results.csv")[0]
    assert [rank1[column] for column in ("yaw", "metric", "value", "n")] == ["45", "rank1", "1", "2"]


def test_a_rivals_names_may_have_an_ending_and_a_picture_that_it_lacks_goes_to_nobody_else(folder, frontalizer):
    photos = [Path(f"/cfp/{person}/profile/{number}.jpg") for person in ("001", "002") for number in ("01", "02")]
    files = {f"001/profile/01_{ending}.png": "c_front" for ending in ("real_A", "rec_A")}
    files |= {"001/profile/01_fake_B.png": "a_front", "001/profile/02-out.png": "b_front"}
    files |= {"002/profile/02.png": "c_front", "002/frontal/01.png": "c_front", "009/profile/01.png": "c_front"}
    rival = OtherTool("rival", folder(files))
    rival.pair_with(photos, others=[Path("/cfp/002/frontal/01.jpg")])
    pictures = [rival.picture(Probe(photo, frontalizer.locator)) for photo in photos]
    expected = [name and load_image(DEMO / f"{name}_front.jpg").tobytes() for name in ("a", "b", None, "c")]
    assert [picture and picture.tobytes() for picture in pictures] == expected


def test_ftgans_own_pictures_score_the_same_when_they_are_brought_as_a_rivals(benchmark, ftgan, tmp_path):
    ftgan("frontalize", tmp_path / "photos", "-o", tmp_path / "again")
    rows = benchmark("--method", "gan", "--outputs", tmp_path / "again")
    for metric in ("ssim", "perceptual", "identity_similarity"):
        assert float(rows["again", metric]["value"]) == pytest.approx(float(rows["gan", metric]["value"]), abs=0.004)


@pytest.mark.parametrize("edited", ["mine.py", "my_detector.py"])
def test_an_edit_to_a_users_recogniser_is_measured_afresh(benchmark, ftgan, tmp_path, monkeypatch, edited):
    """The edit only shows on photos of the benchmark's size."""
    sources = {
        "my_detector.py": "def find(picture): return [(40, 40, 150, 150)] if picture.width != 0 else []",
        "mine.py": (
            "import my_detector, numpy\n"
            "class Mine:\n"
            "    name, stock_threshold = 'mine', 1.0\n"
            "    def detect(self, picture): return my_detector.find(picture) if picture.width != 0 else []\n"
            "    def embed(self, picture, face): return numpy.array(picture.resize((2, 2))).ravel() / 255\n"
        ),
    }
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    width, misses = load_image(DEMO / "a_front.jpg").width, []
    for texts in (sources, sources | {edited: sources[edited].replace("!= 0", f"!= {width}")}):
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        monkeypatch.delitem(sys.modules, "my_detector", raising=False)
        options = "-o", tmp_path / "out", "--recognizer", f"{tmp_path / 'mine.py'}:Mine", "--method", "original"
        ftgan("benchmark", "recognition", tmp_path / "photos" / "list.csv", *options)
        misses += [row["value"] for row in read_csv(tmp_path / "out" / "results.csv") if row["metric"] == "miss_rate"]
    assert misses == ["0", "1"]


def test_a_released_model_that_learnt_from_facenet_is_not_judged_by_it(benchmark, ftgan, tmp_path):
    stored = ROOT / "tests" / "released" / "0.4.0"
    (tmp_path / "run").mkdir()
    model = shutil.copy(stored / "model.safetensors", tmp_path / "run")
    settings = json.loads((stored / "run" / "settings.json").read_text())
    settings["losses"]["identity"] = 1.0
    (tmp_path / "run" / "settings.json").write_text(json.dumps(settings))
    options = "-o", tmp_path / "out", "--recognizer", "facenet", "--method", "original", "--model", model
    ran = ftgan("benchmark", "recognition", tmp_path / "photos" / "list.csv", *options)
    assert (ran.status, "facenet does not judge run" in ran.err) == (2, True)
