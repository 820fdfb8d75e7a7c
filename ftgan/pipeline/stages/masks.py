"""Loading the network that tells a person from what is behind them."""

import torch

from alignment.geometry.canvas import to_tensors
from alignment.keypoints.masks import MaskNetwork
from ftgan.models.graphs.runner import resnet_part, run_as_graphs
from ftgan.models.graphs.sample_photos import sample_photos
from ftgan.models.storage.weights import Model, load_model


def load_masks(device: torch.device) -> Model[MaskNetwork]:
    model = load_model(MaskNetwork)
    network = model.network.to(device)
    if device.type == "cpu":
        run_as_graphs([resnet_part(network, "at_own_size", model.digest)], lambda: network(to_tensors(sample_photos())))
    return model
