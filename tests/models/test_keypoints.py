"""Other keypoint networks in place of the bundled one."""

import numpy as np
import pytest
import torch
from conftest import DEMO, levels_apart

from alignment.keypoints.network import KeypointNetwork
from ftgan import Frontalizer
from ftgan.files.images import load_image
from ftgan.models.storage.weights import build_keypoint_network, bundled_path, load_model, save_model
from ftgan.training.keypoints import PRESETS


def test_any_68_point_model_can_replace_the_bundled_one(ftgan, frontalizer, tmp_path):
    shifted = load_model(KeypointNetwork).network
    shifted.head.weight.mul_(0.4)
    save_model(tmp_path / "blunt.safetensors", shifted, [])
    save_model(tmp_path / "raw.safetensors", build_keypoint_network(PRESETS["five-layer"].network), [])
    pictures = []
    for model in (bundled_path(KeypointNetwork), tmp_path / "blunt.safetensors", tmp_path / "raw.safetensors"):
        assert ftgan("frontalize", DEMO / "a_left_quarter.jpg", "-o", tmp_path, "--keypoints", model).status == 0
        pictures.append(load_image(tmp_path / "a_left_quarter.png"))
    (usual,) = frontalizer(DEMO / "a_left_quarter.jpg")
    assert [levels_apart(picture, usual.image) > 1 for picture in pictures] == [False, True, True]


@pytest.mark.usefixtures("fan_file")
def test_fan_can_replace_it_too(monkeypatch, frontalizer):
    """With made-up weights, and then with heatmaps that peak where the bundled network's points are."""
    with_fan, photo = Frontalizer(keypoints="fan", device="cpu"), DEMO / "a_left_quarter.jpg"
    assert with_fan(photo)[0].keypoints.shape == (68, 2)

    def heatmaps(crops):
        box = torch.tensor([[127.5, 127.5 + 0.15 * 256 / 2.35, 256 / 2.35, 0]])
        places = frontalizer.locator.reader.keypoints.points(crops, box)[0, :, None, None]
        cells = torch.stack(torch.meshgrid(*[torch.arange(64) * 4 + 1.5] * 2, indexing="xy"), -1)
        return [(-(cells - places).square().sum(-1) / 128).exp()[None]]

    monkeypatch.setattr(with_fan.locator.reader.keypoints.network, "forward", heatmaps)
    assert np.abs(with_fan(photo)[0].keypoints - frontalizer(photo)[0].keypoints).mean() < 1
