"""Turn a face seen from the side into the same person seen from the front."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ftgan.errors import FtganError, ImageTooLargeError, ModelFileError, NoFaceError, UnreadableImageError

if TYPE_CHECKING:
    from ftgan.pipeline import Face, Frontalizer

__all__ = [
    "Face",
    "Frontalizer",
    "FtganError",
    "ImageTooLargeError",
    "ModelFileError",
    "NoFaceError",
    "UnreadableImageError",
]

# These import torch, which takes seconds that `ftgan --help` shouldn't.
_LAZY = {"Face": "pipeline", "Frontalizer": "pipeline"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'ftgan' has no attribute '{name}'")
    return getattr(import_module(f"ftgan.{_LAZY[name]}"), name)
