"""The frozen networks that the keypoint loss can read, as in the paper's section 3.4."""

import pickle
from abc import ABC, abstractmethod

import torch
from facenet_pytorch import ONet
from torch import Tensor, nn

from alignment.boxes import Frame, move
from alignment.hourglass import Hourglass, soft_argmax
from ftgan.downloads import FAN_WEIGHTS
from ftgan.errors import FtganError, ModelFileError
from ftgan.model_files import load_model

SOURCES = ("hourglass", "fan", "mtcnn")


class KeypointSource(nn.Module, ABC):
    @abstractmethod
    def forward(self, pictures: Tensor, boxes: Tensor) -> Tensor:
        """Points (n, k, 2) in the pictures' pixels, of the faces whose true boxes are about `boxes`. Differentiable."""


class _Hourglass(KeypointSource):
    def __init__(self) -> None:
        super().__init__()
        self.network = load_model(Hourglass).network

    def forward(self, pictures: Tensor, boxes: Tensor) -> Tensor:
        return self.network.points(pictures, boxes)


class _FivePoints(KeypointSource):
    """MTCNN's last stage, which regresses the eyes, the nose and the mouth's corners."""

    FRAME = Frame(48, 48, 1.3)

    def __init__(self) -> None:
        super().__init__()
        self.network = ONet()

    def forward(self, pictures: Tensor, boxes: Tensor) -> Tensor:
        crops = nn.functional.avg_pool2d(Frame(144, 144, self.FRAME.span).crop(pictures, boxes), 3)
        shares = self.network((crops * 255 - 127.5) / 128)[1].float().view(-1, 2, 5).mT
        return self.FRAME.to_source(shares * self.FRAME.width_px - 0.5, boxes)


class Fan(KeypointSource):
    """face-alignment's four stacked hourglasses, without their weights."""

    # About the crop that face-alignment cuts around a detector's box.
    FRAME = Frame(256, 256, 2.35)
    OFFSET = (0.0, -0.15, 0.0, 0.0)
    SHARPNESS = 20

    def __init__(self) -> None:
        super().__init__()
        try:
            from face_alignment.models import FAN
        except ImportError as error:
            raise FtganError(
                f"FAN needs face-alignment, which can't be imported ({error}). Install ftgan's extra 'fan', "
                'or set keypoint_source = "hourglass" in a --config file.'
            ) from None
        self.network = FAN(4)

    def forward(self, pictures: Tensor, boxes: Tensor) -> Tensor:
        boxes = move(boxes, boxes.new_tensor([self.OFFSET]))
        heat = self.network(self.FRAME.crop(pictures, boxes))[-1].float()
        # Its heatmaps are bumps of any height, not logits.
        peaks = heat.detach().abs().amax((2, 3), keepdim=True) + 1e-6
        return self.FRAME.to_source(soft_argmax(heat / peaks * self.SHARPNESS), boxes)


def load_keypoint_source(name: str) -> KeypointSource:
    source = _trained_fan() if name == "fan" else _FivePoints() if name == "mtcnn" else _Hourglass()
    return source.eval().requires_grad_(False)


def _trained_fan() -> Fan:
    fan, path = Fan(), FAN_WEIGHTS.fetch()
    try:
        fan.network.load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    except (RuntimeError, pickle.UnpicklingError, EOFError, LookupError, TypeError, OSError, ValueError):
        raise ModelFileError(f"{path} is damaged, or holds other weights. Delete it to download it again.") from None
    return fan
