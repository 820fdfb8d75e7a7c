"""Embedding a face both as it is and frontalized."""

import hashlib
import os
from importlib.metadata import version

import numpy as np
import torch
from PIL import Image
from torchvision.ops import box_convert, box_iou

from alignment.geometry.canvas import to_picture
from ftgan.errors import FtganError
from ftgan.matching.recognizers import load_recognizer
from ftgan.matching.template import Template
from ftgan.models.downloads import DOWNLOADS
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.locate import Located
from ftgan.pipeline.quality import Fault
from ftgan.runtime.devices import choose_device
from recognition.facenet import FaceNet
from recognition.fingerprint import fingerprint
from recognition.interface import Recognizer, Rectangle

# Recognisers' own detectors take too much time and memory on more, so they get the face's surroundings only.
WHOLE_PHOTO_PIXELS = 2_100_000
# Between where the detectors put the face of a PORTRAIT.
_PORTRAIT_FACE = (30.0, 34.0, 100.0, 106.0)
# Its own detection must overlap ftgan's by this much to be of the same face.
_SAME_FACE_OVERLAP = 0.3


def recognizer_digest(recognizer: Recognizer) -> str:
    """Names the recogniser in caches, which may be strict: a miss only costs time."""
    digest = hashlib.sha256(fingerprint(recognizer).round(3).tobytes()).hexdigest()[:16]
    return f"{version('ftgan')} {recognizer.name} {digest}"


class Embedder:
    def __init__(self, recognizer: Recognizer, frontalizer: Frontalizer) -> None:
        self.recognizer, self.frontalizer = recognizer, frontalizer
        self.digest = recognizer_digest(recognizer)

    @staticmethod
    def load(
        recognizer: str | os.PathLike[str] | Recognizer,
        model: str | os.PathLike[str] | None,
        device: str | torch.device | None,
        refine: bool,
    ) -> "Embedder":
        device = choose_device(device)
        if isinstance(recognizer, str | os.PathLike):
            recognizer = load_recognizer(os.fspath(recognizer), device)
        if refine and isinstance(recognizer, FaceNet):
            raise FtganError(
                "Refining is for other recognisers, such as dlib. FaceNet guides it, and does better on the photo."
            )
        return Embedder(recognizer, Frontalizer(model=model, device=device, refine=refine))

    def template(self, face: Located, frontalized_share: float) -> Template:
        parts = [(1 - frontalized_share) * self.original(face)] if frontalized_share < 1 else []
        parts += [frontalized_share * self.frontalized(face)] if frontalized_share else []
        quality = face.quality
        faults = quality.photo_faults
        if frontalized_share and Fault.MISPLACED in quality.faults:
            faults += (Fault.MISPLACED,)
        embedding = np.sum(parts, axis=0)
        return Template(embedding, face.pixel_box, face.yaw, quality.score, quality.wear, faults, face.synthesized)

    def original(self, face: Located) -> np.ndarray:
        """The stock recognisers do best on the canvas, whose padding keeps a tightly cropped face in proportion.

        A user's may need its own detector's box, and the photo's own pixels.
        """
        photo, stock = face.photo, self.recognizer.name in DOWNLOADS
        if stock or photo.width * photo.height > WHOLE_PHOTO_PIXELS or face.window[0, 3]:
            return self._embed(to_picture(face.canvas[0]), tuple(face.canvas_rectangle.tolist()), detect=not stock)
        return self._embed(photo, tuple(face.rectangle.tolist()), detect=True)

    def frontalized(self, face: Located) -> np.ndarray:
        return self._embed(self.frontalizer.render([face])[0].image, _PORTRAIT_FACE, detect=True)

    def _embed(self, picture: Image.Image, face: Rectangle, detect: bool) -> np.ndarray:
        found = self.recognizer.detect(picture) if detect else []
        if found:
            boxes = box_convert(torch.tensor([face, *found], dtype=torch.float32), "xywh", "xyxy")
            overlap, best = box_iou(boxes[:1], boxes[1:])[0].max(0)
            face = found[int(best)] if overlap > _SAME_FACE_OVERLAP else face
        return np.asarray(self.recognizer.embed(picture, face), np.float32)
