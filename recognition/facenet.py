"""Stock FaceNet: facenet-pytorch's MTCNN with a 32-pixel margin, and its Inception-ResNet."""

import hashlib
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from facenet_pytorch import MTCNN, InceptionResnetV1, extract_face, fixed_image_standardization
from facenet_pytorch.models.inception_resnet_v1 import BasicConv2d
from PIL import Image
from torch import Tensor, nn
from torch.nn.utils import fuse_conv_bn_eval

from recognition.interface import FaceView, Guide, Rectangle

SIZE_PX = 160
# Without a margin, recognition at profile falls by about a third.
MARGIN_PX = 32


class _Network(nn.Module):
    """The Inception-ResNet, with its batch norms folded in, for crops in 0..1."""

    def __init__(self, weights_file: Path) -> None:
        super().__init__()
        weights = torch.load(weights_file, map_location="cpu", weights_only=True)
        self.resnet = InceptionResnetV1().eval()
        self.resnet.load_state_dict({key: value for key, value in weights.items() if not key.startswith("logits.")})
        for layer in [one for one in self.resnet.modules() if isinstance(one, BasicConv2d)]:
            layer.conv, layer.bn = fuse_conv_bn_eval(layer.conv, layer.bn), nn.Identity()

    def forward(self, crops: Tensor) -> Tensor:
        return self.resnet(fixed_image_standardization(255 * crops).contiguous(memory_format=torch.channels_last))


class FaceNet(Guide):
    stock_threshold, side_px, tolerates_int8 = 1.0, SIZE_PX, True

    def __init__(self, name: str, weights_file: Path, device: torch.device) -> None:
        self.name, self._weights_file, self.device = name, weights_file, device
        self._mtcnn = MTCNN(device=device)
        self.network = _Network(weights_file).eval().requires_grad_(False)
        self.network.to(device).to(memory_format=torch.channels_last)
        self.embedding_runner = self.network

    @cached_property
    def weights_digest(self) -> str:  # type: ignore[override]
        """Its file is large, and only refining asks for this."""
        return hashlib.sha256(self._weights_file.read_bytes()).hexdigest()[:16]

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        if min(picture.size) < self._mtcnn.min_face_size:
            return []
        corners, _ = self._mtcnn.detect(picture)
        return [] if corners is None else [(x, y, right - x, bottom - y) for x, y, right, bottom in corners.tolist()]

    def crop_transforms(self, rectangles: Tensor, keypoints: Tensor) -> Tensor:
        """The rectangle is stretched over all of the crop but its margin."""
        corners, sizes = rectangles.split(2, dim=1)
        steps = sizes / (SIZE_PX - MARGIN_PX)
        first_pixels = corners + steps * (0.5 - MARGIN_PX / 2) - 0.5
        return torch.cat([steps.diag_embed(), first_pixels[:, None]], 1)

    def cut(self, faces: Sequence[FaceView]) -> Tensor:
        """By the makers' own function, which also smooths a large face and stops at the picture's edge."""
        crops = []
        for picture, (x, y, width, height), _ in faces:
            crops.append(extract_face(picture, np.array([x, y, x + width, y + height]), SIZE_PX, MARGIN_PX))
        return torch.stack(crops).to(self.device) / 255
