"""Training from single portraits."""

import pytest
import torch
from conftest import DEMO
from PIL import Image

from alignment.geometry.canvas import to_picture
from alignment.head.raster import rasterize
from alignment.keypoints.masks import MaskNetwork
from alignment.quality import QualityNetwork
from ftgan.data.portraits import read_portraits
from ftgan.models.generators.generator import Generator
from ftgan.models.storage.head_model import find_head, load_head
from ftgan.models.storage.weights import load_model, read_tensors
from ftgan.training.engine.trainer import Trainer
from ftgan.training.faces.crops import CropStore
from ftgan.training.faces.labellers import PortraitLabels
from ftgan.training.faces.turning import turn


@pytest.fixture
def portraits(folder):
    return folder({f"{name}.jpg": f"{name}_front" for name in "abc"}, "portraits")


def test_the_rasteriser_shows_the_nearer_triangle_and_interpolates():
    corners = torch.tensor([[0.0, 0], [0, 8], [8, 0]])
    vertices = torch.cat([torch.cat([corners, torch.full((3, 1), depth)], 1) for depth in (5.0, 1.0)])
    pixels, values = rasterize(vertices, torch.arange(6).view(2, 3), vertices, torch.Size((10, 10)))
    assert 36 <= len(pixels) == len(pixels.unique()) <= 45
    expected = torch.stack([pixels % 10, pixels // 10, torch.ones_like(pixels)], 1).float()
    assert torch.allclose(values, expected, atol=1e-4)


@pytest.mark.parametrize("yaw", [-60, 30])
def test_a_turned_portrait_is_a_side_view_with_its_keypoints(frontalizer, portraits, head, tmp_path, yaw):
    found, store = read_portraits(portraits), CropStore(tmp_path / "crops.sqlite")
    store.prepare(found.photos[:1], PortraitLabels(found, torch.device("cpu")))
    torch.manual_seed(0)
    turned = turn(load_head(find_head(head)), store.load(store.rows(found.photos[:1])), yaw, 0, 0.5)
    (face,) = frontalizer.locator(to_picture(turned.canvases[0, :3] / 255))
    assert face.yaw == pytest.approx(yaw, abs=12)
    assert (face.keypoints - turned.placement[0])[17:].norm(dim=1).mean() < 4


def test_a_run_on_portraits_alone_resumes_exactly(ftgan, portraits, head, tmp_path, monkeypatch):
    def train(run):
        options = "--portraits", portraits, "--head", head, "--preset", "tiny", "--checkpoint-every", 1
        return ftgan("train", "frontalizer", "-o", tmp_path / run, *options)

    assert train("unbroken").status == 0
    advance = Trainer._advance

    def interrupted(trainer, loaded):
        if trainer.step == 2:
            raise KeyboardInterrupt
        return advance(trainer, loaded)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_advance", interrupted)
        train("run")
    assert "Resuming from step 2" in train("run").err
    ours, theirs = (
        read_tensors(tmp_path / run / "checkpoint.safetensors", "checkpoint")[0] for run in ("run", "unbroken")
    )
    assert all(torch.equal(ours[name], theirs[name]) for name in ours)
    assert load_model(Generator, tmp_path / "run" / "model.safetensors").people == {f"portraits/{one}" for one in "abc"}


def test_portraits_mix_with_a_dataset(train, portraits, head, tmp_path):
    assert train("quality", "--portraits", portraits, "--head", head).status == 0
    assert {"london/001", "portraits/a"} < load_model(QualityNetwork, tmp_path / "run" / "model.safetensors").people


def test_the_mask_network_needs_masks(ftgan, portraits, head, tmp_path):
    command = "train", "masks", "-o", tmp_path / "run", "--portraits", portraits, "--head", head, "--preset", "tiny"
    assert "0 of the 3 portraits have a mask" in ftgan(*command).err
    (portraits / "masks").mkdir()
    for name in "abc":
        mask = Image.new("L", Image.open(DEMO / f"{name}_front.jpg").size)
        mask.paste(1, (60, 20, 240, 300))
        mask.save(portraits / "masks" / f"{name}.png")
    assert ftgan(*command).status == 0
    assert len(load_model(MaskNetwork, tmp_path / "run" / "model.safetensors").people) == 3


def test_without_the_head_the_message_says_what_to_clone(ftgan, portraits, tmp_path):
    ran = ftgan("train", "frontalizer", "-o", tmp_path / "run", "--portraits", portraits)
    assert (ran.status, "git clone" in ran.err, "ICT-FaceKit" in ran.err) == (2, True, True)
