"""Training the keypoint networks."""

import pytest
import torch
from conftest import DEMO
from labelled_faces import table

from alignment.geometry.boxes import true_box
from alignment.geometry.canvas import to_tensor
from alignment.keypoints.network import KeypointNetwork
from ftgan.files.images import load_image
from ftgan.models.storage.weights import build_keypoint_network, load_model
from ftgan.training.keypoints import PRESETS

QUICK = "steps = 2\nbatch_size = 2\nval_share = 0.0\nvalidation_photos = 2"


def test_the_three_networks_have_the_papers_layers():
    def sizes(preset, count):
        layers = list(build_keypoint_network(PRESETS[preset].for_labels(count).network).modules())
        convolutions = [layer.weight.shape[:2] for layer in layers if isinstance(layer, torch.nn.Conv2d)]
        return convolutions, [layer.weight.shape[::-1] for layer in layers if isinstance(layer, torch.nn.Linear)]

    assert sizes("nose", 58) == ([(16, 1), (20, 16), (32, 20)], [(1280, 120), (120, 2)])
    assert sizes("five-layer", 58) == ([(16, 1), (16, 16), (32, 16), (64, 32), (64, 64)], [(960, 960), (960, 116)])
    convolutions, linear = sizes("resnet18", 68)
    assert (convolutions[0], len(convolutions), linear) == ((64, 1), 20, [(512, 136)])


@pytest.mark.parametrize(("preset", "count"), [("nose", 1), ("five-layer", 58), ("resnet18", 58), ("tiny", 58)])
def test_each_preset_trains_on_any_number_of_points(train, ftgan, config, imm, tmp_path, preset, count):
    assert train("keypoints", "--preset", preset, *config(QUICK), data=imm).status == 0
    model = load_model(KeypointNetwork, tmp_path / "run" / "model.safetensors")
    assert (model.network.count, model.people) == (count, {"imm/01", "imm/02"})
    ran = ftgan("frontalize", imm, "-o", tmp_path / "out", "--keypoints", tmp_path / "run" / "model.safetensors")
    assert (ran.status, f"gives {count}" in ran.err) == (2, True)


def test_a_network_learns_the_labels_and_not_the_points_that_place_its_crop(train, config, w300, points, tmp_path):
    (w300 / "mouth.csv").write_text(table(points, 1))
    options = config("steps = 60\nbatch_size = 4\nval_share = 0.0\nvalidation_photos = 2")
    assert train("keypoints", "--preset", "nose", *options, data=w300 / "mouth.csv").status == 0
    network = load_model(KeypointNetwork, tmp_path / "run" / "model.safetensors").network
    picture, own = to_tensor(load_image(DEMO / "a_front.jpg"))[None], torch.tensor(points["a_front"]).float()
    assert (network.points(picture, true_box(own[None]))[0, 0] - own[-1]).norm() < 0.3 * (own[30] - own[-1]).norm()
