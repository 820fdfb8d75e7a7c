"""`Frontalizer`: a photo in, frontal faces out."""

import os
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.boxes import PORTRAIT, sample
from alignment.canvas import to_picture
from alignment.warp import MIRROR_DEGREES, fill_hidden, hidden_side
from ftgan.errors import FtganError
from ftgan.images import ImageSource, load_image
from ftgan.locator import Located, Locator, choose_device
from ftgan.marks import save_marked
from ftgan.model_files import load_model
from ftgan.networks import Generator

METHODS = ("gan", "warp", "align")
# Below this yaw a face is only aligned: repainting it could only lose detail.
NEAR_FRONTAL_DEGREES = 15
# From there the face is turned, then its hidden side is filled, then a guided generator takes over. Each comes in
# over a range of yaws, so that nothing jumps.
TURN_DEGREES = (NEAR_FRONTAL_DEGREES, 22)
FILL_DEGREES = (18, 21)
PAINT_DEGREES = (26, 40)


@dataclass(frozen=True, eq=False)
class Face:
    image: Image.Image
    """160×160 RGB."""
    box: tuple[int, int, int, int]
    """The detector's x, y, width and height, in the upright photo. It may reach past the photo's edge."""
    keypoints: np.ndarray
    """(68, 2) in iBUG order, in the upright photo's pixels."""
    yaw: float
    """Degrees, positive when the face looks to the image's left."""
    synthesized: bool
    """False if `image` is the photo's own pixels, only aligned."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG whose metadata says whether it is synthesized."""
        save_marked(self.image, Path(path), self.synthesized)


class Frontalizer:
    """Loads the models once. Call it on a path, a PIL image or an RGB array."""

    def __init__(
        self,
        method: str = "gan",
        model: str | os.PathLike[str] | None = None,
        faces: str = "largest",
        device: str | torch.device | None = None,
    ) -> None:
        if method not in METHODS:
            raise FtganError(f"The method must be gan, warp or align, not '{method}'.")
        if faces not in ("largest", "all"):
            raise FtganError(f"faces must be largest or all, not '{faces}'.")
        if model and method != "gan":
            raise FtganError(f"A model is only used by the gan method, not by {method}.")
        self.method, self.faces = method, faces
        self.locator = Locator(choose_device(device))
        self.digest = f"{method}-{self.locator.digest}"
        """Changes when the pictures would."""
        self.people = self.locator.people
        """Everyone that any stage was trained on."""
        if method == "gan":
            loaded = load_model(Generator, Path(model) if model else None)
            self._generator = loaded.network.to(self.locator.device)
            self.digest += f"-{loaded.digest}"
            self.people |= loaded.people

    def __call__(self, photo: ImageSource) -> list[Face]:
        """The largest face, or all from the largest down. Empty if there is none."""
        found = islice(self.locator(load_image(photo)), 1 if self.faces == "largest" else None)
        return [self.render(face) for face in found]

    @torch.no_grad()
    def render(self, face: Located) -> Face:
        yaw = face.pose.yaw
        synthesized = self.method != "align" and abs(yaw) >= NEAR_FRONTAL_DEGREES
        sources = PORTRAIT.grid(face.pose.box.to(face.canvas.device))
        picture = sample(face.canvas, sources, "bicubic").clamp(0, 1)
        if synthesized:
            picture = self._synthesize(face, picture, sources)
        x, y, width, height = map(round, face.rectangle.tolist())
        return Face(to_picture(picture[0]), (x, y, width, height), face.keypoints.numpy(), yaw, synthesized)

    def _synthesize(self, face: Located, crop: Tensor, crop_sources: Tensor) -> Tensor:
        yaw, yaws = face.pose.yaw, crop.new_tensor([face.pose.yaw])
        if self.method == "gan" and not self._generator.architecture.guided:
            # It reads the crop alone, so no warp is made for it.
            return self._generator(crop, crop, torch.zeros_like(crop[:, :1]), yaws)
        turn, fill, paint = (_ramp(yaw, degrees) for degrees in (TURN_DEGREES, FILL_DEGREES, PAINT_DEGREES))
        sources = torch.lerp(crop_sources, face.mesh.to_front()[None].to(crop.device), turn)
        warp = sample(face.canvas, sources, "bicubic").clamp(0, 1)
        # Turned all the way, a real far cheek looks swollen, so the whole far half is mirrored by then.
        hidden = fill * hidden_side(sources, yaws.sign() * yaws.abs().clamp(min=MIRROR_DEGREES[1]))
        if self.method == "gan" and paint:
            return torch.lerp(fill_hidden(warp, hidden), self._generator(crop, warp, hidden, yaws), paint)
        return fill_hidden(warp, hidden)


def _ramp(yaw: float, degrees: tuple[float, float]) -> float:
    start, end = degrees
    return min(max((abs(yaw) - start) / (end - start), 0), 1)
