"""Turning what follows `--recognizer` into a recogniser."""

import runpy
from pathlib import Path

import torch

from ftgan.errors import FtganError
from ftgan.matching.deepface import DeepFaceRecognizer
from ftgan.models.downloads import DOWNLOADS
from ftgan.models.recognizers import load_dlib, load_facenet
from ftgan.models.weights import model_name
from recognition.interface import Recognizer


def load_recognizer(name: str, device: torch.device) -> Recognizer:
    """A built-in recogniser, a DeepFace model's file, or `FILE.py:NAME`, where calling NAME gives the user's own."""
    if name not in DOWNLOADS:
        path = Path(name)
        if path.suffix == ".safetensors" or (path.suffix != ".py" and path.exists()):
            return DeepFaceRecognizer(model_name(path), path, device)
        return _load_own(name)
    return load_dlib() if name == "dlib" else load_facenet(name, device)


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
