"""Loading a guide: a recogniser with a gradient, which refines pictures or scores them in training."""

import os

import torch

from ftgan.errors import FtganError
from ftgan.models.downloads import DOWNLOADS
from ftgan.models.recognizers import is_onnx, load_published
from ftgan.pipeline.finder import Finder
from recognition.interface import Guide

_NAMES = [name for name in DOWNLOADS if name != "dlib"]


def load_guide(name: str | os.PathLike[str], device: torch.device) -> Guide:
    name = os.fspath(name)
    guide = load_published(name, device, Finder(device)).as_guide() if name in _NAMES or is_onnx(name) else None
    if guide is None:
        raise FtganError(f"'{name}' is no recogniser with a gradient. Choose {', '.join(_NAMES)} or FILE.onnx.")
    return guide
