"""Reading a few upright frames a second from a video, through PyAV."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ftgan.errors import UnreadableImageError
from ftgan.files.images import MAX_PIXELS

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp"}
)
# Containers only: FFmpeg would also follow a playlist, to other files or over the network.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf", "protocol_whitelist": "file"}
_THUMBNAIL_PX = 160
# A video that ends this much before its header says is cut off.
_MISSING_S = 1.0


def is_video(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def can_read_video() -> bool:
    return find_spec("av") is not None


@dataclass(frozen=True)
class Still:
    time_s: float
    image: Image.Image
    changes: np.ndarray
    """(k, h, w), on a small copy: how far each frame since the last still was from the one before, in levels."""


class Clip:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""
        """Once it has been read: a warning, if it is cut off."""

    def stills(self, per_second: float) -> Iterator[Still]:
        due_s, changes, last = 0.0, [], None
        for time_s, frame, aspect in self._frames():
            quarter_turns = round(frame.rotation / 90) % 4
            small = frame.reformat(_THUMBNAIL_PX, _THUMBNAIL_PX, "gray", interpolation="AREA").to_ndarray()
            small = np.rot90(small, quarter_turns).astype(np.int16)
            changes.append(np.abs(small - (small if last is None else last)))
            last = small
            if time_s >= due_s:
                image = frame.to_image(width=round(frame.width * aspect), height=frame.height)
                yield Still(time_s, image.rotate(90 * quarter_turns, expand=True), np.stack(changes))
                due_s, changes = (math.floor(time_s * per_second + 1e-6) + 1) / per_second - 1e-6, []

    def _frames(self) -> Iterator[tuple[float, Any, float]]:
        """Each frame, after its time from the first, and before its pixels' width."""
        import av

        time_s, start_s, cause = None, None, ""
        try:
            with av.open(self.path.absolute(), options=_OPTIONS) as container:
                if not container.streams.video:
                    raise UnreadableImageError(self.path, "it holds no video")
                stream = container.streams.video[0]
                if stream.width * stream.height > MAX_PIXELS:
                    raise UnreadableImageError(self.path, "its frames are too large")
                for number, frame in enumerate(container.decode(stream)):
                    stamp_s = number / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                    start_s = stamp_s if start_s is None else start_s
                    time_s = stamp_s - start_s
                    yield time_s, frame, float(stream.sample_aspect_ratio or 1)
                length_s = _length_s(container, stream)
                cause = (
                    "it ends early" if time_s is not None and length_s - time_s > _MISSING_S + _step_s(stream) else ""
                )
        except (av.FFmpegError, OSError) as error:
            cause = error.strerror or "it is damaged"
        if time_s is None:
            raise UnreadableImageError(self.path, f"the video is cut off or damaged ({cause or 'it has no frame'})")
        self.damage = cause and f"the video is cut off or damaged after {time_s:.1f} s"


def _length_s(container: Any, stream: Any) -> float:
    if stream.duration:
        return float(stream.duration * stream.time_base)
    # Sound may go on after the picture.
    return (container.duration or 0) / 1e6 if len(container.streams) == 1 else 0.0


def _step_s(stream: Any) -> float:
    return 1 / float(stream.average_rate or 1)
