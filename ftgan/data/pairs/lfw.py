"""LFW's pairs.txt."""

import unicodedata
from pathlib import Path

from ftgan.data.pairs.pair import Clip, Pair
from ftgan.data.pairs.ytf import COLUMNS as YTF_COLUMNS
from ftgan.errors import FtganError
from ftgan.files.sources import walk
from ftgan.files.tables import read_lines


def read_lfw(file: Path, data: Path) -> list[Pair]:
    """A header of folds and of matched pairs in each; then, fold by fold, `name i j` and `name i name j`."""
    lines = read_lines(file)
    header = lines.pop(0)[1] if lines else []
    if not (1 <= len(header) <= 2 and all(cell.isdecimal() and int(cell) for cell in header)):
        raise FtganError(
            f"{file} must start as LFW's pairs.txt does, with the number of folds and of matched pairs in each "
            f"(such as: 10 300), or have YouTube Faces' columns: {', '.join(YTF_COLUMNS)}, is same."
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


def _plain(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
