"""Which photos a gallery's folder holds, and whose name each is under."""

import logging
import unicodedata
from dataclasses import dataclass
from pathlib import Path

from ftgan.errors import FtganError
from ftgan.files.marks import is_marked
from ftgan.files.sources import Entry, identity, is_clutter, walk
from ftgan.runtime.terminal import counted

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class KnownPhoto:
    path: Path
    place: Path
    """Relative to the gallery, and past any link to another of its folders."""

    @property
    def name(self) -> str:
        """macOS spells an accented letter as two characters, and other systems as one."""
        return unicodedata.normalize("NFC", self.place.parts[0] if self.place.parent.name else self.place.stem)

    @property
    def in_subfolder(self) -> bool:
        """Whether it lies deeper than the person's own folder."""
        return bool(self.place.parent.parent.name)


def known_photos(folder: Path) -> list[KnownPhoto]:
    """In order of name, without ftgan's own pictures."""
    if not folder.is_dir():
        raise FtganError(f"The gallery {folder} is not a folder.")
    root = folder.resolve()
    _refuse_rival_links(folder, root)
    entries = [entry for entry in walk([folder]) if entry.is_photo]
    photos = [KnownPhoto(entry.path, _place(entry, root)) for entry in entries if not is_marked(entry.path)]
    if own := len(entries) - len(photos):
        log.warning(f"Left out of the gallery: {counted(own, 'picture')} that ftgan made.")
    return sorted(photos, key=lambda photo: (photo.name, photo.place))


def _place(entry: Entry, root: Path) -> Path:
    """The walk enters a folder once, and may have come by a link such as `_latest`."""
    real = identity(entry.path)
    return real.relative_to(root) if _is_visible_in(root, real) else entry.relative


def _is_visible_in(root: Path, real: Path) -> bool:
    return real.is_relative_to(root) and not any(map(is_clutter, real.relative_to(root).parts))


def _refuse_rival_links(folder: Path, root: Path) -> None:
    """Of two links to a folder elsewhere, nothing says which is the person's name."""
    links: dict[Path, Path] = {}
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not is_clutter(path.name) and not _is_visible_in(root, path.resolve()):
            first = links.setdefault(path.resolve(), path)
            if first != path:
                raise FtganError(f"{first} and {path} are one folder under two names. Remove one from the gallery.")
