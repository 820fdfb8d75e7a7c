"""`ftgan models`: which weights are on this machine, and whether they load."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from alignment.animals import AnimalClassifier
from alignment.covers import CoverNetwork
from alignment.detection.aligner import BoxAligner
from alignment.head.face3d import Face3D
from alignment.keypoints.masks import MaskNetwork
from alignment.keypoints.network import KeypointNetwork
from alignment.quality import QualityNetwork
from ftgan.errors import FtganError
from ftgan.matching.recognizers import load_recognizer
from ftgan.models.generators.generator import Generator
from ftgan.models.recognizers.published import is_downloaded
from ftgan.models.storage.downloads import DOWNLOADS
from ftgan.models.storage.weights import bundled_path, load_model


@dataclass(frozen=True)
class Item:
    name: str
    files: list[Path]
    state: str
    failed: bool = False

    def __str__(self) -> str:
        return "\n".join([f"{self.name}: {self.state}", *(f"    {file}" for file in self.files)])


def inventory(fetch: Sequence[str]) -> Iterator[Item]:
    """Download the named recognisers' files. Then load every model that is present, which checks it."""
    for name in fetch:
        if name not in DOWNLOADS:
            raise FtganError(f"There is no '{name}' to download. Choose from: {', '.join(DOWNLOADS)}.")
        for file in DOWNLOADS[name]:
            file.fetch()
    for network in (
        BoxAligner,
        KeypointNetwork,
        Face3D,
        QualityNetwork,
        CoverNetwork,
        AnimalClassifier,
        MaskNetwork,
        Generator,
    ):
        path = bundled_path(network)
        try:
            yield Item(path.stem, [path], f"bundled, ok, trained on {len(load_model(network).people)} people")
        except FtganError as error:
            yield Item(path.stem, [path], str(error), failed=True)
    for name, downloads in DOWNLOADS.items():
        files = [file.path for file in downloads]
        if not is_downloaded(name):
            yield Item(name, files, f"not downloaded (ftgan models --download {name})")
            continue
        try:
            load_recognizer(name, torch.device("cpu"))
            yield Item(name, files, "ok")
        except FtganError as error:
            yield Item(name, files, str(error), failed=True)
