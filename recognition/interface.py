"""What ftgan asks of a recogniser. Each one knows its own crop, and a `Guide` also has a gradient."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor, nn

from recognition.fingerprint import PATTERN_FACE, Signature, pattern_picture
from recognition.search import distances

# x, y, width and height, in the picture's pixels.
Rectangle = tuple[float, float, float, float]


class FaceView(NamedTuple):
    """One face in a picture."""

    picture: Image.Image
    rectangle: Rectangle
    keypoints: np.ndarray | None = None
    """(68, 2) in iBUG order, in the picture's pixels. Without them, a recogniser that needs them asks its finder."""


class FaceFinder(Protocol):
    """What stands in for the detector and the keypoint network that a recogniser lacks."""

    def detect(self, picture: Image.Image) -> list[Rectangle]: ...

    def keypoints(self, face: FaceView) -> np.ndarray:
        """Those that the face has, or else newly found ones."""


class Recognizer(ABC):
    name: str
    stock_threshold: float
    """The distance below which its makers call two faces one person."""
    thread_safe = True
    takes_any_box = True
    """Whether it crops well from another detector's rectangle. If not, it gets the photo and its own detector's."""
    reads_keypoints = False
    """Whether its crop follows the keypoints, and so is level however the face is tilted."""
    trained_on: frozenset[str] = frozenset()
    """For one that ftgan trained, its training people."""
    threshold_people: frozenset[str] = frozenset()
    """And those who set its thresholds."""
    source_digest = ""
    """For a user's class: it changes when their code or their detector does, which the fingerprint may not."""

    @abstractmethod
    def detect(self, picture: Image.Image) -> list[Rectangle]:
        """The faces that its own detector finds."""

    @abstractmethod
    def embed_faces(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        """The embedding of each face, after its own cropping and scaling."""

    def embed(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        return self.embed_faces([FaceView(picture, face)])[0]

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        """(n, m), between embeddings (n, d) and (m, d)."""
        return distances(a, b)

    def fingerprint(self) -> np.ndarray:
        """Its embedding of a fixed pattern, by which its weights are known."""
        return self.embed(pattern_picture(), PATTERN_FACE)

    @cached_property
    def signature(self) -> Signature:
        return Signature(self.name, self.fingerprint().astype(float).round(5).tolist())

    def as_guide(self) -> "Guide | None":
        """Itself, if it has a gradient."""
        return None


class Guide(Recognizer):
    """A recogniser that can say how a picture should change to look more like someone.

    Its crops are RGB tensors (n, 3, side, side) in 0..1, and its embeddings have unit length.
    """

    side_px: int
    device: torch.device
    weights_digest: str
    """Names its weights' file, on any machine."""
    network: nn.Module
    """From crops to embeddings, for autograd."""
    embedding_runner: Callable[[Tensor], Tensor]
    """What does the same where no gradient is needed: the network itself, or something quicker."""
    tolerates_int8 = False
    """Whether its embeddings stay good enough for matching when its network is quantized."""
    has_plain_gradient = False
    """Whether its network has a method `gradient` in forward operations alone, which can run as a graph."""

    @abstractmethod
    def crop_transforms(self, rectangles: Tensor, keypoints: Tensor) -> Tensor:
        """(n, 3, 2): what takes a crop's (x, y, 1) to its picture, for rectangles (n, 4) and keypoints (n, 68, 2)."""

    @abstractmethod
    def cut(self, faces: Sequence[FaceView]) -> Tensor:
        """The same crops, from pictures of any size."""

    def as_guide(self) -> "Guide":
        return self

    def embed_faces(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        return list(self.describe(self.cut(faces)).cpu().numpy())

    @torch.no_grad()
    def describe(self, crops: Tensor) -> Tensor:
        """Embeddings (n, d)."""
        return F.normalize(self.embedding_runner(crops).float())

    @torch.enable_grad()
    def gradient(self, crops: Tensor, targets: Tensor) -> Tensor:
        """That of each crop's cosine with its target (n, d), up to a positive factor for each crop."""
        crops = crops.detach().requires_grad_()
        return torch.autograd.grad((F.normalize(self.network(crops).float()) * targets).sum(), crops)[0]

    def crop_grids(self, transforms: Tensor) -> Tensor:
        """(n, side, side, 2): where each pixel of each crop lies in its picture."""
        steps = torch.arange(self.side_px, device=transforms.device)
        across, down, corner = transforms[:, :, None, None].unbind(1)
        return corner + across * steps[:, None] + down * steps[:, None, None]

    def jittered(self, transforms: Tensor, shifts: Tensor, scales: Tensor) -> Tensor:
        """Crops that are moved by shares (n, 2) of their side, and that show `scales` (n,) times as much."""
        axes, corners = transforms[:, :2], transforms[:, 2:]
        moves = self.side_px * shifts + (1 - scales[:, None]) * (self.side_px - 1) / 2
        return torch.cat([axes * scales[:, None, None], corners + moves[:, None] @ axes], 1)


def stock_embedding(
    recognizer: Recognizer, picture: Image.Image, aim: tuple[float, float] | None = None
) -> np.ndarray | None:
    """The recogniser as its makers ship it: the largest face that it finds, or the one nearest to `aim`, if any."""

    def rank(face: Rectangle) -> float:
        x, y, width, height = face
        return math.dist(aim, (x + width / 2, y + height / 2)) if aim else -width * height

    faces = recognizer.detect(picture)
    return recognizer.embed(picture, min(faces, key=rank)) if faces else None
