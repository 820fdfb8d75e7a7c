"""`Frontalizer`: a photo in, frontal faces out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import PORTRAIT, sample
from alignment.geometry.canvas import to_picture
from alignment.geometry.layouts import COUNT
from alignment.head.far_side import complete
from alignment.head.mesh import MIRROR_DEGREES, hidden_side, ramp
from ftgan.errors import FtganError, NoFaceError
from ftgan.files.images import ImageSource, load_image
from ftgan.files.marks import save_marked
from ftgan.models.generator import Generator, Views
from ftgan.models.weights import load_model
from ftgan.pipeline.locate import Located, Locator
from ftgan.runtime.devices import choose_device, half_precision

METHODS = ("gan", "warp", "align")
# Below this yaw a face is only aligned: repainting it could only lose detail.
NEAR_FRONTAL_DEGREES = 15
# From there the face is turned, then its hidden side is filled, then a guided generator takes over. Each comes in
# over a range of yaws, so that nothing jumps.
TURN_DEGREES = (NEAR_FRONTAL_DEGREES, 22)
FILL_DEGREES = (18, 21)
PAINT_DEGREES = (30, 40)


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
        keypoints: str | os.PathLike[str] | None = None,
    ) -> None:
        if method not in METHODS:
            raise FtganError(f"The method must be gan, warp or align, not '{method}'.")
        if faces not in ("largest", "all"):
            raise FtganError(f"faces must be largest or all, not '{faces}'.")
        if model and method != "gan":
            raise FtganError(f"A model is only used by the gan method, not by {method}.")
        self.method, self.faces = method, faces
        self.locator = Locator(choose_device(device), os.fspath(keypoints) if keypoints else None)
        self.digest = f"{method}-{self.locator.digest}"
        """Changes when the pictures would."""
        self.people = self.locator.people
        """Everyone that any stage was trained on."""
        if method == "gan":
            loaded = load_model(Generator, Path(model) if model else None)
            self.generator = loaded.network.to(self.locator.device)
            self.digest += f"-{loaded.digest}"
            self.people |= loaded.people

    def __call__(self, photo: ImageSource) -> list[Face]:
        """The largest face, or all from the largest down. Empty if there is none."""
        return self.batch([photo])[0]

    def batch(self, photos: Sequence[ImageSource]) -> list[list[Face]]:
        """The same for each of several photos, which is faster than one by one."""
        if isinstance(photos, str | os.PathLike | Image.Image) or (isinstance(photos, np.ndarray) and photos.ndim < 4):
            raise FtganError("batch takes a list of photos. For one, call the frontalizer itself.")
        faces: list[list[Face]] = [[] for _ in photos]
        for numbers, found in self.locator.batches(list(map(load_image, photos)), self.faces == "all"):
            for number, face in zip(numbers, self._render(found), strict=True):
                faces[number].append(face)
        return faces

    def render(self, face: Located) -> Face:
        return self._render([face])[0]

    def generator_inputs(self, photo: ImageSource) -> dict[str, np.ndarray]:
        """What an exported generator takes, by name, with a row for each face."""
        faces = list(self.locator.faces(load_image(photo), self.faces == "all"))
        if not faces:
            raise NoFaceError("No face found in the picture.")
        views, _ = _views(faces, warped=True)
        return {name: value.cpu().contiguous().numpy() for name, value in views._asdict().items()}

    @torch.no_grad()
    def _render(self, faces: Sequence[Located]) -> list[Face]:
        # A generator that isn't guided reads the crop alone, and paints the whole picture.
        guided = self.method != "gan" or self.generator.architecture.guided
        with self.locator.stopwatch("warp"):
            views, pictures = _views(faces, warped=guided and self.method != "align")
            turned = views.yaw.abs() >= NEAR_FRONTAL_DEGREES
            paint = _ramp(views.yaw, PAINT_DEGREES) if guided else turned.float().view(-1, 1, 1, 1)
            painted = paint.flatten().nonzero()[:, 0]
        with self.locator.stopwatch("generate"):
            if self.method == "gan" and len(painted):
                with half_precision(self.locator.device):
                    made = self.generator(*(view[painted] for view in views))
                pictures[painted] = torch.lerp(pictures[painted], made, paint[painted])
            pictures = pictures.cpu()
        made_faces = []
        for face, picture, synthesized in zip(faces, pictures, turned.tolist(), strict=True):
            x, y, width, height = map(round, face.rectangle.tolist())
            geometry = (x, y, width, height), face.keypoints.numpy(), face.pose.yaw
            made_faces.append(Face(to_picture(picture), *geometry, synthesized and self.method != "align"))
        return made_faces


def _views(faces: Sequence[Located], warped: bool) -> tuple[Views, Tensor]:
    """A generator's inputs, and the pictures without one. Unless `warped`, and near the front, a warp is the crop."""
    canvases = torch.cat([face.canvas for face in faces])
    yaws = canvases.new_tensor([face.pose.yaw for face in faces])
    sources = PORTRAIT.grid(torch.cat([face.pose.box for face in faces]).to(canvases.device))
    crops = sample(canvases, sources, "bicubic").clamp(0, 1)
    if not warped:
        return Views(crops, crops, torch.zeros_like(crops[:, :1]), yaws), crops.clone()
    fronts = torch.stack([face.mesh.to_front() for face in faces]).to(canvases.device)
    sources = torch.lerp(sources, fronts, _ramp(yaws, TURN_DEGREES))
    # Turned all the way, a real far cheek looks swollen, so the whole far half counts as hidden by then.
    hidden = _ramp(yaws, FILL_DEGREES) * hidden_side(sources, yaws.sign() * yaws.abs().clamp(min=MIRROR_DEGREES[1]))
    warps = sample(canvases, sources, "bicubic").clamp(0, 1)
    shapes = torch.stack([face.mesh.frontal[:COUNT] for face in faces]).to(canvases.device)
    return Views(crops, warps, hidden, yaws), complete(warps, sources, hidden, shapes, yaws)


def _ramp(yaws: Tensor, degrees: tuple[float, float]) -> Tensor:
    return ramp(yaws.abs(), *degrees).view(-1, 1, 1, 1)
