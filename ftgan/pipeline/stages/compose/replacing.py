"""The plan for a large turn: the old head is erased, and the new one is set on the photo's own neck."""

import math

import numpy as np
import torch
from torch import Tensor

from alignment.geometry.filling import shrink_mask
from alignment.geometry.layouts import CHIN
from alignment.geometry.maps import ramp
from alignment.geometry.oval import Oval
from ftgan.pipeline.stages.compose.hanging_hair import hair_to_erase
from ftgan.pipeline.stages.compose.outline import Outline
from ftgan.pipeline.stages.compose.plan import (
    Plan,
    background,
    keep_the_head,
    towards_the_near_side,
    with_stray_hairs,
    without_the_neck,
)
from ftgan.pipeline.stages.compose.scene import SCENE, Seen, canvas_to_units
from ftgan.pipeline.stages.locate.located import Located

# This holds the old head, all of which is erased above the ears. Beyond it, only hanging hair is erased.
_OLD_HEAD, _ABOVE_THE_EARS = Oval(torch.tensor([[0.0, -0.3]]), torch.tensor([[3.1, 3.0]])), (-0.3, -0.6)
# The throat is sought from this far in front of the new head's centre, and over these heights below the old chin.
_FURTHEST_THROAT, _UNDER_THE_CHIN = 1.5, (0.15, 0.8)
# The throat is at least this far in front of that centre. At these yaws, it is at most these distances.
_NEAREST_THROAT, _THROAT_YAWS, _MOST_AT_THOSE_YAWS = 0.3, (50, 75), (0.72, 0.48)
# Further down, it may be this much further out. It gets there over this height.
_MOST_SLANT, _SLANT_HEIGHT = 0.1, 0.7
# The cut in front of the neck is sharp across, and fades out below the throat.
_NECK_EDGE, _BELOW_THE_THROAT = (0.02, -0.04), (0.22, -0.05)
# What is left there of the old chin's dark underside is covered with skin from this far further back.
_NECK_BORROWED_FROM, _OLD_CHIN_SIDE, _OLD_CHIN_FRONT = 0.45, (0.25, -0.45), (-0.2, -0.06)
# That fades out above the throat, and ends at most this far below the chin, where a collar may begin.
_OLD_CHIN_BOTTOM, _DEEPEST_OLD_CHIN = (0.02, -0.2), 0.6
# Within this many of the SCENE's pixels of the mask's edge, a person must differ from the background by this much.
_LOOSE_EDGE_PX, _UNLIKE_THE_BACKGROUND = 7, (0.1, 0.2)
# The new jaw darkens the neck by this share, over this distance and at these heights.
_JAW_SHADOW, _JAW_SHADOW_REACH, _JAW_HEIGHTS = 0.22, (0.4, 0), (0.5, 1.0)


def replace_the_head(face: Located, box: Tensor, seen: Seen) -> Plan:
    places = SCENE.unit_grid(seen.picture.device)
    behind, heights = towards_the_near_side(face, places), places[..., 1]
    chin = float(canvas_to_units(face, box, face.head.keypoints)[CHIN - 2 : CHIN + 3, 1].max())
    throat, throat_height = _throat_line(face, chin, _tight_outline(seen))
    above_the_throat = ramp(heights - throat_height, *_BELOW_THE_THROAT)
    in_front = ramp(behind - throat, *_NECK_EDGE) * above_the_throat
    under_the_old_chin = ramp(behind, *_OLD_CHIN_SIDE) * ramp(behind - throat, *_OLD_CHIN_FRONT)
    under_the_old_chin *= ramp(heights - min(throat_height, chin + _DEEPEST_OLD_CHIN), *_OLD_CHIN_BOTTOM)
    across = math.copysign(_NECK_BORROWED_FROM, face.yaw) * under_the_old_chin * ramp(heights, *_JAW_HEIGHTS)
    within_reach = ramp(_OLD_HEAD.radius(SCENE, places.device), 1, 0.9)
    old_head = torch.maximum(in_front, ramp(heights, *_ABOVE_THE_EARS)) * within_reach
    old_head = torch.maximum(old_head, hair_to_erase(seen, behind, within_reach))

    beyond = Outline.of_front(face.head.front).distance(places)
    shadow = ramp(beyond, *_JAW_SHADOW_REACH) ** 2 * ramp(heights, *_JAW_HEIGHTS) * seen.person * (1 - old_head)
    return keep_the_head(seen)._replace(
        flow=torch.stack([across, torch.zeros_like(across)])[None],
        erased=old_head * with_stray_hairs(seen.person),
        shade=1 - _JAW_SHADOW * shadow,
        head=without_the_neck(beyond, heights),
    )


def _tight_outline(seen: Seen) -> Tensor:
    """The mask network rounds off the hollow under a chin. This takes the background out of it again."""
    unlike = ramp((seen.picture - background(seen)).norm(dim=1, keepdim=True), *_UNLIKE_THE_BACKGROUND)
    return torch.maximum(shrink_mask(seen.person, _LOOSE_EDGE_PX), seen.person * unlike)


def _throat_line(face: Located, chin: float, person: Tensor) -> tuple[Tensor, float]:
    """Where to cut in front of the neck: how far towards the near side at each height (h, 1), and where that ends.

    The cut slants from under the new jaw to where the photo's neck is narrowest, so that it leaves no ledge.
    """
    places = SCENE.unit_grid(person.device)
    behind, heights = towards_the_near_side(face, places), places[:, 0, 1]
    in_front = ramp(person[0, 0], 0.4, 0.8) * (behind < 0) * (behind > -_FURTHEST_THROAT)
    under_the_chin = (heights > chin + _UNDER_THE_CHIN[0]) & (heights < chin + _UNDER_THE_CHIN[1])
    half_width, row = torch.where(under_the_chin, in_front.sum(1) / SCENE.unit_px, torch.inf).min(0)
    most = float(np.interp(abs(face.yaw), _THROAT_YAWS, _MOST_AT_THOSE_YAWS))
    at_the_jaw, at_the_end = (
        half_width.clamp(_NEAREST_THROAT, most),
        half_width.clamp(_NEAREST_THROAT, most + _MOST_SLANT),
    )
    end = float(heights[row])
    return -torch.lerp(at_the_jaw, at_the_end, ramp(heights[:, None], end - _SLANT_HEIGHT, end)), end
