"""The loop and its settings."""

import json
from collections import Counter
from dataclasses import replace
from functools import partialmethod
from pathlib import Path

import pytest
import torch
from conftest import read_csv
from hypothesis import given
from hypothesis import strategies as st
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from alignment.detection.aligner import BoxAligner
from alignment.head.face3d import Face3D
from alignment.keypoints.network import KeypointNetwork
from ftgan.data.layouts import Photo
from ftgan.models.generators.generator import Generator
from ftgan.models.storage.weights import load_model, read_tensors
from ftgan.training.aligner import AlignerTask
from ftgan.training.engine.sampling import Sampler
from ftgan.training.engine.task import Data, Settings
from ftgan.training.frontalizer.task import FrontalizerTask
from ftgan.training.run import choose_settings

KINDS = {"aligner": BoxAligner, "keypoints": KeypointNetwork, "face3d": Face3D, "frontalizer": Generator}
NARROW = "discriminator_channels = 2\nbatch_size = 1\npool_size = 2\n[network]\nchannels = 2\n"
cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def checkpoint(run):
    return read_tensors(run / "checkpoint.safetensors", "checkpoint")


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_trains_on_the_train_people_alone(train, tmp_path, kind):
    assert train(kind).status == 0
    assert load_model(KINDS[kind], tmp_path / "run" / "model.safetensors").people == {"london/001"}


def test_the_papers_aligner_learns(train, config):
    ran = train("aligner", *config("batch_size = 3\nvalidate_every = 40\nlearning_rate = 0.003\n"), "--steps", 160)
    errors = [float(line.split()[-1]) for line in ran.err.splitlines() if "validation error" in line]
    assert errors[-1] < 0.9 * errors[0]


def test_a_run_leaves_curves_and_sample_grids(train, config, tmp_path):
    train("frontalizer", *config("validate_every = 2"))
    curves = EventAccumulator(str(tmp_path / "run" / "curves")).Reload()
    assert [event.step for event in curves.Scalars("loss/pixel")] == [1, 2, 3, 4]
    assert [event.step for event in curves.Scalars("loss/keypoint")] == [3, 4]
    assert [event.step for event in curves.Scalars("validation/error")] == [2, 3, 4]
    assert sorted(int(path.stem) for path in (tmp_path / "run" / "samples").iterdir()) == [2, 3, 4]


@pytest.mark.parametrize(
    ("kind", "task", "errors", "best"),
    [
        ("aligner", AlignerTask, [3, 1, 2, 4], 2),
        ("frontalizer", FrontalizerTask, [1, 1, 1.01, 3], 3),
        ("frontalizer", FrontalizerTask, [2, 1, 2, 3], 2),
    ],
    ids=["the lowest", "not from the warm start by a hair", "but when it is clearly better"],
)
def test_the_model_is_the_best_on_val(train, config, tmp_path, monkeypatch, kind, task, errors, best):
    seen = []

    def validate(self, network):
        seen.append({name: value.cpu().clone() for name, value in network.state_dict().items()})
        return errors[len(seen) - 1], torch.zeros(1, 3, 4, 4)

    monkeypatch.setattr(task, "validate", validate)
    assert f"best on val is step {best}" in train(kind, *config("validate_every = 1"), "--steps", 4).err
    saved = load_model(KINDS[kind], tmp_path / "run" / "model.safetensors").network.state_dict()
    matches = [all(torch.equal(saved[name].half(), step[name].half()) for name in saved) for step in seen]
    assert matches == [step == best for step in (1, 2, 3, 4)]


@pytest.mark.parametrize(
    ("toml", "says"),
    [
        ("batchsize = 2", "Did you mean 'batch_size'"),
        ("[losses]\ncylce = 2", "Did you mean 'cycle'"),
        ("batch_size = 0", "greater than 0"),
        ("batch_size = 'two'", "valid integer"),
        ("[losses]\ncycle = -1", "'losses.cycle' should be greater than or equal to 0"),
        ("warm_share = 2", "less than or equal to 1"),
        ("[network]\nchannels = 0", "greater than 0"),
        ("precision = 'fp16'", "'auto', 'bf16' or 'fp32'"),
        ("keypoint_source = 'dlib'", "'hourglass', 'fan' or 'mtcnn'"),
        ("steps =", "TOML"),
    ],
)
def test_a_wrong_setting_is_explained(train, config, toml, says):
    ran = train("frontalizer", *config(toml))
    assert ran.status == 2
    assert says in ran.err


def test_a_whole_number_in_a_preset_may_be_replaced_by_a_fraction(config):
    settings = choose_settings("aligner", "default", config("network.coarse.roll_degrees = 22.5")[1])
    assert (settings.network.coarse.roll_degrees, settings.network.coarse.scale) == (22.5, 0.3)


def test_the_paper_preset_is_equation_three_and_cyclegan_only_lacks_the_keypoints():
    paper, cyclegan = (choose_settings("frontalizer", name) for name in ("paper", "cyclegan"))
    assert {name for name, weight in vars(paper.losses).items() if weight} == {"adversarial", "cycle", "keypoint"}
    assert (paper.network.channels, paper.network.guided, paper.epochs, paper.warm_share) == (64, False, 50, 0)
    assert paper.keypoint_source == "fan"
    assert cyclegan == replace(paper, losses=replace(paper.losses, keypoint=0))


@pytest.mark.parametrize(
    ("toml", "options", "steps"), [("epochs = 2\n", [], 4), ("steps = 3\n", [], 3), ("", ["--steps", 1], 1)]
)
def test_length_is_in_epochs_unless_steps_are_given(train, config, tmp_path, toml, options, steps):
    assert train("frontalizer", "--preset", "cyclegan", *config(toml + NARROW), *options).status == 0
    assert checkpoint(tmp_path / "run")[1]["step"] == str(steps)
    assert json.loads((tmp_path / "run" / "settings.json").read_text())["network"]["channels"] == 2


def test_init_starts_from_a_model_and_remembers_its_people(train, config, tmp_path):
    train("aligner", run="first")
    (tmp_path / "people.csv").write_text("person,split\n2,train\n")
    options = "--people", tmp_path / "people.csv", *config("learning_rate = 0\nseed = 5")
    train("aligner", "--init", tmp_path / "first" / "model.safetensors", *options)
    first, second = (load_model(BoxAligner, tmp_path / run / "model.safetensors") for run in ("first", "run"))
    assert (second.digest, second.people) == (first.digest, {"london/001", "london/002"})
    assert json.loads((tmp_path / "run" / "settings.json").read_text())["init"] == first.digest


@pytest.mark.parametrize(("precision", "computes_in"), [("bf16", torch.bfloat16), ("fp32", torch.float32)])
def test_precision_is_what_the_convolutions_compute_in(train, config, tmp_path, precision, computes_in):
    types = set()

    def note(module, inputs, output):
        if isinstance(module, torch.nn.Conv2d) and output.requires_grad:
            types.add(output.dtype)

    with torch.nn.modules.module.register_module_forward_hook(note):
        assert train("frontalizer", *config(f"precision = '{precision}'")).status == 0
    assert types == {computes_in}


def test_a_compiled_run_gives_an_ordinary_model(train, config, tmp_path, monkeypatch):
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph

    monkeypatch.setattr(torch.nn.Module, "compile", partialmethod(torch.nn.Module.compile, backend=backend))
    assert train("frontalizer", *config("compile = true\nwarm_share = 1"), "--steps", 1).status == 0
    assert graphs
    assert load_model(Generator, tmp_path / "run" / "model.safetensors").people == {"london/001"}


@given(st.lists(st.integers(1, 9), min_size=6, max_size=9), st.sampled_from([0, 0.5, 1]), st.integers(0, 50))
def test_processes_never_share_a_photo(counts, balance, step):
    photos = [Photo(Path(), "list", str(person), 0) for person, count in enumerate(counts) for _ in range(count)]
    settings = Settings(batch_size=2, balance=balance)
    drawn = [Sampler(photos, settings, Data(None, photos, rank=rank, processes=2)).draw(step) for rank in (0, 1)]
    assert len({*drawn[0], *drawn[1]}) == 4


@pytest.mark.parametrize(("balance", "share"), [(0, 0.2), (1, 0.5)])
def test_balance_evens_out_the_people(balance, share):
    photos = [Photo(Path(), "list", name, 0) for name in "a" * 4 + "b" * 16]
    sampler = Sampler(photos, Settings(batch_size=1, balance=balance), Data(None, photos))
    drawn = Counter(sampler.draw(step)[0] for step in range(2000))
    assert len(drawn) == 20
    assert sum(drawn[i] for i in range(4)) / 2000 == pytest.approx(share, abs=0.02)


def test_the_speed_benchmark_times_both_variants(ftgan, dataset, config, tmp_path):
    toml = "keypoint_source = 'mtcnn'\n" + NARROW.replace("batch_size = 1", "batch_size = 2")
    ran = ftgan(
        "benchmark", "speed", dataset, "-o", tmp_path / "out", *config(toml), "--steps", 1, "--only", "training"
    )
    baseline, ours = read_csv(tmp_path / "out" / "results.csv")
    assert (baseline["batch_size"], baseline["precision"], ours["batch_size"]) == ("1", "fp32", "2")
    assert f"{float(ours['samples_per_second']) / float(baseline['samples_per_second']):.1f} times" in ran.out


@cuda
@pytest.mark.parametrize("kind", ["aligner", "keypoints", "frontalizer"])
def test_cuda_trains_each_kind_with_workers(train, tmp_path, kind):
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.max_memory_allocated()
    assert train(kind, "--workers", 2).status == 0
    assert torch.cuda.max_memory_allocated() > before
    assert load_model(KINDS[kind], tmp_path / "run" / "model.safetensors").people == {"london/001"}


@cuda
def test_cuda_trains_the_papers_recipe_compiled(train, config, tmp_path):
    options = config("compile = true\nkeypoint_source = 'hourglass'\n" + NARROW)
    assert train("frontalizer", "--preset", "paper", *options, "--steps", 3).status == 0
    assert checkpoint(tmp_path / "run")[1]["step"] == "3"
