"""What is to be done to the photo around a head.

All maps are (1, c, h, w) over the SCENE, and lengths are in eye-to-mouth units. Here and in the modules that make
plans, a pair of numbers says where a share is 0 and where it is 1.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.filling import fill_softly
from alignment.geometry.maps import constant, ramp, sample
from ftgan.pipeline.stages.compose.scene import SCENE, Seen
from ftgan.pipeline.stages.locate.located import Located

# The new head ends at its jaw, by the distance beyond it. Its hair and ears end at a height.
_JAW_EDGE, _SIDES_END = (0.01, -0.08), (0.85, 0.45)
_NECK_SIDES, _NECK_END = (0.85, 0.6), (1.95, 1.4)
# By the depth inside the photo's edge: where the new head stands in for what that cuts off.
CUT_OFF = (0.5, 0.25)
# By that depth at a height under the chin: whether the photo shows too little of its own neck.
_UNDER_THE_CHIN, _OWN_NECK_MISSING = 1.4, (0.15, 0.0)
# As a share of the SCENE.
_LEAST_BACKGROUND = 0.01


class Plan(NamedTuple):
    flow: Tensor
    """Where to read the photo, from each place: x and y."""
    erased: Tensor
    """Where the background then takes its place."""
    shade: Tensor
    """A factor on both."""
    head: Tensor
    """Where the new head may show, as far as its own outline goes."""
    same_skin: Tensor
    """Where the new face and the bent photo show the same skin, so that their light can be compared."""


def keep_the_head(seen: Seen) -> Plan:
    nothing = torch.zeros_like(seen.person)
    return Plan(nothing.repeat(1, 2, 1, 1), nothing, 1 - nothing, nothing, nothing)


def towards_the_near_side(face: Located, places: Tensor) -> Tensor:
    """(h, w): how far each place is from the middle, on the side that the photo shows. On the far side, under 0."""
    return places[..., 0] * math.copysign(1, face.yaw)


def without_the_neck(beyond_the_face: Tensor, heights: Tensor) -> Tensor:
    """Where the new head has its face, hair and ears."""
    return torch.maximum(ramp(beyond_the_face, *_JAW_EDGE), ramp(heights, *_SIDES_END))


def cut_off_neck(places: Tensor, depth: Tensor) -> Tensor:
    """Where the new head brings its own neck, since the photo ends there. It fades out before any shoulders."""
    across, heights = places.unbind(-1)
    under_the_chin = SCENE.from_units(constant([0, _UNDER_THE_CHIN], places.device).view(1, 1, 1, 2))
    needed = ramp(sample(depth, under_the_chin), *_OWN_NECK_MISSING)
    return ramp(across.abs(), *_NECK_SIDES) * ramp(heights, *_NECK_END) * ramp(depth, *CUT_OFF) * needed


def background(seen: Seen) -> Tensor:
    """What the photo shows behind people, softly filled where they are and beyond its edge."""
    known = (1 - with_stray_hairs(seen.person)) * (seen.depth > 0)
    if known.mean() > _LEAST_BACKGROUND:
        return fill_softly(fill_softly(seen.picture, known), known)
    # A photo that is cropped very close has its background in slivers only.
    slivers = (seen.person < 0.1) * (seen.depth > 0) + 1e-6
    return ((seen.picture * slivers).sum((2, 3), keepdim=True) / slivers.sum()).expand_as(seen.picture)


def with_stray_hairs(person: Tensor) -> Tensor:
    """The mask, about a quarter of a unit wider and with a soft edge."""
    widened = F.max_pool2d(F.avg_pool2d(ramp(person, 0.1, 0.4), 4), 5, 1, 2)
    softened = F.avg_pool2d(widened, 3, 1, 1, count_include_pad=False)
    return ramp(F.interpolate(softened, SCENE.size, mode="bilinear"), 0.2, 0.9)
