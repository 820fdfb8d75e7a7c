"""Made-up hands and objects, built of capsules and lit in 3D. Lengths are in eye-to-mouth units."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator as Random
from torch import Tensor

from alignment.covers import COVER_FRAME

# The index, middle, ring and little fingers: where each leaves the palm, across and along the hand; and its length.
_FINGERS = ((-0.42, 0.0, 1.1), (-0.14, 0.06, 1.22), (0.14, 0.02, 1.13), (0.4, -0.1, 0.9))
_BONE_SHARES = (0.45, 0.3, 0.25)
_FINGER_RADIUS, _PALM_LENGTH = 0.135, 1.3
_NOTHING = -9.0


class Capsule(NamedTuple):
    """A rod with round ends. Points are x, y and the height above the picture."""

    start: np.ndarray
    end: np.ndarray
    radius: float
    is_skin: bool = True


class Lit(NamedTuple):
    """Maps (1, 1, h, w) over the COVER_FRAME."""

    mask: Tensor
    skin: Tensor
    shading: Tensor
    """Factors of about 1."""


def hand(random: Random) -> list[Capsule]:
    """Flat, curled, clenched or pointing. Its knuckles are at the origin, and its fingers point along y."""
    curl, spread, capsules = random.choice([0.1, 0.45, 1.1], p=[0.4, 0.3, 0.3]), random.uniform(0, 0.4), []
    pointing, radius = random.random() < 0.35, _FINGER_RADIUS * random.uniform(0.85, 1.15)
    for number, (across, along, length) in enumerate(_FINGERS):
        joint = np.array([across, along, 0.1])
        capsules.append(Capsule(np.array([0.55 * across, -_PALM_LENGTH, 0]), joint - (0, 0, 0.1), 0.22))
        own_curl = 0.2 if pointing and number == 0 else curl * random.uniform(0.7, 1.3)
        fan, bend = spread * across + random.normal(0, 0.04), 0.0
        for bone, share in enumerate(_BONE_SHARES):
            bend += own_curl * (0.7 if bone == 0 else 1)
            step = np.array([math.sin(fan) * math.cos(bend), math.cos(fan) * math.cos(bend), -math.sin(bend)])
            capsules.append(Capsule(joint, joint := joint + share * length * step, radius * (1.08 - 0.1 * bone)))
    thumb_base, thumb_joint = np.array([-0.3, -1.1, -0.1]), np.array([-random.uniform(0.55, 0.9), -0.55, -0.2])
    thumb_tip = thumb_joint + np.array([random.uniform(-0.45, 0.2), 0.6, -0.15])
    wrist = np.array([0, -_PALM_LENGTH - 0.15, -0.2])
    return [
        *capsules,
        Capsule(thumb_base, thumb_joint, 0.22),
        Capsule(thumb_joint, thumb_tip, 1.1 * radius),
        Capsule(wrist, wrist + np.array([random.normal(0, 0.7), -3, 0]), 0.42),
    ]


def held_object(random: Random) -> list[Capsule]:
    """A microphone, a cigar, a phone, a cup or a lump of food or cloth. It reaches along y, up to the origin."""

    def rod(x: float, start: float, end: float, radius: float, height: float = 0) -> Capsule:
        return Capsule(np.array([x, start, height]), np.array([x, end, height]), radius, is_skin=False)

    match random.integers(5):
        case 0:
            return [rod(0, -0.3, -0.25, random.uniform(0.28, 0.45)), rod(0, -2.5, -0.4, 0.18)]
        case 1:
            return [rod(0, -random.uniform(1, 2), 0, random.uniform(0.08, 0.2))]
        case 2:
            return [rod(x, -2, 0, 0.12) for x in np.linspace(-1, 1, 9) * random.uniform(0.2, 0.45)]
        case 3:
            return [rod(0, -1.8, -0.4, random.uniform(0.4, 0.6))]
    lumps = random.normal((0, -0.4, -0.4), 0.3, (6, 3))
    return [rod(x, start, end, random.uniform(0.15, 0.35), random.normal(0, 0.1)) for x, start, end in lumps]


def placed(
    capsules: list[Capsule], touching: np.ndarray, at: np.ndarray, turn: float, twist: float, scale: float
) -> list[Capsule]:
    """Twisted about y, turned about the line of sight, and moved until the point `touching` lies `at` (2,)."""
    (cos, sin), (twist_cos, twist_sin) = ((math.cos(angle), math.sin(angle)) for angle in (turn, twist))
    twisting = np.array([[twist_cos, 0, twist_sin], [0, 1, 0], [-twist_sin, 0, twist_cos]])
    rotation = scale * np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]]) @ twisting

    def move(point: np.ndarray) -> np.ndarray:
        return rotation @ (point - touching) + np.array([*at, 0])

    return [Capsule(move(one.start), move(one.end), scale * one.radius, one.is_skin) for one in capsules]


def light(random: Random, capsules: list[Capsule]) -> Lit:
    """From a random side, with a highlight, and darker in the creases."""
    heights, nearest = _heights(capsules).max(0)
    mask = (heights > _NOTHING).float()[None, None]
    heights = torch.where(
        heights > _NOTHING, heights, heights[heights > _NOTHING].sum() / mask.sum().clamp(min=1) - 0.3
    )
    heights = blurred(heights[None, None], 1)
    down, across = (slope * COVER_FRAME.unit_px for slope in torch.gradient(heights, dim=(2, 3)))
    normals = F.normalize(torch.cat([-across, -down, torch.full_like(heights, random.uniform(1, 2.5))], 1))
    source = F.normalize(torch.tensor([random.normal(0, 0.7), random.normal(-0.4, 0.5), 1.0]).float(), dim=0)
    facing = (normals * source.view(3, 1, 1)).sum(1, keepdim=True).clamp(min=0)
    ambient, creases = random.uniform(0.3, 0.8), (blurred(heights, 3) - heights).clamp(min=0)
    shading = (ambient + (1.2 - ambient) * facing + random.uniform(0, 0.25) * facing**12) * (
        -creases * random.uniform(3, 16)
    ).exp()
    return Lit(mask, torch.tensor([one.is_skin for one in capsules])[nearest].float()[None, None], shading)


def blurred(maps: Tensor, radius_px: int) -> Tensor:
    rows = F.avg_pool2d(maps, (1, 2 * radius_px + 1), 1, (0, radius_px), count_include_pad=False)
    return F.avg_pool2d(rows, (2 * radius_px + 1, 1), 1, (radius_px, 0), count_include_pad=False)


def _heights(capsules: list[Capsule]) -> Tensor:
    """(k, h, w): how high each capsule's surface is over each pixel."""
    rows = np.array([[*one.start, *(one.end - one.start), one.radius] for one in capsules], np.float32)
    x, y, z, dx, dy, dz, radius = torch.from_numpy(rows).T[..., None, None]
    across, down = COVER_FRAME.unit_grid(torch.device("cpu")).unbind(-1)
    across, down = across[:1] - x, down[:, :1] - y
    along = ((across * dx + down * dy) / (dx**2 + dy**2 + 1e-6)).clamp(0, 1)
    bulge = radius**2 - (across - along * dx) ** 2 - (down - along * dy) ** 2
    return torch.where(bulge > 0, z + along * dz + bulge.clamp(min=0).sqrt(), _NOTHING)
