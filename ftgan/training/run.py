"""`ftgan train`: from folders of photos to RUN/model.safetensors."""

import hashlib
import json
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, DistributedDataParallelKwargs
from torch import nn

from alignment.aligner import BoxAligner
from alignment.hourglass import Hourglass
from ftgan.data.labels import read_splits
from ftgan.data.layouts import CREDITS, Photo
from ftgan.errors import FtganError
from ftgan.files import replacing, sole_writer
from ftgan.model_files import FORMAT_VERSION, load_model, save_model
from ftgan.networks import Generator
from ftgan.settings import override
from ftgan.terminal import say
from ftgan.training import aligner, face3d, frontalizer, keypoints
from ftgan.training.crops import CropStore
from ftgan.training.labellers import FileLabels, PredictedLabels
from ftgan.training.loop import CHECKPOINT, Loop
from ftgan.training.task import Data, Settings, Task

MODEL = "model.safetensors"
# Beyond this, a face is mostly chin or forehead.
MOST_TILT_DEGREES = 30

_PRESETS: dict[str, Mapping[str, Settings | face3d.Face3DSettings]] = {
    "aligner": aligner.PRESETS,
    "keypoints": keypoints.PRESETS,
    "face3d": face3d.PRESETS,
    "frontalizer": frontalizer.PRESETS,
}
_TASKS: dict[str, tuple[type[nn.Module], Callable[[Any, Data, Any], Task]]] = {
    "aligner": (BoxAligner, aligner.AlignerTask),
    "keypoints": (Hourglass, keypoints.KeypointTask),
    "frontalizer": (Generator, frontalizer.FrontalizerTask),
}


def choose_settings(
    kind: str, preset: str, config: Path | None = None, steps: int | None = None
) -> Settings | face3d.Face3DSettings:
    """A preset, with a TOML file's values and then `steps` put over it."""
    presets = _PRESETS[kind]
    if preset not in presets:
        raise FtganError(f"There is no {kind} preset '{preset}'. Choose from: {', '.join(presets)}.")
    try:
        values = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    except ValueError as error:
        raise FtganError(f"{config} is not valid UTF-8 TOML: {error}") from None
    return override(presets[preset], values if steps is None else values | {"steps": steps})


def train(
    kind: str,
    data: Sequence[Path],
    run: Path,
    settings: Settings | face3d.Face3DSettings,
    *,
    people: Path | None = None,
    init: Path | None = None,
    checkpoint_every: int = 100,
) -> Path:
    """Train a model, or go on with the run in that folder. Returns the model file."""
    splits = _split(data, people)
    if isinstance(settings, face3d.Face3DSettings):
        if init:
            raise FtganError("The 3D face is solved directly, so --init has no meaning for it.")
        labelled = FileLabels(data)
        photos = labelled.covered(splits["train"])
        with sole_writer(run):
            _record(run, kind, settings, photos, None)
            _finish(run, face3d.fit_face3d(settings, photos, labelled.keypoints), _names(photos))
        return run / MODEL

    network_type, task_type = _TASKS[kind]
    start = load_model(network_type, init) if init else None
    if start and start.network.architecture != vars(settings)["network"]:
        raise FtganError(f"{init} has another architecture than these settings: {start.network.architecture}.")
    accelerator = Accelerator(kwargs_handlers=[DistributedDataParallelKwargs(find_unused_parameters=True)])
    predicted = isinstance(settings, frontalizer.FrontalizerSettings)
    labeller = PredictedLabels(accelerator.device) if predicted else FileLabels(data)
    with ExitStack() as stack:
        with accelerator.main_process_first():
            photos = labeller.covered(splits["train"])
            if accelerator.is_main_process:
                stack.enter_context(sole_writer(run))
                _record(run, kind, settings, photos, start.digest if start else None)
            store = stack.enter_context(closing(CropStore(run / "crops.sqlite")))
            usable = Data(
                store, store.prepare(photos, labeller), store.prepare(labeller.covered(splits["val"]), labeller)
            )
        if not usable.train:
            raise FtganError("None of the training photos can be used.")
        trained_on = {photo.person for photo in usable.train}
        say(f"Training on {len(usable.train)} photos of {len(trained_on)} people; {len(usable.val)} val photos.")
        torch.manual_seed(settings.seed)
        task = task_type(settings, usable, start.network.requires_grad_() if start else None)
        network = Loop(task, settings, run, accelerator).train(checkpoint_every)
        if accelerator.is_main_process:
            _finish(run, network, _names(usable.train) | (start.people if start else set()))
    return run / MODEL


def _finish(run: Path, network: nn.Module, people: set[str]) -> None:
    datasets = {person.split("/")[0] for person in people}
    save_model(run / MODEL, network, people, " ".join(text for name, text in CREDITS.items() if name in datasets))


def _split(data: Sequence[Path], people: Path | None) -> dict[str, list[Photo]]:
    splits = read_splits(data, people)
    if not splits["train"]:
        raise FtganError("Nobody in the data is in the train split.")
    return {
        name: [photo for photo in photos if abs(photo.tilt) <= MOST_TILT_DEGREES] for name, photos in splits.items()
    }


def _names(photos: Sequence[Photo]) -> set[str]:
    return {name for photo in photos for name in photo.names}


def _record(
    run: Path, kind: str, settings: Settings | face3d.Face3DSettings, photos: Sequence[Photo], init: str | None
) -> None:
    """Save what defines the run, and refuse to go on with one that was defined otherwise."""
    names = "\n".join(f"{photo.person}/{photo.path.name}" for photo in photos)
    record = {
        "format_version": FORMAT_VERSION,
        "kind": kind,
        "init": init,
        "photos": hashlib.sha256(names.encode(errors="backslashreplace")).hexdigest()[:16],
        **asdict(settings),
    }
    path = run / "settings.json"
    if path.exists() and ((run / CHECKPOINT).exists() or (run / MODEL).exists()):
        saved = json.loads(path.read_text())
        if changed := [f"{key} was {saved[key]}" for key in saved if saved[key] != record.get(key)]:
            raise FtganError(f"{run} holds a run with other settings ({'; '.join(changed[:3])}). Use a new folder.")
    elif (run / MODEL).exists():
        raise FtganError(f"{run} holds a model but no run to resume. Use a new folder.")
    else:
        with replacing(path) as partial:
            partial.write_text(json.dumps(record, indent=2) + "\n")
