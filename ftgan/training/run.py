"""`ftgan train`: from folders of photos to RUN/model.safetensors."""

import logging
import tomllib
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from alignment.covers import CoverNetwork
from alignment.detection.aligner import BoxAligner
from alignment.keypoints.masks import MaskNetwork
from alignment.keypoints.network import KeypointNetwork
from alignment.quality import QualityNetwork
from ftgan.data.layouts import CREDITS, Photo
from ftgan.errors import FtganError
from ftgan.files.writing import sole_writer
from ftgan.models.generators.generator import Generator, grown_from
from ftgan.models.storage.weights import bundled_path, load_model, loss_recognizers_note, save_model
from ftgan.runtime.settings import with_values
from ftgan.runtime.terminal import be_quiet
from ftgan.training import aligner, deepface, face3d, keypoints, masks
from ftgan.training.covers import task as covers
from ftgan.training.engine.devices import default_workers, make_accelerator
from ftgan.training.engine.loop import run_loop
from ftgan.training.engine.record import MODEL, began_with, check_record, photos_digest, recorded_settings, save_record
from ftgan.training.engine.task import Data, Settings, Task
from ftgan.training.engine.trainer import Trainer
from ftgan.training.faces.crops import CropStore
from ftgan.training.faces.labellers import FileLabels
from ftgan.training.faces.selection import HeldOut, select_photos
from ftgan.training.frontalizer import settings as frontalizer_settings
from ftgan.training.frontalizer import task as frontalizer
from ftgan.training.job import Job, choose_sources, prepare, read_68_points
from ftgan.training.quality import task as quality
from recognition.deepface import DeepFace

log = logging.getLogger(__name__)

BUNDLED = Path("bundled")
"""As `--init`, the bundled model of that kind."""
# A run that starts from a model has this many times lower a learning rate, unless its settings give one.
_GENTLER = 10

_PRESETS: dict[str, Mapping[str, Settings | face3d.Face3DSettings]] = {
    "aligner": aligner.PRESETS,
    "keypoints": keypoints.PRESETS,
    "masks": masks.PRESETS,
    "quality": quality.PRESETS,
    "covers": covers.PRESETS,
    "face3d": face3d.PRESETS,
    "frontalizer": frontalizer_settings.PRESETS,
    "deepface": deepface.PRESETS,
}
_TASKS: dict[str, tuple[type[nn.Module], Callable[[Any, Data, Any], Task]]] = {
    "aligner": (BoxAligner, aligner.AlignerTask),
    "keypoints": (KeypointNetwork, keypoints.KeypointTask),
    "masks": (MaskNetwork, masks.MaskTask),
    "quality": (QualityNetwork, quality.QualityTask),
    "covers": (CoverNetwork, covers.CoverTask),
    "frontalizer": (Generator, frontalizer.FrontalizerTask),
    "deepface": (DeepFace, deepface.DeepFaceTask),
}


def choose_settings(
    kind: str,
    preset: str,
    config: Path | None = None,
    steps: int | None = None,
    run: Path | None = None,
    fine_tuning: bool = False,
) -> Settings | face3d.Face3DSettings:
    """A preset, as it was when any `run` began, with a TOML file's values and then `steps` put over it."""
    presets = _PRESETS[kind]
    if preset not in presets:
        raise FtganError(f"There is no {kind} preset '{preset}'. Choose from: {', '.join(presets)}.")
    try:
        values = tomllib.loads(config.read_text(encoding="utf-8-sig")) if config else {}
    except ValueError as error:
        raise FtganError(f"{config} is not valid UTF-8 TOML: {error}") from None
    if steps is not None:
        values |= {"steps": steps, "epochs": 0}
    elif "steps" in values:
        values = {"epochs": 0} | values
    if kind == "face3d" and "steps" in values:
        raise FtganError("The 3D face is solved directly, so it has no steps.")
    begun = recorded_settings(run, kind, preset, type(presets[preset])) if run else None
    chosen = begun or presets[preset]
    if fine_tuning and not begun and isinstance(chosen, Settings):
        chosen = replace(chosen, learning_rate=chosen.learning_rate / _GENTLER, fewest_val_people=1)
    return with_values(chosen, values)


def train(job: Job, settings: Settings | face3d.Face3DSettings) -> None:
    """Train a model, or go on with the run in that folder."""
    if isinstance(settings, face3d.Face3DSettings):
        return _solve_face3d(job, settings)
    network_type, task_type = _TASKS[job.kind]
    if job.init == BUNDLED and not bundled_path(network_type).exists():
        raise FtganError(f"No {job.kind} model is bundled. Leave out --init, or name a model's file.")
    start = load_model(network_type, None if job.init == BUNDLED else job.init) if job.init else None
    accelerator = make_accelerator(settings)
    writes = accelerator.is_main_process
    if not writes:
        be_quiet()
    known = start.people if start else frozenset()
    settings, sources = choose_sources(job, settings, known, accelerator.device)
    first = _starting_network(job, start.network, vars(settings)["network"]) if start else None
    record = {"kind": job.kind, "preset": job.preset, "init": start and start.digest}
    record |= {"processes": accelerator.num_processes, **asdict(settings)}
    with ExitStack() as stack:
        with accelerator.main_process_first():
            if writes:
                stack.enter_context(sole_writer(job.run))
                check_record(job.run, record)
            store = stack.enter_context(closing(CropStore(job.run / "crops.sqlite")))
            data = prepare(sources, store, accelerator, began_with(job.run))
            if writes:
                save_record(job.run, record | {"photos": sources.digest(data)})
            torch.manual_seed(settings.seed)
            task = task_type(settings, data, first)
        if not task.validates:
            log.warning("There is no val photo to score on, so the model will be the last step's.")
        workers = default_workers(accelerator.device) if job.workers is None else job.workers
        inherited = start.loss_recognizers if start else []
        recognizers = loss_recognizers_note([*inherited, *(one.signature for one in task.loss_recognizers())])
        save = partial(_save, people=_names(data.all_train) | known, notes=recognizers)
        trainer = Trainer(task, settings, accelerator)
        network, improved, verdict = run_loop(trainer, job.run, job.checkpoint_every, workers, save, bool(start))
        if writes:
            people = {*known, *(_names(data.all_train) if improved else ())}
            notes = recognizers if improved else loss_recognizers_note(inherited)
            _save(job.run / MODEL, network, people, notes | task.finish(network))
            print(f"The model is {job.run / MODEL}")
            if verdict:
                print(verdict)
    accelerator.end_training()


def _starting_network(job: Job, network: Any, wanted: Any) -> nn.Module:
    """`--init`'s weights, in the wanted architecture. That may differ only in what no weight depends on.

    A guided generator may also gain an outline.
    """
    free = {name: getattr(wanted, name) for name in ("kept", "own_hair", "comparison") if hasattr(wanted, name)}
    if isinstance(network, Generator) and network.architecture.guided and wanted.outlined:
        free["outlined"] = True
    if replace(network.architecture, **free) != wanted:
        raise FtganError(
            f"{job.init} has another architecture than these settings: {network.architecture}. "
            "Give the --preset and --config that it was trained with."
        )
    with torch.random.fork_rng(devices=[]):
        if isinstance(network, Generator):
            return grown_from(network, wanted)
        first = type(network)(wanted)
    first.load_state_dict(network.state_dict())
    return first


def _solve_face3d(job: Job, settings: face3d.Face3DSettings) -> None:
    if job.portraits or not job.data:
        raise FtganError("The 3D face needs DATA with several views of each person, and takes no --portraits.")
    if job.init:
        raise FtganError("The 3D face is solved directly, so --init has no meaning for it.")
    photos, labels = read_68_points(job)
    labelled = FileLabels(labels, torch.device("cpu"))
    photos = labelled.covered(select_photos(job.data, job.people, job.protocol, HeldOut(), photos=photos).train)
    record = {"kind": job.kind, "preset": job.preset, **asdict(settings)}
    with sole_writer(job.run):
        save_record(job.run, record | {"photos": photos_digest(labelled, photos)})
        _save(job.run / MODEL, face3d.fit_face3d(settings, photos, labelled.keypoints), _names(photos))
    print(f"The model is {job.run / MODEL}")


def _save(path: Path, network: nn.Module, people: set[str], notes: Mapping[str, str] | None = None) -> None:
    datasets = {person.split("/")[0] for person in people}
    datasets |= {name for name in CREDITS if "/" in name and any(person.startswith(name) for person in people)}
    save_model(
        path, network, people, " ".join(text for name, text in CREDITS.items() if name in datasets), **(notes or {})
    )


def _names(photos: Sequence[Photo]) -> set[str]:
    return {name for photo in photos for name in photo.names}
