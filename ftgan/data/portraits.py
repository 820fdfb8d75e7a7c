"""A folder of single portraits, each of another person: plain photos, or photos that an index.csv lists."""

import math
from dataclasses import dataclass, field
from pathlib import Path

from torch import Tensor

from alignment.geometry.layouts import COUNT
from ftgan.data.landmarks import KEYPOINTS_FILE, read_point_table
from ftgan.data.layouts import Photo, by_public_name
from ftgan.data.splits import SPLITS
from ftgan.errors import FtganError
from ftgan.files.marks import is_marked
from ftgan.files.sources import identity, walk
from ftgan.files.tables import read_table

PORTRAITS = "portraits"
"""Their dataset. A portrait's `sitting` is its source."""
INDEX_FILE, MASKS_FOLDER = "index.csv", "masks"


@dataclass(frozen=True)
class Portraits:
    photos: list[Photo] = field(default_factory=list)
    splits: dict[Path, str] = field(default_factory=dict)
    """Empty if the folder sets none."""
    masks: dict[Path, Path] = field(default_factory=dict)
    keypoints: dict[Path, Tensor] = field(default_factory=dict)
    """Like the masks, for those photos that have them."""
    generated: set[Path] = field(default_factory=set)
    """Those for which the index names an image generator under `made_by`."""


def read_portraits(folder: Path) -> Portraits:
    if not folder.is_dir():
        raise FtganError(f"{folder} is not a folder.")
    portraits = _read_index(folder / INDEX_FILE) if (folder / INDEX_FILE).is_file() else _read_folder(folder)
    if not portraits.photos:
        raise FtganError(f"{folder} holds no portraits.")
    if (folder / KEYPOINTS_FILE).is_file():
        labels = read_point_table(folder / KEYPOINTS_FILE)
        if labels.count != COUNT:
            raise FtganError(f"{folder / KEYPOINTS_FILE} must give iBUG's 68 points, not {labels.count}.")
        portraits.keypoints.update(labels.points)
    return portraits


def _portrait(path: Path, source: str) -> Photo:
    """One that a public dataset names stays that dataset's person, whom no benchmark may then call unseen."""
    public = by_public_name(path)
    return Photo(
        path, public.dataset if public else PORTRAITS, public.name if public else path.stem, math.nan, 0, source
    )


def _read_index(file: Path) -> Portraits:
    portraits, listed = Portraits(), set()
    for row in read_table(file, ["image"]):
        image = row.path("image", file.parent)
        if image in listed:
            raise FtganError(f"{row.place}: {row.text('image')} is listed earlier.")
        listed.add(image)
        if row.cells.get("mask"):
            portraits.masks[image] = row.path("mask", file.parent)
        for path in (image, portraits.masks.get(image, image)):
            if not path.is_file():
                raise FtganError(f"{row.place}: {path} does not exist. Paths are relative to the index's folder.")
        if row.cells.get("made_by"):
            portraits.generated.add(image)
        if "split" in row.cells:
            portraits.splits[image] = split = row.text("split").lower()
            if split not in SPLITS:
                raise FtganError(f"{row.place}: the split must be train, val or test, not '{split}'.")
        portraits.photos.append(_portrait(image, row.cells.get("source", "").casefold()))
    return portraits


def _read_folder(folder: Path) -> Portraits:
    """A picture in masks/ is the mask of the one photo of its name."""
    entries = [entry for entry in walk([folder]) if entry.is_photo and not is_marked(entry.path)]
    masks = {entry.path.stem: entry.path for entry in entries if entry.relative.parts[0].lower() == MASKS_FOLDER}
    portraits, owners = Portraits(), dict[str, Path]()
    for entry in entries:
        if entry.relative.parts[0].lower() == MASKS_FOLDER:
            continue
        path = identity(entry.path)
        if mask := masks.get(path.stem):
            if owners.setdefault(path.stem, path) != path:
                raise FtganError(f"Is {mask} the mask of {owners[path.stem]} or of {path}? List them in {INDEX_FILE}.")
            portraits.masks[path] = mask
        portraits.photos.append(_portrait(path, ""))
    return portraits
