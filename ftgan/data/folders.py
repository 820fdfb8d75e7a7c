"""Training data without labels: a folder for each person, or two unpaired folders. Their yaws are unknown."""

import logging
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path

from ftgan.data.layouts import LISTED, Photo, public_photos, read_photos
from ftgan.errors import FtganError
from ftgan.files.marks import is_marked
from ftgan.files.sources import Entry, identity, walk
from ftgan.runtime.terminal import counted

log = logging.getLogger(__name__)

_Listing = Callable[[Path], list[Entry]]
"""Gives a folder's photos, and walks each folder once."""

UNPAIRED = "unpaired"
"""The dataset of unpaired photos. Their `name` is their folder's."""
# Ours, and CycleGAN's.
_DOMAINS = ({"posed", "frontal"}, {"traina", "trainb"})
# Names of splits and views. One alone may be a person, such as Val.
_PARTS = re.compile(
    r"(train(ing)?|test(ing)?|val(id|idation)?|front(al)?|side|profile|posed|left|right|gallery|probe)[abs]?",
    re.IGNORECASE,
)
_LAYOUTS = (
    "Give the folder that holds a folder for each person; two unpaired folders, named posed and frontal; "
    "or a CSV of image, person and yaw."
)


def read_training_photos(data: Sequence[Path]) -> list[Photo]:
    """The photos of any layout that training takes."""
    listing = cache(_photos)
    if folders := _unpaired_folders(data, listing):
        names = [folder.resolve().name for folder in folders]
        names = names if len(set(names)) == 2 else [f"{name}-{i}" for i, name in enumerate(names, 1)]
        return [
            Photo(identity(entry.path), UNPAIRED, name, math.nan)
            for folder, name in zip(folders, names, strict=True)
            for entry in listing(folder)
        ]
    return [photo for photos in _read_sources(data, listing).values() for photo in photos]


def read_sources(data: Sequence[Path]) -> dict[Path, list[Photo]]:
    """The photos of each dataset, list or folder of people's folders."""
    return _read_sources(data, _photos)


def _read_sources(data: Sequence[Path], listing: _Listing) -> dict[Path, list[Photo]]:
    sources = {path: _read_folder(path, listing(path)) if path.is_dir() else read_photos(path) for path in data}
    homes: dict[str, Path] = {}
    for source, photos in sources.items():
        for name in {photo.name for photo in photos if photo.dataset == LISTED and math.isnan(photo.yaw)}:
            if (other := homes.setdefault(name, source.resolve())) != source.resolve():
                raise FtganError(f"Is '{name}' in {source} the same person as in {other}? Merge or rename the folders.")
    return sources


def _photos(folder: Path) -> list[Entry]:
    """Without what ftgan itself wrote there: frontalized pictures, and a run's sample grids."""
    entries = [
        entry
        for entry in walk([folder])
        if entry.is_photo and not is_marked(entry.path) and not _is_sample_grid(entry.path)
    ]
    if not entries:
        raise FtganError(f"{folder} holds no photos.")
    return entries


def _is_sample_grid(path: Path) -> bool:
    return path.parent.name == "samples" and (path.parent.parent / "settings.json").exists()


def _read_folder(folder: Path, entries: Sequence[Entry]) -> list[Photo]:
    public = public_photos(folder, entries)
    if 2 * len(public) < len(entries):
        return _read_people(folder, entries)
    if others := len(entries) - len(public):
        log.warning(f"Passed over in {folder}: {counted(others, 'picture')} outside the {public[0].dataset} layout.")
    return public


def _unpaired_folders(data: Sequence[Path], listing: _Listing) -> list[Path]:
    if not all(path.is_dir() for path in data):
        return []
    candidates = sorted(path for path in data[0].iterdir() if path.is_dir()) if len(data) == 1 else data
    for names in _DOMAINS:
        folders = [path for path in candidates if path.resolve().name.lower() in names]
        if len(folders) == 2 and len(data) <= 2:
            return folders
    if len(data) == 2 and not any(public_photos(folder, listing(folder)) for folder in data):
        flat = [all(len(entry.relative.parts) == 1 for entry in listing(folder)) for folder in data]
        return list(data) if all(flat) else []
    return []


def _read_people(folder: Path, entries: Sequence[Entry]) -> list[Photo]:
    if loose := [entry for entry in entries if len(entry.relative.parts) == 1]:
        raise FtganError(f"{loose[0].path} is in no person's folder. {_LAYOUTS}")
    names = sorted({entry.relative.parts[0] for entry in entries})
    parts = [name for name in names if _PARTS.fullmatch(name)]
    wrapper = len(names) == 1 and all(len(entry.relative.parts) > 2 for entry in entries)
    if len(parts) > 1 or wrapper:
        raise FtganError(f"The folders in {folder} ({', '.join(parts or names)}) don't look like people. {_LAYOUTS}")
    log.info(
        f"People in {folder}: {', '.join(names[:4])}" + (f" and {len(names) - 4} more." if len(names) > 4 else ".")
    )
    return [
        Photo(identity(entry.path), LISTED, unicodedata.normalize("NFC", entry.relative.parts[0]), math.nan)
        for entry in entries
    ]
