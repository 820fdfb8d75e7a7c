"""`Frontalizer`: a photo in, frontal faces out."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import torch
from numpy.typing import ArrayLike
from PIL import Image

from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import PORTRAIT
from ftgan.errors import FtganError, NoFaceError
from ftgan.files.images import ImageSource, load_image, load_images
from ftgan.files.marks import marked, save_marked
from ftgan.pipeline.locate import Located, Locator
from ftgan.pipeline.methods import Method
from ftgan.pipeline.paint import Painted, Painter
from ftgan.pipeline.warp import align, warp

# Counts the changes to the code that changed pictures. `scripts/pin_pictures.py` stores no new picture without one.
RENDERING = 1


@dataclass(frozen=True, eq=False)
class Face:
    image: Image.Image
    """160×160 RGB. It carries the mark that says whether it is synthesized."""
    box: tuple[int, int, int, int]
    """The detector's x, y, width and height, in the upright photo. It may reach past the photo's edge."""
    keypoints: np.ndarray
    """(68, 2) in iBUG order, in the upright photo's pixels."""
    yaw: float
    """Degrees, positive when the face looks to the image's left."""
    synthesized: bool
    """False if `image` is a photograph's own pixels, only aligned."""
    confidence: float | None = None
    """The detector's, from 0 to 1. None if the caller brought the box."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it in the suffix's format, with metadata that says whether it is synthesized."""
        save_marked(self.image, Path(path), self.synthesized)


class Frontalizer:
    """Loads the models once, and may be shared between threads. Call it on a path, bytes, a PIL image or an array."""

    def __init__(
        self,
        method: str = "gan",
        model: str | os.PathLike[str] | None = None,
        faces: str = "largest",
        device: str | torch.device | None = None,
        keypoints: str | os.PathLike[str] | None = None,
    ) -> None:
        if method not in list(Method):
            raise FtganError(f"The method must be one of {', '.join(Method)}, not '{method}'.")
        if faces not in ("largest", "all"):
            raise FtganError(f"faces must be largest or all, not '{faces}'.")
        if model and method != Method.gan:
            raise FtganError(f"A model is only used by the gan method, not by {method}.")
        self.method, self.faces = method, faces
        self.locator = Locator(device, keypoints)
        self.painter = Painter(model, self.locator.device) if method == Method.gan else None
        self.frame = self.painter.frame if self.painter else PORTRAIT
        stages: list[Locator | Painter] = [self.locator, self.painter] if self.painter else [self.locator]
        self.digest = "-".join([method, *(stage.digest for stage in stages)]) + "+" * RENDERING
        """Changes when the pictures would."""
        self.people = frozenset().union(*(stage.people for stage in stages))
        """Everyone that any stage was trained on."""

    def __call__(self, photo: ImageSource, boxes: ArrayLike | None = None) -> list[Face]:
        """The largest face, or all from the largest down. Empty if there is none.

        Given `boxes`, each x, y, width and height, nothing is detected and there is a face for each.
        """
        return self.batch([photo])[0] if boxes is None else list(map(self.render, self.locator(photo, boxes)))

    def batch(self, photos: Iterable[ImageSource]) -> list[list[Face]]:
        """The same for each of several photos, which is faster than one by one. Only a few are held at a time."""
        faces: list[list[Face]] = []
        unread = load_images(photos)
        while images := list(islice(unread, self.locator.batch_size)):
            faces += self._faces_of(images)
        return faces

    def render(self, face: Located) -> Face:
        return self._render([face])[0]

    def generator_inputs(self, photo: ImageSource) -> dict[str, np.ndarray]:
        """What an exported generator takes, by name, with a row for each face."""
        faces = list(self.locator.faces(load_image(photo), self.faces == "all"))
        if not faces:
            raise NoFaceError("No face found in the picture.")
        views = (self.painter or Painter(device=self.locator.device)).inputs(warp(faces, self.frame))
        return {name: value.cpu().contiguous().numpy() for name, value in views._asdict().items()}

    def _faces_of(self, images: Sequence[Image.Image]) -> list[list[Face]]:
        faces: list[list[Face]] = [[] for _ in images]
        for numbers, found in self.locator.batches(images, self.locator.detect(images, self.faces == "all")):
            for number, face in zip(numbers, self._render(found), strict=True):
                faces[number].append(face)
        return faces

    def _render(self, faces: Sequence[Located]) -> list[Face]:
        painted, made = self._pictures(faces), []
        for face, picture, turned in zip(faces, painted.pictures.cpu(), painted.synthesized.tolist(), strict=True):
            x, y, width, height = map(round, face.rectangle.tolist())
            geometry = (x, y, width, height), face.keypoints.numpy(), face.yaw
            synthesized = turned or face.synthesized
            made.append(Face(marked(to_picture(picture), synthesized), *geometry, synthesized, face.confidence))
        return made

    def _pictures(self, faces: Sequence[Located]) -> Painted:
        with self.locator.stopwatch("warp"):
            if self.method == Method.align:
                return Painted(align(faces, self.frame), torch.zeros(len(faces), dtype=torch.bool))
            warped = warp(faces, self.frame)
            if self.painter is None:
                return Painted(warped.pictures(), warped.turned)
        with self.locator.stopwatch("generate"):
            return self.painter(warped)
