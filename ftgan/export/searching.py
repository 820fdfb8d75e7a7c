"""The detector's search for the largest upright face, on copies of fixed sizes and without a branch."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.detection.detector import FALLBACK_TURNS, SMALLEST_FACE_PX
from alignment.detection.mtcnn import PATIENT_THRESHOLDS, USUAL_THRESHOLDS, Cascade
from alignment.detection.rectangles import areas, distinct, from_corners, scaled
from alignment.geometry.canvas import PADDING_RGB
from alignment.geometry.frames import Frame
from alignment.geometry.maps import constant
from ftgan.export.cutting import cut_square, photo_size

# The longer side of the copy that is searched first.
_SEARCH_SIDE_PX = 640
# If that shows no face, a batch of small copies is searched for a large one: with a margin, and turned each way.
_SMALL_COPY, _SMALL_FACE_PX, _ZOOMED_OUT = Frame(192, 192, 1), 30, 1.5
_FALLBACK_THRESHOLDS = (USUAL_THRESHOLDS, *[PATIENT_THRESHOLDS] * len(FALLBACK_TURNS))
# No probability is above this, so a search with it as its threshold costs only P-Net's time.
_PASSES_NOTHING = 1.0


def largest_face(cascade: Cascade, photo: Tensor) -> Tensor:
    """(1, 5): its rectangle in a photo (h, w, 3), and its confidence. All 0 if there is none."""
    longer_side = photo_size(photo).amax(0)
    copy = cut_square(photo, torch.zeros(2), longer_side, _SEARCH_SIDE_PX)
    face = _largest(from_corners(cascade(copy, SMALLEST_FACE_PX, constant([USUAL_THRESHOLDS]))))
    is_found = face[0, 4] > 0
    fallback = _fallback_search(cascade, copy, torch.where(is_found, _PASSES_NOTHING, constant(_FALLBACK_THRESHOLDS)))
    return scaled(torch.where(is_found, face, fallback), longer_side / _SEARCH_SIDE_PX)


def _fallback_search(cascade: Cascade, copy: Tensor, thresholds: Tensor) -> Tensor:
    side_px, grey = _SMALL_COPY.width_px, PADDING_RGB[0]
    # One grey pixel all round, since the border of a picture extends outward when it is read.
    small = F.pad(F.interpolate(copy, side_px, mode="bilinear", antialias=True), [1] * 4, value=grey)
    middle, turns = (side_px + 1) / 2, constant(FALLBACK_TURNS).deg2rad()
    turned = torch.column_stack([constant([middle, middle, side_px]).expand(len(turns), 3), turns])
    views = torch.cat([constant([[middle, middle, _ZOOMED_OUT * side_px, 0]]), turned])
    found = cascade(_SMALL_COPY.crop(small.expand(len(views), -1, -1, -1), views), _SMALL_FACE_PX, thresholds)

    faces, own_views = from_corners(found), views.index_select(0, found[:, 0].long())
    centres = _SMALL_COPY.to_source((faces[:, :2] + faces[:, 2:4] / 2 - 0.5)[:, None], own_views)[:, 0] - 0.5
    sizes = faces[:, 2:4] * own_views[:, 2:3] / side_px
    return scaled(_largest(torch.cat([centres - sizes / 2, sizes, faces[:, 4:]], 1)), _SEARCH_SIDE_PX / side_px)


def _largest(faces: Tensor) -> Tensor:
    candidates = torch.cat([torch.zeros(1, 5), distinct(faces)])
    return candidates.index_select(0, areas(candidates).argmax(0, keepdim=True))
