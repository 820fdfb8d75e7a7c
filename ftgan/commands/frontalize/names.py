"""What a picture in OUT may be called. The ledger takes the first name that is free."""

import os
import re
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path

from ftgan.files.sources import Entry

_SHEET = "sheet"
# Leaves room for the endings within a file system's 255 bytes.
_MOST_BYTES = 230
# How Python spells the bytes of a name that are not UTF-8.
_STRAY_BYTE = re.compile("[\udc80-\udcff]")


def picture_names(entry: Entry, face: int, suffix: str, is_file: Callable[[Path], bool]) -> Iterator[Path]:
    """`a.png`, `a.jpg.png`, `a.jpg-2.png`, …, in the photo's place. `is_file` says where no folder can be made."""
    folder = Path()
    for part in map(_legible, entry.relative.parent.parts):
        folder = next(folder / name for name in _numbered(part) if not is_file(folder / name))
    ending = f"_face{face}{suffix}" if face else suffix
    for stem in _stems(entry):
        # A folder beside the photo will want its own name in OUT.
        if not (entry.path.parent / f"{stem}{ending}").is_dir():
            yield folder / f"{stem}{ending}"


def earlier_names(name: Path) -> Iterator[Path]:
    """`ann-earlier.png`, `ann-earlier-2.png`, …, for a picture that must give up its name."""
    return (name.with_stem(stem) for stem in _numbered(f"{name.stem}-earlier"))


def sheet_names() -> Iterator[Path]:
    return (Path(f"{stem}.png") for stem in _numbered(_SHEET))


def _stems(entry: Entry) -> Iterator[str]:
    relative = entry.relative
    left_to_sheets = len(relative.parts) == 1 and relative.stem.lower().startswith(_SHEET)
    if not left_to_sheets and not entry.path.is_dir():
        yield _legible(relative.stem)
    yield from _numbered(_legible(relative.name))


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _legible(name: str) -> str:
    """Not hidden, not too long, and UTF-8, with any other byte written as in a URL."""
    text = _STRAY_BYTE.sub(lambda byte: f"%{os.fsencode(byte[0]).hex().upper()}", name)
    visible = re.sub(r"^\.", "_", text)
    return visible.encode()[:_MOST_BYTES].decode(errors="ignore")
