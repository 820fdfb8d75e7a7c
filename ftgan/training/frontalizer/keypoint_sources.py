"""The frozen networks that the keypoint loss can read, as in the paper's section 3.4."""

from typing import Literal

from facenet_pytorch import ONet
from torch import Tensor, nn

from alignment.geometry.frames import Frame
from alignment.keypoints.network import KeypointNetwork
from ftgan.models.storage.keypoints import load_keypoints

SourceName = Literal["hourglass", "fan", "mtcnn"]


class _FivePoints(KeypointNetwork):
    """MTCNN's last stage, which regresses the eyes, the nose and the mouth's corners from 48 px."""

    frame, count = Frame(144, 144, 1.3), 5

    def __init__(self) -> None:
        super().__init__()
        self.network = ONet()

    def read(self, crops: Tensor) -> Tensor:
        shares = self.network((nn.functional.avg_pool2d(crops, 3) * 255 - 127.5) / 128)[1].float().view(-1, 2, 5).mT
        return shares * self.frame.width_px - 0.5


def load_keypoint_source(name: SourceName) -> KeypointNetwork:
    network = _FivePoints() if name == "mtcnn" else load_keypoints("fan" if name == "fan" else None).network
    return network.eval().requires_grad_(False)
