import csv
import json
import shutil
from dataclasses import replace

import pytest
import torch
from conftest import DEMO, VIEWS

from alignment.aligner import BoxAligner
from alignment.face3d import Face3D
from alignment.hourglass import Hourglass
from ftgan.data.layouts import read_photos
from ftgan.files import sole_writer
from ftgan.model_files import load_model, read_tensors
from ftgan.networks import Generator, GeneratorArchitecture, PatchDiscriminator
from ftgan.training import frontalizer as gan
from ftgan.training.crops import CropStore
from ftgan.training.labellers import FileLabels
from ftgan.training.loop import Loop
from ftgan.training.losses import LossWeights
from ftgan.training.task import Data

KINDS = {"aligner": BoxAligner, "keypoints": Hourglass, "face3d": Face3D, "frontalizer": Generator}


@pytest.fixture(scope="module")
def dataset(tmp_path_factory, frontalizer):
    """The composites, laid out as the London Set: 001 trains, 002 validates, and 003 is for testing."""
    root = tmp_path_factory.mktemp("dataset")
    with (root / "landmarks68.csv").open("w", newline="") as file:
        labels = csv.writer(file)
        labels.writerow(["image", *(f"{axis}{i}" for i in range(68) for axis in "xy")])
        for person, name in enumerate("abc", 1):
            for code, view in enumerate(list(VIEWS)[:3], 1):
                path = root / f"neutral_{view}" / f"{person:03}_{code:02}.jpg"
                path.parent.mkdir(exist_ok=True)
                shutil.copy(DEMO / f"{name}_{view}.jpg", path)
                labels.writerow([path.relative_to(root), *frontalizer(path)[0].keypoints.ravel()])
    (root / "people.csv").write_text("dataset,person,split\nlondon,001,train\nlondon,002,val\nlondon,003,test\n")
    return root


@pytest.fixture
def train(ftgan, dataset, tmp_path):
    return lambda kind, *options, run="run", data=dataset: ftgan(
        "train", kind, data, "-o", tmp_path / run, "--preset", "tiny", *options
    )


@pytest.fixture
def task(dataset, tmp_path):
    store, photos = CropStore(tmp_path / "crops.sqlite"), read_photos(dataset)
    data = Data(store, store.prepare(photos, FileLabels([dataset])), [])
    yield lambda **changes: gan.FrontalizerTask(replace(gan.PRESETS["tiny"], **changes), data, None)
    store.close()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_trains_on_the_train_people_alone(train, tmp_path, kind):
    assert train(kind).status == 0
    assert load_model(KINDS[kind], tmp_path / "run" / "model.safetensors").people == {"london/001"}


def test_the_papers_aligner_learns(train, tmp_path):
    (tmp_path / "c.toml").write_text("batch_size = 3\nvalidate_every = 40\nlearning_rate = 0.003\n")
    ran = train("aligner", "--config", tmp_path / "c.toml", "--steps", 160)
    errors = [float(line.split()[-1]) for line in ran.err.splitlines() if "validation error" in line]
    assert errors[-1] < 0.9 * errors[0]


@pytest.mark.parametrize("kind", ["aligner", "keypoints", "frontalizer"])
def test_a_resumed_run_equals_an_unbroken_one(train, tmp_path, monkeypatch, kind):
    train(kind, run="unbroken")
    advance = Loop._advance

    def interrupted(loop):
        if loop.step == 3:
            raise KeyboardInterrupt
        return advance(loop)

    with monkeypatch.context() as patch:
        patch.setattr(Loop, "_advance", interrupted)
        assert train(kind, "--checkpoint-every", 1).status == 130
    assert not (tmp_path / "run" / "model.safetensors").exists()
    assert "Resuming from step 3" in train(kind).err
    ours, theirs = (
        read_tensors(tmp_path / run / "checkpoint.safetensors", "checkpoint")[0] for run in ("run", "unbroken")
    )
    assert ours.keys() == theirs.keys()
    assert [name for name in ours if not torch.equal(ours[name], theirs[name])] == []


def test_changed_settings_and_a_second_process_are_refused(train, tmp_path):
    train("aligner")
    model = (tmp_path / "run" / "model.safetensors").read_bytes()
    assert "steps was 6" in train("aligner", "--steps", 9).err
    assert "kind was aligner" in train("face3d").err
    with sole_writer(tmp_path / "run"):
        assert "Another ftgan process" in train("aligner").err
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == model


@pytest.mark.parametrize(
    ("toml", "says"),
    [
        ("batchsize = 2", "Did you mean 'batch_size'"),
        ("batch_size = 0", "at least 1"),
        ("batch_size = 'two'", "type int"),
        ("[losses]\ncycle = -1", "zero or more"),
        ("warm_share = 2", "at most 1"),
        ("[network]\nchannels = 0", "at least 1"),
        ("steps =", "TOML"),
    ],
)
def test_a_wrong_setting_is_explained(train, tmp_path, toml, says):
    (tmp_path / "c.toml").write_text(toml)
    ran = train("frontalizer", "--config", tmp_path / "c.toml")
    assert ran.status == 2
    assert says in ran.err


def test_a_non_finite_loss_stops_the_run_and_keeps_the_checkpoint(train, tmp_path):
    (tmp_path / "c.toml").write_text("learning_rate = 1e30")
    ran = train("frontalizer", "--config", tmp_path / "c.toml", "--checkpoint-every", 1)
    assert (ran.status, "not finite" in ran.err) == (2, True)
    tensors, _ = read_tensors(tmp_path / "run" / "checkpoint.safetensors", "checkpoint")
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_init_starts_from_a_model_and_remembers_its_people(train, tmp_path):
    train("aligner", run="first")
    (tmp_path / "people.csv").write_text("person,split\n2,train\n")
    (tmp_path / "c.toml").write_text("learning_rate = 0\nseed = 5")
    options = "--people", tmp_path / "people.csv", "--config", tmp_path / "c.toml"
    train("aligner", "--init", tmp_path / "first" / "model.safetensors", *options)
    first, second = (load_model(BoxAligner, tmp_path / run / "model.safetensors") for run in ("first", "run"))
    assert (second.digest, second.people) == (first.digest, {"london/001", "london/002"})
    assert json.loads((tmp_path / "run" / "settings.json").read_text())["init"] == first.digest


def test_a_bad_photo_is_named_before_the_first_step(train, dataset, tmp_path):
    shutil.copytree(dataset, tmp_path / "data")
    (tmp_path / "data" / "neutral_left_profile" / "001_01.jpg").write_bytes(b"")
    ran = train("frontalizer", data=tmp_path / "data")
    assert ran.status == 0
    assert ran.err.index("001_01.jpg: the file is empty") < ran.err.index("Training on 2 photos")


@pytest.mark.parametrize("guided", [True, False])
@pytest.mark.parametrize("loss", ["keypoint", "cycle", "adversarial"])
def test_each_loss_of_equation_three_alone_changes_both_generators(task, loss, guided):
    torch.manual_seed(0)
    weights = replace(LossWeights(0, 0, 0, 0, 0), **{loss: 1.0})
    made = task(losses=weights, warm_share=0, network=GeneratorArchitecture(channels=2, guided=guided))
    objective = made.objectives[0]
    first_layers = [
        next(w for w in g.parameters() if w.shape[-1] < 9) for g in (objective.to_frontal, objective.to_posed)
    ]
    before = [weight.clone() for weight in first_layers]
    objective(made.batch(0), 0)[loss].backward()
    torch.optim.SGD(objective.parameters(), lr=100).step()
    assert not any(map(torch.equal, first_layers, before))
    assert all(weight.grad is None for weight in made.objectives[1].parameters())


def test_the_last_stage_trains_on_the_whole_objective(task):
    made = task()
    generators, discriminators = made.objectives
    assert (set(generators(made.batch(0), 0)), discriminators.active(0)) == ({"pixel"}, False)
    batch = made.batch(3)
    assert set(generators(batch, 3)) == {"pixel", "adversarial", "cycle", "keypoint"}
    assert set(discriminators(batch, 3)) == {"discriminator_frontal", "discriminator_posed"}


def test_a_patch_is_seventy_pixels():
    # Instance norm ties every pixel to every score a little, so it is left out.
    layers = [layer for layer in PatchDiscriminator(2).layers if not isinstance(layer, torch.nn.InstanceNorm2d)]
    picture = torch.rand(1, 3, 160, 160, requires_grad=True)
    torch.nn.Sequential(*layers)(picture)[0, 0, 9, 9].backward()
    assert picture.grad.abs().sum((0, 1, 2)).count_nonzero() == 70
