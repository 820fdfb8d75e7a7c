"""Nothing is lost: interrupted, killed and refused runs, and runs on two processes."""

import math
import os
import shutil
import signal
import subprocess
import sys
from functools import partial

import pytest
import torch
from conftest import launch_two

from ftgan.files.writing import sole_writer
from ftgan.models.storage.weights import read_tensors
from ftgan.training.engine.trainer import Trainer

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="runs repeat exactly only on the CPU")

# Kills itself outright half-way through the nth file that it writes.
KILLED = """
import os, pathlib, signal, sys
from ftgan import cli

write, left = pathlib.Path.write_bytes, int(sys.argv.pop(1))

def dying(path, content):
    global left
    left -= 1
    if left:
        return write(path, content)
    write(path, content[: len(content) // 2])
    os.kill(os.getpid(), signal.SIGKILL)

pathlib.Path.write_bytes = dying
cli.main()
"""

# Trains as usual, and notes what this process drew, wrote and ended with.
WATCHED = """
import os, pathlib, torch
from ftgan import cli
from ftgan.training import run
from ftgan.training.engine import sampling

noted = {"drawn": [], "written": []}
draw, replace, loop = sampling.Sampler.draw, pathlib.Path.replace, run.run_loop

def noting_draw(sampler, step):
    noted["drawn"].append(draw(sampler, step))
    return noted["drawn"][-1]

def noting_replace(path, target):
    noted["written"].append(target.name)
    return replace(path, target)

def noting_loop(trainer, *arguments):
    network = loop(trainer, *arguments)
    noted["processes"] = trainer.accelerator.num_processes
    noted["weights"] = [weight.detach() for weight in trainer.objectives.parameters()]
    return network

sampling.Sampler.draw, pathlib.Path.replace, run.run_loop = noting_draw, noting_replace, noting_loop
try:
    cli.main()
finally:
    torch.save(noted, f"rank{os.environ['RANK']}.pt")
"""


def differences(*runs, file="checkpoint.safetensors", kind="checkpoint"):
    ours, theirs = (read_tensors(run / file, kind)[0] for run in runs)
    return [name for name in ours | theirs if not torch.equal(ours[name], theirs[name])]


@pytest.mark.parametrize("settings", ["", "steps = 8\nreuse = 3"])
@pytest.mark.parametrize("kind", ["aligner", "keypoints", "frontalizer"])
def test_a_resumed_run_equals_an_unbroken_one(train, config, tmp_path, monkeypatch, kind, settings):
    train = partial(train, kind, *config(settings))
    train(run="unbroken")
    advance = Trainer._advance

    def interrupted(trainer, loaded):
        if trainer.step == 3:
            raise KeyboardInterrupt
        return advance(trainer, loaded)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "_advance", interrupted)
        assert train("--checkpoint-every", 1).status == 130
    assert not (tmp_path / "run" / "model.safetensors").exists()
    assert "Resuming from step 3" in train().err
    assert differences(tmp_path / "run", tmp_path / "unbroken") == []


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_run_killed_while_saving_ends_as_an_unbroken_one(train, config, dataset, tmp_path):
    options = *config("steps = 9\nwarm_share = 0.2\nvalidate_every = 2"), "--checkpoint-every", "1"
    train("frontalizer", *options, run="unbroken")
    command = "train", "frontalizer", dataset, "-o", tmp_path / "run", "--preset", "tiny", *options
    # Each step writes two files. First in the checkpoint of step 6, with the pool full; then in the final model.
    for nth, step in (("11", "5"), ("9", "9")):
        assert subprocess.run([sys.executable, "-c", KILLED, nth, *command]).returncode == -signal.SIGKILL
        assert read_tensors(tmp_path / "run" / "checkpoint.safetensors", "checkpoint")[1]["step"] == step
        assert list((tmp_path / "run").glob("*.partial"))
    assert train("frontalizer", *options).status == 0
    runs = tmp_path / "run", tmp_path / "unbroken"
    assert differences(*runs) == differences(*runs, file="model.safetensors", kind="frontalizer") == []
    assert not list((tmp_path / "run").glob("*.partial"))


def test_workers_change_nothing(train, tmp_path):
    train("frontalizer", run="alone")
    assert train("frontalizer", "--workers", 1).status == 0
    assert differences(tmp_path / "run", tmp_path / "alone") == []


def test_changed_settings_and_a_second_process_are_refused(train, config, tmp_path):
    train("aligner")
    model = (tmp_path / "run" / "model.safetensors").read_bytes()
    assert "steps was 6" in train("aligner", "--steps", 9).err
    assert "network.iterations was 30" in train("aligner", *config("network.iterations = 2")).err
    assert "kind was aligner" in train("face3d").err
    with sole_writer(tmp_path / "run"):
        assert "Another ftgan process" in train("aligner").err
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == model


def test_a_run_whose_photos_changed_is_refused(train, dataset, tmp_path):
    data = shutil.copytree(dataset, tmp_path / "data")
    train("aligner", data=data)
    shutil.copy(data / "neutral_left_profile" / "002_01.jpg", data / "neutral_left_profile" / "001_01.jpg")
    ran = train("aligner", data=data)
    assert (ran.status, "labels were others" in ran.err) == (2, True)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_checkpoint(train, config, tmp_path):
    ran = train("frontalizer", *config("learning_rate = 1e30"), "--checkpoint-every", 1)
    assert (ran.status, "not finite" in ran.err) == (2, True)
    tensors, _ = read_tensors(tmp_path / "run" / "checkpoint.safetensors", "checkpoint")
    assert all(tensor.isfinite().all() for tensor in tensors.values())
    assert not (tmp_path / "run" / "model.safetensors").exists()


def test_a_stopped_run_leaves_a_model_to_go_on_from(train, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("ftgan.training.engine.trainer.rate_schedule", lambda step, steps: 1 if step < 2 else math.nan)
        assert train("aligner", "--checkpoint-every", 1).status == 2
    assert read_tensors(tmp_path / "run" / "checkpoint.safetensors", "checkpoint")[1]["step"] == "2"
    assert train("aligner", "--init", tmp_path / "run" / "so-far.safetensors", run="next").status == 0


@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_share_weights_but_not_samples_and_one_writes(train, dataset, tmp_path):
    (tmp_path / "watched.py").write_text(WATCHED)
    ran = launch_two("watched.py", "train", "frontalizer", dataset, "-o", "run", "--preset", "tiny", cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    first, second = (torch.load(tmp_path / f"rank{rank}.pt", weights_only=True) for rank in (0, 1))
    assert first["processes"] == second["processes"] == 2
    assert all(torch.equal(a, b) for a, b in zip(first["weights"], second["weights"], strict=True))
    assert [set(a) & set(b) for a, b in zip(first["drawn"], second["drawn"], strict=True)] == [set()] * 4
    assert ("model.safetensors" in first["written"], second["written"]) == (True, [])
    assert (ran.stdout.count("The model is"), ran.stderr.count("Training on")) == (1, 1)
    assert "processes was 2" in train("frontalizer").err
