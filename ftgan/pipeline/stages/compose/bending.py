"""The plan for a small turn: the photo's head is bent to fit the new face, and keeps its hair and its near ear."""

import math

import torch
from torch import Tensor

from alignment.geometry.filling import shrink_mask
from alignment.geometry.layouts import COUNT, NOSE_BRIDGE
from alignment.geometry.maps import ramp, sample
from ftgan.pipeline.stages.compose.outline import Outline
from ftgan.pipeline.stages.compose.plan import (
    CUT_OFF,
    Plan,
    keep_the_head,
    towards_the_near_side,
    without_the_neck,
)
from ftgan.pipeline.stages.compose.scene import SCENE, Seen, canvas_to_units
from ftgan.pipeline.stages.locate.located import Located

# The mesh's points that a face's outline goes around: the keypoints, and those on the forehead and the temples.
_FACE_POINTS = [*range(COUNT), *(COUNT + i for i in (0, 2, 4, 11, 13))]
_OUTLINE_SMOOTHING_DEGREES = 14
# How far beyond the face a bend reaches: at its sides and above it, and by these heights under the chin.
_REACH, _REACH_BELOW, _UNDER_THE_CHIN = 1.4, 0.7, (0.6, 1.4)
# Within the outline, the middle of the face slides sideways. By height, that fades out at the crown and at the chin.
_SLIDE_TOP, _SLIDE_BOTTOM = (-2.3, -1.2), (1.25, 0.5)
# The far side, by the distance from the middle; and its part below the crown, by height.
_FAR_SIDE, _BELOW_THE_CROWN = (-0.25, -0.7), (-1.9, -1.2)
# There the old cheek is tucked in under the new face, by this much and at these heights.
_TUCK, _TUCKED_HEIGHTS = 0.09, (-1.3, -0.6)
# By the distance beyond the face: where the new face gives way to the bent photo, and where their light is compared.
# The photo shows the far eye right at its outline, so on that side the new face can't fade into it.
_FACE_EDGE, _FAR_FACE_EDGE, _SAME_SKIN = (-0.02, -0.26), (0.04, -0.07), (-0.05, -0.15)
# The new head's far ear shows this far beyond the face. Above the ear, its hair shows this much less far.
_EAR_REACH, _ABOVE_THE_EAR, _LESS_FOR_HAIR = (0.6, 0.4), (-0.4, -0.8), 0.22
# Between these heights, the photo's skull should reach this far beyond the face. It is drawn out by at most this much.
_TEMPLE_HEIGHTS, _TEMPLE_BEYOND_THE_FACE, _WIDEST_GAP = (-1.3, -0.9), 0.2, 0.55
# The part that is drawn out, by the distance from the middle and by height.
_DRAWN_SIDE, _DRAWN_HEIGHTS = (0.8, -1.0), (-0.2, -0.9)
# The new head laps over the photo's by this many of the SCENE's pixels.
_OVERLAP_PX = 3


def bend_the_head(face: Located, box: Tensor, seen: Seen) -> Plan:
    """Besides its face, the new head only gives what the photo lacks: the far ear, and anything that is cut off."""
    places = SCENE.unit_grid(seen.picture.device)
    beyond, heights = Outline.of_front(face.head.front).distance(places), places[..., 1]
    flow = _flow(face, box, places, beyond)
    drawn_out = _far_temple_flow(face, places, beyond, _bent(seen.person, places, flow))
    flow = drawn_out + _bent(flow, places, drawn_out)
    person, depth = _bent(torch.cat([seen.person, seen.depth], 1), places, flow).split(1, dim=1)

    far_side = _eased(towards_the_near_side(face, places), _FAR_SIDE)
    far_cheek = far_side * _eased(heights, _BELOW_THE_CROWN)
    inside = torch.lerp(_eased(beyond, _FACE_EDGE), _eased(beyond, _FAR_FACE_EDGE), far_cheek)
    no_hair = 1 - shrink_mask(ramp(person, 0.3, 0.7), _OVERLAP_PX)
    far_ear = far_cheek * no_hair * ramp(beyond + _LESS_FOR_HAIR * ramp(heights, *_ABOVE_THE_EAR), *_EAR_REACH)
    lacking = torch.maximum(far_ear, ramp(depth, *CUT_OFF)) * without_the_neck(beyond, heights)
    head = torch.maximum(inside, lacking)
    same_skin = ramp(beyond, *_SAME_SKIN) * (depth > 0) * (1 - far_side)
    return keep_the_head(seen)._replace(flow=flow, head=head, same_skin=same_skin)


def _flow(face: Located, box: Tensor, places: Tensor, beyond: Tensor) -> Tensor:
    """What brings the old face's outline onto the new one's.

    At the outline it only moves in or out. Sliding along the jaw would drag the collar with it.
    """
    mesh, (x, y) = face.head.mesh(), places.unbind(-1)
    new, old = mesh.frontal[_FACE_POINTS], canvas_to_units(face, box, mesh.posed)[_FACE_POINTS]
    excess = Outline.around(old).excess_over(Outline.around(new), _OUTLINE_SMOOTHING_DEGREES).towards(places)
    tuck = _TUCK * _eased(y, _TUCKED_HEIGHTS) * ramp(towards_the_near_side(face, places), *_FAR_SIDE)
    reach = _REACH + (_REACH_BELOW - _REACH) * ramp(y, *_UNDER_THE_CHIN)
    directions = (places / places.norm(dim=-1, keepdim=True).clamp(min=1)).permute(2, 0, 1)
    flow = (excess + tuck) * _eased(beyond / reach, (1, 0)) * directions

    middle = (1 - (x / float(new[:, 0].max())) ** 2).clamp(min=0) * _eased(y, _SLIDE_TOP) * _eased(y, _SLIDE_BOTTOM)
    flow[0, 0] += middle * float((old - new)[NOSE_BRIDGE, 0])
    return flow


def _far_temple_flow(face: Located, places: Tensor, beyond: Tensor, person: Tensor) -> Tensor:
    """A forehead slopes back, so with short hair its far side falls short of the new temple. This draws it out."""
    nearer, heights = towards_the_near_side(face, places), places[..., 1]
    temple = (nearer < 0) * (heights > _TEMPLE_HEIGHTS[0]) * (heights < _TEMPLE_HEIGHTS[1])
    empty = temple * (beyond < _TEMPLE_BEYOND_THE_FACE) * (1 - ramp(person, 0.3, 0.7))
    gap = (empty.sum() / temple.any(1).sum() / SCENE.unit_px).clamp(max=_WIDEST_GAP)
    drawn_out = _eased(nearer, _DRAWN_SIDE) * _eased(heights, _DRAWN_HEIGHTS) * _eased(beyond / _REACH, (1, 0.3))
    across = math.copysign(1, face.yaw) * gap * drawn_out
    return torch.cat([across, torch.zeros_like(across)], 1)


def _bent(maps: Tensor, places: Tensor, flow: Tensor) -> Tensor:
    return sample(maps, SCENE.from_units(places + flow.permute(0, 2, 3, 1)))


def _eased(values: Tensor, zero_and_one: tuple[float, float]) -> Tensor:
    """A ramp without corners."""
    shares = ramp(values, *zero_and_one)
    return shares * shares * (3 - 2 * shares)
