"""DeepFace (Taigman et al., 2014): the network, its descriptor, and the two ways of comparing descriptors."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
import torch.nn.functional as F
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

SIZE_PX = 152
_TERMS_AT_ONCE = 4_000_000


@dataclass(frozen=True)
class DeepFaceArchitecture:
    """The defaults are the paper's."""

    first_channels: PositiveInt = 32
    channels: PositiveInt = 16
    """Of C3, and of the three locally connected layers."""
    descriptor: PositiveInt = 4096
    alignment: Literal["3d", "2d"] = "3d"
    """3d warps each face to the front. 2d only shifts, scales and levels it."""
    comparison: Literal["chi2", "siamese"] = "chi2"
    """chi2 weighs each (a − b)² / (a + b). siamese weighs each |a − b|."""
    pca: NonNegativeInt = 0
    """Above 0, descriptors are reduced to this many principal components."""


class LocallyConnected(nn.Module):
    """A convolution with other weights at every place, for square maps of side `side_px`."""

    def __init__(self, in_channels: int, out_channels: int, side_px: int, kernel: int, stride: int = 1) -> None:
        super().__init__()
        self.kernel, self.stride, self.side_after_px = kernel, stride, (side_px - kernel) // stride + 1
        places, inputs = self.side_after_px**2, kernel * kernel * in_channels
        # Each place's inputs run by row, then column, then channel.
        kernels = torch.randn(out_channels, inputs) * (2 / inputs) ** 0.5
        # It starts as a convolution, which learns sooner, and with kernels that sum to zero, so that no map is dead.
        self.weight = nn.Parameter((kernels - kernels.mean(1, keepdim=True)).repeat(places, 1, 1))
        self.bias = nn.Parameter(torch.zeros(places, out_channels, 1))

    def forward(self, maps: Tensor) -> Tensor:
        count, side = len(maps), self.side_after_px
        # With the batch innermost, a patch is gathered in long runs, and so is its gradient.
        maps = maps.permute(2, 3, 1, 0).contiguous()
        corners = torch.arange(side, device=maps.device) * self.stride
        reach = corners[:, None] + torch.arange(self.kernel, device=maps.device)
        cells = reach[:, None, :, None] * maps.shape[1] + reach[None, :, None, :]
        patches = maps.flatten(0, 1).index_select(0, cells.flatten()).view(side * side, -1, count)
        return torch.baddbmm(self.bias, self.weight, patches).view(side, side, -1, count).permute(3, 2, 0, 1)


class DeepFace(nn.Module):
    """The layers up to F7. The buffers are fitted once those are trained."""

    peaks: Tensor
    mean: Tensor
    axes: Tensor
    weights: Tensor

    def __init__(self, architecture: DeepFaceArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        first, channels, size = architecture.first_channels, architecture.channels, architecture.descriptor
        self.layers = nn.Sequential(
            *(nn.Conv2d(3, first, 11), nn.MaxPool2d(3, 2, ceil_mode=True), nn.ReLU()),
            *(nn.Conv2d(first, channels, 9), nn.ReLU()),
            *(LocallyConnected(channels, channels, 63, 9), nn.ReLU()),
            *(LocallyConnected(channels, channels, 55, 7, stride=2), nn.ReLU()),
            *(LocallyConnected(channels, channels, 25, 5), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(channels * 21 * 21, size), nn.ReLU()),
        )
        for layer in self.layers:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                nn.init.kaiming_normal_(layer.weight)
        self.register_buffer("peaks", torch.ones(size))
        self.register_buffer("mean", torch.zeros(size))
        self.register_buffer("axes", torch.zeros(size, architecture.pca))
        self.register_buffer("weights", torch.ones(architecture.pca or size))

    def forward(self, faces: Tensor) -> Tensor:
        """Aligned faces (n, 3, 152, 152) in 0..1 to F7's activations."""
        spread, level = torch.std_mean(faces, (1, 2, 3), keepdim=True)
        return self.layers((faces - level) / (spread + 0.02))

    def normalised(self, activations: Tensor) -> Tensor:
        """Each feature over its largest value in training, then the whole to unit length."""
        return F.normalize(activations.float() / self.peaks, dim=1)

    def descriptors(self, activations: Tensor) -> Tensor:
        normalised = self.normalised(activations)
        return (normalised - self.mean) @ self.axes if self.architecture.pca else normalised

    def differences(self, a: Tensor, b: Tensor) -> Tensor:
        """What `weights` weigh: one term for each feature of two descriptors."""
        if self.architecture.comparison == "siamese":
            return (a - b).abs()
        # Principal components have signs.
        return (a - b) ** 2 / (a.abs() + b.abs() + 1e-8)

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(n, m), between descriptors (n, d) and (m, d). A row of NaN, a missed face, is infinitely far."""
        rows, columns = (torch.tensor(side, dtype=torch.float32, device=self.weights.device) for side in (a, b))
        parts = rows.split(max(1, _TERMS_AT_ONCE // max(1, columns.numel())))
        distances = torch.cat([self.differences(part[:, None], columns) @ self.weights for part in parts])
        # χ² is a square. Its root ranks faces alike, and is spread as evenly as thresholds assume.
        distances = distances.sqrt() if self.architecture.comparison == "chi2" else distances
        return distances.nan_to_num(torch.inf).cpu().double().numpy()


class Classifier(nn.Sequential):
    """The whole network as it is trained: F7, dropout, and a logit for each person."""

    def __init__(self, network: DeepFace, people: int, dropout: float = 0.5) -> None:
        super().__init__(network, nn.Dropout(dropout), nn.Linear(network.architecture.descriptor, people))
