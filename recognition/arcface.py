"""Recognisers that read ArcFace's crop: 112×112 pixels, placed by five points. MobileFaceNet and SFace are two."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from recognition.fingerprint import pattern
from recognition.interface import FaceFinder, FaceView, Guide, Rectangle
from recognition.layers import LayeredNetwork

SIDE_PX = 112
# Where the crop has the eyes' centres, the nose tip and the mouth's corners; and which of iBUG's 68 points give each.
_TEMPLATE = torch.tensor(
    [(38.2946, 51.6963), (73.5318, 51.5014), (56.0252, 71.7366), (41.5493, 92.3655), (70.7299, 92.2041)]
)
_FIVE_POINTS = (slice(36, 42), slice(42, 48), slice(30, 31), slice(48, 49), slice(54, 55))


def crop_transforms(keypoints: Tensor) -> Tensor:
    """(n, 3, 2): what takes the crop's (x, y, 1) to the picture, for keypoints (n, 68, 2).

    It undoes the least-squares similarity from the picture's points onto the template. At profile, a fit in the other
    direction gives a much tighter crop than these networks were trained on.
    """
    points = torch.stack([keypoints[:, part].mean(1) for part in _FIVE_POINTS], 1)
    template = _TEMPLATE.to(points.device, non_blocking=points.is_cuda)
    centre, template_centre = points.mean(1), template.mean(0)
    (x, y), (u, v) = (points - centre[:, None]).unbind(2), (template - template_centre).unbind(1)
    along, around = (x * u + y * v).sum(1), (x * v - y * u).sum(1)
    scale = (x * x + y * y).sum(1) / (along * along + around * around)
    across, down = (torch.stack(axis, 1) * scale[:, None] for axis in ((along, -around), (around, along)))
    return torch.stack([across, down, centre - across * template_centre[0] - down * template_centre[1]], 1)


class ArcFace(Guide):
    side_px, reads_keypoints, has_plain_gradient = SIDE_PX, True, True

    def __init__(
        self,
        name: str,
        weights_digest: str,
        stock_threshold: float,
        device: torch.device,
        finder: FaceFinder,
        embedding_runner: Callable[[Tensor], Tensor],
        build_network: Callable[[], LayeredNetwork],
    ) -> None:
        """`build_network` is only called when a gradient is needed."""
        self.name, self.weights_digest = name, weights_digest
        self.stock_threshold, self.device = stock_threshold, device
        self._finder, self.embedding_runner, self._build_network = finder, embedding_runner, build_network

    @cached_property
    def network(self) -> LayeredNetwork:  # type: ignore[override]
        return self._build_network().to(self.device).to(memory_format=torch.channels_last)

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        return self._finder.detect(picture)

    def crop_transforms(self, rectangles: Tensor, keypoints: Tensor) -> Tensor:
        return crop_transforms(keypoints)

    def cut(self, faces: Sequence[FaceView]) -> Tensor:
        keypoints = torch.tensor(np.stack([self._finder.keypoints(face) for face in faces]), dtype=torch.float32)
        crops = [_cut(face.picture, own) for face, own in zip(faces, crop_transforms(keypoints), strict=True)]
        return self._as_crops(np.stack(crops)) / 255

    def fingerprint(self) -> np.ndarray:
        return self.describe(self._as_crops(pattern(SIDE_PX)[None] / 2 + 0.5))[0].cpu().numpy()

    @torch.no_grad()
    def gradient(self, crops: Tensor, targets: Tensor) -> Tensor:
        return self.network.gradient(crops, targets)

    def _as_crops(self, pixels: np.ndarray) -> Tensor:
        return torch.from_numpy(pixels).float().permute(0, 3, 1, 2).to(self.device)


def _cut(picture: Image.Image, transform: Tensor) -> np.ndarray:
    across, down, corner = transform
    # Pillow counts from the first pixel's corner, half a pixel before its centre.
    matrix = torch.stack([across, down, corner + 0.5 - (across + down) / 2], 1).flatten().tolist()
    return np.asarray(picture.transform((SIDE_PX, SIDE_PX), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR))
