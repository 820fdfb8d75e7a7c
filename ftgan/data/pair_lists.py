"""Lists of pairs in folds: LFW's pairs.txt, and YouTube Faces' splits.txt."""

import logging
import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from pathlib import Path

from ftgan.data.layouts import spread
from ftgan.errors import FtganError
from ftgan.files.sources import walk
from ftgan.files.tables import Row, has_columns, read_table, read_text

log = logging.getLogger(__name__)

_YTF_COLUMNS = ("split number", "first name", "second name")
_YES, _NO = ("1", "true"), ("0", "false")


@dataclass(frozen=True)
class Clip:
    """One side of a pair: a photo, or the frames of a video."""

    person: str
    frames: tuple[Path, ...]
    centres: tuple[tuple[float, float] | None, ...]
    """Where the face is in each frame. None is the picture's middle."""


@dataclass(frozen=True)
class Pair:
    fold: int
    first: Clip
    second: Clip
    same: bool


def find_pairs(data: Path) -> Path:
    for folder, name in product((data, data.resolve().parent), ("pairs.txt", "splits.txt")):
        if (folder / name).is_file():
            return folder / name
    raise FtganError(f"There is no pairs.txt or splits.txt in {data} or above it. Name the list with --pairs.")


def read_pairs(file: Path, data: Path, most_frames: int) -> list[Pair]:
    if not data.is_dir():
        raise FtganError(f"{data} is not a folder.")
    pairs = _read_ytf(file, data, most_frames) if has_columns(file, _YTF_COLUMNS) else _read_lfw(file, data)
    if len({pair.fold for pair in pairs}) < 2:
        raise FtganError(f"{file} needs at least two folds, since each one's threshold is chosen on the others.")
    return pairs


def _read_lfw(file: Path, data: Path) -> list[Pair]:
    """A header of folds and of matched pairs in each; then, fold by fold, `name i j` and `name i name j`."""
    numbered = enumerate(read_text(file).splitlines(), 1)
    lines = [(f"{file}, line {i}", cells) for i, line in numbered if (cells := _cells(line))]
    header = lines.pop(0)[1] if lines else []
    if not (1 <= len(header) <= 2 and all(cell.isdecimal() and int(cell) for cell in header)):
        raise FtganError(
            f"{file} must start as LFW's pairs.txt does, with the number of folds and of matched pairs in each "
            f"(such as: 10 300), or have YouTube Faces' columns: {', '.join(_YTF_COLUMNS)}, is same."
        )
    folds, size = int(header[0]) if len(header) == 2 else 1, 2 * int(header[-1])
    if len(lines) != folds * size:
        raise FtganError(f"{file} lists {len(lines)} pairs, but its first line makes them {folds} × {size}.")
    files = {_plain(e.relative.with_suffix("").as_posix()): e.path for e in walk([data]) if e.is_photo}

    def clip(place: str, name: str, number: str) -> Clip:
        if not number.isdecimal():
            raise FtganError(f"{place}: expected a photo's number, not '{number}'.")
        stem = f"{name}/{name}_{int(number):04}"
        if _plain(stem) not in files:
            raise FtganError(f"{place}: {data / stem}.jpg does not exist. DATA must hold the people's folders.")
        return Clip(name, (files[_plain(stem)],), (None,))

    pairs = []
    for index, (place, cells) in enumerate(lines):
        if len(cells) not in (3, 4):
            raise FtganError(f"{place}: expected a name and two numbers, or a name, a number, a name and a number.")
        other = cells[2] if len(cells) == 4 else cells[0]
        first, second = clip(place, *cells[:2]), clip(place, other, cells[-1])
        pairs.append(Pair(index // size, first, second, _plain(other) == _plain(cells[0])))
    return pairs


def _cells(line: str) -> list[str]:
    cells = [cell for part in re.split(r"[\t,;]", line) if (cell := part.strip().strip('"'))]
    return cells[0].split() if len(cells) == 1 else cells


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _read_ytf(file: Path, data: Path, most_frames: int) -> list[Pair]:
    centres, clips = lru_cache(8)(_face_centres), {}

    def clip(row: Row, column: str) -> Clip:
        folder = row.path(column, data)
        if folder not in clips:
            frames = [entry.path for entry in walk([folder]) if entry.is_photo] if folder.is_dir() else []
            if not frames:
                raise FtganError(f"{row.place}: there are no frames in {folder}. DATA must hold the people's folders.")
            frames.sort(key=lambda path: [int(digits) for digits in re.findall(r"\d+", path.stem)])
            chosen, known = spread(frames, most_frames), centres(folder.parent)
            places = (known.get((folder.name, path.name)) for path in chosen)
            clips[folder] = Clip(folder.parent.name, tuple(chosen), tuple(places))
        return clips[folder]

    pairs: list[Pair] = []
    for row in read_table(file, _YTF_COLUMNS):
        # The errata add a column of corrected answers after the first.
        column = next((name for name in reversed(row.cells) if "is same" in name), "is same")
        if column != "is same" and not pairs:
            log.info(f"The answers are those in '{column}'.")
        if (answer := row.text(column).lower().removesuffix(".0")) not in _YES + _NO:
            raise FtganError(f"{row.place}: '{column}' must be 1 or 0, not '{answer}'.")
        sides = clip(row, "first name"), clip(row, "second name")
        pairs.append(Pair(round(row.number("split number")), *sides, answer in _YES))
    return pairs


def _face_centres(person: Path) -> dict[tuple[str, str], tuple[float, float]]:
    """By video and frame, from NAME.labeled_faces.txt beside a person's folder of whole frames."""
    file, centres = person.with_name(f"{person.name}.labeled_faces.txt"), {}
    for number, line in enumerate(read_text(file).splitlines() if file.is_file() else (), 1):
        if cells := _cells(line):
            row = Row(f"{file}, line {number}", dict(zip(("frame", "", "x", "y"), cells, strict=False)))
            frame = row.path("frame", person.parent)
            centres[frame.parent.name, frame.name] = row.number("x"), row.number("y")
    return centres
