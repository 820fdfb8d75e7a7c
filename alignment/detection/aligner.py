"""The CNN box aligner of Duffner and Garcia (2008): it corrects a box's place, size and roll without keypoints."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat
from torch import Tensor, nn

from alignment.geometry.boxes import invert, move, shrink_boxes
from alignment.geometry.frames import Frame
from alignment.geometry.maps import constant

Step = Callable[[Tensor, Tensor], Tensor]


@dataclass(frozen=True)
class Misalignment:
    """The largest error, either way, that a network is trained to measure."""

    shift_widths: NonNegativeFloat
    scale: Annotated[float, Field(ge=0, lt=1)]
    roll_degrees: NonNegativeFloat

    def limits(self) -> Tensor:
        """The same as an offset, (4,)."""
        shift = self.shift_widths
        return constant([shift, shift, -math.log(1 - self.scale), math.radians(self.roll_degrees)])


PAPER_COARSE = Misalignment(6 / 46, 0.1, 30)
PAPER_FINE = Misalignment(2 / 46, 0.05, 10)


@dataclass(frozen=True)
class AlignerArchitecture:
    """The defaults are the paper's. `channels` above 0 selects the wider network."""

    channels: NonNegativeInt = 0
    span: PositiveFloat = 1.0
    coarse: Misalignment = PAPER_COARSE
    fine: Misalignment = PAPER_FINE
    iterations: NonNegativeInt = 30
    correction: NonNegativeFloat = 0.1


class _Subsample(nn.Module):
    """Equation 2: a 2×2 sum, a weight and a bias for each map, then arctan."""

    def __init__(self, maps: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.full((maps, 1, 1), 0.25))
        self.bias = nn.Parameter(torch.zeros(maps, 1, 1))

    def forward(self, maps: Tensor) -> Tensor:
        return torch.atan(self.weight * F.avg_pool2d(maps, 2, divisor_override=1) + self.bias)


class PaperNetwork(nn.Module):
    """Figure 2: a retina (n, 1, 56, 46) in −1..1 to four numbers."""

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Sequential(nn.Conv2d(1, 4, 7), _Subsample(4))
        self.second = nn.Sequential(nn.Conv2d(6, 3, 5, groups=3), _Subsample(3))
        self.hidden = nn.Linear(3 * 10 * 8, 40)
        self.output = nn.Linear(40, 4)

    def forward(self, retina: Tensor) -> Tensor:
        # Each of the three maps reads two of the four before it.
        first = self.first(retina)
        maps = self.second(torch.stack([first[:, :-1], first[:, 1:]], 2).flatten(1, 2))
        return self.output(self.hidden(maps.flatten(1)).atan()).atan()


def _wide_network(channels: int) -> nn.Sequential:
    layers: list[nn.Module] = [nn.InstanceNorm2d(1, eps=1e-3)]
    in_channels = 1
    for multiple, stride in ((1, 2), (2, 2), (2, 1), (4, 2), (4, 1), (4, 2)):
        out_channels = channels * multiple
        kernel = 5 if in_channels == 1 else 3
        layers += [
            nn.Conv2d(in_channels, out_channels, kernel, stride, kernel // 2, bias=False),
            nn.BatchNorm2d(out_channels),
            nn.ReLU(),
        ]
        in_channels = out_channels
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(in_channels * 4 * 3, 128), nn.ReLU(), nn.Linear(128, 4))


class Stage(nn.Module):
    """One network, which reads a box's misalignment as a share of its limits."""

    limits: Tensor

    def __init__(self, channels: int, misalignment: Misalignment) -> None:
        super().__init__()
        self.network = _wide_network(channels) if channels else PaperNetwork()
        self.register_buffer("limits", misalignment.limits(), persistent=False)

    def forward(self, crops: Tensor) -> Tensor:
        """Grey or RGB crops (n, c, 56, 46) to (n, 4), each about −1..1."""
        return self.network(crops.mean(1, keepdim=True) * 2 - 1)


class BoxAligner(nn.Module):
    """A coarse network and then a fine one, each applied in small repeated corrections."""

    # A canvas is about four times as fine as the retina.
    CANVAS_SHRINK = 4

    def __init__(self, architecture: AlignerArchitecture) -> None:
        super().__init__()
        self.architecture = architecture
        self.frame = Frame(46, 56, architecture.span)
        self.coarse = Stage(architecture.channels, architecture.coarse)
        self.fine = Stage(architecture.channels, architecture.fine)

    @torch.no_grad()
    def forward(self, small: Tensor, boxes: Tensor, step_runners: Sequence[Step] = ()) -> Tensor:
        """Correct one box (n, 4) on each canvas. `small` are the canvases, reduced by CANVAS_SHRINK.

        `step_runners` stand in for `coarse_step` and `fine_step`.
        """
        small = small.mean(1, keepdim=True)
        for step in step_runners or (self.coarse_step, self.fine_step):
            search = torch.cat([boxes, boxes, torch.full_like(boxes[:, :1], math.inf)], 1)
            for _ in range(self.architecture.iterations):
                search = step(small, search)
            _, boxes, _ = search.split(4, dim=1)
        return boxes

    def coarse_step(self, small: Tensor, search: Tensor) -> Tensor:
        return self._step(self.coarse, small, search)

    def fine_step(self, small: Tensor, search: Tensor) -> Tensor:
        return self._step(self.fine, small, search)

    def _step(self, stage: Stage, small: Tensor, search: Tensor) -> Tensor:
        """One correction. A `search` (n, 9) holds the box to try, the best so far, and how far off that seemed."""
        boxes, best, smallest = search.split(4, dim=1)
        estimate = stage(self.frame.crop(small, shrink_boxes(boxes, self.CANVAS_SHRINK)))
        size = estimate.norm(dim=1, keepdim=True)
        corrected = move(boxes, invert(estimate * stage.limits * self.architecture.correction))
        # The corrections can oscillate, so the result is the box that seemed least misaligned.
        return torch.cat([corrected, torch.where(size < smallest, boxes, best), torch.minimum(size, smallest)], 1)
