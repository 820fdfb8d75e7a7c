"""Turning what follows `--keypoints` into a network."""

from pathlib import Path

import torch

from alignment.geometry import layouts
from alignment.keypoints.network import KeypointNetwork
from ftgan.errors import FtganError, ModelFileError
from ftgan.models.storage.downloads import FAN_WEIGHTS
from ftgan.models.storage.weights import BAD_WEIGHTS, Model, load_model, weights_digest


def load_keypoints(name: str | Path | None) -> Model[KeypointNetwork]:
    """The bundled hourglass, "fan", or a file from `ftgan train keypoints`."""
    return _trained_fan() if name == "fan" else load_model(KeypointNetwork, Path(name) if name else None)


def load_68_points(name: str | Path | None) -> Model[KeypointNetwork]:
    model = load_keypoints(name)
    if (count := model.network.count) != layouts.COUNT:
        raise ModelFileError(f"The 3D fit needs 68 keypoints in iBUG order, and {name} gives {count}.")
    return model


def untrained_fan() -> KeypointNetwork:
    try:
        from alignment.keypoints.fan import Fan
    except ImportError as error:
        raise FtganError(
            f"FAN needs face-alignment, which can't be imported ({error}). Install ftgan's extra 'fan'. "
            'In training, keypoint_source = "hourglass" in a --config file does without it.'
        ) from None
    return Fan()


def _trained_fan() -> Model[KeypointNetwork]:
    fan, path = untrained_fan(), FAN_WEIGHTS.fetch()
    try:
        fan.get_submodule("network").load_state_dict(torch.load(path, map_location="cpu", weights_only=True))
    except BAD_WEIGHTS:
        raise ModelFileError(f"{path} is damaged, or holds other weights. Delete it to download it again.") from None
    return Model(fan.eval().requires_grad_(False), frozenset(), weights_digest(fan.state_dict(), "fan"))
