"""Keypoint labels, of any number of points: CSV tables, 300-W's and BioID's .pts files, and IMM's .asf files."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from alignment.geometry import layouts
from ftgan.data.folders import read_training_photos
from ftgan.data.layouts import LISTED, Photo, by_public_name, one_spelling_each, typed_name
from ftgan.data.splits import beside
from ftgan.errors import FtganError, UnreadableImageError
from ftgan.files.images import load_image
from ftgan.files.sources import identity, walk
from ftgan.files.tables import Row, Table, find_table, open_table, read_text
from ftgan.runtime.terminal import counted

log = logging.getLogger(__name__)

KEYPOINTS_FILE = "landmarks68.csv"
TEMPLATES_FILE = "london_templates189.csv"
_FIRST_COLUMNS = ("image", "x0", "y0")
_IMM_NAME = re.compile(r"(\d\d)-\d[mf]")


@dataclass(frozen=True)
class Labels:
    name: str
    """Where they are from, for messages and results."""
    files: list[Path]
    points: dict[Path, Tensor]
    """For each photo, (k, 2) in its pixels."""

    def __post_init__(self) -> None:
        counts = {len(points): path for path, points in self.points.items()}
        if not counts:
            raise FtganError(f"{self.name} labels no photo.")
        if len(counts) > 1:
            found = ", ".join(f"{count} for {path.name}" for count, path in counts.items())
            raise FtganError(f"The labels must all have the same number of points, but there are {found}.")

    @property
    def count(self) -> int:
        return len(next(iter(self.points.values())))


def read_labelled(data: Sequence[Path]) -> tuple[list[Photo], Labels]:
    """Each source is a table of points, a dataset with landmarks68.csv beside it, or a folder of .pts or .asf files."""
    photos: list[Photo] = []
    found: dict[str, Labels] = {}
    listed = []
    for source in data:
        if source.is_file() and (table := find_table(source, _FIRST_COLUMNS)):
            own, found[str(source)] = _read_rows(table)
            photos += one_spelling_each(own, source)
        elif source.is_file() and not find_table(source, ["image", "person", "yaw"]):
            raise FtganError(f"{source} needs a header row with the columns image, x0, y0, x1, y1, …, counting from 0.")
        elif files := beside([source], KEYPOINTS_FILE):
            found[str(files[0])] = found.get(str(files[0])) or read_point_table(files[0])
            listed.append(source)
        else:
            found[str(source)] = labels = _read_point_files(source)
            photos += map(_photo, labels.points)
    if unknown := sum(photo.name == _own_name(photo.path) for photo in photos):
        log.warning(f"Nothing says who is in {counted(unknown, 'photo')}, so each counts as a person of its own.")
    photos += read_training_photos(listed) if listed else []
    name = ", ".join(dict.fromkeys(labels.name for labels in found.values()))
    points = {path: one for labels in found.values() for path, one in labels.points.items()}
    return photos, Labels(name, sorted(file for labels in found.values() for file in labels.files), points)


def read_point_table(file: Path) -> Labels:
    """The columns are image, x0, y0, x1, y1 and so on. Paths are relative to the file's folder."""
    return _read_rows(open_table(file, _FIRST_COLUMNS))[1]


def _read_rows(table: Table) -> tuple[list[Photo], Labels]:
    file = table.path
    numbers = [int(name[1:]) for name in table.columns if re.fullmatch(r"[xy]\d{1,4}", name)]
    columns = [f"{axis}{i}" for i in range(max(numbers) + 1) for axis in "xy"]
    table.require(["image", *columns])
    photos: list[Photo] = []
    points: dict[Path, Tensor] = {}
    for row in table.rows:
        path, own = row.path("image", file.parent), torch.tensor([row.number(name) for name in columns]).view(-1, 2)
        if not torch.equal(points.setdefault(path, own), own):
            raise FtganError(f"{row.place}: {row.text('image')} is listed earlier with other points.")
        photos.append(_photo(path, row))
    return photos, Labels(file.name, [file], points)


def _photo(path: Path, row: Row | None = None) -> Photo:
    if row and "person" in row.cells:
        return Photo(path, row.cells.get("dataset", "").lower() or LISTED, typed_name(row.text("person")), math.nan)
    if match := _IMM_NAME.fullmatch(path.stem):
        return Photo(path, "imm", match[1], math.nan)
    return by_public_name(path) or Photo(path, LISTED, _own_name(path), math.nan)


def _own_name(path: Path) -> str:
    return f"{path.parent.name}/{path.stem}"


def _read_point_files(folder: Path) -> Labels:
    """A label belongs to the photo of its name in its own folder, or else to the only one of that name."""
    entries, by_name = list(walk([folder])), defaultdict(list)
    files = [e.path for e in entries if e.path.suffix.lower() in (".pts", ".asf") and e.path.name[0] != "."]
    if not files:
        raise FtganError(
            f"{folder} has no keypoint labels. Put {KEYPOINTS_FILE} in it or in the folder above, put .pts or .asf "
            "files beside its photos, or give a CSV file with the columns image, x0, y0, x1, y1, …"
        )
    for entry in entries:
        if entry.is_photo:
            by_name[entry.path.stem.casefold()].append(entry.path)
    points = {}
    for file in files:
        alike = by_name[file.stem.casefold()]
        photos = [path for path in alike if path.parent == file.parent] or alike
        if len(photos) > 1:
            raise FtganError(f"Does {file} label {photos[0]} or {photos[1]}? Keep one of them beside it.")
        try:
            for photo in photos:
                points[identity(photo)] = _read_pts(file) if file.suffix.lower() == ".pts" else _read_asf(file, photo)
        except UnreadableImageError as error:
            log.warning(f"Left out: {error}")
    if alone := sum(not by_name[file.stem.casefold()] for file in files):
        log.warning(f"Left out: {counted(alone, 'label file')} with no photo of the same name.")
    return Labels(f"{files[0].suffix.lower()} files", files, points)


def _lines(file: Path) -> list[tuple[str, list[str]]]:
    """The place and the words of each line that is neither empty nor a comment."""
    lines = enumerate(read_text(file).splitlines(), 1)
    return [(f"{file}, line {i}", line.split()) for i, line in lines if line.strip() and line.strip()[0] != "#"]


def _points(file: Path, stated: str, rows: Sequence[Row]) -> Tensor:
    if not rows or not stated.isdecimal() or int(stated) != len(rows):
        raise FtganError(f"{file} holds {counted(len(rows), 'point')}, but gives their number as '{stated}'.")
    return torch.tensor([[row.number("x"), row.number("y")] for row in rows])


def _read_pts(file: Path) -> Tensor:
    stated, rows = "", []
    for place, words in _lines(file):
        if words[0].lower().startswith("n_points"):
            stated = "".join(words).partition(":")[2]
        elif words[0][0] not in "{}" and ":" not in "".join(words):
            if len(words) != 2:
                raise FtganError(f"{place}: expected x and y with a space between them.")
            rows.append(Row(place, dict(zip("xy", words, strict=True))))
    points = _points(file, stated, rows)
    # 300-W counts pixels from 1.
    return points if len(points) == layouts.BIOID.count else points - 1


def _read_asf(file: Path, photo: Path) -> Tensor:
    lines = _lines(file)
    rows = [Row(place, dict(zip("xy", words[2:4], strict=True))) for place, words in lines[1:] if len(words) >= 7]
    shares = _points(file, lines[0][1][0] if lines else "", rows)
    return shares * torch.tensor(load_image(photo).size) - 0.5
