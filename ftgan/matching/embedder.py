"""Embedding a face both as it is and frontalized."""

import copy
import hashlib
import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import nn
from torchvision.ops import box_convert, box_iou

from alignment.geometry.canvas import to_picture
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.embedding_cache import Arrays, EmbeddingCache
from ftgan.matching.recognizers import load_recognizer
from ftgan.matching.template import Template, pack, unpack
from ftgan.models.graphs import Part, run_as_graphs
from ftgan.models.rehearsal import rehearsal_photos
from ftgan.pipeline.describing import describe_largest
from ftgan.pipeline.frontalizer import Frontalizer
from ftgan.pipeline.locate import Located
from ftgan.pipeline.quality import Fault
from ftgan.pipeline.warp import levelled
from ftgan.pipeline.workers import Workers
from ftgan.runtime.devices import choose_device, float32_only
from recognition.facenet import FaceNet
from recognition.fingerprint import fingerprint
from recognition.interface import Recognizer, Rectangle, Stock, Trained

# Recognisers' own detectors take too much time and memory on more, so they get the face's surroundings only.
WHOLE_PHOTO_PIXELS = 2_100_000
# Between where the detectors put the face of a PORTRAIT.
_PORTRAIT_FACE = (30.0, 34.0, 100.0, 106.0)
# Its own detection must overlap ftgan's by this much to be of the same face.
_SAME_FACE_OVERLAP = 0.3
# Recognisers are used to less roll than this, so beyond it they get the face levelled.
_MOST_ROLL_DEGREES = 30


class _Pictured(NamedTuple):
    picture: Image.Image
    face: Rectangle


def recognizer_digest(recognizer: Recognizer) -> str:
    """Names the recogniser in caches, which may be strict: a miss only costs time."""
    digest = hashlib.sha256(fingerprint(recognizer).round(3).tobytes()).hexdigest()[:16]
    return f"{version('ftgan')} {recognizer.name} {digest}" + " float32" * float32_only()


class Embedder:
    def __init__(self, recognizer: Recognizer, frontalizer: Frontalizer) -> None:
        self.recognizer, self.frontalizer = recognizer, frontalizer
        self.digest = recognizer_digest(recognizer)
        on_cpu = frontalizer.locator.device.type == "cpu"
        self._embedding = self._in_int8(recognizer) if isinstance(recognizer, FaceNet) and on_cpu else recognizer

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

    @property
    def workers(self) -> Workers:
        """A user's recogniser may not bear being called from several threads."""
        workers = Workers.on(self.frontalizer.locator.device)
        return workers if isinstance(self.recognizer, Stock | Trained) else replace(workers, count=1)

    def templates(self, faces: Sequence[Located], frontalized_shares: Sequence[float]) -> list[Template]:
        shared = list(zip(faces, frontalized_shares, strict=True))
        originals = iter(self.originals([face for face, share in shared if share < 1]))
        fronts = iter(self.frontalized([face for face, share in shared if share]))
        templates = []
        for face, share in shared:
            parts = [(1 - share) * next(originals)] if share < 1 else []
            parts += [share * next(fronts)] if share else []
            quality, embedding = face.quality, np.sum(parts, axis=0)
            faults = quality.photo_faults + (Fault.MISPLACED,) * bool(share and Fault.MISPLACED in quality.faults)
            figures = face.yaw, quality.score, quality.wear
            templates.append(Template(embedding, face.pixel_box, *figures, faults, face.synthesized))
        return templates

    def describe_files(
        self,
        paths: Iterable[Path],
        templates_of: Callable[[Sequence[Located]], Sequence[Template]],
        cache: EmbeddingCache,
        recipe: str,
    ) -> Iterator[Template | UnreadableImageError | None]:
        """The largest face of each file, if it has one. The cache keeps it under `recipe`."""

        def packed(faces: Sequence[Located]) -> list[Arrays]:
            return list(map(pack, templates_of(faces)))

        for result in describe_largest(self.frontalizer.locator, paths, packed, cache, recipe, self.workers):
            yield result if isinstance(result, UnreadableImageError) else unpack(result)

    def originals(self, faces: Sequence[Located]) -> list[np.ndarray]:
        return self._embed(list(map(self._in_photo, faces)))

    def frontalized(self, faces: Sequence[Located]) -> list[np.ndarray]:
        return self._embed([self._redetected(made.image, _PORTRAIT_FACE) for made in self.frontalizer.render(faces)])

    def _in_photo(self, face: Located) -> _Pictured:
        """The stock recognisers do best on the canvas, whose padding keeps a tightly cropped face in proportion.

        A user's may need its own detector's box, and the photo's own pixels.
        """
        photo, stock = face.photo, isinstance(self.recognizer, Stock)
        tilted = abs(math.degrees(face.pose.box[0, 3])) > _MOST_ROLL_DEGREES
        if stock or tilted or photo.width * photo.height > WHOLE_PHOTO_PIXELS or face.window[0, 3]:
            canvases, rectangles = levelled([face]) if tilted else (face.canvas, face.canvas_rectangle[None])
            on_canvas = _Pictured(to_picture(canvases[0]), tuple(rectangles[0].tolist()))
            return on_canvas if stock else self._redetected(*on_canvas)
        return self._redetected(photo, tuple(face.rectangle.tolist()))

    def _redetected(self, picture: Image.Image, face: Rectangle) -> _Pictured:
        """With the recogniser's own box for that face, if it finds it."""
        if found := self.recognizer.detect(picture):
            boxes = box_convert(torch.tensor([face, *found], dtype=torch.float32), "xywh", "xyxy")
            overlap, best = box_iou(boxes[:1], boxes[1:])[0].max(0)
            face = found[int(best)] if overlap > _SAME_FACE_OVERLAP else face
        return _Pictured(picture, face)

    def _embed(self, faces: Sequence[_Pictured]) -> list[np.ndarray]:
        if faces and isinstance(self._embedding, Stock):
            return self._embedding.embed_each(*zip(*faces, strict=True))
        return [np.asarray(self._embedding.embed(*face), np.float32) for face in faces]

    def _in_int8(self, stock: FaceNet) -> FaceNet:
        """A copy, since the benchmarks also use the stock one as their judge."""
        quick = copy.copy(stock)
        quick.network = nn.Sequential(stock.network)

        def rehearse() -> None:
            faces = filter(None, self.frontalizer.locator.largest_of_each(rehearsal_photos()))
            quick.embed_each(*zip(*map(self._in_photo, faces), strict=True))

        run_as_graphs([Part(quick.network, "forward", self.digest, tolerance=0.15)], rehearse)
        return quick
