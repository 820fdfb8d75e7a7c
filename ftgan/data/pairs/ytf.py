"""YouTube Faces' splits.txt, and the files that say where the face is in each frame."""

import logging
import re
from functools import lru_cache
from pathlib import Path

from ftgan.data.layouts import spread
from ftgan.data.pairs.pair import Clip, Pair
from ftgan.errors import FtganError
from ftgan.files.sources import walk
from ftgan.files.tables import Row, find_table, read_lines

log = logging.getLogger(__name__)

COLUMNS = ("split number", "first name", "second name")
_PUBLISHED_ORDER = ("split number", "pair number", "first name", "second name", "is same")
_YES, _NO = ("1", "true"), ("0", "false")


def is_ytf(file: Path) -> bool:
    """By its header, or else by a first line such as `1, 1, Name/0, Name/1, 1`."""
    if find_table(file, COLUMNS):
        return True
    return any(len(cells) == len(_PUBLISHED_ORDER) and cells[0].isdecimal() for _, cells in read_lines(file)[:1])


def read_ytf(file: Path, data: Path, most_frames: int) -> list[Pair]:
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
    for row in _rows(file):
        # The errata add a column of corrected answers after the first.
        column = next((name for name in reversed(row.cells) if "is same" in name), "is same")
        if column.rstrip(" :") != "is same" and not pairs:
            log.info(f"The answers are those in '{column}'.")
        if (answer := row.text(column).lower().removesuffix(".0")) not in _YES + _NO:
            raise FtganError(f"{row.place}: '{column}' must be 1 or 0, not '{answer}'.")
        sides = clip(row, "first name"), clip(row, "second name")
        pairs.append(Pair(round(row.number("split number")), *sides, answer in _YES))
    return pairs


def _rows(file: Path) -> list[Row]:
    if table := find_table(file, COLUMNS):
        return list(table.rows)
    rows = []
    for place, cells in read_lines(file):
        if len(cells) != len(_PUBLISHED_ORDER):
            raise FtganError(f"{place}: expected {', '.join(_PUBLISHED_ORDER)}.")
        rows.append(Row(place, dict(zip(_PUBLISHED_ORDER, cells, strict=True))))
    return rows


def _face_centres(person: Path) -> dict[tuple[str, str], tuple[float, float]]:
    """By video and frame, from NAME.labeled_faces.txt beside a person's folder of whole frames."""
    file, centres = person.with_name(f"{person.name}.labeled_faces.txt"), {}
    for place, cells in read_lines(file) if file.is_file() else ():
        row = Row(place, dict(zip(("frame", "", "x", "y"), cells, strict=False)))
        frame = row.path("frame", person.parent)
        centres[frame.parent.name, frame.name] = row.number("x"), row.number("y")
    return centres
