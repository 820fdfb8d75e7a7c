"""ArcFace-style recognisers: their crop, their files and their gradient."""

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F
from conftest import DEMO
from hypothesis import given
from hypothesis import strategies as st
from onnx import helper, numpy_helper

from alignment.geometry.boxes import rotate
from alignment.geometry.canvas import to_tensor
from alignment.geometry.maps import sample
from ftgan import Frontalizer, FtganError, ModelFileError
from ftgan.matching.recognizers import load_recognizer
from recognition.arcface import crop_transforms
from recognition.interface import FaceView

CPU = torch.device("cpu")
CROPS = F.interpolate(torch.rand(2, 3, 14, 14, generator=torch.Generator().manual_seed(0)), 112, mode="bilinear")


def write_network(path, scaling=(), activation="PRelu", shape=("n", 3, 112, 112), width=64):
    """A small residual network with the operators of InsightFace's files. `scaling` is its first arithmetic."""
    random, weights, nodes = np.random.default_rng(0), [], []

    def constant(values):
        weights.append(numpy_helper.from_array(np.array(values, np.float32), f"weights{len(weights)}"))
        return weights[-1].name

    def drawn(*sizes):
        return constant(random.normal(size=sizes) / 4)

    def add(operator, *inputs, **attributes):
        nodes.append(helper.make_node(operator, inputs, [f"value{len(nodes)}"], **attributes))
        return nodes[-1].output[0]

    maps = "data"
    for operator, value in scaling:
        maps = add(operator, maps, constant(value))
    maps = add("Conv", maps, drawn(4, shape[1], 4, 4), strides=[4, 4])
    branch = add("BatchNormalization", maps, drawn(4), drawn(4), drawn(4), constant([1, 2, 3, 4]))
    branch = add("Conv", branch, drawn(4, 4, 3, 3), drawn(4), strides=[2, 2], pads=[1] * 4)
    branch = add(activation, branch, drawn(4, 1, 1)) if activation == "PRelu" else add(activation, branch)
    maps = add("Add", branch, add("Conv", maps, drawn(4, 4, 1, 1), strides=[2, 2]))
    output = add("Gemm", add("Flatten", maps), drawn(width, 4 * 14 * 14), drawn(width), transB=1)
    ends = (helper.make_tensor_value_info(*end) for end in (("data", 1, shape), (output, 1, ["n", width])))
    graph = helper.make_graph(nodes, "test", [next(ends)], [next(ends)], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8), path)
    return path


@given(roll=st.floats(-3, 3), scale=st.floats(0.2, 20))
def test_the_crop_has_the_eyes_and_the_mouth_in_their_places_at_any_roll_and_size(roll, scale):
    five = torch.tensor(
        [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
    )
    placed, keypoints = rotate(five, torch.tensor(roll)) * scale + 500, torch.zeros(1, 68, 2)
    for place, points in zip(placed, (slice(36, 42), slice(42, 48), 30, 48, 54), strict=True):
        keypoints[0, points] = place
    assert torch.allclose(F.pad(five, (0, 1), value=1) @ crop_transforms(keypoints)[0], placed, atol=0.02)


def test_the_converted_guide_gives_the_known_embedding_of_a_grey_crop(mobilefacenet):
    embedding = mobilefacenet.describe(torch.full((1, 3, 112, 112), 0.5))[0]
    assert embedding[:4].tolist() == pytest.approx([0.0023, 0.0402, -0.1322, -0.0019], abs=2e-4)


@pytest.mark.parametrize("name", ["mobilefacenet", "sface", "facenet"])
def test_a_guides_crop_with_a_gradient_is_the_crop_that_it_embeds(request, frontalizer, name):
    guide, (face,) = request.getfixturevalue(name), frontalizer.locator(DEMO / "b_left_quarter.jpg")
    rectangle = face.rectangle.round()
    cut = guide.cut([FaceView(face.photo, tuple(rectangle.tolist()), face.keypoints.numpy())])
    grids = guide.crop_grids(guide.crop_transforms(rectangle[None], face.keypoints[None]))
    read = sample(to_tensor(face.photo)[None], grids)
    assert (read - cut).abs().mean() < 0.01 < (read.roll(2, 3) - cut).abs().mean()
    assert F.cosine_similarity(guide.network(read), guide.describe(cut)) > 0.99


@pytest.mark.parametrize("activation", ["PRelu", "Relu"])
def test_the_backward_pass_is_autograds(tmp_path, activation):
    guide = load_recognizer(write_network(tmp_path / "net.onnx", activation=activation), CPU)
    crops, targets = CROPS.clone().requires_grad_(), guide.describe(CROPS).flip(0)
    assert torch.allclose(guide.network(crops), guide.describe(CROPS), atol=1e-5)
    (true,) = torch.autograd.grad((guide.network(crops) * targets).sum(), crops)
    assert F.cosine_similarity(true.flatten(1), guide.network.gradient(CROPS, targets).flatten(1)).min() > 0.9999


@pytest.mark.parametrize(
    "scaling",
    [
        [("Sub", 127.5), ("Mul", 1 / 127.5)],
        [("Div", 127.5), ("Add", -1)],
        [("Sub", [[[0.5]]] * 3), ("Div", [[[0.5]]] * 3)],
    ],
    ids=["MXNet's, from levels", "from levels otherwise", "from 0..1"],
)
def test_a_network_that_scales_its_own_input_is_given_what_it_expects(tmp_path, scaling):
    plain = load_recognizer(write_network(tmp_path / "plain.onnx"), CPU)
    own = load_recognizer(write_network(tmp_path / "own.onnx", scaling), CPU)
    assert torch.allclose(own.describe(CROPS), plain.describe(CROPS), atol=1e-4)
    assert own.signature.matches(plain.signature)


def test_a_file_that_is_something_else_is_told_what_was_expected(tmp_path):
    (tmp_path / "text.onnx").write_text("<html>Not found</html>")
    (tmp_path / "empty.onnx").touch()
    files = {
        write_network(tmp_path / "detector.onnx", shape=(1, 3, 640, 640)): "takes float32 1×3×640×640",
        write_network(tmp_path / "age.onnx", width=3): "gives 1×3 numbers",
        tmp_path / "text.onnx": "not an ONNX file",
        tmp_path / "empty.onnx": "takes no picture",
    }
    for file, cause in files.items():
        with pytest.raises(ModelFileError, match=f"{cause}.*n×3×112×112"):
            load_recognizer(file, CPU)


def test_an_operator_without_a_gradient_still_embeds_and_is_named_for_refining(tmp_path):
    file = write_network(tmp_path / "net.onnx", activation="Softplus")
    assert load_recognizer(file, CPU).describe(CROPS).shape == (2, 64)
    with pytest.raises(ModelFileError, match="operator Softplus"):
        Frontalizer(refine=True, guide=file)


def test_a_users_file_guides_refining_and_only_a_recogniser_with_a_gradient_does(frontalizer, tmp_path):
    guided = [Frontalizer(refine=True, guide=write_network(tmp_path / "net.onnx", width=n)) for n in (64, 32)]
    pictures = [one(DEMO / "b_left_profile.jpg")[0].image.tobytes() for one in (frontalizer, *guided)]
    assert len(set(pictures)) == len({one.digest for one in (frontalizer, *guided)}) == 3
    with pytest.raises(FtganError, match="no recogniser with a gradient"):
        Frontalizer(refine=True, guide="dlib")
    with pytest.raises(FtganError, match="Add --refine"):
        Frontalizer(guide="sface")
