"""What DeepFace fits after its layers."""

from pathlib import Path

import numpy as np
import pytest
import torch

from ftgan.data.layouts import Photo
from ftgan.training.deepface_head import Described, fit_head, fit_thresholds
from recognition.deepface import DeepFace, DeepFaceArchitecture


def small(**changes):
    return DeepFace(DeepFaceArchitecture(2, 2, 20, **changes))


def described(people, seed, telling=5):
    """Only the first `telling` of its 20 features tell people apart."""
    random = torch.Generator().manual_seed(seed)
    activations = torch.rand(people, 6, 20, generator=random)
    activations[..., :telling] = torch.rand(people, 1, telling, generator=random) + 0.05 * activations[..., :telling]
    photos = [Photo(Path(), "list", f"{seed}-{person}", 0) for person in range(people) for _ in range(6)]
    return Described(photos, np.zeros(len(photos)), activations.flatten(0, 1))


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
    network, train = small(), described(30, 0, telling=12)
    fit_head(network, train)
    assert [fit_thresholds(network, train, val)["pairs"] for val in (None, described(4, 1))] == [{}, {}]
    limit = fit_thresholds(network, train, described(20, 1, telling=12))["pairs"]["frontal / frontal"]["distance"]
    new = described(40, 2, telling=12)
    distances = network.distances(*[network.descriptors(new.activations).numpy()] * 2)
    same, strangers = ((distances[mask.numpy()] < limit).mean() for mask in new.pairs())
    assert 0.0005 <= strangers <= 0.01
    assert same >= 0.9
