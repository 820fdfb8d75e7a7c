"""CFP's protocol: folds of pairs of numbers, and the two lists that give each number's photo."""

import logging
from pathlib import Path

from ftgan.data.layouts import CFP, by_public_name
from ftgan.data.pairs.pair import Clip, Pair
from ftgan.errors import FtganError
from ftgan.files.tables import Row, read_lines

log = logging.getLogger(__name__)

FRONT_TO_PROFILE = "Protocol/Split/FP"
_ANSWERS = {"same.txt": True, "diff.txt": False}


def read_cfp(folder: Path) -> list[Pair]:
    """The folds in Protocol/Split/FP or FF. The name's letters say which list each side's numbers are from."""
    folder = folder.resolve()
    if folder.name not in ("FP", "FF"):
        raise FtganError(f"{folder} is a folder, but not CFP's Protocol/Split/FP or FF.")
    lists = {letter: _PhotoList(folder.parent.parent / f"Pair_list_{letter}.txt") for letter in set(folder.name)}
    first, second = (lists[letter] for letter in folder.name)
    pairs = []
    for fold in sorted(path for path in folder.iterdir() if path.name.isdecimal()):
        own = _read_fold(fold, first, second)
        paths = {clip.frames[0] for pair in own for clip in (pair.first, pair.second)}
        missing = sorted(path for path in paths if not path.is_file())
        if not missing:
            pairs += own
        elif len(missing) == len(paths):
            log.warning(f"Left out: fold {fold.name}, none of whose photos is here.")
        else:
            raise FtganError(f"{missing[0]} does not exist, and fold {fold.name} needs it.")
    return pairs


class _PhotoList:
    """A number and a path on each line. It may name photos that aren't here."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._clips: dict[int, Clip] = {}
        for place, cells in read_lines(file):
            if len(cells) != 2 or not cells[0].isdecimal():
                raise FtganError(f"{place}: expected a number and a path, such as: 1 ../Data/Images/001/frontal/01.jpg")
            photo = by_public_name(Row(place, {"path": cells[1]}).path("path", file.parent))
            if photo is None or photo.dataset != CFP:
                raise FtganError(f"{place}: {cells[1]} is not named as CFP's photos are: Data/Images/NNN/VIEW/NN.jpg")
            clip = Clip(photo.name, (photo.path,), (None,), CFP)
            if self._clips.setdefault(int(cells[0]), clip) != clip:
                raise FtganError(f"{place}: number {cells[0]} is listed earlier with another photo.")

    def clip(self, place: str, number: str) -> Clip:
        if int(number) not in self._clips:
            raise FtganError(f"{place}: {self._file.name} has no photo number {number}.")
        return self._clips[int(number)]


def _read_fold(fold: Path, first: _PhotoList, second: _PhotoList) -> list[Pair]:
    pairs = []
    for name, same in _ANSWERS.items():
        if not (lines := read_lines(fold / name)):
            raise FtganError(f"{fold / name} lists no pairs.")
        for place, cells in lines:
            if len(cells) != 2 or not all(cell.isdecimal() for cell in cells):
                raise FtganError(f"{place}: expected two photos' numbers, such as: 5,97")
            a, b = first.clip(place, cells[0]), second.clip(place, cells[1])
            if (a.person == b.person) != same:
                raise FtganError(
                    f"{place}: these photos show {a.person} and {b.person}, so they don't belong in {name}."
                )
            pairs.append(Pair(int(fold.name), a, b, same))
    return pairs
