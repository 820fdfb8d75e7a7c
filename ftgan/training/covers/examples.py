"""Faces with things put in front of them, and the masks of those things."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator as Random
from torch import Tensor

from alignment.covers import COVER_FRAME, MASK_FRAME
from alignment.detection.aligner import Misalignment
from alignment.geometry.boxes import move
from alignment.geometry.canvas import PADDING, within
from alignment.geometry.layouts import MOUTH, NOSE_TIP
from alignment.geometry.maps import ramp, sample
from alignment.head.face3d import Face3D
from ftgan.training.covers import things
from ftgan.training.covers.hair import with_a_lock
from ftgan.training.faces import augment
from ftgan.training.faces.crops import Crops

# A covered face's keypoints are less sure than a clear one's.
_JITTER = Misalignment(0.08, 0.14, 14)
# How often each thing is shown. What is behind a person may look as if it touched their face, and is not in the way.
_SUBJECTS = {"nothing": 0.3, "behind": 0.08, "hand": 0.42, "object": 0.2}
_TIGHT_SHARE, _CLUTTERED_SHARE, _STUBBLE_SHARE, _LOCK_SHARE = 0.65, 0.3, 0.3, 0.3
# The keypoints that things touch: the jaw, the chin and the mouth, and less often the nose and the brows.
_TOUCHED = [*range(2, 15), *range(6, 11), *range(6, 11), *range(48, 60), NOSE_TIP, 19, 24]


class Examples(NamedTuple):
    crops: Tensor
    """(n, 3, h, w), in the COVER_FRAME."""
    masks: Tensor
    """(n, 1, h, w), in the MASK_FRAME: 1 on what is in the way."""
    weights: Tensor
    """The same shape: what lies far from the face matters less."""


def make_examples(crops: Crops, face3d: Face3D, each: int) -> Examples:
    """Several from each canvas. Objects take their textures from the other canvases."""
    random = np.random.default_rng(int(torch.randint(2**62, ())))
    own = torch.arange(len(crops.canvases)).repeat_interleave(each)
    count, canvases = len(own), F.avg_pool2d(crops.canvases / 255, 2)
    boxes = move(face3d.fit(crops.placement).box[own], augment.uniform(-1, 1, count, 4) * _JITTER.limits())
    places, keypoints = COVER_FRAME.grid(boxes), COVER_FRAME.from_source(crops.placement[own], boxes)
    pictures, backdrops = sample(canvases[own], places / 2 - 0.25).split(3, dim=1)
    on_photo = within(crops.extents[own], places) * within(
        augment.tight_extents(crops.placement[own], _TIGHT_SHARE), places
    )
    clutter = augment.clutter(count, COVER_FRAME.size)
    pictures = torch.lerp(pictures, clutter, backdrops * augment.chance(_CLUTTERED_SHARE, count))
    stubble = (augment.blotches(count, COVER_FRAME.size) - 1) * (1 - backdrops) * augment.chance(_STUBBLE_SHARE, count)
    pictures, masks = pictures * (1 + stubble), torch.zeros_like(backdrops)
    for i in range(count):
        if random.random() < _LOCK_SHARE:
            pictures[i] = with_a_lock(random, pictures[i, None], keypoints[i])[0]
        subject = random.choice(list(_SUBJECTS), p=list(_SUBJECTS.values()))
        if subject != "nothing":
            row, other = slice(i, i + 1), canvases[random.integers(len(canvases)), None, :3]
            allowed = backdrops[row] if subject == "behind" else torch.ones_like(backdrops[row])
            is_hand = subject == "hand" or (subject == "behind" and random.random() < 0.4)
            pictures[row], mask = _with_a_thing(random, pictures[row], keypoints[i], allowed, other, is_hand)
            masks[row] = mask * (subject != "behind")
    pictures = augment.degrade(augment.recolour(augment.relight(pictures.clamp(0, 1), 1), 1), 0.4, 2.5)
    masks = F.interpolate(masks * on_photo, MASK_FRAME.size, mode="area")
    return Examples(PADDING + (pictures - PADDING) * on_photo, masks, _near_the_face(keypoints))


def _with_a_thing(
    random: Random, picture: Tensor, keypoints: Tensor, allowed: Tensor, other: Tensor, is_hand: bool
) -> tuple[Tensor, Tensor]:
    """The picture (1, 3, h, w) with a thing and its shadow where they are `allowed`, and the thing's mask."""
    lit = things.light(random, _capsules(random, COVER_FRAME.to_units(keypoints).numpy(), is_hand))
    surface = torch.lerp(_patch_of(random, other), _skin_of(random, picture, keypoints), lit.skin)
    # Light that has been through skin is red, so skin's shadows are too.
    surface = surface * lit.shading ** (1 + lit.skin * torch.tensor([-0.15, 0.1, 0.2]).view(3, 1, 1))
    shadow = things.blurred(lit.mask, int(random.integers(1, 5))).roll(random.integers(-3, 4, 2).tolist(), (2, 3))
    picture = picture * (1 - allowed * shadow * random.uniform(0, 0.6))
    mask = torch.lerp(lit.mask, things.blurred(lit.mask, 1), random.uniform(0.4, 1)) * allowed
    return torch.lerp(picture, surface, mask), mask


def _capsules(random: Random, keypoints: np.ndarray, is_hand: bool) -> list[things.Capsule]:
    """A hand or an object that reaches onto the face, from below or from outside it."""
    touched = keypoints[random.choice(_TOUCHED)] if is_hand or random.random() < 0.5 else keypoints[MOUTH].mean(0)
    inward = -keypoints.mean(0) * 0.5 - touched + random.normal((0, -0.8), 0.6)
    at = touched + inward / np.linalg.norm(inward) * random.uniform(0, 0.5)
    turn, twist, scale = math.atan2(-inward[0], inward[1]), random.uniform(0, math.tau), random.uniform(0.85, 1.25)
    if not is_hand:
        capsules = things.placed(things.held_object(random), np.zeros(3), at, turn, random.normal(0, 0.4), scale)
        if random.random() < 0.6:
            return capsules
        grip = at - inward / np.linalg.norm(inward) * random.uniform(0.9, 1.5)
        return capsules + things.placed(things.hand(random), np.zeros(3), grip, turn + random.normal(), twist, scale)
    capsules = things.hand(random)
    # Mostly it is a fingertip or a knuckle that lies on the face, but the face may also rest in the palm.
    furthest = max((one.end for one in capsules), key=lambda point: point[1])
    return things.placed(capsules, furthest * random.choice([1, 0.6, 0], p=[0.55, 0.3, 0.15]), at, turn, twist, scale)


def _skin_of(random: Random, picture: Tensor, keypoints: Tensor) -> Tensor:
    """The face's own colour, roughly, with its own fine texture and with made-up wrinkles."""
    on_the_nose_and_cheeks = torch.lerp(keypoints[[1, 2, 3, 13, 14, 15, 27, 28]], keypoints[NOSE_TIP], 0.55)
    colours = sample(picture, on_the_nose_and_cheeks[None, None])[0, :, 0]
    colour = colours[:, colours.sum(0).argsort()[3:7]].mean(1).view(1, 3, 1, 1)
    tint = torch.from_numpy(np.exp(random.normal(0.03, 0.13) + random.normal(0, 0.035, 3))).float().view(3, 1, 1)
    texture = ((picture + 0.03) / (things.blurred(picture, 1) + 0.03)).clamp(0.94, 1.06)
    texture = texture.roll(random.integers(-30, 30, 2).tolist(), (2, 3))
    wrinkles = F.interpolate(torch.randn(1, 1, *random.integers(12, 70, 2)), COVER_FRAME.size, mode="bilinear")
    return (
        colour
        * tint
        * texture
        * (1 + wrinkles * random.uniform(0, 0.09))
        * (1 + augment.complexion(1, COVER_FRAME.size))
    )


def _patch_of(random: Random, canvas: Tensor) -> Tensor:
    """Clothes or a background from a canvas's lower corners, or else one plain colour."""
    if random.random() < 0.4:
        return torch.from_numpy(random.random() ** 1.5 + random.normal(0, 0.12, 3)).float().view(1, 3, 1, 1).clamp(0, 1)
    side = int(random.integers(20, canvas.shape[3] // 3))
    bottom, left = canvas.shape[2] - int(random.integers(side)), int(random.integers(canvas.shape[3] - side))
    patch = canvas[..., bottom - side : bottom, left : left + side]
    return F.interpolate(patch, COVER_FRAME.size, mode="bilinear").rot90(int(random.integers(4)), (2, 3))


def _near_the_face(keypoints: Tensor) -> Tensor:
    points = COVER_FRAME.to_units(torch.cat([keypoints, (keypoints[:, :17] + keypoints[:, NOSE_TIP, None]) / 2], 1))
    distances = torch.cdist(MASK_FRAME.unit_grid().flatten(0, 1)[None], points).amin(2).view(-1, 1, *MASK_FRAME.size)
    return 0.15 + ramp(distances, zero=0.8, one=0.35)
