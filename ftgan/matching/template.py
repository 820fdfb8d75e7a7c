"""What is compared of one face, and how it is stored."""

import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ftgan.errors import FtganError
from ftgan.files.embedding_cache import Arrays
from ftgan.files.writing import write_whole
from ftgan.matching.calibration import pose_of
from ftgan.pipeline.stages.locate.quality import SMALLEST_FACE_PX, Fault

FORMAT_VERSION = 1
SYNTHESIZED = "A picture is marked as synthesized by ftgan, so it is no evidence. Use the photo it was made from."
_BOX_KEYS = ("x", "y", "width", "height")


@dataclass(frozen=True)
class Origin:
    """What made an embedding. Embeddings of different origins can't be compared at one threshold."""

    recognizer: str = ""
    """Its name. Templates from version 0.4.0 have none."""
    weights: tuple[float, ...] = ()
    """A short form of its fingerprint."""
    frontalized_share: float = 0.0
    """How much of the embedding is that of ftgan's picture, and not of the photo."""
    frontalizer: str = ""
    """The digest of what made that picture, if there is one."""


@dataclass(frozen=True, eq=False)
class Template:
    embedding: np.ndarray
    box: tuple[int, int, int, int]
    """The detector's x, y, width and height."""
    yaw: float
    quality: float = 1.0
    degradation: float = 0.0
    """How near it is to a fault that makes strangers look alike: from 0, to 1 where that begins."""
    faults: tuple[Fault, ...] = ()
    """Those for which it never matches."""
    synthesized: bool = False
    """Whether the picture is marked as ftgan's guess. Strangers' guesses look alike."""
    pitch: float = 0.0
    roll: float = 0.0
    origin: Origin = Origin()
    first_s: float | None = None
    """For a person of a video, when they are first seen. The other fields describe their best frame."""
    last_s: float | None = None
    keypoints: np.ndarray | None = None
    """(68, 2), in the photo. They are not saved with it."""

    @property
    def recognizer(self) -> str:
        return self.origin.recognizer

    @property
    def pose(self) -> str:
        return pose_of(self.yaw)

    @property
    def refusal_status(self) -> str:
        """synthesized, too_small or low_quality if no match with this face can be trusted, or else empty."""
        if self.synthesized:
            return "synthesized"
        if self.faults:
            return "too_small" if Fault.SMALL in self.faults else "low_quality"
        return ""

    @property
    def refusal(self) -> str:
        """The same as a sentence."""
        return {
            "synthesized": SYNTHESIZED,
            "too_small": f"A face is under {SMALLEST_FACE_PX} pixels high, too small to tell people apart.",
            "low_quality": f"A face is too poor to tell people apart: {', '.join(self.faults)}.",
        }.get(self.refusal_status, "")

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, as in a line of `ftgan embed`."""
        return {
            **dict(zip(_BOX_KEYS, self.box, strict=True)),
            # In full, since rounding could change its pose, and so its threshold.
            "yaw": self.yaw,
            **{name: round(getattr(self, name), 4) for name in ("pitch", "roll", "quality", "degradation")},
            **({} if self.first_s is None else {"first_s": self.first_s, "last_s": self.last_s}),
            "faults": list(map(str, self.faults)),
            "synthesized": self.synthesized,
            **vars(self.origin),
            "format_version": FORMAT_VERSION,
            # By way of text, each is the shortest decimal that gives the same float32.
            "embedding": self.embedding.astype(np.float32).astype(str).astype(float).tolist(),
        }

    def to_json(self) -> str:
        return json.dumps(self.to_dict())

    @staticmethod
    def from_json(text: str | bytes) -> "Template":
        """What `to_json` gave, or a face's line from `ftgan embed`."""
        try:
            values = json.loads(text)
            if values["format_version"] > FORMAT_VERSION:
                raise FtganError("This template is from a newer version of ftgan. Upgrade ftgan to read it.")
            return _from_dict(values)
        except (ValueError, KeyError, TypeError):
            raise FtganError("This is no template: it is damaged, or is the line of a photo without a face.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        write_whole(Path(path), f"{self.to_json()}\n".encode(), private=True)

    @staticmethod
    def load(path: str | os.PathLike[str]) -> "Template":
        try:
            return Template.from_json(Path(path).read_bytes())
        except FtganError as error:
            raise FtganError(f"{os.fspath(path)}: {error}") from None


def _from_dict(values: dict[str, Any]) -> Template:
    embedding = np.array(values["embedding"], np.float32)
    if embedding.ndim != 1 or not np.isfinite(embedding).all():
        raise ValueError
    x, y, width, height = (int(values[key]) for key in _BOX_KEYS)
    yaw, pitch, roll = (float(values[key]) for key in ("yaw", "pitch", "roll"))
    quality, degradation = float(values["quality"]), float(values["degradation"])
    faults, weights = tuple(map(Fault, values["faults"])), tuple(map(float, values["weights"]))
    origin = Origin(values["recognizer"], weights, values["frontalized_share"], values["frontalizer"])
    box = x, y, width, height
    synthesized, times_s = bool(values["synthesized"]), (values.get("first_s"), values.get("last_s"))
    return Template(embedding, box, yaw, quality, degradation, faults, synthesized, pitch, roll, origin, *times_s)


def pack(template: Template) -> Arrays:
    """For the caches of galleries and datasets."""
    described = json.dumps(template.to_dict() | {"embedding": []}).encode()
    return {"embedding": template.embedding, "template": np.frombuffer(described, np.uint8)}


def unpack(arrays: Arrays) -> Template | None:
    """None for the empty arrays that stand for no face."""
    if not arrays:
        return None
    return _from_dict(json.loads(arrays["template"].tobytes()) | {"embedding": arrays["embedding"]})
