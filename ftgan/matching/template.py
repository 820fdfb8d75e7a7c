"""What is compared of one face, and how it is stored."""

from dataclasses import dataclass

import numpy as np

from ftgan.files.embedding_cache import Arrays
from ftgan.matching.calibration import pose_of
from ftgan.pipeline.quality import SMALLEST_FACE_PX, Fault

SYNTHESIZED = "A picture is marked as synthesized by ftgan, so it is no evidence. Use the photo it was made from."


@dataclass(frozen=True, eq=False)
class Template:
    embedding: np.ndarray
    box: tuple[int, int, int, int]
    """The detector's x, y, width and height."""
    yaw: float
    quality: float = 1.0
    wear: float = 0.0
    """How near it is to a fault that makes strangers look alike: from 0, to 1 where that begins."""
    faults: tuple[Fault, ...] = ()
    """Those for which it never matches."""
    synthesized: bool = False
    """Whether the picture is marked as ftgan's guess. Strangers' guesses look alike."""

    @property
    def pose(self) -> str:
        return pose_of(self.yaw)

    @property
    def refusal(self) -> str:
        """Why no match with this face can be trusted, or else empty."""
        if self.synthesized:
            return SYNTHESIZED
        if Fault.SMALL in self.faults:
            return f"A face is under {SMALLEST_FACE_PX} pixels high, too small to tell people apart."
        return f"A face is too poor to tell people apart: {', '.join(self.faults)}." if self.faults else ""


def pack(template: Template) -> Arrays:
    """For galleries and datasets, which pass over synthesized pictures."""
    return {
        "embedding": template.embedding,
        "box": np.array(template.box),
        "figures": np.array([template.yaw, template.quality, template.wear]),
        "faults": np.array([fault in template.faults for fault in Fault]),
    }


def unpack(arrays: Arrays) -> Template | None:
    """None for the empty arrays that stand for no face."""
    if not arrays:
        return None
    faults = tuple(fault for fault, has in zip(Fault, arrays["faults"], strict=True) if has)
    yaw, quality, wear = arrays["figures"].tolist()
    return Template(arrays["embedding"], tuple(arrays["box"].tolist()), yaw, quality, wear, faults)
