"""Loading the face detector."""

from importlib.metadata import version

import torch

from alignment.detection.detector import Detector
from alignment.detection.mtcnn import Cascade, published_networks
from ftgan.models.graphs.recipe import Recipe
from ftgan.models.graphs.runner import Runner, load_graphs
from ftgan.models.graphs.sample_photos import sample_photos

# P-Net reads whole pictures. R-Net and O-Net read many small crops.
_RECIPES = Recipe(any_size=True), Recipe(rows_at_once=32), Recipe(rows_at_once=8)


def load_detector(device: torch.device) -> Detector:
    weights = f"facenet-pytorch {version('facenet-pytorch')}"
    pairs = zip(published_networks(), _RECIPES, strict=True)
    runners = [Runner(network.to(device), weights, recipe) for network, recipe in pairs]
    detector = Detector(Cascade(*runners), device)
    load_graphs(runners, device, lambda: detector.largest(sample_photos()))
    return detector
