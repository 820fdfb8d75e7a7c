"""What DeepFace fits after its layers: the descriptor's scale and axes, the comparison's weights, and thresholds."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ftgan.data.layouts import Photo
from ftgan.matching.calibration import POSES, Calibration
from ftgan.matching.fitting import Samples, fit_pairs
from recognition.deepface import DeepFace
from recognition.thresholds import FALSE_ACCEPTS, FEWEST_PEOPLE

log = logging.getLogger(__name__)

_PAIRS_OF_EACH_KIND = 4000
_FITTING_STEPS = 200
# How strongly the weights are held to their common level. Training people are easier than strangers.
_EVENNESS = 0.1


@dataclass(frozen=True)
class Described:
    photos: Sequence[Photo]
    yaws: np.ndarray
    activations: Tensor

    def pairs(self) -> tuple[Tensor, Tensor]:
        """Masks (n, n) of the pairs of one person, and of strangers: from one dataset, if there are any such."""
        person, dataset = np.array([(photo.person, photo.dataset) for photo in self.photos]).T
        same = person[:, None] == person
        strangers = ~same & (dataset[:, None] == dataset)
        return torch.from_numpy(same).triu(1), torch.from_numpy(strangers if strangers.any() else ~same).triu(1)


def fit_head(network: DeepFace, train: Described) -> None:
    """The weights are a logistic regression's on the pairs' differences, kept positive so that they give a distance."""
    peaks = train.activations.amax(0)
    # The floor keeps a feature that hardly fired in training from swamping the rest.
    network.peaks.copy_(peaks.clamp(min=0.05 * float(peaks.max()) + 1e-6))
    normalised = network.normalised(train.activations)
    network.mean.copy_(normalised.mean(0))
    if components := network.architecture.pca:
        network.axes.copy_(torch.linalg.svd(normalised - network.mean).Vh[:components].T)
    descriptors = network.descriptors(train.activations)
    kinds = []
    for mask in train.pairs():
        pairs = mask.nonzero()
        first, second = pairs[torch.randperm(len(pairs))[:_PAIRS_OF_EACH_KIND]].T
        kinds.append(network.differences(descriptors[first], descriptors[second]))
    unit = torch.cat(kinds).sum(1).mean() + 1e-9
    logs = torch.zeros_like(network.weights, requires_grad=True)
    slope = logs.new_ones((), requires_grad=True)
    middle = logs.new_ones((), requires_grad=True)
    optimizer = torch.optim.Adam([logs, slope, middle], 0.05)
    for _ in range(_FITTING_STEPS):
        same, strangers = (slope.exp() * (terms @ logs.softmax(0) * len(logs) / unit - middle) for terms in kinds)
        optimizer.zero_grad()
        (F.softplus(same).mean() + F.softplus(-strangers).mean() + _EVENNESS * logs.square().mean()).backward()
        optimizer.step()
    network.weights.copy_(logs.detach().softmax(0) * len(logs))


def fit_thresholds(network: DeepFace, train: Described, val: Described | None) -> dict[str, Any]:
    """A calibration's values, whose pairs only val people may set, and `stock`: one threshold for the benchmark."""
    people = val if val and val.pairs()[1].any() else train
    descriptors = network.descriptors(people.activations).cpu().numpy()
    stock = float(np.quantile(network.distances(descriptors, descriptors)[people.pairs()[1].numpy()], FALSE_ACCEPTS))
    pairs = {}
    person, dataset = np.array([(photo.person, photo.dataset) for photo in people.photos]).T
    if people is val:
        unseen = np.ones(len(person), bool)
        samples = Samples(person, dataset, people.yaws, unseen, descriptors, descriptors, network.distances)
        pairs = fit_pairs(samples, dict.fromkeys(POSES, 0.0), np.inf)
    if not pairs:
        log.warning(
            f"Thresholds need {FEWEST_PEOPLE} val people. Until `ftgan calibrate` has run on that many whom this "
            "model never saw, verify and identify will match nobody."
        )
    return {"stock": stock, **asdict(Calibration(pairs=pairs, people=sorted({*person})))}
