"""From a photo to the geometry of its faces: detector, box aligner, keypoints, 3D fit."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from alignment.aligner import BoxAligner
from alignment.boxes import CANVAS, true_box
from alignment.canvas import cut_canvas, to_tensor
from alignment.detector import Detector, first_guess
from alignment.face3d import Face3D, Pose
from alignment.hourglass import Hourglass
from alignment.warp import Mesh, build_mesh
from ftgan.errors import FtganError
from ftgan.model_files import load_model

_UPRIGHT = torch.tensor([1, 1, 1, 0])


@dataclass(frozen=True)
class Located:
    rectangle: Tensor
    """(4,): the detector's x, y, width and height, in the photo."""
    keypoints: Tensor
    """(68, 2), in the photo."""
    window: Tensor
    """(1, 4): the box in the photo that the canvas was cut around."""
    canvas: Tensor
    """(1, 3, 320, 320)."""
    pose: Pose
    """In the canvas."""
    mesh: Mesh
    """In the canvas."""


def choose_device(name: str | torch.device | None) -> torch.device:
    """The named device, or else a CUDA GPU if there is one."""
    try:
        device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise FtganError(f"Device '{name}' can't be used: {str(error).splitlines()[0].split('. ')[0]}") from None
    return device


class Locator:
    def __init__(self, device: torch.device) -> None:
        aligner, hourglass, face3d = load_model(BoxAligner), load_model(Hourglass), load_model(Face3D)
        self.device = device
        self.detector = Detector(device)
        self.aligner, self.hourglass = aligner.network.to(device), hourglass.network.to(device)
        self.face3d = face3d.network
        self.digest = f"{aligner.digest}-{hourglass.digest}-{face3d.digest}"
        self.people = aligner.people | hourglass.people | face3d.people

    def __call__(self, photo: Image.Image) -> Iterator[Located]:
        """The faces in an RGB photo, largest first. Each is only worked on when it is asked for."""
        for rectangle in self.detector(photo):
            yield self._locate(photo, rectangle)

    def align(self, photo: Image.Image, box: Tensor) -> Tensor:
        """Correct a box (1, 4) in the photo."""
        canvas, window = self._cut(photo, box)
        found = self.aligner(canvas, CANVAS.box_from_source(box, window).to(self.device))
        return CANVAS.box_to_source(found.cpu(), window)

    def _locate(self, photo: Image.Image, rectangle: Tensor) -> Located:
        box = self.align(photo, first_guess(rectangle[None]))
        canvas, window = self._cut(photo, box)
        points = self.hourglass.locate(canvas, CANVAS.box_from_source(box, window).to(self.device))
        # The keypoints give a truer box than the aligner's, and a second look from it is more exact.
        points = self.hourglass.locate(canvas, true_box(points)).cpu()
        pose = self.face3d.fit(points[0])
        mesh = build_mesh(points[0], pose, self.face3d.front(points[0], pose))
        return Located(rectangle, CANVAS.to_source(points, window)[0], window, canvas, pose, mesh)

    def _cut(self, photo: Image.Image, box: Tensor) -> tuple[Tensor, Tensor]:
        return to_tensor(cut_canvas(photo, box[0]))[None].to(self.device), box * _UPRIGHT
