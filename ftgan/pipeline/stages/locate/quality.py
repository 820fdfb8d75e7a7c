"""How good a located face is, and what is wrong with it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor

from alignment.geometry.canvas import within
from alignment.geometry.frames import CANVAS
from alignment.geometry.maps import pixel_grid, sample
from alignment.quality import Findings

Number = TypeVar("Number", float, Tensor)


class Fault(StrEnum):
    """The values are the warnings that users see."""

    SMALL = "too small"
    BLURRED = "blurred"
    NOISY = "noisy"
    DARK = "too dark"
    WASHED_OUT = "washed out"
    EYES_COVERED = "eyes covered"
    MOUTH_COVERED = "mouth covered"
    COVERED = "face covered"
    NO_FACE = "no upright face"
    MISPLACED = "unsure keypoints"
    STEEP = "steep pitch"


# These spoil ftgan's picture, but not the photo itself.
_OF_THE_PICTURE = (Fault.MISPLACED, Fault.STEEP, Fault.COVERED)
_BY_DEGREES = (Fault.BLURRED, Fault.NOISY, Fault.DARK, Fault.WASHED_OUT, Fault.EYES_COVERED, Fault.MOUTH_COVERED)

# Where each fault begins.
SMALLEST_FACE_PX = 48
_MOST_BLUR, _MOST_NOISE, _MOST_COVERED, _MOST_MISPLACED, _STEEPEST_DEGREES = 0.5, 0.6, 0.6, 0.6, 35
_LEAST_FACE = 0.3
# The share of the face that something lies on. A fingertip is that much, so from there the severity grows slowly.
_MOST_IN_THE_WAY, _MORE_IN_THE_WAY = 0.01, 0.6
# The light, the face's contrast, and the share of the face that is burnt out.
LEAST_LIGHT, _LEAST_CONTRAST, _MOST_BURNT_OUT = 0.125, 0.06, 0.6
# The light is measured on every third pixel each way, and this many of those may be brighter than it.
_LIGHT_STEP_PX, _BRIGHTER_PIXELS = 3, 12
# Among a face's levels in order, where its dark and its bright parts are read; and the level that counts as white.
_DARK_AND_BRIGHT_SHARES, _WHITE = (0.02, 0.95), 0.96
# What a fault that just begins, and a full profile, leave of the score.
_LEFT_BY_A_FAULT, _LEFT_BY_A_PROFILE, _PROFILE_DEGREES = 0.4, 0.5, 80


@dataclass(frozen=True)
class Quality:
    severities: Mapping[Fault, float]
    """0 is flawless, and from 1 it is a fault."""
    yaw: float

    @property
    def faults(self) -> tuple[Fault, ...]:
        return tuple(fault for fault in Fault if self.severities[fault] >= 1)

    @property
    def photo_faults(self) -> tuple[Fault, ...]:
        """Those that spoil the photo itself for a recogniser."""
        return tuple(fault for fault in self.faults if fault not in _OF_THE_PICTURE)

    @property
    def degradation(self) -> float:
        """The worst severity among the faults that come by degrees, and that make strangers look alike."""
        return max(self.severities[fault] for fault in _BY_DEGREES)

    @property
    def is_face(self) -> bool:
        return Fault.NO_FACE not in self.faults

    @property
    def score(self) -> float:
        """From 0 to 1: how much of the person a picture made from this face can keep."""
        return quality_score(self.severities.values(), self.yaw)


def quality_score(severities: Iterable[Number], yaw: Number) -> Number:
    """For one face's numbers, or for tensors (n,) of several faces'."""
    # A mild severity costs next to nothing.
    spoilt = sum(severity**4 for severity in severities)
    return _LEFT_BY_A_FAULT**spoilt * _LEFT_BY_A_PROFILE ** ((yaw / _PROFILE_DEGREES) ** 2)


def has_fault(severities: Tensor, fault: Fault) -> Tensor:
    """(n,), from what `assess` gave."""
    return severities[:, list(Fault).index(fault)] >= 1


class Exposure(NamedTuple):
    """Each is (n,)."""

    light: Tensor
    """The level of the brightest things on and around the face. The skin's own level would depend on its tone."""
    contrast: Tensor
    """How far the face's brightest parts are from its darkest."""
    burnt_out: Tensor
    """The share of the face that is white."""


def assess(
    findings: Tensor,
    exposure: Exposure,
    pitches: Tensor,
    heights_px: Tensor,
    covered_shares: Tensor,
    animal_scores: Tensor,
) -> Tensor:
    """(n, faults): each face's severities, in the order of `Fault`. `findings` (n, 6) are the quality network's."""
    found, (light, contrast, burnt_out) = dict(zip(Findings._fields, findings.unbind(1), strict=True)), exposure
    washed_out = torch.maximum(_LEAST_CONTRAST / contrast.clamp(min=0.01), burnt_out / _MOST_BURNT_OUT)
    severities = {
        Fault.SMALL: SMALLEST_FACE_PX / (heights_px.floor() + 0.5),
        Fault.BLURRED: found["blur"] / _MOST_BLUR,
        Fault.NOISY: found["noise"] / _MOST_NOISE,
        Fault.DARK: LEAST_LIGHT / light.clamp(min=0.01),
        Fault.WASHED_OUT: torch.where(light >= LEAST_LIGHT, washed_out, 0),
        Fault.EYES_COVERED: found["eyes_covered"] / _MOST_COVERED,
        Fault.MOUTH_COVERED: found["mouth_covered"] / _MOST_COVERED,
        Fault.COVERED: torch.minimum(covered_shares / _MOST_IN_THE_WAY, 1 + _MORE_IN_THE_WAY * covered_shares),
        Fault.NO_FACE: torch.maximum((1 - found["face"]) / (1 - _LEAST_FACE), (animal_scores >= 1).float()),
        Fault.MISPLACED: found["misplaced"] / _MOST_MISPLACED,
        Fault.STEEP: pitches.abs() / _STEEPEST_DEGREES,
    }
    return torch.stack([severities[fault] for fault in Fault], 1)


def colours_of_faces(canvases: Tensor, keypoints: Tensor) -> Tensor:
    """(n, 3, k): read midway between keypoints (n, 68, 2), which is on the face at any pose."""
    return sample(canvases, (keypoints[:, :, None] + keypoints[:, None, ::3]) / 2).flatten(2)


def measure_exposure(canvases: Tensor, keypoints: Tensor, extents: Tensor) -> Exposure:
    """`extents` (n, 2, 2) are the photos' corners in the canvases."""
    step, places = _LIGHT_STEP_PX, pixel_grid(CANVAS.width_px, CANVAS.height_px, canvases.device)[None]
    brightest = canvases[..., ::step, ::step].amax(1, keepdim=True) * (within(extents, places[:, ::step, ::step]) == 1)
    light = brightest.flatten(1).topk(_BRIGHTER_PIXELS).values[:, -1]
    levels = colours_of_faces(canvases, keypoints).mean(1)
    in_order = levels.sort(1).values
    dark, bright = (in_order[:, round(share * levels.shape[1]) - 1] for share in _DARK_AND_BRIGHT_SHARES)
    return Exposure(light, bright - dark, (levels > _WHITE).float().mean(1))
