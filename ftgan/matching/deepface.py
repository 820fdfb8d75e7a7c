"""A trained DeepFace as a recogniser, with the pipeline's own detection and alignment in front of it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import true_box
from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import sample
from alignment.head.far_side import fill_hidden, hidden_side
from alignment.head.mesh import Head
from ftgan.errors import ModelFileError
from ftgan.matching.calibration import parse_calibration
from ftgan.models.storage.weights import load_model
from ftgan.pipeline.stages.locate.finder import Finder
from recognition.deepface import SIZE_PX, DeepFace
from recognition.fingerprint import pattern
from recognition.interface import FaceView, Recognizer, Rectangle

# The middle of a PORTRAIT, from brow to chin.
FACE = Frame(SIZE_PX, SIZE_PX, 0.6 * PORTRAIT.span)


class AlignmentMaps(NamedTuple):
    sampling_grids: Tensor
    """Where each PORTRAIT pixel lies in the canvas."""
    hidden: Tensor
    """How much of it to take from the other half."""


def alignment_maps(heads: Head, alignment: str) -> AlignmentMaps:
    if alignment == "2d":
        grids = PORTRAIT.grid(true_box(heads.keypoints))
        return AlignmentMaps(grids, torch.zeros_like(grids[:, None, ..., 0]))
    grids = heads.mesh().to_front(PORTRAIT)
    return AlignmentMaps(grids, hidden_side(PORTRAIT, grids, heads.pose.yaws))


def aligned_faces(canvases: Tensor, maps: AlignmentMaps, boxes: Tensor | None = None) -> Tensor:
    """(n, c, 152, 152). `boxes` (n, 4), in the PORTRAIT, replace its centre box."""
    boxes = PORTRAIT.centre_box().expand(len(canvases), 4) if boxes is None else boxes
    grids, hidden, boxes = (values.to(canvases.device) for values in (*maps, boxes))
    return FACE.crop(fill_hidden(sample(canvases, grids), hidden), boxes)


class DeepFaceRecognizer(Recognizer):
    takes_any_box = False

    def __init__(self, name: str, file: Path, device: torch.device) -> None:
        model = load_model(DeepFace, file)
        if "thresholds" not in model.notes:
            raise ModelFileError(f"{file} is from an unfinished run, so it can't compare faces yet.")
        self.name, self._network, self._finder = name, model.network.to(device), Finder(device)
        self._device, stored = device, json.loads(model.notes["thresholds"])
        self.stock_threshold, self.calibration = stored["stock"], parse_calibration(stored, file)
        self.trained_on, self.threshold_people = model.people, frozenset(self.calibration.people)

    def detect(self, picture: Image.Image) -> list[Rectangle]:
        return self._finder.detect(picture)

    def embed_faces(self, faces: Sequence[FaceView]) -> list[np.ndarray]:
        return list(map(self._embed, faces))

    def distances(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return self._network.distances(a, b)

    def fingerprint(self) -> np.ndarray:
        """It gets the pattern unaligned, so that no other model plays a part."""
        face = torch.tensor(pattern(SIZE_PX) / 2 + 0.5, dtype=torch.float32)
        return self._describe(face.permute(2, 0, 1)[None].to(self._device))

    def _embed(self, face: FaceView) -> np.ndarray:
        found = self._finder.locate(face)
        maps = alignment_maps(Head.stack([found.head]), self._network.architecture.alignment)
        return self._describe(aligned_faces(found.canvas, maps))

    def _describe(self, faces: Tensor) -> np.ndarray:
        return self._network.descriptors(self._network(faces))[0].cpu().numpy()
