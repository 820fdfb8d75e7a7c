"""Turning what follows `--recognizer` into a recogniser."""

import os
import runpy
from pathlib import Path

import torch

from ftgan.errors import FtganError
from ftgan.matching.deepface import DeepFaceRecognizer
from ftgan.matching.own_source import source_digest
from ftgan.models.recognizers.published import is_onnx, load_published
from ftgan.models.storage.downloads import DOWNLOADS
from ftgan.models.storage.weights import model_name
from ftgan.pipeline.stages.locate.finder import Finder
from recognition.interface import Recognizer
from recognition.own import Adapter, OwnRecognizer

RecognizerChoice = str | os.PathLike[str] | Recognizer | OwnRecognizer


def load_recognizer(choice: RecognizerChoice, device: torch.device) -> Recognizer:
    """A built-in one's name, an ONNX file, a DeepFace model, `FILE.py:NAME`, or the user's own object."""
    if isinstance(choice, Recognizer):
        return choice
    if not isinstance(choice, str | os.PathLike):
        return _adapted(choice, type(choice).__name__, None, device)
    name = os.fspath(choice)
    if name in DOWNLOADS or is_onnx(name):
        return load_published(name, device, Finder(device))
    path = Path(name)
    if path.suffix == ".safetensors" or (path.suffix != ".py" and path.exists()):
        return DeepFaceRecognizer(model_name(path), path, device)
    return _adapted(_run_users_file(name), name, Path(name.rpartition(":")[0]), device)


def _run_users_file(name: str) -> object:
    """What calling NAME gives, for `FILE.py:NAME`."""
    file, _, factory = name.rpartition(":")
    if not file.endswith(".py"):
        raise FtganError(
            f"Unknown recogniser '{name}'. Choose {', '.join(DOWNLOADS)}, FILE.onnx, a DeepFace model, "
            "or FILE.py:CLASS."
        )
    if not Path(file).is_file():
        raise FtganError(f"{file} does not exist.")
    names = runpy.run_path(file)
    if factory not in names:
        raise FtganError(f"{file} defines no '{factory}'.")
    return names[factory]()


def _adapted(own: object, name: str, file: Path | None, device: torch.device) -> Recognizer:
    if not isinstance(own, OwnRecognizer):
        raise FtganError(f"{name} must have name, stock_threshold, detect(picture) and embed(picture, face).")
    return Adapter(own, Finder(device), source_digest(own, file))
