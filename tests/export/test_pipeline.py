"""`ftgan export --pipeline`: the one file, in Python without torch and in a browser."""

import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from conftest import DEMO, ROOT
from PIL import Image, ImageOps
from playwright.sync_api import expect

from ftgan import Frontalizer
from ftgan.export.pipeline import export_pipeline
from ftgan.files.images import load_image
from ftgan.pipeline.stages.refine import refiner

EXAMPLES = ROOT / "examples"
PROFILE = DEMO / "b_left_profile.jpg"


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    export_pipeline(file := tmp_path_factory.mktemp("exported") / "pipeline.onnx")
    return file


@pytest.fixture(scope="module")
def run(exported):
    return runner_of(exported)


def runner_of(file):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    names = [output.name for output in session.get_outputs()]
    return lambda photo: dict(zip(names, session.run(None, {"photo": np.asarray(photo)}), strict=True))


def mean_levels_apart(a, b):
    return np.abs(np.asarray(a, float) - np.asarray(b)).mean()


def beside_a_smaller_face(photo):
    wall = Image.new("RGB", (3000, 1400), "tan")
    wall.paste(photo.resize((1100, 1100)), (1700, 100))
    wall.paste(load_image(DEMO / "c_front.jpg").resize((600, 600)), (200, 500))
    return wall


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("b_left_profile", Image.Image.copy),
        ("a_right_quarter", beside_a_smaller_face),
        ("c_left_quarter", lambda photo: photo.crop((40, 50, 220, 235)).rotate(-15, Image.Resampling.BICUBIC)),
        ("a_front", lambda photo: ImageOps.expand(photo, (0, 700, 0, 0), "white")),
    ],
)
def test_it_gives_what_the_command_gives(run, frontalizer, name, change):
    photo = change(load_image(DEMO / f"{name}.jpg"))
    outputs, (face,) = run(photo), frontalizer(photo)
    assert list(outputs) == ["picture", "box", "keypoints", "yaw", "quality", "synthesized"]
    picture, box, keypoints, yaw, quality, synthesized = (rows[0] for rows in outputs.values())
    assert (picture.dtype, outputs["picture"].shape, synthesized) == (np.uint8, (1, 160, 160, 3), face.synthesized)
    assert mean_levels_apart(picture, face.image) < 4
    assert np.abs(box - face.box).max() < 0.1 * face.box[3]
    assert np.linalg.norm(keypoints - face.keypoints, axis=1).mean() < 0.01 * face.box[3]
    assert (yaw, quality) == (pytest.approx(face.yaw, abs=2), pytest.approx(face.quality, abs=0.05))


@pytest.mark.parametrize("shape", [(480, 640, 3), (1, 1, 3), (3, 2000, 3)])
def test_a_photo_without_a_face_gives_no_rows(run, shape):
    outputs = run(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert [len(rows) for rows in outputs.values()] == [0] * 6


def test_it_names_no_path_of_this_machine(exported):
    assert [path for path in (ROOT, sys.prefix) if os.fsencode(path) in exported.read_bytes()] == []


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_the_manuals_example_needs_no_torch_and_little_memory(exported, run, tmp_path):
    example = (EXAMPLES / "without_torch.py").read_text()
    assert example in (ROOT / "docs" / "deploying.md").read_text()
    (site := tmp_path / "site").mkdir()
    for package, libraries in (("numpy", "numpy.libs"), ("onnxruntime", None), ("PIL", "pillow.libs")):
        folder = Path(find_spec(package).origin).parent
        for part in (folder, *([folder.with_name(libraries)] if libraries else [])):
            (site / part.name).symlink_to(part)
    program = f"{example}\nprint(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    # With -S, the environment's own packages can't be imported.
    command = [sys.executable, "-S", "-c", program, exported, PROFILE, tmp_path / "front.png"]
    variables = os.environ | {"PYTHONPATH": str(site)}
    ran = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert int(ran.stdout.split()[-1]) < 300_000
    assert mean_levels_apart(load_image(tmp_path / "front.png"), run(load_image(PROFILE))["picture"][0]) < 1


def test_the_example_page_runs_it_in_a_browser(exported, run, browser, tmp_path):
    if not (EXAMPLES / "node_modules").is_dir():
        pytest.skip("needs onnxruntime-web: run npm install in examples/")
    for part in (EXAMPLES / "browser.html", EXAMPLES / "node_modules", exported):
        (tmp_path / part.name).symlink_to(part)
    Image.new("RGB", (200, 150), "tan").save(tmp_path / "wall.png")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            page = browser.new_page()
            page.goto(f"http://127.0.0.1:{server.server_port}/browser.html")
            expect(page.get_by_role("status")).not_to_contain_text("Loading")
        finally:
            server.shutdown()
    expect(page.get_by_role("status")).to_have_text("Ready.", timeout=1000)
    page.locator("input").set_input_files(PROFILE)
    expect(page.get_by_role("status")).to_contain_text("Synthesized")
    pixels = page.evaluate("[...front.getContext('2d').getImageData(0, 0, 160, 160).data]")
    assert mean_levels_apart(np.reshape(pixels, (160, 160, 4))[..., :3], run(load_image(PROFILE))["picture"][0]) < 2
    page.locator("input").set_input_files(tmp_path / "wall.png")
    expect(page.get_by_role("status")).to_have_text("No face was found.")
    expect(page.locator("#front")).to_be_hidden()


def test_a_users_own_model_is_exported_with_refining(ftgan, mobilefacenet, tmp_path, monkeypatch):
    # Each further step is the same code again, and takes as long to export.
    monkeypatch.setattr(refiner, "_JITTERS", refiner._JITTERS[:3])
    model = ROOT / "tests" / "released" / "0.3.0" / "model.safetensors"
    ran = ftgan("export", "--pipeline", "--refine", "--model", model, "-o", tmp_path / "mine.onnx")
    assert ran.status == 0, ran.err
    (picture,) = runner_of(tmp_path / "mine.onnx")(load_image(PROFILE))["picture"]
    plain, refined = (Frontalizer(model=model, refine=refine)(PROFILE)[0].image for refine in (False, True))
    inner_face = np.s_[50:125, 45:115]
    to_plain, to_refined = (
        mean_levels_apart(picture[inner_face], np.array(one)[inner_face]) for one in (plain, refined)
    )
    assert to_refined < 0.7 * to_plain


def test_refining_is_only_for_the_whole_pipeline(ftgan, tmp_path):
    ran = ftgan("export", "--refine", "-o", tmp_path / "a.onnx")
    assert (ran.status, "Add --pipeline" in ran.err, list(tmp_path.iterdir())) == (2, True, [])
