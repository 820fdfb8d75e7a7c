"""Training never hands back something worse in silence."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image

from alignment.detection.aligner import BoxAligner
from ftgan.models.generators.cyclegan import PatchDiscriminator, PixelGenerator
from ftgan.models.storage.weights import channels_last, load_model, read_tensors
from ftgan.training.aligner import AlignerTask
from ftgan.training.engine.trainer import Trainer
from ftgan.training.run import choose_settings


@pytest.mark.parametrize(
    ("errors", "says", "is_the_start"),
    [([2, 1], "50.0% better than the starting model", False), ([2, 3], "training's best was 50.0% worse", True)],
)
def test_the_starting_model_wins_unless_it_is_beaten(train, tmp_path, monkeypatch, errors, says, is_the_start):
    train("aligner", run="first")
    left = iter(errors)
    monkeypatch.setattr(AlignerTask, "validate", lambda self, network: (next(left), torch.zeros(1, 3, 4, 4)))
    assert says in train("aligner", "--init", tmp_path / "first" / "model.safetensors").out.splitlines()[-1]
    first, second = (load_model(BoxAligner, tmp_path / run / "model.safetensors") for run in ("first", "run"))
    assert (second.digest == first.digest) == is_the_start


def test_the_bundled_model_is_fine_tuned_gently_and_validated_on_someone_held_out(ftgan, folder, config, tmp_path):
    people = folder({f"{name}/{view}.jpg": f"{name}_{view}" for name in "abc" for view in ("front", "left_quarter")})
    settings = config("batch_size = 1\nlosses = {feature = 0, texture = 0, realism = 0}")
    ran = ftgan("train", "frontalizer", people, "-o", tmp_path / "run", "--init", "bundled", "--steps", 1, *settings)
    assert "starting model" in ran.out, ran.err
    assert "Holding out 1 of 3" in ran.err
    rate = json.loads((tmp_path / "run" / "settings.json").read_text())["learning_rate"]
    assert rate == pytest.approx(choose_settings("frontalizer", "default").learning_rate / 10)
    with Image.open(tmp_path / "run" / "samples" / "0000000.png") as grid:
        assert grid.crop((0, 0, grid.width, 16)).convert("L").getextrema()[1] > 200


@pytest.mark.skipif(os.name == "nt", reason="needs SIGTERM")
def test_sigterm_saves_the_step_and_piped_progress_is_plain(train, tmp_path, monkeypatch):
    advance = Trainer._advance

    def terminated(trainer, loaded):
        if trainer.step == 2:
            os.kill(os.getpid(), signal.SIGTERM)
        return advance(trainer, loaded)

    monkeypatch.setattr(Trainer, "_advance", terminated)
    ran = train("aligner")
    assert (ran.status, "Training: 2/6" in ran.err, "\x1b" in ran.err) == (143, True, False)
    assert read_tensors(tmp_path / "run" / "checkpoint.safetensors", "checkpoint")[1]["step"] == "3"


@pytest.mark.parametrize("build", [lambda: PixelGenerator(4, 1), lambda: PatchDiscriminator(4)])
def test_the_papers_networks_get_the_true_gradient_for_one_channels_last_sample(build):
    def gradient(layout):
        torch.manual_seed(0)
        network, picture = build(), torch.randn(1, 3, 64, 64)
        made = layout(network)(layout(picture))
        (made * torch.randn(made.shape)).sum().backward()
        return torch.cat([weight.grad.flatten() for weight in network.parameters() if weight.ndim == 4])

    assert torch.cosine_similarity(gradient(lambda plain: plain), gradient(channels_last), 0) > 0.999


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_read_checkpoint_is_not_left_mapped(train, tmp_path):
    train("aligner")
    tensors, _ = read_tensors(tmp_path / "run" / "checkpoint.safetensors", "checkpoint")
    assert (bool(tensors), str(tmp_path) in Path("/proc/self/maps").read_text()) == (True, False)
