"""DeepFace's network and distances."""

import math
from itertools import product

import numpy as np
import pytest
import torch

from ftgan.training.deepface import PRESETS
from recognition.deepface import Classifier, DeepFace, DeepFaceArchitecture, LocallyConnected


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
    distances = network.distances(np.array([[0.6, 0, 0], [np.nan] * 3]), np.array([[0.4, 0.5, 0], [0.6, 0, 0]]))
    assert distances.ravel().tolist() == pytest.approx([wanted, 0, math.inf, math.inf])
