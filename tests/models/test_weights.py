import pytest
import torch
from conftest import DEMO
from safetensors.torch import save_file

from alignment.detection.aligner import BoxAligner
from alignment.head.face3d import Face3D
from alignment.keypoints.masks import MaskNetwork
from alignment.keypoints.network import KeypointNetwork
from alignment.quality import QualityNetwork
from ftgan.data.portraits import read_portraits
from ftgan.data.splits import read_splits
from ftgan.models.generators.generator import Generator, GeneratorArchitecture
from ftgan.models.storage.weights import BUNDLED, bundled_path, load_model, read_tensors, save_model, write_tensors


@pytest.mark.parametrize("guided", [True, False])
def test_a_model_loads_with_no_options(tmp_path, guided):
    generator = Generator(GeneratorArchitecture(channels=2, blocks=3, guided=guided)).eval()
    save_model(tmp_path / "m", generator, ["hpid/01"])
    loaded = load_model(Generator, tmp_path / "m")
    inputs = *torch.rand(2, 1, 3, 32, 32), torch.rand(1, 1, 32, 32), torch.tensor([40.0])
    assert torch.allclose(loaded.network(*inputs), generator(*inputs), atol=0.02)
    assert loaded.people == {"hpid/01"}


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("cut", "damaged"),
        ("bit", "damaged"),
        ("pickle", "not a safetensors file"),
        ("foreign", "another program's"),
        ("kind", "another kind: 'aligner'"),
        ("newer", "newer version"),
        ("missing", "not a file"),
    ],
)
def test_a_bad_model_file_is_one_line_that_says_which(ftgan, tmp_path, fault, says):
    path, good = tmp_path / "m.safetensors", bundled_path(Generator).read_bytes()
    tensors, metadata = read_tensors(bundled_path(Generator), "frontalizer")
    {
        "cut": lambda: path.write_bytes(good[:-100]),
        "bit": lambda: path.write_bytes(good[:-1] + bytes([good[-1] ^ 1])),
        "pickle": lambda: torch.save(tensors, path),
        "foreign": lambda: save_file(tensors, path),
        "kind": lambda: path.write_bytes(bundled_path(BoxAligner).read_bytes()),
        "newer": lambda: write_tensors(path, tensors, metadata | {"format_version": "99"}),
        "missing": lambda: None,
    }[fault]()
    ran = ftgan("frontalize", DEMO, "-o", tmp_path / "out", "--model", path)
    assert (ran.status, ran.err.count("\n")) == (2, 1)
    assert says in ran.err


def test_the_bundled_weights_fit_in_25_megabytes():
    assert sum(path.stat().st_size for path in BUNDLED.iterdir()) < 25e6


@pytest.mark.parametrize("network", [BoxAligner, KeypointNetwork, Face3D, QualityNetwork, MaskNetwork, Generator])
def test_bundled_models_saw_only_the_train_people(data, network):
    portraits = read_portraits(data.parent / "portraits")
    photos = read_splits([data], None)["train"] + [
        one for one in portraits.photos if portraits.splits[one.path] == "train"
    ]
    assert frozenset() < load_model(network).people <= {photo.person for photo in photos}
