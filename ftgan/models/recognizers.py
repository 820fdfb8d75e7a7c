"""Loading the stock recognisers from their makers' weights."""

from importlib.util import find_spec
from pathlib import Path

import torch

from ftgan.errors import FtganError, ModelFileError
from ftgan.models.downloads import DOWNLOADS
from ftgan.models.weights import BAD_WEIGHTS
from recognition.facenet import FaceNet
from recognition.interface import Recognizer


def dlib_installed() -> bool:
    return find_spec("dlib") is not None


def load_dlib() -> Recognizer:
    if not dlib_installed():
        raise FtganError("Dlib is not installed. Run: pip install dlib-bin")
    from recognition.dlib_resnet import Dlib

    return Dlib(*_fetch("dlib"))


def load_facenet(name: str, device: torch.device) -> FaceNet:
    (file,) = _fetch(name)
    try:
        return FaceNet(name, file, device)
    except BAD_WEIGHTS:
        raise _damaged(name, file) from None


def _fetch(name: str) -> list[Path]:
    for download in DOWNLOADS[name]:
        if not download.intact(download.fetch()):
            raise _damaged(name, download.path)
    return [download.path for download in DOWNLOADS[name]]


def _damaged(name: str, file: Path) -> ModelFileError:
    return ModelFileError(
        f"{file} is damaged, or holds other weights. Delete it and run: ftgan models --download {name}"
    )
