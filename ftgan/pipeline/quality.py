"""How good a located face is, and what is wrong with it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import torch
from torch import Tensor

from alignment.geometry.maps import sample
from alignment.head.face3d import Pose
from alignment.quality import Findings


class Fault(StrEnum):
    """The values are the warnings that users see."""

    SMALL = "too small"
    BLURRED = "blurred"
    NOISY = "noisy"
    DARK = "too dark"
    WASHED_OUT = "washed out"
    EYES_COVERED = "eyes covered"
    MOUTH_COVERED = "mouth covered"
    NO_FACE = "no upright face"
    MISPLACED = "unsure keypoints"
    STEEP = "steep pitch"


# These spoil ftgan's picture, but not the photo itself.
_OF_THE_GEOMETRY = (Fault.MISPLACED, Fault.STEEP)
_BY_DEGREES = (Fault.BLURRED, Fault.NOISY, Fault.DARK, Fault.WASHED_OUT, Fault.EYES_COVERED, Fault.MOUTH_COVERED)

# Where each fault begins.
SMALLEST_FACE_PX = 48
_MOST_BLUR, _MOST_NOISE, _MOST_COVERED, _MOST_MISPLACED, _STEEPEST_DEGREES = 0.5, 0.6, 0.6, 0.6, 35
_LEAST_FACE = 0.3
# The face's brightest twentieth, how far that is from its darkest, and the share of it that is burnt out.
_LEAST_LIGHT, _LEAST_CONTRAST, _MOST_BURNT_OUT = 0.105, 0.06, 0.6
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
        return tuple(fault for fault in self.faults if fault not in _OF_THE_GEOMETRY)

    @property
    def wear(self) -> float:
        """The worst severity among the faults that come by degrees, and that make strangers look alike."""
        return max(self.severities[fault] for fault in _BY_DEGREES)

    @property
    def is_face(self) -> bool:
        return Fault.NO_FACE not in self.faults

    @property
    def score(self) -> float:
        """From 0 to 1: how much of the person a picture made from this face can keep."""
        # A mild severity costs next to nothing.
        spoilt = sum(severity**4 for severity in self.severities.values())
        return _LEFT_BY_A_FAULT**spoilt * _LEFT_BY_A_PROFILE ** ((self.yaw / _PROFILE_DEGREES) ** 2)


class Exposure(NamedTuple):
    """Of a face: the levels of its darkest and its brightest parts, and the share of it that is burnt out."""

    dark: float
    bright: float
    burnt_out: float


def assess(findings: Findings, exposure: Exposure, pose: Pose, height_px: float) -> Quality:
    """`height_px` is the face's in the photo."""
    dark, bright, burnt_out = exposure
    lit = bright >= _LEAST_LIGHT
    severities = {
        Fault.SMALL: SMALLEST_FACE_PX / (math.floor(height_px) + 0.5),
        Fault.BLURRED: findings.blur / _MOST_BLUR,
        Fault.NOISY: findings.noise / _MOST_NOISE,
        Fault.DARK: _LEAST_LIGHT / max(bright, 0.01),
        Fault.WASHED_OUT: lit * max(_LEAST_CONTRAST / max(bright - dark, 0.01), burnt_out / _MOST_BURNT_OUT),
        Fault.EYES_COVERED: findings.eyes_covered / _MOST_COVERED,
        Fault.MOUTH_COVERED: findings.mouth_covered / _MOST_COVERED,
        Fault.NO_FACE: (1 - findings.face) / (1 - _LEAST_FACE),
        Fault.MISPLACED: findings.misplaced / _MOST_MISPLACED,
        Fault.STEEP: abs(pose.pitch) / _STEEPEST_DEGREES,
    }
    return Quality(severities, pose.yaw)


def colours_of_faces(canvases: Tensor, keypoints: Tensor) -> Tensor:
    """(n, 3, k): read midway between keypoints (n, 68, 2), which is on the face at any pose."""
    return sample(canvases, (keypoints[:, :, None] + keypoints[:, None, ::3]) / 2).flatten(2)


def measure_exposure(canvases: Tensor, keypoints: Tensor) -> list[Exposure]:
    levels = colours_of_faces(canvases, keypoints).mean(1)
    dark, bright = (levels.kthvalue(round(share * levels.shape[1])).values for share in (0.02, 0.95))
    return [Exposure(*row) for row in torch.column_stack([dark, bright, (levels > 0.96).float().mean(1)]).tolist()]
