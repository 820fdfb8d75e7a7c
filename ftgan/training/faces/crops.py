"""Faces cut from their photos once, and kept on disk."""

import io
import logging
import sqlite3
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry import layouts
from alignment.geometry.boxes import true_box
from alignment.geometry.canvas import cut_canvas
from alignment.geometry.frames import CANVAS
from ftgan.data.layouts import Photo
from ftgan.errors import NoFaceError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.files.writing import stamp
from ftgan.runtime.terminal import progress
from ftgan.training.faces.backdrop import find_backdrop
from ftgan.training.faces.labellers import FacePoints, Labeller

log = logging.getLogger(__name__)


class Crops(NamedTuple):
    canvases: Tensor
    """uint8 (n, 4, 320, 320): RGB, then 255 where the backdrop shows."""
    placement: Tensor
    """(n, 68, 2): the keypoints that each canvas was cut around, in its pixels."""
    labels: Tensor
    """(n, k, 2): what a keypoint network learns. The same, unless a label file gave another layout."""

    def mirrored(self, which: Tensor) -> "Crops":
        """The same, with the faces marked in `which` (n,) flipped. Only for labels in iBUG's layout."""
        canvases, points = self.canvases.clone(), self.placement.clone()
        canvases[which] = canvases[which].flip(3)
        points[which] = layouts.mirror(points[which], CANVAS.width_px)
        return Crops(canvases, points, points)


class CropStore:
    """An SQLite file of canvases, so that memory doesn't grow with the dataset."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = sqlite3.connect(path, timeout=600)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS crops (path PRIMARY KEY, stamp, keypoints, canvas, backdrop)")

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return CropStore, (self._path,)

    def prepare(self, photos: Sequence[Photo], labeller: Labeller) -> None:
        """Store each photo's face unless it is stored already. Names the unusable photos."""
        for photo in progress(photos, "Preparing faces", len(photos)):
            if self.holds(photo, labeller):
                continue
            try:
                key, image = _key(photo, labeller), load_image(photo.path)
                row = *key, *_cut(image, labeller(photo, image))
            except (UnreadableImageError, NoFaceError) as error:
                log.warning(f"Left out: {error}")
                continue
            with self._db:
                self._db.execute("REPLACE INTO crops VALUES (?, ?, ?, ?, ?)", row)

    def holds(self, photo: Photo, labeller: Labeller | None) -> bool:
        """Whether the photo is stored as it is now: with this labeller's points, or else with anyone's."""
        found = self._db.execute("SELECT stamp FROM crops WHERE path = ?", (bytes(photo.path),)).fetchone()
        if found is None:
            return False
        return found[0] == _key(photo, labeller)[1] if labeller else found[0].startswith(f"{stamp(photo.path)}:")

    def rows(self, photos: Iterable[Photo]) -> np.ndarray:
        """The numbers by which stored photos are loaded."""
        queries = (self._db.execute("SELECT rowid FROM crops WHERE path = ?", (bytes(p.path),)) for p in photos)
        return np.fromiter((query.fetchone()[0] for query in queries), int)

    def points(self, row: int) -> FacePoints:
        stored = torch.frombuffer(bytearray(self._cell("keypoints", row)), dtype=torch.float32).view(-1, 2)
        return FacePoints(stored[: layouts.COUNT], stored[layouts.COUNT :] if len(stored) > layouts.COUNT else stored)

    def load(self, rows: Sequence[int] | np.ndarray) -> Crops:
        canvases = [
            np.dstack([np.asarray(Image.open(io.BytesIO(self._cell(part, row)))) for part in ("canvas", "backdrop")])
            for row in rows
        ]
        placement, labels = map(torch.stack, zip(*map(self.points, rows), strict=True))
        return Crops(torch.from_numpy(np.stack(canvases)).permute(0, 3, 1, 2).contiguous(), placement, labels)

    def close(self) -> None:
        self._db.close()

    def _cell(self, column: str, row: int) -> bytes:
        return self._db.execute(f"SELECT {column} FROM crops WHERE rowid = ?", (int(row),)).fetchone()[0]


def _key(photo: Photo, labeller: Labeller) -> tuple[bytes, str]:
    return bytes(photo.path), f"{stamp(photo.path)}:{labeller.stamp}"


def _cut(image: Image.Image, found: FacePoints) -> tuple[bytes, bytes, bytes]:
    box = true_box(found.placement[None]) * torch.tensor([1, 1, 1, 0])
    canvas = cut_canvas(image, box[0])
    points = found.placement if len(found.labels) == layouts.COUNT else torch.cat(found)
    points = CANVAS.from_source(points[None], box)[0]
    canvas_file, backdrop_file = io.BytesIO(), io.BytesIO()
    canvas.save(canvas_file, "JPEG", quality=95, subsampling=0)
    find_backdrop(np.array(canvas), points[: layouts.COUNT].numpy()).save(backdrop_file, "JPEG", quality=80)
    return points.numpy().tobytes(), canvas_file.getvalue(), backdrop_file.getvalue()
