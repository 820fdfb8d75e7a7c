"""`ftgan export` without `--pipeline`."""

import numpy as np
import pytest
import torch
from conftest import DEMO
from PIL import Image

from ftgan import NoFaceError
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.weights import load_model, save_model


@pytest.mark.parametrize("bundled", [True, False])
def test_onnx_runtime_agrees_with_torch_at_any_batch_size(ftgan, frontalizer, tmp_path, bundled):
    model = None if bundled else tmp_path / "paper.safetensors"
    if model:
        save_model(model, Generator(GeneratorArchitecture(channels=2, blocks=1, guided=False)), [])
    assert ftgan("export", "-o", tmp_path / "g.onnx", *(["--model", model] if model else [])).status == 0
    assert b"generator.py" not in (tmp_path / "g.onnx").read_bytes()
    session = pytest.importorskip("onnxruntime").InferenceSession(tmp_path / "g.onnx")
    photos = [DEMO / f"a_{view}.jpg" for view in ("left_profile", "right_profile", "right_quarter")]
    each = [frontalizer.generator_inputs(photo) for photo in photos]
    for inputs in (each[0], {name: np.concatenate([one[name] for one in each]) for name in each[0]}):
        (made,) = session.run(["frontal"], inputs)
        wanted = load_model(Generator, model).network(*map(torch.from_numpy, inputs.values()))
        assert np.abs(made - wanted.numpy()).max() < 1e-3
    if bundled:
        assert np.abs(made[1].clip(0, 1).transpose(1, 2, 0) * 255 - frontalizer(photos[1])[0].image).mean() < 2


def test_export_overwrites_no_other_kind_of_file_and_inputs_need_a_face(ftgan, frontalizer, tmp_path):
    (tmp_path / "model.safetensors").write_text("mine")
    assert ftgan("export", "-o", tmp_path / "model.safetensors").status == 2
    assert (tmp_path / "model.safetensors").read_text() == "mine"
    with pytest.raises(NoFaceError):
        frontalizer.generator_inputs(Image.new("RGB", (99, 99)))
