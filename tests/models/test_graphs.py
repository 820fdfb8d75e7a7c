"""The graphs that run on a CPU give what torch gives, and are derived once."""

import importlib
import logging
import os
import pickle
import subprocess
import sys

import numpy as np
import onnx
import pytest
import torch
from conftest import DEMO, ROOT, levels_apart
from PIL import ImageEnhance
from torch import nn

from ftgan import Frontalizer, Locator, Matcher, Painter, warp
from ftgan.files.images import load_image
from ftgan.models.graphs.recipe import Quantization, Recipe
from ftgan.models.graphs.runner import Runner, load_graphs
from ftgan.pipeline.stages.locate.quality import Fault


@pytest.fixture(scope="module")
def photos():
    """None is as on the sheet of sample photos."""
    plain = [load_image(DEMO / f"{name}.jpg") for name in ("a_left_profile", "a_left_quarter", "b_right_profile")]
    return [*plain, ImageEnhance.Contrast(plain[2]).enhance(1.6)]


def in_float32(build):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FTGAN_FLOAT32", "1")
        return build()


def runs_in_int8(runner):
    return any(node.op_type == "QuantizeLinear" for node in onnx.load_from_string(runner.graph.model).graph.node)


def test_the_locator_agrees_with_torch(frontalizer, photos):
    exact = in_float32(lambda: Locator("cpu"))
    assert all(runner.graph for runner in frontalizer.locator.reader.graph_runners())
    assert not any(runner.graph for runner in exact.reader.graph_runners())
    for quick, face in zip(frontalizer.locator.largest_of_each(photos), exact.largest_of_each(photos), strict=True):
        assert torch.allclose(quick.box, face.box, atol=0.01)
        assert (quick.keypoints - face.keypoints).norm(dim=1).mean() < 0.01 * face.box[0, 2]
        assert [quick.quality.severities[fault] for fault in Fault] == pytest.approx(
            [face.quality.severities[fault] for fault in Fault], abs=0.06
        )


@pytest.mark.parametrize("whole_head", [False, True])
def test_the_generator_agrees_with_torch(frontalizer, photos, whole_head):
    frame = frontalizer.frame.with_whole_head() if whole_head else frontalizer.frame
    warped = warp(frontalizer.locator.largest_of_each(photos), frame)
    exact = in_float32(lambda: Painter(device="cpu")(warped))
    levels = 255 * (frontalizer.painter(warped).pictures - exact.pictures).abs().mean()
    assert levels < 1.5


def test_the_heavy_networks_pass_their_tolerance_and_so_run_in_int8(frontalizer):
    reader = frontalizer.locator.reader
    assert all(map(runs_in_int8, (reader.keypoint_runner, reader.judge, frontalizer.painter.runners.encode)))


def test_the_matchers_facenet_agrees_with_the_stock_one_and_leaves_that_alone(facenet, photos):
    face = 60, 40, 160, 200
    before = facenet.embed(photos[0], face)
    quick, exact = Matcher(facenet), in_float32(lambda: Matcher(facenet))
    faces = quick.embedder.frontalizer.locator.largest_of_each(photos)
    errors = np.subtract(quick.embedder.originals(faces), exact.embedder.originals(faces))
    assert 0 < np.linalg.norm(errors, axis=1).max() < 0.1
    assert np.array_equal(facenet.embed(photos[0], face), before)


def test_a_frontalizer_can_be_sent_to_another_process(frontalizer, photos):
    copy = pickle.loads(pickle.dumps(frontalizer))
    assert isinstance(copy, Frontalizer)
    assert levels_apart(copy(photos[0])[0].image, frontalizer(photos[0])[0].image) == 0


@pytest.fixture
def small(tmp_path, monkeypatch):
    """Runs a small network as a graph. Gives its runner, its error, and whether it had to be derived."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))

    def run(weights_digest="one", spike=1.0):
        torch.manual_seed(0)
        network = nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.Conv2d(8, 2, 3)).eval().requires_grad_(False)
        maps, runs = torch.rand(2, 3, 16, 16), []
        spiked, wanted = torch.cat([maps, maps * spike]), network(maps)
        runner = Runner(network, weights_digest, Recipe(int8=Quantization()))
        load_graphs([runner], torch.device("cpu"), lambda: runs.extend([runner(maps), runner(spiked)]))
        return runner, float((runner(maps) - wanted).abs().max() / wanted.std()), bool(runs)

    return run


def test_a_graph_is_derived_once_for_each_weights_and_again_if_it_is_damaged(small, caplog):
    handlers = [*logging.getLogger().handlers]
    runner, error, derived = small()
    assert (derived, runs_in_int8(runner), error < 0.1) == (True, True, True)
    assert small()[1:] == (error, False)
    assert small("other")[2]
    runner.cache_file.write_bytes(runner.cache_file.read_bytes()[:200])
    assert small()[1:] == (error, True)
    whole = runner.cache_file.read_bytes()
    runner.cache_file.write_bytes(whole[:-900] + bytes(100) + whole[-800:])
    assert small()[1:] == (error, True)
    assert logging.getLogger().handlers == handlers
    assert not [record for record in caplog.records if record.levelno >= logging.WARNING]


def test_a_graph_is_derived_again_once_its_networks_code_is_edited(tmp_path, monkeypatch):
    (file := tmp_path / "edited.py").write_text("from torch import nn\nclass Network(nn.ReLU): ...")
    monkeypatch.syspath_prepend(tmp_path)
    runner = Runner(importlib.import_module("edited").Network(), "weights")
    before = runner.cache_file
    file.write_text("from torch import nn\nclass Network(nn.Tanh): ...")
    assert runner.cache_file != before


def test_what_int8_would_spoil_stays_in_float32(small):
    runner, error, _ = small(spike=1000)
    assert (runs_in_int8(runner), error < 1e-4) == (False, True)


def test_a_cache_that_cannot_be_written_only_costs_time(small, tmp_path):
    (tmp_path / "cache").write_text("not a folder")
    assert [small()[2], small()[2]] == [True, True]


@pytest.mark.skipif(sys.platform != "linux", reason="knows where ONNX Runtime keeps its identifier on Linux")
def test_onnx_runtime_keeps_no_identifier_to_report_under(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name not in ("ORT_DISABLE_TELEMETRY", "CI")}
    environment |= {"HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path), "PYTHONPATH": str(ROOT)}
    program = (
        "import ftgan, onnx.parser, onnxruntime;"
        "text = '<ir_version: 9, opset_import: [\"\": 20]> one (float[1] x) => (float[1] y) { y = Relu(x) }';"
        "onnxruntime.InferenceSession(onnx.parser.parse_model(text).SerializeToString())"
    )
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)
    assert [path.name for path in tmp_path.iterdir()] == []
