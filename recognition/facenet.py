"""Stock FaceNet: facenet-pytorch's MTCNN with a 32-pixel margin, and its Inception-ResNet."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from facenet_pytorch import MTCNN, InceptionResnetV1, extract_face, fixed_image_standardization
from facenet_pytorch.models.inception_resnet_v1 import BasicConv2d
from PIL import Image
from torch.nn.utils import fuse_conv_bn_eval

from recognition.interface import Rectangle, Stock

SIZE_PX = 160
# Without a margin, recognition at profile falls by about a third.
MARGIN_PX = 32
# How much wider and higher than the detector's box that makes the crop.
CROP_SCALE = SIZE_PX / (SIZE_PX - MARGIN_PX)


class FaceNet(Stock):
    stock_threshold = 1.0

    def __init__(self, name: str, weights_file: Path, device: torch.device) -> None:
        self.name, self._device = name, device
        self._mtcnn = MTCNN(device=device)
        weights = torch.load(weights_file, map_location="cpu", weights_only=True)
        self.network = InceptionResnetV1().eval().requires_grad_(False)
        self.network.load_state_dict({key: value for key, value in weights.items() if not key.startswith("logits.")})
        for layer in [one for one in self.network.modules() if isinstance(one, BasicConv2d)]:
            layer.conv, layer.bn = fuse_conv_bn_eval(layer.conv, layer.bn), torch.nn.Identity()
        self.network.to(device, memory_format=torch.channels_last)

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        if min(picture.size) < self._mtcnn.min_face_size:
            return []
        corners, _ = self._mtcnn.detect(picture)
        return [] if corners is None else [(x, y, right - x, bottom - y) for x, y, right, bottom in corners.tolist()]

    def embed_each(self, pictures: Sequence[Image.Image], faces: Sequence[Rectangle]) -> list[np.ndarray]:
        corners = [(x, y, x + width, y + height) for x, y, width, height in faces]
        crops = [extract_face(*face, SIZE_PX, MARGIN_PX) for face in zip(pictures, corners, strict=True)]
        return list(self.describe(torch.stack(crops).to(self._device)).cpu().numpy())

    def describe(self, crops: torch.Tensor) -> torch.Tensor:
        """Crops (n, 3, 160, 160) in 0..255 to embeddings (n, 512) of unit length."""
        return self.network(fixed_image_standardization(crops).contiguous(memory_format=torch.channels_last))
