"""Finding a dataset's list of pairs, reading it whatever its format, and keeping one split's."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path

from ftgan.data.layouts import CFP, dataset_root
from ftgan.data.pairs.cfp import FRONT_TO_PROFILE, read_cfp
from ftgan.data.pairs.lfw import read_lfw
from ftgan.data.pairs.pair import Pair
from ftgan.data.pairs.ytf import is_ytf, read_ytf
from ftgan.data.protocols import probed_people
from ftgan.errors import FtganError


def find_pairs(data: Path) -> Path:
    folders = data, data.resolve().parent, dataset_root(data)
    for folder, name in product(folders, ("pairs.txt", "splits.txt", FRONT_TO_PROFILE)):
        if (folder / name).exists():
            return folder / name
    raise FtganError(
        f"There is no pairs.txt, splits.txt or {FRONT_TO_PROFILE} in {data} or above it. Name the list with --pairs."
    )


def read_pairs(listing: Path, data: Path, most_frames: int) -> list[Pair]:
    """`listing` is LFW's or YouTube Faces' file, or CFP's folder of folds."""
    if not data.is_dir():
        raise FtganError(f"{data} is not a folder.")
    if listing.is_dir():
        pairs = read_cfp(listing)
    else:
        pairs = read_ytf(listing, data, most_frames) if is_ytf(listing) else read_lfw(listing, data)
    _check_folds(pairs, str(listing))
    return pairs


def pairs_of_split(pairs: Sequence[Pair], data: Path, people: Path | None, split: str) -> list[Pair]:
    """Those between two people of the split. Only CFP's people.csv is looked for: LFW has another of that name."""
    if not people and pairs[0].first.dataset != CFP:
        return list(pairs)
    _, photos = probed_people(data, people, split, [clip.photo for pair in pairs for clip in (pair.first, pair.second)])
    names = {photo.name for photo in photos}
    kept = [pair for pair in pairs if {pair.first.person, pair.second.person} <= names]
    _check_folds(kept, f"The {split} split")
    return kept


def _check_folds(pairs: Sequence[Pair], what: str) -> None:
    if len({pair.fold for pair in pairs}) < 2:
        raise FtganError(f"{what} needs at least two folds, since each one's threshold is chosen on the others.")
