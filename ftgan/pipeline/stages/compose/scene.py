"""Where the new head goes, and what the photo shows around that place.

Lengths are in eye-to-mouth units from the new head's centre, upright with it.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import QUARTER_TURN, WIDTH_IN_EYE_MOUTH, move, rotate
from alignment.geometry.canvas import PADDING, to_tensors
from alignment.geometry.frames import CANVAS, UNITS, square_frame
from alignment.geometry.maps import constant, ramp, sample, to_device
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.masks import PersonMasks

# All is decided in this frame. Nothing beyond it is changed.
SCENE = square_frame(192, 28)
# Up to this yaw the photo's own head is bent to fit the new face. Beyond it, the whole head is replaced.
MOST_BENT_DEGREES = 34
# How far behind the 3D face's origin a head turns about: one that is bent, and one that is replaced.
_BENT_AXIS_DEPTH, _NECK_DEPTH = 0.55, 0.95
# Towards profile, what shows as a tilt is really a nod, which the new head doesn't keep. It is undone about the neck.
_TILT_KEPT_DEGREES, _NECK_BELOW_CENTRE = (70, MOST_BENT_DEGREES), 0.8
_BICUBIC_REACH_PX = 3


def new_head_box(face: Located, moved: bool = True) -> Tensor:
    """(1, 4), in the photo: on the neck's axis, and tilted as the old head is. Unless `moved`, the old box."""
    box = CANVAS.box_to_source(face.pose.box, face.window)
    if not moved:
        return box
    depth = _BENT_AXIS_DEPTH if abs(face.yaw) < MOST_BENT_DEGREES else _NECK_DEPTH
    neck = torch.tensor([[depth * math.sin(math.radians(face.yaw)), _NECK_BELOW_CENTRE]]) / WIDTH_IN_EYE_MOUTH
    tilt = torch.tensor([math.remainder(float(box[0, 3]), QUARTER_TURN)])
    nod = tilt * (1 - ramp(torch.tensor(abs(face.yaw)), *_TILT_KEPT_DEGREES))
    centre = neck - rotate(neck * torch.tensor([0, 1]), -nod)
    return move(box, torch.column_stack([centre, torch.zeros(1), -nod]))


@dataclass(frozen=True)
class Patch:
    """The part of a photo around a head, no finer than is needed."""

    pixels: Tensor
    """(1, 3, h, w), in 0..1."""
    bounds: tuple[int, int, int, int]
    """Its left, top, right and bottom in the photo."""

    @staticmethod
    def around(photo: Image.Image, box: Tensor, unit_px: float, device: torch.device) -> "Patch":
        """It holds the SCENE around a box (1, 4), with at most about `unit_px` pixels to a unit."""
        corners = SCENE.corners()
        corners = SCENE.to_source(torch.cartesian_prod(*corners.T)[None], box)[0]
        sides = torch.tensor(photo.size)
        left, top = corners.amin(0).floor().int().clamp(min=0).minimum(sides - 1).tolist()
        right, bottom = (corners.amax(0).ceil().int() + 1).clamp(min=1).minimum(sides).tolist()
        scale = min(1.0, unit_px * WIDTH_IN_EYE_MOUTH / float(box[0, 2]))
        size = max(1, round((right - left) * scale)), max(1, round((bottom - top) * scale))
        part = photo.resize(size, Image.Resampling.LANCZOS, (left, top, right, bottom), reducing_gap=2)
        return Patch(to_tensors([part], device), (left, top, right, bottom))

    def read(self, places: Tensor, mode: str = "bicubic") -> Tensor:
        """(1, 3, h, w): what the photo shows at its own places (1, h, w, 2). Its edge extends outward."""
        left, top, right, bottom = self.bounds
        height, width = self.pixels.shape[2:]
        scales = constant([width / (right - left), height / (bottom - top)], places.device)
        return sample(self.pixels, (places + 0.5 - constant([left, top], places.device)) * scales - 0.5, mode)


def read_photo(photo: Image.Image, places: Tensor) -> Tensor:
    """As `Patch.read`, at the photo's own fineness. Only the part around the places is converted."""
    points, last_pixel = places.permute(0, 3, 1, 2).flatten(2)[0], torch.tensor(photo.size) - 1
    left, top = (points.amin(1).cpu() - _BICUBIC_REACH_PX).int().clamp(min=0).minimum(last_pixel).tolist()
    right, bottom = ((points.amax(1).cpu() + _BICUBIC_REACH_PX).int().clamp(min=0).minimum(last_pixel) + 1).tolist()
    bounds = left, top, right, bottom
    return Patch(to_tensors([photo.crop(bounds)], places.device), bounds).read(places)


class Seen(NamedTuple):
    """What the photo shows, as maps (1, c, h, w) over the SCENE."""

    picture: Tensor
    person: Tensor
    """1 on people."""
    depth: Tensor
    """How far inside the photo's edge each place is."""


def look(masks: PersonMasks, photo: Image.Image, box: Tensor, device: torch.device) -> Seen:
    places = units_to_photo(box, SCENE.unit_grid(device)[None])
    picture = Patch.around(photo, box, SCENE.unit_px, device).read(places, "bilinear")
    depth = depth_in_photo(photo, box, places)
    # The mask network knows a photo's edge by the grey beyond it.
    return Seen(picture, masks(torch.where(depth > 0, picture, PADDING)).sigmoid(), depth)


def canvas_to_units(face: Located, box: Tensor, canvas_points: Tensor) -> Tensor:
    """Points (k, 2) of a face's canvas, in units from a box (1, 4) in its photo."""
    return UNITS.from_source(CANVAS.to_source(canvas_points[None], face.window), box)[0]


def units_to_photo(box: Tensor, units: Tensor) -> Tensor:
    """Places (1, h, w, 2) in units from a box (1, 4), in its photo's pixels."""
    return UNITS.to_source(units.flatten(1, 2), to_device(box, units.device)).view_as(units)


def photo_to_units(box: Tensor, places: Tensor) -> Tensor:
    """The inverse of `units_to_photo`."""
    return UNITS.from_source(places.flatten(1, 2), to_device(box, places.device)).view_as(places)


def depth_in_photo(photo: Image.Image, box: Tensor, places: Tensor) -> Tensor:
    """(1, 1, h, w): how many units the photo's places (1, h, w, 2) lie inside its edge. Beyond it, under 0."""
    margins = torch.minimum(places + 0.5, constant(photo.size, places.device) - 0.5 - places)
    return margins.amin(-1)[:, None] * WIDTH_IN_EYE_MOUTH / float(box[0, 2])
