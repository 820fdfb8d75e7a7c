"""Walking the files and folders that a user names, one entry at a time."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from ftgan.errors import FtganError
from ftgan.files.formats import is_photo
from ftgan.files.video import VIDEO_EXTRA, can_read_video, is_video

# What Windows, macOS and NAS boxes leave among photos, besides hidden files.
_CLUTTER = {"__macosx", "@eadir", "$recycle.bin", "system volume information"}


@dataclass(frozen=True)
class Entry:
    path: Path
    """As the user would write it."""
    relative: Path
    """Its place in a mirror of the sources."""
    is_photo: bool
    """False for what is passed over. A folder that can't be listed counts as a photo, which then fails to load."""


def walk(sources: Sequence[Path]) -> Iterator[Entry]:
    """Every file under the sources, once, in order of name. With several sources, each folder keeps its own name."""
    for source in sources:
        if not source.exists():
            raise FtganError(f"{source} does not exist.")
    visited: set[Path] = set()
    named = {identity(source) for source in sources if not source.is_dir()}
    files_done: set[Path] = set()
    names: set[str] = set()
    for source in sources:
        if source.is_dir():
            name = stem = source.resolve().name if len(sources) > 1 else ""
            number = 1
            while name in names:
                number += 1
                name = f"{stem}-{number}"
            names.add(name)
            entries = _descend(source, Path(name), visited)
            yield from (entry for entry in entries if not named or identity(entry.path) not in named)
        elif identity(source) not in files_done:
            files_done.add(identity(source))
            # A shell's * brings notes along, but a file that is named alone is surely meant as a photo.
            yield Entry(source, Path(source.name), len(sources) == 1 or is_photo(source))


def with_videos(entries: Iterable[Entry]) -> Iterator[Entry]:
    """The entries, with each video counting as a photo if videos can be read."""
    return (replace(entry, is_photo=can_read_video()) if is_video(entry.path) else entry for entry in entries)


class MediaCounts(NamedTuple):
    photos: int
    videos: int
    passed_over: int
    unread_videos: int
    """Those among the passed over that only lack PyAV."""


def count_media(entries: Iterable[Entry], sources: Sequence[Path]) -> MediaCounts:
    """Having nothing to work on is an error."""
    kinds = Counter((entry.is_photo, is_video(entry.path)) for entry in entries)
    unread_videos = kinds[False, True]
    counts = MediaCounts(kinds[True, False], kinds[True, True], kinds[False, False] + unread_videos, unread_videos)
    if not counts.photos + counts.videos:
        problem = f"No photos found in {', '.join(map(str, sources))} ({counts.passed_over} other files)."
        raise FtganError(f"{problem} {VIDEO_EXTRA}" if unread_videos else problem)
    return counts


def identity(path: Path) -> Path:
    """One spelling for a file, whatever the working folder. Two links to one photo stay two files."""
    return path.parent.resolve() / path.name


def is_clutter(name: str) -> bool:
    """Whether the walk passes over a file or folder of this name."""
    return name.startswith(".") or name.lower() in _CLUTTER


def _descend(folder: Path, relative: Path, visited: set[Path]) -> Iterator[Entry]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        names = sorted(path.name for path in folder.iterdir())
    except OSError:
        yield Entry(folder, relative, True)
        return
    for name in names:
        path = folder / name
        if name.startswith(".ftgan"):
            continue
        if is_clutter(name):
            yield Entry(path, relative / name, False)
        elif path.is_dir():
            yield from _descend(path, relative / name, visited)
        else:
            yield Entry(path, relative / name, is_photo(path))
