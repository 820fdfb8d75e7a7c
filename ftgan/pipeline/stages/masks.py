"""The network that tells a person from what is behind them."""

import torch
from torch import Tensor

from alignment.geometry.canvas import to_tensors
from alignment.keypoints.masks import MaskNetwork
from ftgan.models.graphs.recipe import RESNET_INT8, Recipe
from ftgan.models.graphs.runner import Runner, load_graphs
from ftgan.models.graphs.sample_photos import sample_photos
from ftgan.models.storage.weights import load_model


class PersonMasks:
    def __init__(self, device: torch.device) -> None:
        model = load_model(MaskNetwork)
        self.device, self.digest, self.people = device, model.digest, model.people
        self._network = model.network.to(device)
        self._runner = Runner(self._network, model.digest, Recipe("at_own_size", RESNET_INT8))
        load_graphs([self._runner], device, lambda: self(to_tensors(sample_photos())))

    def __call__(self, canvases: Tensor) -> Tensor:
        """Pictures (n, 3, h, w) that show as much as a canvas, to logits (n, 1, h, w) that are positive on people."""
        return self._network(canvases, self._runner)
