"""What makes frontalize fast changes no result. Nothing here is timed."""

import subprocess
import sys
import threading

import numpy as np
import pytest
import torch
from conftest import DEMO, VIEWS, launch_two, levels_apart, read_csv
from PIL import Image

from alignment.detection.detector import Detector
from ftgan import Frontalizer, FtganError, Matcher
from ftgan.commands.calibrate import embed_samples
from ftgan.commands.frontalize.run import Request, frontalize_folder
from ftgan.data.layouts import Photo
from ftgan.files.images import load_image
from ftgan.matching.embedder import Embedder
from ftgan.matching.recognizers import load_recognizer
from ftgan.pipeline import workers

# Frontalizes as usual, and notes how many faces this process wrote.
WATCHED = """
import os, pathlib
from ftgan import cli
from ftgan.commands.frontalize.ledger import Ledger

store, saved = Ledger.store, []
Ledger.store = lambda *arguments: saved.append(1) or store(*arguments)
try:
    cli.main()
finally:
    pathlib.Path(f"rank{os.environ['RANK']}").write_text(str(len(saved)))
"""


def scene(*faces):
    photo = Image.new("RGB", (1200, 900), "white")
    for name, side, corner in faces:
        photo.paste(load_image(DEMO / f"{name}.jpg").resize((side, side)), corner)
    return photo


@pytest.mark.parametrize(("side", "searches"), [(800, 0), (300, 0), (90, 1)])
def test_the_search_stops_at_the_coarsest_scale_with_a_face(frontalizer, monkeypatch, side, searches):
    search, calls = Detector._search, []
    monkeypatch.setattr(Detector, "_search", lambda *arguments: calls.append(1) or search(*arguments))
    (face,) = frontalizer(scene(("a_left_quarter", side, (300, 50)), ("b_front", 60, (20, 800))))
    assert (face.box[0] > 300, len(calls)) == (True, searches)
    assert 0.4 * side < face.box[3] < 0.8 * side


def test_the_largest_face_is_the_same_when_all_are_wanted(frontalizer):
    photo = scene(("a_left_quarter", 700, (400, 50)), ("b_front", 300, (0, 0)), ("c_front", 70, (20, 800)))
    (largest,), faces = frontalizer(photo), Frontalizer(faces="all", device="cpu")(photo)
    assert len(faces) == 3
    assert faces[0].box == largest.box
    assert levels_apart(faces[0].image, largest.image) <= 1


def test_a_batch_gives_what_each_photo_gives_alone(frontalizer):
    photos = [DEMO / f"c_{view}.jpg" for view in VIEWS]
    photos.insert(1, Image.new("RGB", (300, 300), "tan"))
    together = frontalizer.batch(photos)
    assert [len(faces) for faces in together] == [1, 0, 1, 1, 1, 1]
    for photo, faces in zip(photos, together, strict=True):
        for face, alone in zip(faces, frontalizer(photo), strict=True):
            assert levels_apart(face.image, alone.image) <= 1
            assert face.synthesized == alone.synthesized
    with pytest.raises(FtganError, match="a list of photos"):
        frontalizer.batch(np.array(photos[1]))


@pytest.mark.usefixtures("two_threads")
def test_workers_keep_the_order_and_hold_few_pixels(frontalizer, folder, tmp_path, monkeypatch):
    photos = folder({f"{i:02}.jpg": f"a_{view}" for i, view in enumerate([*VIEWS] * 3)})
    work_through, held, seen = Frontalizer.work_through, [], []

    def watched(self, images):
        held.extend(images)
        seen.append((threading.get_ident(), len(held)))
        faces = list(work_through(self, images))
        del held[: len(images)]
        return faces

    monkeypatch.setattr(Frontalizer, "work_through", watched)
    monkeypatch.setattr(workers, "MOST_PIXELS", 4 * 280 * 280)
    frontalize_folder(frontalizer, Request([photos], tmp_path / "out"))
    yaws = [float(row["yaw"]) for row in read_csv(tmp_path / "out" / "results.csv")]
    assert yaws == pytest.approx([*VIEWS.values()] * 3, abs=22)
    assert (len({thread for thread, _ in seen}), max(count for _, count in seen)) == (2, 4)
    assert torch.get_num_threads() == 2


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_share_a_folder_and_end_as_one_would(ftgan, folder, tmp_path, monkeypatch):
    files = {f"{name}/{view}.jpg": f"{name}_{view}" for name in "ab" for view in VIEWS}
    (folder(files | {"a/front.png": "c_front"}) / "empty.jpg").touch()
    (tmp_path / "watched.py").write_text(WATCHED)
    ran = launch_two("watched.py", "frontalize", "photos", "-o", "two", "--sheet", cwd=tmp_path)
    assert (ran.stdout.count("12 photos"), ran.stderr.count("the file is empty")) == (1, 1), ran.stderr
    assert ("Kept" in ran.stdout, ran.returncode) == (False, 1)
    shares = [int((tmp_path / f"rank{rank}").read_text()) for rank in (0, 1)]
    assert (sum(shares), min(shares) > 0) == (11, True)
    monkeypatch.chdir(tmp_path)
    ftgan("frontalize", "photos", "-o", "one", "--sheet")
    assert read_csv(tmp_path / "two" / "results.csv") == read_csv(tmp_path / "one" / "results.csv")
    for path in (tmp_path / "one").rglob("*.png"):
        assert levels_apart(load_image(path), load_image(tmp_path / "two" / path.relative_to(tmp_path / "one"))) <= 1


def test_the_speed_benchmark_times_every_command_on_a_plain_folder(ftgan, folder, tmp_path, monkeypatch):
    monkeypatch.setattr("ftgan.benchmark.speed.scenes.SCENE_SIZE", (600, 400))
    photos = folder({"a.jpg": "a_left_quarter", "b.jpg": "b_right_profile"})
    Image.new("RGB", (90, 90)).save(photos / "blank.png")
    (photos / "empty.jpg").touch()
    ran = ftgan("benchmark", "speed", photos, "-o", tmp_path / "out")
    assert (ran.status, "training step is not timed" in ran.err) == (0, True)
    rows = {(row["variant"], row["stage"]): row for row in read_csv(tmp_path / "out" / "frontalize.csv")}
    totals = [rows[variant, "total"] for variant in ("baseline", "ftgan")]
    assert [(row["photos"], row["faces"]) for row in totals] == [("3", "2")] * 2
    assert {("baseline", "detect"), ("ftgan", "keypoints"), ("ftgan", "write"), ("paper", "generate")} <= rows.keys()
    printed = float(ran.out.split("frontalize has ")[1].split()[0])
    assert printed == pytest.approx(float(totals[0]["ms_per_photo"]) / float(totals[1]["ms_per_photo"]), abs=0.06)
    comparisons = {row["task"]: row for row in read_csv(tmp_path / "out" / "commands.csv")}
    assert {"frontalize, 12 MP", "all 6 faces, 3 MP", "no face, 3 MP", "preparing to train"} <= comparisons.keys()
    alone = comparisons["frontalize, one at a time"]
    assert (alone["command_ms"], alone["baseline_ms"]) == ("", comparisons["frontalize"]["baseline_ms"])
    assert f"({float(alone['baseline_ms']) / float(alone['python_ms']):.1f}×)" in ran.out


@pytest.mark.usefixtures("two_threads")
def test_a_batch_takes_each_photo_as_it_was_when_it_was_given(frontalizer):
    def frames():
        buffer = np.zeros((280, 280, 3), np.uint8)
        for view in [*VIEWS] * 2:
            buffer[:] = load_image(DEMO / f"b_{view}.jpg")
            yield buffer

    assert [face.yaw for (face,) in frontalizer.batch(frames())] == pytest.approx([*VIEWS.values()] * 2, abs=22)


@pytest.mark.usefixtures("two_threads")
def test_identify_in_threads_gives_what_each_photo_gives_alone(ftgan, mobilefacenet, folder, tmp_path):
    known = folder({f"{name}.jpg": f"{name}_front" for name in "ab"}, "known")
    photos = folder({f"{name}_{view}.jpg": f"{name}_{view}" for name in "bc" for view in VIEWS})
    (photos / "b_g.jpg").touch()
    assert ftgan("identify", known, photos, "-o", tmp_path / "matches.csv").status == 1
    rows, gallery = read_csv(tmp_path / "matches.csv"), Matcher().gallery(known)
    assert rows.pop(1)["status"] == "unreadable"
    alone = [gallery.identify(row["source"])[0].distance for row in rows]
    assert (len(rows), [float(row["distance"]) for row in rows]) == (10, pytest.approx(alone, abs=1e-4))


@pytest.mark.usefixtures("two_threads")
def test_a_users_recogniser_is_called_from_their_own_thread_only(frontalizer):
    threads = set()

    class Own:
        name, stock_threshold = "own", 1.0

        def detect(self, picture):
            return []

        def embed(self, picture, face):
            threads.add(threading.get_ident())
            return np.ones(3)

    photos = [Photo(path, "demo", path.stem, 0) for path in sorted(DEMO.glob("*.jpg"))[:9]]
    assert (
        len(embed_samples(Embedder(load_recognizer(Own(), frontalizer.locator.device), frontalizer), photos, None).yaw)
        == 9
    )
    assert threads == {threading.get_ident()}


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
def test_a_forked_process_can_use_its_parents_frontalizer():
    program = f"""
import multiprocessing, torch, ftgan
torch.set_num_threads(2)
frontalizer = ftgan.Frontalizer(device="cpu")
def yaw(photo):
    return round(frontalizer(photo)[0].yaw)
photo = {str(DEMO / "b_left_quarter.jpg")!r}
wanted = yaw(photo)
with multiprocessing.get_context("fork").Pool(1) as pool:
    assert pool.apply_async(yaw, [photo]).get(timeout=60) == wanted
"""
    subprocess.run([sys.executable, "-c", program], check=True)
