"""What refining may change: a smooth flow and a smooth shading of the face.

Each step has its backward pass written beside it in forward operations, so that refining can be exported.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant, ramp, sample, sample_gradients, spread
from alignment.geometry.oval import FACE_OVAL


class Grid(NamedTuple):
    """One set of unknowns, spread smoothly over the PORTRAIT."""

    cells: int
    unit: float
    """How much a value of 1 does: in eye-to-mouth units for a flow, and as a logarithm for a gain."""


_FLOWS = Grid(8, 0.04), Grid(16, 0.015), Grid(32, 0.005)
_GAINS = Grid(10, 0.03), Grid(20, 0.04), Grid(40, 0.055), Grid(80, 0.05)
# The flows and the gains are added up at this resolution.
_FIELD = PORTRAIT.resized(80)
# Each half of the face takes this share of the other half's change, since a lopsided one looks like a fault.
_MIRRORED_SHARE = 0.35
# Skin is redder where it is darker, so red takes less of a gain.
_GAIN_RGB = (0.8, 1.05, 1.15)
# White takes this much less of a gain than black, or pale skin would come out blotchy.
_HIGHLIGHT_DAMPING = 0.8
# By the face oval's radius: where the flow and the gain are 0, and where they are whole.
_FLOW_RADIUS, _GAIN_RADIUS = (1.35, 1.0), (1.0, 0.75)


class Fields:
    """A linear map from the unknowns to fields (n, 3, h, w): the flow across and down, and the gain."""

    def __init__(self, device: torch.device) -> None:
        self._units = [grid.unit for grid in (*_FLOWS, *_GAINS)]
        self._enlargers = [_bicubic_matrix(grid.cells, device) for grid in (*_FLOWS, *_GAINS)]
        radius = FACE_OVAL.radius(_FIELD, device)
        self._moved, self._face = ramp(radius, *_FLOW_RADIUS), ramp(radius, *_GAIN_RADIUS)

    def no_change(self, pictures: Tensor) -> list[Tensor]:
        """The unknowns to start from."""
        shapes = [(2, grid.cells) for grid in _FLOWS] + [(1, grid.cells) for grid in _GAINS]
        return [pictures.new_zeros(len(pictures), channels, cells, cells) for channels, cells in shapes]

    def forward(self, unknowns: Sequence[Tensor]) -> Tensor:
        grids = zip(self._units, self._enlargers, unknowns, strict=True)
        parts = [enlarger @ (unit * values) @ enlarger.T for unit, enlarger, values in grids]
        fields = torch.cat([torch.stack(own).sum(0) for own in (parts[: len(_FLOWS)], parts[len(_FLOWS) :])], 1)
        flow, gain = _partly_mirrored(fields).split(2, dim=1)
        return torch.cat([flow * self._moved, self._on_the_face(gain)], 1)

    def backward(self, gradient: Tensor) -> list[Tensor]:
        """The gradient at the unknowns, from that at the fields. Mirroring and masking are their own transposes."""
        flow, gain = gradient.split(2, dim=1)
        flow, gain = _partly_mirrored(torch.cat([flow * self._moved, self._on_the_face(gain)], 1)).split(2, dim=1)
        grids = zip(self._units, self._enlargers, [flow] * len(_FLOWS) + [gain] * len(_GAINS), strict=True)
        return [unit * (enlarger.T @ own @ enlarger) for unit, enlarger, own in grids]

    def _on_the_face(self, gain: Tensor) -> Tensor:
        """The face as a whole gets neither lighter nor darker."""
        return self._face * (gain - (gain * self._face).sum((2, 3), keepdim=True) / self._face.sum())


class Adjustment:
    """What RGB or RGBA pictures show at `places` (n, h, w, 2) of their frame, once fields move and shade them."""

    def __init__(self, pictures: Tensor, frame: Frame, fields: Tensor, places: Tensor, mode: str = "bilinear") -> None:
        self._pictures, self._unit_px, self._in_field = (
            pictures,
            frame.unit_px,
            _FIELD.from_units(frame.to_units(places)),
        )
        flow, gain = sample(fields, self._in_field, mode).split(2, dim=1)
        self._sources = places + frame.unit_px * flow.permute(0, 2, 3, 1)
        self._moved = sample(pictures, self._sources, mode)
        # Any alpha is moved, but not shaded.
        self._channel_gains = constant([*_GAIN_RGB, 0][: pictures.shape[1]], pictures.device).view(-1, 1, 1)
        self._factors = (gain * self._channel_gains).exp()
        self._damping = _HIGHLIGHT_DAMPING * self._moved[:, :3].mean(1, keepdim=True).clamp(0, 1)
        self._divisors = 1 + self._damping * (self._factors - 1)
        self.result = self._moved * self._factors / self._divisors

    def backward(self, gradient: Tensor) -> Tensor:
        """The gradient at the fields, from that at the `result`. It holds for RGB pictures, read bilinearly."""
        weighted = gradient * self.result / self._divisors
        at_gain = (weighted * self._channel_gains).sum(1, keepdim=True) * (1 - self._damping)
        at_brightness = -_HIGHLIGHT_DAMPING * (weighted * (self._factors - 1)).mean(1, keepdim=True)
        at_moved = gradient * self._factors / self._divisors + at_brightness
        slopes = sample_gradients(self._pictures, self._sources)
        at_flow = [self._unit_px * (at_moved * own).sum(1, keepdim=True) for own in slopes]
        return spread(torch.cat([*at_flow, at_gain], 1), self._in_field, _FIELD.size)


def _bicubic_matrix(cells: int, device: torch.device) -> Tensor:
    """(side, cells): what enlarges a column of cells to the field's side."""
    identity = torch.eye(cells, device=device)[None, None]
    return F.interpolate(identity, (_FIELD.height_px, cells), mode="bicubic")[0, 0]


def _partly_mirrored(fields: Tensor) -> Tensor:
    mirrored = fields.flip(3) * constant([-1, 1, 1], fields.device).view(3, 1, 1)
    return fields + _MIRRORED_SHARE * (mirrored - fields)
