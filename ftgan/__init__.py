"""Turn a face seen from the side into the same person seen from the front."""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ftgan.errors import (
    DifferentPeopleError,
    FtganError,
    ImageTooLargeError,
    ModelFileError,
    NoFaceError,
    UncalibratedError,
    UnreadableImageError,
)

if TYPE_CHECKING:
    from ftgan.matching.gallery import Candidate, Gallery, Identification
    from ftgan.matching.matcher import Matcher
    from ftgan.matching.template import Template
    from ftgan.matching.verification import Verification
    from ftgan.pipeline.face import Face, PhotoResult
    from ftgan.pipeline.frontalizer import Frontalizer
    from ftgan.pipeline.stages.compose.composer import Composer
    from ftgan.pipeline.stages.locate.located import Located
    from ftgan.pipeline.stages.locate.locator import Locator
    from ftgan.pipeline.stages.paint import Painted, Painter
    from ftgan.pipeline.stages.warp import Warped, warp
    from recognition.own import OwnRecognizer as Recognizer

# Unless this is set before it is imported, ONNX Runtime reports its use to its makers.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

__all__ = [
    "Candidate",
    "Composer",
    "DifferentPeopleError",
    "Face",
    "Frontalizer",
    "FtganError",
    "Gallery",
    "Identification",
    "ImageTooLargeError",
    "Located",
    "Locator",
    "Matcher",
    "ModelFileError",
    "NoFaceError",
    "Painted",
    "Painter",
    "PhotoResult",
    "Recognizer",
    "Template",
    "UncalibratedError",
    "UnreadableImageError",
    "Verification",
    "Warped",
    "warp",
]

# These import torch, which takes seconds that `ftgan --help` shouldn't.
_LAZY = {
    "Composer": "ftgan.pipeline.stages.compose.composer",
    "Face": "ftgan.pipeline.face",
    "PhotoResult": "ftgan.pipeline.face",
    "Frontalizer": "ftgan.pipeline.frontalizer",
    "Located": "ftgan.pipeline.stages.locate.located",
    "Locator": "ftgan.pipeline.stages.locate.locator",
    "Warped": "ftgan.pipeline.stages.warp",
    "warp": "ftgan.pipeline.stages.warp",
    "Painted": "ftgan.pipeline.stages.paint",
    "Painter": "ftgan.pipeline.stages.paint",
    "Matcher": "ftgan.matching.matcher",
    "Candidate": "ftgan.matching.gallery",
    "Gallery": "ftgan.matching.gallery",
    "Identification": "ftgan.matching.gallery",
    "Template": "ftgan.matching.template",
    "Verification": "ftgan.matching.verification",
}


def __getattr__(name: str) -> Any:
    if name == "Recognizer":
        return import_module("recognition.own").OwnRecognizer
    if name not in _LAZY:
        raise AttributeError(f"module 'ftgan' has no attribute '{name}'")
    return getattr(import_module(_LAZY[name]), name)
