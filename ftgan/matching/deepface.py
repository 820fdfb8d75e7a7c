"""A trained DeepFace as a recogniser, with the pipeline's own detection and alignment in front of it."""

import json
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import CANVAS, PORTRAIT, Frame, pixel_grid, sample, true_box
from alignment.head.face3d import Face3D
from alignment.head.mesh import build_mesh, fill_hidden, hidden_side
from ftgan.errors import ModelFileError
from ftgan.models.weights import load_model
from ftgan.pipeline.locate import Locator
from recognition.deepface import SIZE_PX, DeepFace
from recognition.interface import Rectangle, Trained

# The middle of a PORTRAIT, from brow to chin.
FACE = Frame(SIZE_PX, SIZE_PX, 0.6 * PORTRAIT.span)


def alignment_maps(keypoints: Tensor, face3d: Face3D, alignment: str) -> tuple[Tensor, Tensor]:
    """For keypoints (n, 68, 2): where each PORTRAIT pixel lies, and how much of it to take from the other half."""
    if alignment == "2d":
        sources = PORTRAIT.grid(true_box(keypoints))
        return sources, torch.zeros_like(sources[:, None, ..., 0])
    fits = [(points, face3d.fit(points)) for points in keypoints]
    sources = torch.stack([build_mesh(*fit, face3d.front(*fit)).to_front() for fit in fits])
    return sources, hidden_side(sources, torch.tensor([pose.yaw for _, pose in fits]))


def aligned_faces(canvases: Tensor, sources: Tensor, hidden: Tensor, boxes: Tensor | None = None) -> Tensor:
    """(n, c, 152, 152). `boxes` (n, 4), in the PORTRAIT, replace its centre box."""
    boxes = PORTRAIT.centre_box().expand(len(canvases), 4) if boxes is None else boxes
    device = canvases.device
    return FACE.crop(fill_hidden(sample(canvases, sources.to(device)), hidden.to(device)), boxes.to(device))


class DeepFaceRecognizer(Trained):
    def __init__(self, name: str, file: Path, device: torch.device) -> None:
        model = load_model(DeepFace, file)
        if "thresholds" not in model.notes:
            raise ModelFileError(f"{file} is from an unfinished run, so it can't compare faces yet.")
        self.name, self._network, self._locator = name, model.network.to(device), Locator(device)
        self.people = model.people
        self.thresholds = json.loads(model.notes["thresholds"])
        self.stock_threshold = self.thresholds["stock"]

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        return [tuple(rectangle) for rectangle in self._locator.detector.all(picture).tolist()]

    def embed(self, picture: Image.Image, face: Rectangle) -> np.ndarray:
        (found,) = self._locator.locate([picture], torch.tensor([face], dtype=torch.float32))
        points = CANVAS.from_source(found.keypoints[None], found.window)
        maps = alignment_maps(points, self._locator.face3d, self._network.architecture.alignment)
        return self._describe(aligned_faces(found.canvas, *maps))

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._network.distances(a, b)

    def fingerprint(self) -> np.ndarray:
        x, y = pixel_grid(SIZE_PX, SIZE_PX, self._locator.device).unbind(-1)
        pattern = torch.stack([(x / period + y / 23).sin() * (y / period).cos() for period in (7, 11, 17)])
        return self._describe(pattern[None] / 2 + 0.5)

    def _describe(self, faces: Tensor) -> np.ndarray:
        return self._network.descriptors(self._network(faces))[0].cpu().numpy()
