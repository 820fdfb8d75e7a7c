"""Turning what follows `--recognizer` into a recogniser."""

import runpy
from importlib.util import find_spec
from pathlib import Path

import torch

from ftgan.errors import FtganError, ModelFileError
from ftgan.matching.deepface import DeepFaceRecognizer
from ftgan.models.downloads import DOWNLOADS
from ftgan.models.weights import BAD_WEIGHTS, model_name
from recognition.facenet import FaceNet
from recognition.interface import Recognizer


def dlib_installed() -> bool:
    return find_spec("dlib") is not None


def load_recognizer(name: str, device: torch.device) -> Recognizer:
    """A built-in recogniser, a DeepFace model's file, or `FILE.py:NAME`, where calling NAME gives the user's own."""
    if name not in DOWNLOADS:
        path = Path(name)
        if path.suffix == ".safetensors" or (path.suffix != ".py" and path.exists()):
            return DeepFaceRecognizer(model_name(path), path, device)
        return _load_own(name)
    if name != "dlib":
        return load_facenet(name, device)
    if not dlib_installed():
        raise FtganError("Dlib is not installed. Run: pip install dlib-bin")
    from recognition.dlib_resnet import Dlib

    return Dlib(*_fetch(name))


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


def _load_own(name: str) -> Recognizer:
    file, _, factory = name.rpartition(":")
    if not file.endswith(".py"):
        raise FtganError(
            f"Unknown recogniser '{name}'. Choose {', '.join(DOWNLOADS)}, a DeepFace model, or FILE.py:CLASS."
        )
    if not Path(file).is_file():
        raise FtganError(f"{file} does not exist.")
    names = runpy.run_path(file)
    if factory not in names:
        raise FtganError(f"{file} defines no '{factory}'.")
    recognizer = names[factory]()
    if not isinstance(recognizer, Recognizer):
        raise FtganError(f"{name} must have name, stock_threshold, detect(picture) and embed(picture, face).")
    return recognizer
