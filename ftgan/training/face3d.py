"""Fitting the generic 3D face. It is solved directly, in seconds, so it needs no training loop."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import torch
from pydantic import PositiveInt
from torch import Tensor

from alignment.head.face3d import Face3D, Face3DArchitecture
from alignment.head.reconstruction import fit_fronts, reconstruct
from ftgan.data.layouts import Photo
from ftgan.errors import FtganError
from ftgan.runtime.settings import Amount


@dataclass(frozen=True)
class Face3DSettings:
    network: Face3DArchitecture = field(default_factory=Face3DArchitecture)
    steps: PositiveInt = 8
    """Rounds of fitting the cameras, then the shapes."""
    ridge: Amount = 0.04
    """More keeps predicted frontal shapes nearer the average."""


PRESETS = {"default": Face3DSettings(), "tiny": Face3DSettings(steps=2)}


def fit_face3d(settings: Face3DSettings, photos: Sequence[Photo], keypoints: Mapping[Path, Tensor]) -> Face3D:
    grouped = defaultdict(list)
    for photo in photos:
        grouped[photo.person, photo.sitting].append(photo)
    sittings = [
        sorted(views, key=lambda view: not view.frontal)
        for views in grouped.values()
        if any(view.frontal for view in views) and any(abs(view.yaw) >= 30 for view in views)
    ]
    if not sittings:
        raise FtganError("A 3D face needs people with both a frontal photo and one turned by 30° or more.")
    points = [torch.stack([keypoints[view.path] for view in views]) for views in sittings]
    yaws = [torch.tensor([float(view.yaw) for view in views]) for views in sittings]
    face = reconstruct(points, yaws, settings.network, settings.steps)
    fit_fronts(face, points, [views[0] for views in points], settings.ridge)
    return face
