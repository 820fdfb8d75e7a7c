"""Turning a frontal portrait in 3D, which gives a side view of someone who never sat for one.

Lengths are in eye-to-mouth units, and places on the head are measured from between the eyes.
"""

import math
from dataclasses import dataclass
from typing import Annotated

import torch
import torch.nn.functional as F
from pydantic import Field
from torch import Tensor

from alignment.geometry.boxes import CENTRE_BELOW_EYES, rotate, true_box
from alignment.geometry.filling import fill_softly, shrink_mask
from alignment.geometry.frames import CANVAS, UNITS
from alignment.geometry.layouts import CHIN, JAW, NOSE_BASE
from alignment.geometry.maps import pixel_grid, ramp, sample
from alignment.head.morphable import FittedHead, MorphableHead
from alignment.head.raster import rasterize
from ftgan.runtime.settings import Share
from ftgan.training.faces.augment import uniform
from ftgan.training.faces.crops import Crops

Degrees = Annotated[float, Field(ge=0, le=90)]

_CAMERA_DISTANCE = (12, 60)
# The head turns on its neck, whose middle is here where it meets the collar.
_NECK = (0.0, 2.1, 1.3)
# A front shows neither the back of the head nor the sides of the neck. They are tiled with patches of this half-size,
# from the crown and from the cheek.
_HAIR_PATCH, _SKIN_PATCH = (0.4, 0.12), (0.1, 0.14)
_CHEEK_KEYPOINTS = (2, 14)
# The shoulders are a flat card, which turning makes no narrower than this.
_NARROWEST_BODY = 0.55
_EDGE_PX = 8


@dataclass(frozen=True)
class Turning:
    least_yaw: Degrees = 10.0
    most_yaw: Degrees = 90.0
    pitch_spread: Degrees = 9.0
    """The standard deviation."""
    most_shading: Share = 0.55
    """How much a lamp from any direction may brighten or darken the head."""


@dataclass(frozen=True)
class _Camera:
    rotation: Tensor
    distance: float

    def __call__(self, points: Tensor) -> Tensor:
        """Points (k, 3) of the head to canvas pixels and a depth. The face stays in the middle."""
        turned = (points - torch.tensor([0, 0.4, 0.1])) @ self.rotation.T
        flat = turned[:, :2] * self.distance / (self.distance + turned[:, 2:])
        return torch.cat([CANVAS.from_units(flat), turned[:, 2:]], 1)


def _draw_pose(turning: Turning) -> tuple[float, float]:
    """A yaw and a pitch in degrees. Profiles are hardest, so they come up a little more often."""
    yaw = turning.least_yaw + (turning.most_yaw - turning.least_yaw) * float(torch.rand(())) ** 0.75
    return math.copysign(yaw, float(torch.randn(()))), float(torch.randn(()).clamp(-2.5, 2.5)) * turning.pitch_spread


def turn_at_random(head: MorphableHead, front: Crops, turning: Turning) -> Crops:
    return turn(head, front, *_draw_pose(turning), turning.most_shading)


def turn(head: MorphableHead, front: Crops, yaw: float, pitch: float, most_shading: float) -> Crops:
    """One front, seen from the side before its own background, with its keypoints carried along."""
    canvas, keypoints = front.canvases / 255, front.placement[0]
    photo, person = canvas[:, :3], 1 - canvas[:, 3:]
    fitted = head.fit(keypoints, person)
    camera = _Camera(_rotation(yaw, pitch), float(uniform(*_CAMERA_DISTANCE, 1)))
    texture = fill_softly(photo, shrink_mask(person, 2))
    background = fill_softly(photo, shrink_mask(canvas[:, 3:] * front.on_photo(), 4))
    body, body_mask = _body(texture, person, front, camera, yaw)
    picture = torch.cat([torch.lerp(background, body, body_mask), 1 - body_mask], 1)
    _draw_head(picture, head, fitted, camera, texture, keypoints, most_shading)
    points = camera(fitted.vertices[head.keypoints])[None, :, :2]
    return Crops((picture.clamp_(0, 1) * 255).round_().byte(), points, points, CANVAS.corners()[None])


def _rotation(yaw: float, pitch: float) -> Tensor:
    """The head nods, and then turns. Positive degrees look up, and to the image's left."""
    (cos_yaw, sin_yaw), (cos, sin) = ((math.cos(angle), math.sin(angle)) for angle in map(math.radians, (yaw, pitch)))
    turning = torch.tensor([[cos_yaw, 0, sin_yaw], [0, 1, 0], [-sin_yaw, 0, cos_yaw]])
    return turning @ torch.tensor([[1, 0, 0], [0, cos, sin], [0, -sin, cos]])


def _body(texture: Tensor, person: Tensor, front: Crops, camera: _Camera, yaw: float) -> tuple[Tensor, Tensor]:
    """The neck, shoulders and long hair, turned part of the way, and their mask."""
    box, places = (
        true_box(front.placement),
        CANVAS.to_units(2 * pixel_grid(CANVAS.width_px // 2, CANVAS.height_px // 2) + 0.5),
    )
    x, y = (places - CANVAS.to_units(camera(torch.tensor([_NECK]))[0, :2])).unbind(-1)
    width = max(_NARROWEST_BODY, math.cos(math.radians(yaw) * float(torch.rand(()))))
    x, y = x / width, y + _NECK[1] - CENTRE_BELOW_EYES
    # The portrait's own jaw must not show beside the turned one, so what lies on it is read from under the chin.
    jaw = UNITS.from_source(front.placement[:, JAW], box)[0]
    chin, half_width = jaw[CHIN, 1] + 0.08, jaw[:, 0].abs().max() + 0.1
    under_jaw = chin * (1 - (x / half_width).square()).clamp(min=0).sqrt()
    read = UNITS.to_source(torch.stack([x, torch.maximum(y, under_jaw)], -1).view(1, -1, 2), box)
    # A body goes on beyond the photo's edge.
    read = read.clamp(front.extents[0, 0] + _EDGE_PX, front.extents[0, 1] - _EDGE_PX)
    card = sample(torch.cat([texture, person], 1), read.view(1, *places.shape))
    card[:, 3] *= ramp(y, zero=0.0, one=0.5)
    card = F.interpolate(card, CANVAS.size, mode="bilinear")
    return card[:, :3], card[:, 3:]


def _draw_head(
    picture: Tensor,
    head: MorphableHead,
    fitted: FittedHead,
    camera: _Camera,
    texture: Tensor,
    keypoints: Tensor,
    most_shading: float,
) -> None:
    """Onto a picture (1, 4, 320, 320) whose last channel marks the backdrop."""
    x, y, z = head.neutral.T
    ear = ramp(x.abs(), 1.05, 1.15) * ramp((y - 0.25).abs(), 0.6, 0.5)
    hair = ramp(z - 0.9 * y.clamp(max=0), 0.9, 1.3) * ramp(y, 1.1, 0.7) * (1 - ear)
    # The neck lies under the jaw, and behind it.
    neck = ramp(z + 0.75 * y, 1.25, 1.55) * ramp(y, 0.6, 0.9)
    above_collar = ramp(y + 0.3 * z, 2.45, 2.2)
    light = 1 + head.normals @ (F.normalize(torch.randn(3), dim=0) * uniform(0, most_shading, 1))
    on_face = head.keypoints[(head.normals[head.keypoints] @ camera.rotation[2]) < 0.2]
    carried = torch.column_stack([fitted.in_portrait, z, y, hair, neck, above_collar, light / light[on_face].mean()])

    pixels, values = rasterize(camera(fitted.vertices), head.triangles, carried, CANVAS.size)
    in_portrait, on_side, hair, neck, above_collar, light = values.split([2, 2, 1, 1, 1, 1], 1)
    cheek_point = _CHEEK_KEYPOINTS[int(camera.rotation[0, 2] > 0)]
    cheek = torch.lerp(keypoints[cheek_point], keypoints[NOSE_BASE], 0.35)
    places = [in_portrait, _tiled(on_side, fitted.crown, _HAIR_PATCH), _tiled(on_side, cheek, _SKIN_PATCH)]
    own, hair_colour, skin_colour = sample(texture, torch.stack(places)[None])[0].permute(1, 2, 0)
    colours = torch.lerp(torch.lerp(own, skin_colour * uniform(0.7, 0.95, 1), neck), hair_colour, hair) * light
    flat = picture.view(4, -1)
    flat[:, pixels] = torch.lerp(flat[:, pixels], F.pad(colours, (0, 1)).T, above_collar.T)


def _tiled(places: Tensor, centre: Tensor, half_size: tuple[float, float]) -> Tensor:
    """The pixels (k, 2) of a patch that is repeated in mirror image over places (k, 2), at a random slant."""
    half = torch.tensor(half_size)
    slanted = rotate(places, uniform(0, math.pi, 1))
    return centre + (slanted / half).sin() * half * CANVAS.unit_px
