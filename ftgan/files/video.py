"""Reading a few frames a second from a video, through PyAV, as a player would show them."""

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
from ftgan.files.video_frames import grey_thumbnail, shown_picture

SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv", ".3gp"}
)
VIDEO_EXTRA = "To read videos, run: pip install av"
# Containers only: FFmpeg would also follow a playlist, to other files or over the network.
_OPTIONS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts,asf", "protocol_whitelist": "file"}
# A file whose streams all end this much before its header says is cut off.
_MISSING_S = 1.0
# Where a frame's stamp is earlier than the last one's by more than this, another recording was joined on.
_RESTART_S = 0.5
_USUAL_RATE = 25
_MICROSECONDS = 1e6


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
    is_first: bool


class Clip:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""
        """Once it has been read: a warning, if it is cut off or damaged."""

    def stills(self, per_second: float) -> Iterator[Still]:
        """Whatever is wrong with the file ends in `damage`, or in an UnreadableImageError if it gives no frame."""
        import av

        self.damage, last_s = "", None
        try:
            with av.open(self.path.absolute(), options=_OPTIONS) as container:
                for still in self._stills(container, per_second):
                    last_s = still.time_s
                    yield still
        except UnreadableImageError:
            raise
        except Exception as error:  # PyAV raises many kinds of error on damaged data.
            cause = getattr(error, "strerror", None) or " ".join(str(error).split()) or "it is damaged"
            if last_s is None:
                raise UnreadableImageError(self.path, f"the video is cut off or damaged ({cause})") from None
            self.damage = f"the video is cut off or damaged after {last_s:.1f} s"
        if last_s is None:
            raise UnreadableImageError(self.path, "the video is cut off or damaged (it has no frame)")

    def _stills(self, container: Any, per_second: float) -> Iterator[Still]:
        stream = self._main_stream(container)
        # Frames are then decoded on other cores, while this one looks for faces.
        stream.cctx.thread_type = "AUTO"
        due_s, changes, last = 0.0, [], None
        for time_s, frame in _timed(self._decoded(container, stream), stream):
            small = grey_thumbnail(frame).astype(np.int16)
            changes.append(np.abs(small - (small if last is None else last)))
            last = small
            if time_s >= due_s:
                picture = shown_picture(frame, float(stream.sample_aspect_ratio or 1))
                yield Still(time_s, picture, np.stack(changes), is_first=due_s == 0)
                due_s, changes = (math.floor(time_s * per_second + 1e-6) + 1) / per_second - 1e-6, []

    def _main_stream(self, container: Any) -> Any:
        """Cover art is a video stream too, of one frame, and not every container marks it."""
        from av.stream import Disposition

        streams = [one for one in container.streams.video if not one.disposition & Disposition.attached_pic]
        if not streams:
            raise UnreadableImageError(self.path, "it holds no video")
        if not (known := [one for one in streams if one.codec_context is not None]):
            raise UnreadableImageError(self.path, "its video is in an unknown codec")
        stream = min(known, key=lambda one: one.frames == 1 or one.name in ("mjpeg", "png"))
        if stream.cctx.width * stream.cctx.height > MAX_PIXELS:
            raise UnreadableImageError(self.path, "its frames are too large")
        return stream

    def _decoded(self, container: Any, stream: Any) -> Iterator[Any]:
        """The frames of every packet that isn't damaged. The other streams are read only to see where they end."""
        from av import FFmpegError

        end_s = 0.0
        for packet in container.demux():
            if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                end_s = max(end_s, float((stamp + (packet.duration or 0)) * packet.time_base))
            if packet.stream.index == stream.index:
                try:
                    yield from packet.decode()
                except FFmpegError:
                    self.damage = "some of the video's frames are damaged, and were skipped"
        if (container.duration or 0) / _MICROSECONDS - end_s > _MISSING_S + _step_s(stream):
            self.damage = f"the video is cut off or damaged after {end_s:.1f} s"


def _timed(frames: Iterator[Any], stream: Any) -> Iterator[tuple[float, Any]]:
    """Each frame, after its time from the first. Time goes on across recordings that were joined."""
    time_s, offset_s = -_step_s(stream), None
    for frame in frames:
        next_s = time_s + _step_s(stream)
        if frame.time is not None and (offset_s is None or frame.time + offset_s < time_s - _RESTART_S):
            offset_s = next_s - frame.time
        time_s = next_s if frame.time is None else frame.time + offset_s
        yield time_s, frame


def _step_s(stream: Any) -> float:
    return 1 / float(stream.guessed_rate or _USUAL_RATE)
