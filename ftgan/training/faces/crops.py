"""Faces cut from their photos once, and kept on disk."""

import io
import logging
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry import layouts as keypoints
from alignment.geometry.boxes import CANVAS, true_box
from alignment.geometry.canvas import cut_canvas
from ftgan.data.layouts import Photo
from ftgan.errors import NoFaceError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.files.writing import stamp
from ftgan.runtime.terminal import progress
from ftgan.training.faces.backdrop import find_backdrop
from ftgan.training.faces.labellers import Labeller

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Crops:
    canvases: Tensor
    """uint8 (n, 4, 320, 320): RGB, then 255 where a plain backdrop shows."""
    keypoints: Tensor
    """(n, 68, 2) in the canvases' pixels, and after them any labels of another layout."""

    def mirrored(self, which: Tensor) -> "Crops":
        """The same, with the faces marked in `which` (n,) flipped."""
        canvases, points = self.canvases.clone(), self.keypoints.clone()
        canvases[which] = canvases[which].flip(3)
        points[which] = keypoints.mirror(points[which], CANVAS.width_px)
        return Crops(canvases, points)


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

    def holds(self, photo: Photo, labeller: Labeller) -> bool:
        query = self._db.execute("SELECT 1 FROM crops WHERE path = ? AND stamp = ?", _key(photo, labeller))
        return query.fetchone() is not None

    def rows(self, photos: Iterable[Photo]) -> np.ndarray:
        """The numbers by which stored photos are loaded."""
        queries = (self._db.execute("SELECT rowid FROM crops WHERE path = ?", (bytes(p.path),)) for p in photos)
        return np.fromiter((query.fetchone()[0] for query in queries), int)

    def keypoints(self, row: int) -> Tensor:
        return torch.frombuffer(bytearray(self._cell("keypoints", row)), dtype=torch.float32).view(-1, 2)

    def load(self, rows: Sequence[int] | np.ndarray) -> Crops:
        canvases = [
            np.dstack([np.asarray(Image.open(io.BytesIO(self._cell(part, row)))) for part in ("canvas", "backdrop")])
            for row in rows
        ]
        return Crops(
            torch.from_numpy(np.stack(canvases)).permute(0, 3, 1, 2).contiguous(),
            torch.stack([self.keypoints(row) for row in rows]),
        )

    def close(self) -> None:
        self._db.close()

    def _cell(self, column: str, row: int) -> bytes:
        return self._db.execute(f"SELECT {column} FROM crops WHERE rowid = ?", (int(row),)).fetchone()[0]


def _key(photo: Photo, labeller: Labeller) -> tuple[bytes, str]:
    return bytes(photo.path), f"{stamp(photo.path)}:{labeller.stamp}"


def _cut(image: Image.Image, points: Tensor) -> tuple[bytes, bytes, bytes]:
    box = true_box(points[None]) * torch.tensor([1, 1, 1, 0])
    canvas = cut_canvas(image, box[0])
    points = CANVAS.from_source(points[None], box)[0]
    canvas_file, backdrop_file = io.BytesIO(), io.BytesIO()
    canvas.save(canvas_file, "JPEG", quality=95, subsampling=0)
    find_backdrop(np.array(canvas), points.numpy()).save(backdrop_file, "JPEG", quality=80)
    return points.numpy().tobytes(), canvas_file.getvalue(), backdrop_file.getvalue()
