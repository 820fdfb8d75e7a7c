import json
import math
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import DEMO, VIEWS, read_csv

from ftgan import Matcher
from ftgan.data.layouts import Photo
from ftgan.files.images import load_image
from ftgan.matching.deepface import aligned_faces, alignment_maps
from ftgan.models.weights import load_model, save_model
from ftgan.training.deepface import PRESETS
from ftgan.training.deepface_head import Described, fit_head, fit_thresholds
from ftgan.training.engine.optimizers import make_optimizers
from recognition.deepface import Classifier, DeepFace, DeepFaceArchitecture, LocallyConnected


def small(**changes):
    return DeepFace(DeepFaceArchitecture(2, 2, 20, **changes))


def described(people, seed):
    """Only the first five features tell people apart."""
    random = torch.Generator().manual_seed(seed)
    activations = torch.rand(people, 6, 20, generator=random)
    activations[..., :5] = torch.rand(people, 1, 5, generator=random) + 0.05 * activations[..., :5]
    photos = [Photo(Path(), "list", f"{seed}-{person}", 0) for person in range(people) for _ in range(6)]
    return Described(photos, np.zeros(len(photos)), activations.flatten(0, 1))


@pytest.fixture
def people(folder):
    return folder({f"{name}/{view}.jpg": f"{name}_{view}" for name in "ab" for view in list(VIEWS)[:3]}, "people")


def test_the_papers_network_has_119_million_parameters():
    with torch.device("meta"):
        network = Classifier(DeepFace(PRESETS["paper"].network), 4030)
        faces = torch.empty(2, 3, 152, 152)
        assert (network[0](faces).shape, network(faces).shape) == ((2, 4096), (2, 4030))
    assert round(sum(weight.numel() for weight in network.parameters()) / 1e6) == 119


@pytest.mark.parametrize("stride", [1, 2])
def test_a_locally_connected_layer_equals_a_naive_loop(stride):
    torch.manual_seed(0)
    layer, maps = LocallyConnected(2, 3, 8, 3, stride), torch.randn(4, 2, 8, 8, requires_grad=True)
    for weights in layer.parameters():
        torch.nn.init.normal_(weights)
    side = (8 - 3) // stride + 1
    wanted = torch.zeros(4, 3, side, side)
    for y, x, channel in product(range(side), range(side), range(3)):
        kernel = layer.weight[y * side + x, channel].view(3, 3, 2).permute(2, 0, 1)
        patch = maps[:, :, y * stride : y * stride + 3, x * stride : x * stride + 3]
        wanted[:, channel, y, x] = (patch * kernel).sum((1, 2, 3)) + layer.bias[y * side + x, channel]
    made = layer(maps)
    torch.testing.assert_close(made, wanted)
    gradients = (torch.autograd.grad(one.square().sum(), [maps, layer.weight]) for one in (made, wanted))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("comparison", "wanted"), [("chi2", (2 * 0.2**2 + 0.5) ** 0.5), ("siamese", 2 * 0.2 + 0.5)])
def test_distances_follow_the_papers_formulas(comparison, wanted):
    network = DeepFace(DeepFaceArchitecture(1, 1, 3, comparison=comparison))
    network.weights.copy_(torch.tensor([2.0, 1, 9]))
    apart = network.distances(np.array([[0.6, 0, 0], [np.nan] * 3]), np.array([[0.4, 0.5, 0], [0.6, 0, 0]]))
    assert apart.ravel().tolist() == pytest.approx([wanted, 0, math.inf, math.inf])


@pytest.mark.parametrize("comparison", ["chi2", "siamese"])
def test_the_head_weighs_the_features_that_tell_people_apart(comparison):
    network = small(comparison=comparison)
    fit_head(network, described(30, 0))
    assert network.weights[:5].min() > 1.5 * network.weights[5:].max() > 0
    assert network.descriptors(described(3, 1).activations).norm(dim=1).tolist() == pytest.approx([1] * 18)


def test_pca_keeps_the_widest_directions_uncorrelated():
    network, train = small(pca=4), described(30, 0)
    fit_head(network, train)
    covariance = network.descriptors(train.activations).T.cov()
    torch.testing.assert_close(covariance, covariance.diag().diag(), atol=1e-6, rtol=0)
    assert covariance.diag().min() > network.normalised(train.activations).var(0).mean()


def test_only_enough_val_people_set_thresholds():
    network, train = small(), described(30, 0)
    fit_head(network, train)
    assert [fit_thresholds(network, train, val)["pairs"] for val in (None, described(4, 1))] == [{}, {}]
    limit = fit_thresholds(network, train, described(20, 1))["pairs"]["frontal / frontal"]["distance"]
    new = described(40, 2)
    apart = network.distances(*[network.descriptors(new.activations).numpy()] * 2)
    same, strangers = ((apart[mask.numpy()] < limit).mean() for mask in new.pairs())
    assert strangers <= 0.01 < same


def test_3d_alignment_brings_a_side_view_nearer_its_front_than_2d(frontalizer):
    def aligned(view, alignment):
        face = frontalizer.locator.largest(load_image(DEMO / f"a_{view}.jpg"))
        return aligned_faces(face.canvas, alignment_maps([face.head], alignment))

    apart = {way: (aligned("front", way) - aligned("left_quarter", way)).abs().mean() for way in ("2d", "3d")}
    assert aligned("front", "3d").shape == (1, 3, 152, 152)
    assert apart["3d"] < 0.7 * apart["2d"]


def test_it_trains_with_momentum_sgd():
    (optimizer,) = make_optimizers(small(), PRESETS["paper"])
    assert (type(optimizer), optimizer.defaults["momentum"]) == (torch.optim.SGD, 0.9)


def test_a_trained_model_works_wherever_a_recogniser_does(train, ftgan, people, dataset, folder, tmp_path):
    assert "will match nobody" in train("deepface", data=people).err
    model, photos = tmp_path / "run" / "model.safetensors", (DEMO / "c_front.jpg", DEMO / "a_front.jpg")
    ran = ftgan("verify", photos[0], photos[0], "--recognizer", model)
    assert (ran.status, "Too few people" in ran.out) == (1, True)
    ran = ftgan("calibrate", people, "--recognizer", model)
    assert (ran.status, "new to the recogniser, and the data has 0" in ran.err) == (2, True)
    ran = ftgan("verify", *photos, "--recognizer", tmp_path / "run" / "so-far.safetensors")
    assert (ran.status, "unfinished run" in ran.err) == (2, True)

    loaded, matcher = load_model(DeepFace, model), Matcher(model)
    embeddings = [matcher.templates(photo)[0].embedding[None] for photo in photos]
    distance = loaded.network.distances(*embeddings)[0, 0]
    assert matcher.verify(*photos).distance == pytest.approx(distance) != np.linalg.norm(np.subtract(*embeddings))
    pair = {"distance": distance / 2, "spread": 0.0, "people": 8, "true_accepts": None}
    notes = json.loads(loaded.notes["thresholds"]) | {"pairs": {"frontal / frontal": pair}, "people": ["london/003"]}
    save_model(model, loaded.network, loaded.people, thresholds=json.dumps(notes))
    assert [ftgan("verify", photos[0], other, "--recognizer", model).status for other in photos] == [0, 1]
    ftgan("identify", folder({"Cy.jpg": "c_front"}), *photos, "-o", tmp_path / "m.csv", "--recognizer", model)
    rows = read_csv(tmp_path / "m.csv")
    assert [row["match"] for row in rows] == ["true", "false"]
    assert float(rows[1]["distance"]) == pytest.approx(distance, abs=1e-4)

    options = "--recognizer", model, "--method", "original", "--protocol", "everyone"
    assert ftgan("benchmark", "recognition", dataset, "-o", tmp_path / "out", *options).status == 0
    names = {(row["recognizer"], row["method"]) for row in read_csv(tmp_path / "out" / "results.csv")}
    assert names == {("run", "original (trained on probes)")}


def test_it_resumes_exactly(train, people, tmp_path, monkeypatch):
    train("deepface", data=people, run="unbroken")
    with monkeypatch.context() as patch:
        patch.setattr("ftgan.training.engine.loop._validation_due", lambda step, *_: step == 4 and 1 / 0)
        with pytest.raises(ZeroDivisionError):
            train("deepface", "--checkpoint-every", 3, data=people)
    assert "Resuming from step 3" in train("deepface", data=people).err
    assert len({load_model(DeepFace, tmp_path / run / "model.safetensors").digest for run in ("run", "unbroken")}) == 1


def test_one_person_is_too_few(train):
    ran = train("deepface")
    assert (ran.status, "at least two people" in ran.err) == (2, True)
