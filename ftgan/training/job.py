"""From what a training command names to the prepared faces."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from accelerate import Accelerator

from alignment.geometry.layouts import COUNT
from ftgan.data.landmarks import Labels, read_labelled
from ftgan.data.layouts import Photo
from ftgan.data.portraits import read_portraits
from ftgan.errors import FtganError
from ftgan.models.storage.head_model import find_head
from ftgan.runtime.terminal import counted, counted_people
from ftgan.training import keypoints
from ftgan.training.engine.record import photos_digest
from ftgan.training.engine.task import Data, PortraitData, Settings
from ftgan.training.faces.crops import CropStore
from ftgan.training.faces.labellers import FileLabels, Labeller, MaskedLabels, PortraitLabels, PredictedLabels
from ftgan.training.faces.selection import HeldOut, Selection, select_photos, sort_unpaired, split_portraits, with_yaws
from ftgan.training.frontalizer.settings import FrontalizerSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Job:
    """What the command line says, besides the settings."""

    kind: str
    data: Sequence[Path]
    run: Path
    people: Path | None = None
    protocol: str | None = None
    init: Path | None = None
    checkpoint_every: int = 100
    workers: int | None = None
    preset: str = "default"
    portraits: Path | None = None
    head: Path | None = None


@dataclass(frozen=True)
class Source:
    """Some chosen photos, and where their keypoints and masks come from."""

    chosen: Selection
    labeller: Labeller


@dataclass(frozen=True)
class Sources:
    data: Source | None
    portraits: Source | None = None
    head: Path | None = None

    def digest(self, data: Data) -> str:
        own = photos_digest(self.data.labeller if self.data else None, data.train, data.val)
        return own + photos_digest(None, data.portraits.train, data.portraits.val) if self.portraits else own


def choose_sources(
    job: Job, settings: Settings, known: frozenset[str], device: torch.device
) -> tuple[Settings, Sources]:
    """The photos, and the settings as those require. The `known` people never validate."""
    if job.kind == "masks" and (job.data or not job.portraits):
        raise FtganError("The mask network learns from --portraits DIR alone, whose photos must have masks.")
    if not (job.data or job.portraits):
        raise FtganError("Give DATA to train on, --portraits DIR, or both.")
    data, held_out = None, HeldOut(settings.val_share, settings.fewest_val_people, known)
    if job.data:
        settings, data = _choose_data(job, settings, held_out, device)
    if not job.portraits:
        return settings, Sources(data)
    if job.kind == "deepface":
        raise FtganError("A recogniser needs several photos of each person, so it can't learn from --portraits.")
    if isinstance(settings, keypoints.KeypointSettings) and settings.network.points != COUNT:
        raise FtganError("--portraits have iBUG's 68 points, which this keypoint network doesn't learn.")
    if isinstance(settings, FrontalizerSettings) and not settings.pairing.paired:
        raise FtganError("Turned portraits are pairs, so they can't be mixed with unpaired training.")
    head, portraits = find_head(job.head), read_portraits(job.portraits)
    if job.kind == "masks" and len(portraits.masks) < len(portraits.photos):
        raise FtganError(f"Only {len(portraits.masks)} of the {len(portraits.photos)} portraits have a mask.")
    chosen = split_portraits(portraits, held_out)
    return settings, Sources(data, Source(chosen, PortraitLabels(portraits, device)), head)


def _choose_data(job: Job, settings: Settings, held_out: HeldOut, device: torch.device) -> tuple[Settings, Source]:
    select = partial(select_photos, job.data, job.people, job.protocol, held_out)
    if job.kind in ("aligner", "keypoints", "quality", "covers"):
        photos, labels = read_labelled(job.data) if job.kind == "keypoints" else read_68_points(job)
        settings = settings.for_labels(labels.count) if isinstance(settings, keypoints.KeypointSettings) else settings
        return settings, Source(select(photos), FileLabels(labels, device))
    chosen = select()
    if isinstance(settings, FrontalizerSettings):
        settings = settings.unpaired() if chosen.unpaired or not settings.pairing.paired else settings
    elif chosen.unpaired:
        raise FtganError("A recogniser can't learn from unpaired folders. Give the folder that holds the people's.")
    outlined = isinstance(settings, FrontalizerSettings) and settings.network.outlined
    return settings, Source(chosen, MaskedLabels(device) if outlined else PredictedLabels(device))


def read_68_points(job: Job) -> tuple[list[Photo], Labels]:
    photos, labels = read_labelled(job.data)
    if labels.count != COUNT:
        raise FtganError(f"Training the {job.kind} needs iBUG's 68 points, and {labels.name} gives {labels.count}.")
    return photos, labels


def prepare(sources: Sources, store: CropStore, accelerator: Accelerator, digest: str | None = None) -> Data:
    """The chosen photos that have a usable face. Only the first process writes to the store.

    If the stored photos have the run's `digest`, they stay as they are, whatever newer models would make of them.
    """
    own, portraits = (source and _covered(source) for source in (sources.data, sources.portraits))

    def stored(by_anyone: bool) -> Data:
        train, val = _stored(own, store, by_anyone)
        process = accelerator.device, accelerator.process_index, accelerator.num_processes
        if own and own.chosen.unpaired and train:
            train, val = sort_unpaired(train), []
        return Data(store, train, val, *process, PortraitData(*_stored(portraits, store, by_anyone), sources.head))

    data = stored(by_anyone=True) if digest else None
    if data is None or sources.digest(data) != digest:
        for source in filter(None, (own, portraits)) if accelerator.is_main_process else ():
            store.prepare([*source.chosen.train, *source.chosen.val], source.labeller)
        data = stored(by_anyone=False)
    if (own and not data.train) or (portraits and not data.portraits.train):
        raise FtganError(f"None of the training {'photos' if own and not data.train else 'portraits'} can be used.")
    if own and not own.chosen.unpaired:
        people = counted_people(len({photo.person for photo in data.train}))
        log.info(f"Training on {len(data.train)} photos of {people}; {counted(len(data.val), 'val photo')}.")
    if portraits:
        train, fronts = data.portraits.train, sum(photo.frontal for photo in data.portraits.train)
        log.info(f"Training on {counted(len(train), 'portrait')}, {fronts} frontal; {len(data.portraits.val)} for val.")
    return data


def _covered(source: Source) -> Source:
    splits = source.chosen.train, source.chosen.val
    return Source(Selection(*map(source.labeller.covered, splits)), source.labeller)


def _stored(source: Source | None, store: CropStore, by_anyone: bool) -> tuple[list[Photo], list[Photo]]:
    if source is None:
        return [], []
    labeller = None if by_anyone else source.labeller
    train, val = (
        with_yaws([photo for photo in split if store.holds(photo, labeller)], store)
        for split in (source.chosen.train, source.chosen.val)
    )
    return train, val
