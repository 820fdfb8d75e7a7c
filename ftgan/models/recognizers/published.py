"""Loading the stock recognisers from their makers' weights, and any other from its ONNX file."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor

from ftgan.errors import FtganError, ModelFileError
from ftgan.files.digests import digest
from ftgan.models.graphs.cache import cache_file, read_cached, write_cached
from ftgan.models.graphs.graph import shared_graph
from ftgan.models.storage.downloads import DOWNLOADS
from ftgan.models.storage.uninitialized import Uninitialized
from ftgan.models.storage.weights import BAD_WEIGHTS
from recognition.arcface import ArcFace
from recognition.facenet import FaceNet
from recognition.interface import FaceFinder, Recognizer
from recognition.layers import LayeredNetwork

# As distances between embeddings of unit length. SFace's is its makers' own. The others get that of a cosine of 0.2,
# which is loose, so that it leaves the choice to a calibration.
_SFACE_THRESHOLD, _USUAL_ARCFACE_THRESHOLD = 1.128, 1.265


def dlib_installed() -> bool:
    return find_spec("dlib") is not None


def is_downloaded(name: str) -> bool:
    return all(file.path.exists() for file in DOWNLOADS[name])


def is_onnx(name: str) -> bool:
    return name.lower().endswith(".onnx")


def load_published(name: str, device: torch.device, finder: FaceFinder) -> Recognizer:
    """One of `DOWNLOADS`, or an ArcFace-style ONNX file."""
    if is_onnx(name):
        if not (file := Path(name)).is_file():
            raise FtganError(f"{file} does not exist.")
        return _load_arcface(file.stem, file, _USUAL_ARCFACE_THRESHOLD, device, finder)
    if name == "dlib":
        return load_dlib()
    (file,) = _fetch(name)
    if name in ("mobilefacenet", "sface"):
        threshold = _SFACE_THRESHOLD if name == "sface" else _USUAL_ARCFACE_THRESHOLD
        return _load_arcface(name, file, threshold, device, finder)
    try:
        with Uninitialized():
            return FaceNet(name, file, device)
    except BAD_WEIGHTS:
        raise _damaged(name, file) from None


def load_dlib(ported: bool = True) -> Recognizer:
    """Unless `ported`, its network runs in Dlib's own, slower code."""
    if not dlib_installed():
        raise FtganError("Dlib is not installed. Run: pip install dlib-bin")
    from recognition.dlib_resnet import Dlib, UnportedDlib

    return (Dlib if ported else UnportedDlib)(*_fetch("dlib"))


def _load_arcface(name: str, file: Path, threshold: float, device: torch.device, finder: FaceFinder) -> ArcFace:
    weights_digest = digest(file.read_bytes())[:16]
    runner = _embedding_runner(file, weights_digest, device)
    return ArcFace(name, weights_digest, threshold, device, finder, runner, partial(_to_layers, file))


def _embedding_runner(file: Path, weights_digest: str, device: torch.device) -> Callable[[Tensor], Tensor]:
    """ONNX Runtime on the CPU; but on another device torch, if it has all the file's operators."""
    if device.type != "cpu":
        with suppress(ModelFileError):
            return _to_layers(file).to(device).to(memory_format=torch.channels_last)
    return partial(_on_cpu, shared_graph(_standard_onnx(file, weights_digest)))


def _standard_onnx(file: Path, weights_digest: str) -> bytes:
    """The file's network, for crops in 0..1. It is converted once, and then kept in the user's cache."""
    cached_file = cache_file(f"recognizer {weights_digest}")
    if (cached := read_cached(cached_file)) is not None:
        return cached
    from ftgan.models.graphs.prelus import with_quick_prelus
    from ftgan.models.recognizers.onnx_files import read_recognizer

    write_cached(cached_file, converted := with_quick_prelus(read_recognizer(file)).SerializeToString())
    return converted


def _to_layers(file: Path) -> LayeredNetwork:
    from ftgan.models.recognizers.onnx_files import read_recognizer, to_layers

    return to_layers(read_recognizer(file), file)


def _on_cpu(runner: Callable[[Tensor], Tensor], crops: Tensor) -> Tensor:
    return runner(crops.cpu()).to(crops.device)


def _fetch(name: str) -> list[Path]:
    for download in DOWNLOADS[name]:
        if not download.intact(download.fetch()):
            raise _damaged(name, download.path)
    return [download.path for download in DOWNLOADS[name]]


def _damaged(name: str, file: Path) -> ModelFileError:
    return ModelFileError(
        f"{file} is damaged, or holds other weights. Delete it and run: ftgan models --download {name}"
    )
