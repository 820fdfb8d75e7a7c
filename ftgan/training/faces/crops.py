"""Faces cut from their photos once, and kept on disk."""

import io
import logging
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from alignment.geometry import layouts
from alignment.geometry.boxes import true_box
from alignment.geometry.canvas import cut_canvas, photo_extents, window_around, within
from alignment.geometry.frames import CANVAS
from alignment.geometry.maps import pixel_grid
from ftgan.data.layouts import Photo
from ftgan.errors import FtganError, NoFaceError, UnreadableImageError
from ftgan.files.formats import pixel_count
from ftgan.files.images import load_each
from ftgan.files.writing import stamp
from ftgan.pipeline.workers import Workers
from ftgan.runtime.terminal import progress
from ftgan.training.faces.labellers import Cut, FacePoints, Labeller

log = logging.getLogger(__name__)


class Crops(NamedTuple):
    canvases: Tensor
    """uint8 (n, 4, 320, 320): RGB, then 255 where the backdrop shows."""
    placement: Tensor
    """(n, 68, 2): the keypoints that each canvas was cut around, in its pixels."""
    labels: Tensor
    """(n, k, 2): what a keypoint network learns. The same, unless a label file gave another layout."""
    extents: Tensor
    """(n, 2, 2): the corners of the photo in each canvas. Beyond them is padding."""

    @staticmethod
    def joined(parts: Sequence["Crops"]) -> "Crops":
        return Crops(*(torch.cat(values) for values in zip(*parts, strict=True)))

    def on_photo(self) -> Tensor:
        """(n, 1, 320, 320): 0 on the padding."""
        return within(self.extents, pixel_grid(CANVAS.width_px, CANVAS.height_px, self.extents.device)[None])

    def mirrored(self, which: Tensor) -> "Crops":
        """The same, with the faces marked in `which` (n,) flipped. Only for labels in iBUG's layout."""
        canvases, points = self.canvases.clone(), self.placement.clone()
        canvases[which] = canvases[which].flip(3)
        points[which] = layouts.mirror(points[which], CANVAS.width_px)
        extents = self.extents.clone()
        extents[which, :, 0] = CANVAS.width_px - 1 - extents[which, :, 0].flip(1)
        return Crops(canvases, points, points, extents)


class CropPairs(NamedTuple):
    posed: Crops
    frontal: Crops


class CropStore:
    """An SQLite file of canvases, so that memory doesn't grow with the dataset."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._db = sqlite3.connect(path, timeout=600)
        self._db.execute("PRAGMA synchronous = OFF")
        self._db.execute("CREATE TABLE IF NOT EXISTS crops (path PRIMARY KEY, stamp, keypoints, canvas, backdrop)")
        # A table of its own, which a store from version 0.3.0 lacks.
        self._db.execute("CREATE TABLE IF NOT EXISTS extents (path PRIMARY KEY, corners)")

    def __reduce__(self) -> tuple[type, tuple[Path]]:
        return CropStore, (self._path,)

    def prepare(self, photos: Sequence[Photo], labeller: Labeller) -> None:
        """Store each photo's face unless it is stored already. Names the unusable photos."""
        missing = [photo for photo in photos if not self.holds(photo, labeller)]
        rows = Workers.on(labeller.device).map(partial(_rows, labeller), missing, lambda photo: pixel_count(photo.path))
        for row in progress(rows, "Preparing faces", len(missing)):
            if isinstance(row, FtganError):
                log.warning(f"Left out: {row}")
                continue
            *cells, extent = row
            with self._db:
                self._db.execute("REPLACE INTO crops VALUES (?, ?, ?, ?, ?)", cells)
                self._db.execute("REPLACE INTO extents VALUES (?, ?)", (cells[0], extent))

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
        stored = _points(self._cell("keypoints", row))
        return FacePoints(stored[: layouts.COUNT], stored[layouts.COUNT :] if len(stored) > layouts.COUNT else stored)

    def load(self, rows: Sequence[int] | np.ndarray) -> Crops:
        canvases = [
            np.dstack([np.asarray(Image.open(io.BytesIO(self._cell(part, row)))) for part in ("canvas", "backdrop")])
            for row in rows
        ]
        placement, labels = map(torch.stack, zip(*map(self.points, rows), strict=True))
        extents = torch.stack([self._extent(row) for row in rows])
        return Crops(torch.from_numpy(np.stack(canvases)).permute(0, 3, 1, 2).contiguous(), placement, labels, extents)

    def close(self) -> None:
        self._db.close()

    def _extent(self, row: int) -> Tensor:
        query = "SELECT corners FROM extents JOIN crops USING (path) WHERE crops.rowid = ?"
        found = self._db.execute(query, (int(row),)).fetchone()
        return _points(found[0]) if found else CANVAS.corners()

    def _cell(self, column: str, row: int) -> bytes:
        return self._db.execute(f"SELECT {column} FROM crops WHERE rowid = ?", (int(row),)).fetchone()[0]


def _key(photo: Photo, labeller: Labeller) -> tuple[bytes, str]:
    return bytes(photo.path), f"{stamp(photo.path)}:{labeller.stamp}"


def _points(cell: bytes) -> Tensor:
    return torch.frombuffer(bytearray(cell), dtype=torch.float32).view(-1, 2)


def _rows(labeller: Labeller, photos: Sequence[Photo]) -> Iterator[tuple[bytes | str, ...] | FtganError]:
    """For each of a batch of photos, its key and what is stored under that, or else why nothing is."""
    keys = {photo: _key(photo, labeller) for photo in photos}
    images, errors = load_each({photo: photo.path for photo in photos})
    yield from errors.values()
    for (photo, image), found in zip(images.items(), labeller.label([*images], [*images.values()]), strict=True):
        try:
            yield found if isinstance(found, NoFaceError) else (*keys[photo], *_cut(photo, image, found, labeller))
        except (UnreadableImageError, NoFaceError) as error:
            yield error


def _cut(photo: Photo, image: Image.Image, found: FacePoints, labeller: Labeller) -> tuple[bytes, bytes, bytes, bytes]:
    """The points, the canvas, its backdrop and the photo's extent, as they are stored."""
    window = window_around(true_box(found.placement[None]))
    canvas = cut_canvas(image, window[0])
    points = found.placement if len(found.labels) == layouts.COUNT else torch.cat(found)
    points = CANVAS.from_source(points[None], window)[0]
    cut = Cut(photo, image, window[0], canvas, points[: layouts.COUNT])
    canvas_file, backdrop_file = io.BytesIO(), io.BytesIO()
    canvas.save(canvas_file, "JPEG", quality=95, subsampling=0)
    labeller.backdrop(cut).save(backdrop_file, "JPEG", quality=80)
    extent = photo_extents([image], window)[0]
    return points.numpy().tobytes(), canvas_file.getvalue(), backdrop_file.getvalue(), extent.numpy().tobytes()
