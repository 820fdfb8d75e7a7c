"""Finding faces with MTCNN. Only its boxes are used: its five points are wrong at profile."""

import math

import torch
from facenet_pytorch import MTCNN
from PIL import Image, ImageOps
from torch import Tensor

from alignment.canvas import PADDING_RGB

SMALLEST_FACE_PX = 20
# Larger photos are searched on a copy with about this many pixels.
SEARCH_PIXELS = 1_500_000
# MTCNN passes things down to 0.7, but below this they are more often patterns than faces.
CONFIDENCE = 0.8


class Detector:
    def __init__(self, device: torch.device) -> None:
        self._mtcnn = MTCNN(min_face_size=SMALLEST_FACE_PX, device=device)

    def __call__(self, photo: Image.Image) -> Tensor:
        """Rectangles (n, 4) of x, y, width and height, in the photo's pixels, largest first."""
        factor = math.ceil(math.sqrt(photo.width * photo.height / SEARCH_PIXELS))
        if not factor or min(photo.size) < SMALLEST_FACE_PX * factor:
            return torch.empty(0, 4)
        copy = photo.reduce(factor)
        corners = self._search(copy)
        if not len(corners):
            # A face that fills the picture is larger than any window that MTCNN tries.
            margin = min(copy.size) // 4
            corners = self._search(ImageOps.expand(copy, margin, PADDING_RGB)) - margin
        rectangles = torch.cat([corners[:, :2], corners[:, 2:] - corners[:, :2]], 1) * factor
        return rectangles[rectangles[:, 2:].prod(1).argsort(descending=True, stable=True)]

    def _search(self, photo: Image.Image) -> Tensor:
        corners, confidences = self._mtcnn.detect(photo)
        if corners is None:
            return torch.empty(0, 4)
        return torch.from_numpy(corners[confidences >= CONFIDENCE].astype("float32"))


def first_guess(rectangles: Tensor) -> Tensor:
    """Upright boxes (n, 4) as near to the true ones as detections (n, 4) alone allow."""
    x, y, width, height = rectangles.T
    return torch.stack([x + width / 2, y + 0.53 * height, 0.86 * height, torch.zeros_like(x)], 1)
