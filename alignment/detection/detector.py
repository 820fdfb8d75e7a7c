"""Finding faces with MTCNN, large ones first. Only its boxes are used: its five points are wrong at profile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from alignment.detection.mtcnn import PATIENT_THRESHOLDS, USUAL_THRESHOLDS, Cascade
from alignment.detection.rectangles import by_size, distinct, first_guesses, from_corners, scaled, shifted, turned_about
from alignment.geometry.boxes import QUARTER_TURN
from alignment.geometry.canvas import PADDING_RGB
from alignment.geometry.maps import constant, to_device

SMALLEST_FACE_PX = 20
# Larger photos are searched on a copy with about this many pixels.
SEARCH_PIXELS = 1_500_000
# A coarse pass searches copies of this longer side, for faces from `_COARSE_FACE_PX`.
# Each pass is for photos from a longer side of their own. A smaller photo is searched whole about as quickly.
_COARSE_PASSES_PX = ((224, 224), (640, 800))
_COARSE_FACE_PX = 40
# A face near the smallest that a coarse pass finds could have a larger neighbour that it missed.
_CLEARLY_FOUND_PX = 1.4 * _COARSE_FACE_PX
# A photo that seems to have no face gets a fallback search, on copies of this longer side, turned by these degrees.
_FALLBACK_SIDE_PX, FALLBACK_TURNS = 256, (0, 22, -22)
# A face that fills its photo is sought on a copy of this shorter side at most.
_FILLED_SIDE_PX = 256
# A face on its side or head is sought on a copy of this longer side at most.
_TURNED_SIDE_PX = 384
# The same for a video's frames, and the smallest face in that copy.
_VIDEO_SIDE_PX, _VIDEO_FACE_PX = 640, 24


@dataclass(frozen=True)
class Detection:
    rectangle: Tensor
    """(4,): x, y, width and height, in the photo's pixels."""
    confidence: float | None = None
    """MTCNN's, from 0 to 1. None for a rectangle that a caller brought."""
    quarter_turns: int = 0
    """By how many the face lies turned in the photo, clockwise."""

    @property
    def height_px(self) -> float:
        """From brow to chin, however the face lies."""
        return float(self.rectangle[2 if self.quarter_turns % 2 else 3])

    def first_guess(self) -> Tensor:
        """The box (4,) that is as near to the true one as a detection alone allows."""
        height_px, roll = torch.tensor([[self.height_px], [self.quarter_turns * QUARTER_TURN]])
        return first_guesses(self.rectangle[None], height_px, roll)[0]


class Detector:
    """Faces come largest first. Within, they are rows (k, 5) of a rectangle and its confidence."""

    def __init__(self, cascade: Cascade, device: torch.device) -> None:
        self.cascade, self._device = cascade, device

    def largest(self, photos: Sequence[Image.Image], fallback_search: bool = True) -> list[list[Detection]]:
        """One face or none for each photo. The search of a photo stops at the coarsest scale that has a face."""
        found = self._largest_by_coarse_passes(photos)
        pairs = zip(photos, found, strict=True)
        return [_detections(face if len(face) else self._search(photo, fallback_search)[:1]) for photo, face in pairs]

    def all(self, photo: Image.Image) -> list[Detection]:
        """Every face. The one that `largest` gives has the same rectangle here."""
        return _detections(self._with_the_rest(photo, self._largest_by_coarse_passes([photo])[0]))

    def in_video(self, frame: Image.Image) -> list[Detection]:
        """Every face that one quick search finds. What it misses, another frame may show."""
        factor = max(1, max(frame.size) / _VIDEO_SIDE_PX)
        return _detections(scaled(self._find([_reduced(frame, factor)], _VIDEO_FACE_PX)[0], factor))

    def largest_turned(self, photo: Image.Image) -> list[Detection]:
        """The largest face, if any, for each of the three other ways that the photo may be lying."""
        factor = max(1, max(photo.size) / _TURNED_SIDE_PX)
        copy = _reduced(photo, factor)
        turned = [copy.rotate(90 * turns, expand=True) for turns in (1, 2, 3)]
        return [
            _turned_back(replace(face, rectangle=face.rectangle * factor), turns, photo)
            for turns, faces in enumerate(self.largest(turned, fallback_search=False), 1)
            for face in faces
        ]

    def all_turned(self, photo: Image.Image, quarter_turns: int) -> list[Detection]:
        """As `all`, for a photo that is known to lie turned."""
        upright = photo.rotate(90 * quarter_turns, expand=True)
        return [_turned_back(face, quarter_turns, photo) for face in self.all(upright)]

    def nearest(self, photo: Image.Image, point: Tensor) -> list[Detection]:
        """One face or none: that whose centre is nearest to a point (2,)."""
        (faces,) = self._largest_by_coarse_passes([photo])
        if not (len(faces) and ((faces[0, :2] < point) & (point < faces[0, :2] + faces[0, 2:4])).all()):
            faces = self._with_the_rest(photo, faces)
        return _detections(faces[(faces[:, :2] + faces[:, 2:4] / 2 - point).norm(dim=1).argsort()[:1]])

    def _largest_by_coarse_passes(self, photos: Sequence[Image.Image]) -> list[Tensor]:
        found = [torch.empty(0, 5)] * len(photos)
        for side_px, least_photo_px in _COARSE_PASSES_PX:
            pending = [i for i, photo in enumerate(photos) if not len(found[i]) and max(photo.size) >= least_photo_px]
            for i, faces in zip(pending, self._coarse_pass([photos[i] for i in pending], side_px), strict=True):
                found[i] = faces[:1]
        return found

    def _with_the_rest(self, photo: Image.Image, found: Tensor) -> Tensor:
        return by_size(distinct(torch.cat([found, self._search(photo)])))

    def _coarse_pass(self, photos: Sequence[Image.Image], side_px: int) -> list[Tensor]:
        if not photos:
            return []
        factors = [max(photo.size) / side_px for photo in photos]
        found = self._find([_square_copy(photo, side_px) for photo in photos], _COARSE_FACE_PX)
        clear = (faces[faces[:, 3] >= _CLEARLY_FOUND_PX] for faces in found)
        return list(map(scaled, clear, factors))

    def _search(self, photo: Image.Image, fallback_search: bool = True) -> Tensor:
        factor = math.ceil(math.sqrt(photo.width * photo.height / SEARCH_PIXELS))
        if not factor or min(photo.size) < SMALLEST_FACE_PX * factor:
            return torch.empty(0, 5)
        width, height = photo.width // factor, photo.height // factor
        copy = photo.resize((width, height), Image.Resampling.BOX, (0, 0, width * factor, height * factor), 1)
        (faces,) = self._find([copy], SMALLEST_FACE_PX)
        faces = faces if len(faces) else self._search_within_a_margin(copy)
        return scaled(self._fallback_search(copy) if fallback_search and not len(faces) else faces, factor)

    def _search_within_a_margin(self, photo: Image.Image) -> Tensor:
        """A face that fills the picture is larger than any window that MTCNN tries."""
        factor = max(1, min(photo.size) / _FILLED_SIDE_PX)
        copy = _reduced(photo, factor)
        margin = min(copy.size) // 4
        (faces,) = self._find([ImageOps.expand(copy, margin, PADDING_RGB)], max(margin, SMALLEST_FACE_PX))
        return scaled(shifted(faces, -margin), factor)

    def _fallback_search(self, photo: Image.Image) -> Tensor:
        """MTCNN misses many profiles that nod, or that stand before a busy background."""
        square, middle = _square_copy(photo, _FALLBACK_SIDE_PX), _FALLBACK_SIDE_PX / 2
        turned = [square.rotate(turn, Image.Resampling.BILINEAR, fillcolor=PADDING_RGB) for turn in FALLBACK_TURNS]
        found = self._find(turned, _COARSE_FACE_PX, PATIENT_THRESHOLDS)
        turns = torch.tensor(FALLBACK_TURNS).deg2rad()
        found = [turned_about(faces, middle, turn) for faces, turn in zip(found, turns, strict=True)]
        return scaled(by_size(distinct(torch.cat(found))), max(photo.size) / _FALLBACK_SIDE_PX)

    def _find(
        self,
        pictures: Sequence[Image.Image],
        smallest_px: float,
        score_thresholds: tuple[float, ...] = USUAL_THRESHOLDS,
    ) -> list[Tensor]:
        batch = to_device(torch.from_numpy(np.stack([np.asarray(picture) for picture in pictures])), self._device)
        thresholds = constant([score_thresholds] * len(pictures), self._device)
        boxes = self.cascade(batch.permute(0, 3, 1, 2), smallest_px, thresholds).cpu()
        return [by_size(distinct(from_corners(boxes[boxes[:, 0] == number]))) for number in range(len(pictures))]


def _detections(faces: Tensor) -> list[Detection]:
    return [Detection(face[:4], float(face[4])) for face in faces]


def _turned_back(face: Detection, quarter_turns: int, photo: Image.Image) -> Detection:
    """A face that was found once the photo was set upright, in the photo's own pixels."""
    x, y, width, height = face.rectangle.tolist()
    for left_to_undo in range(quarter_turns, 0, -1):
        upright_height = photo.width if left_to_undo % 2 else photo.height
        x, y, width, height = upright_height - y - height, x, height, width
    return Detection(torch.tensor([x, y, width, height]), face.confidence, quarter_turns)


def _reduced(photo: Image.Image, factor: float) -> Image.Image:
    size = max(1, round(photo.width / factor)), max(1, round(photo.height / factor))
    return photo.resize(size, Image.Resampling.BILINEAR, reducing_gap=1)


def _square_copy(photo: Image.Image, side_px: int) -> Image.Image:
    """The photo scaled to that longer side, in the top left of a square."""
    copy = Image.new("RGB", (side_px, side_px), PADDING_RGB)
    copy.paste(_reduced(photo, max(photo.size) / side_px))
    return copy
