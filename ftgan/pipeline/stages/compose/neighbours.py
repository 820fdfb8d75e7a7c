"""Sparing the people who stand close to the head that is turned. Lengths are in eye-to-mouth units."""

import torch
from PIL import Image
from torch import Tensor

from alignment.detection.detector import Detector
from alignment.geometry.canvas import cut_canvas, window_around
from alignment.geometry.frames import CANVAS, UNITS
from alignment.geometry.layouts import JAW
from alignment.geometry.maps import ramp, to_device
from ftgan.pipeline.stages.compose.plan import Plan
from ftgan.pipeline.stages.compose.scene import SCENE, canvas_to_units
from ftgan.pipeline.stages.locate.located import Located

# Faces are sought in this many times a canvas's width, on a copy that is this much coarser than one.
_WIDER, _COARSER = 1.8, 2
# A face that is this near the turned one is that one.
_SAME_FACE = 1.1
# A neighbour's head ends by the distance from their face's centre, or where the turned head is this much nearer.
_HEAD_REACH, _NEARER = (2.0, 1.6), (0.2, -0.2)
# The old head's centre lies this share of the way from the neck's axis to its face.
_HEAD_CENTRE = 0.15


def sparing_neighbours(plan: Plan, detector: Detector, photo: Image.Image, face: Located, box: Tensor) -> Plan:
    """The plan, without any bending or erasing of other people's heads."""
    own_face = canvas_to_units(face, box, face.head.keypoints)[JAW.stop :].mean(0)
    others = _face_centres(detector, photo, box)
    others = others[(others - own_face).norm(dim=1) > _SAME_FACE]
    if not len(others):
        return plan
    places = SCENE.unit_grid(plan.flow.device)
    to_own = (places - to_device(own_face * _HEAD_CENTRE, places.device)).norm(dim=-1)
    to_others = (places[:, :, None] - to_device(others, places.device)).norm(dim=-1).amin(-1)
    free = 1 - ramp(to_others, *_HEAD_REACH) * ramp(to_others - to_own, *_NEARER)
    return plan._replace(flow=plan.flow * free, erased=plan.erased * free)


def _face_centres(detector: Detector, photo: Image.Image, box: Tensor) -> Tensor:
    """(k, 2), from the box."""
    window = window_around(box * torch.tensor([1, 1, _WIDER, 1]))
    found = detector.in_video(cut_canvas(photo, window[0], _COARSER))
    rectangles = torch.stack([one.rectangle for one in found]) if found else torch.empty(0, 4)
    centres = (rectangles[:, :2] + rectangles[:, 2:] / 2) * _COARSER
    return UNITS.from_source(CANVAS.to_source(centres[None], window), box)[0]
