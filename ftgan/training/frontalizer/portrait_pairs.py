"""Pairs from single portraits: each is turned afresh, and located as a photo would be."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.detection.aligner import Misalignment
from alignment.geometry.boxes import move, true_box
from alignment.geometry.frames import CANVAS, Frame
from alignment.geometry.maps import ramp, sample
from alignment.geometry.oval import FACE_OVAL
from alignment.keypoints.network import KeypointNetwork
from ftgan.data.layouts import Photo
from ftgan.models.storage.head_model import load_head
from ftgan.models.storage.weights import load_model
from ftgan.training.faces.augment import uniform
from ftgan.training.faces.bending import cells, spread_over
from ftgan.training.faces.crops import CropPairs, Crops, CropStore
from ftgan.training.faces.turning import Turning, turn_at_random

# About what the box aligner leaves.
_BOX_ERROR = Misalignment(0.04, 0.05, 4)
# The light is measured on this coarse a picture.
_LIGHT_FRAME = Frame(32, 32, CANVAS.span)
_MOST_EVENING = 1.8


class PortraitPairs:
    def __init__(self, store: CropStore, portraits: Sequence[Photo], head: Path, turning: Turning) -> None:
        self._store, self._rows, self._head, self._turning = store, store.rows(portraits), head, turning
        self._frontal = [photo.frontal for photo in portraits]

    def __len__(self) -> int:
        return len(self._rows)

    @torch.no_grad()
    def __call__(self, indices: Sequence[int]) -> CropPairs:
        return CropPairs(*map(Crops.joined, zip(*map(self._pair, indices), strict=True)))

    def _pair(self, index: int) -> CropPairs:
        """A portrait that is turned already has no front. It stands in for one, with all of it beyond the photo."""
        portrait = self._store.load([self._rows[index]])
        if self._frontal[index]:
            front = evenly_lit(portrait)
            posed = turn_at_random(load_head(self._head), front, self._turning)
        else:
            posed, front = portrait, portrait._replace(extents=torch.zeros_like(portrait.extents))
        boxes = move(true_box(posed.placement), uniform(-1, 1, 1, 4) * _BOX_ERROR.limits())
        found = _keypoint_network().points(posed.canvases[:, :3] / 255, boxes)
        return CropPairs(posed._replace(placement=found, labels=found), front)


@cache
def _keypoint_network() -> KeypointNetwork:
    return load_model(KeypointNetwork).network


def evenly_lit(fronts: Crops) -> Crops:
    """With the same broad light on both halves of each face. A profile can't tell how the far half was lit."""
    boxes, canvases = true_box(fronts.placement), fronts.canvases.float()
    small = F.avg_pool2d(Frame(128, 128, CANVAS.span).crop(canvases[:, :3], boxes), 4) + 8
    face = ramp(FACE_OVAL.radius(_LIGHT_FRAME, small.device), zero=0.95, one=0.8)
    light = _blurred(small.log() * face) / (_blurred(face) + 1e-6)
    gain = ((light.flip(3) - light) / 2).exp().clamp(1 / _MOST_EVENING, _MOST_EVENING)
    fading = ramp(FACE_OVAL.radius(_LIGHT_FRAME, small.device), zero=1.6, one=1.1)
    places = _LIGHT_FRAME.from_source(cells(CANVAS), boxes)
    gain = sample(1 + (gain - 1) * fading, places[:, None])[:, :, 0].mT
    canvases[:, :3] *= spread_over(CANVAS, gain)
    return fronts._replace(canvases=canvases.clamp_(max=255).round_().byte())


def _blurred(maps: Tensor) -> Tensor:
    return F.avg_pool2d(F.avg_pool2d(maps, 5, 1, 2), 3, 1, 1)
