"""Training DeepFace as a classifier of people."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.detection.aligner import Misalignment
from alignment.geometry.boxes import move
from alignment.geometry.frames import PORTRAIT
from alignment.head.face3d import Face3D
from alignment.head.mesh import Head
from ftgan.data.layouts import Photo, spread
from ftgan.errors import FtganError
from ftgan.matching.deepface import AlignmentMaps, aligned_faces, alignment_maps
from ftgan.models.storage.weights import load_model
from ftgan.runtime.settings import UnderOne
from ftgan.training.deepface_head import Described, fit_head, fit_thresholds
from ftgan.training.engine.task import Data, Objective, Scored, Settings, Task
from ftgan.training.faces.augment import degrade, recolour, relight, uniform
from ftgan.training.faces.crops import Crops
from ftgan.training.single_views import SingleViews
from recognition.deepface import Classifier, DeepFace, DeepFaceArchitecture
from recognition.thresholds import FEWEST_PEOPLE

log = logging.getLogger(__name__)

_HEAD_PHOTOS = 1500
_JITTER = Misalignment(0.03, 0.05, 3)


@dataclass(frozen=True)
class DeepFaceSettings(Settings):
    network: DeepFaceArchitecture = field(default_factory=DeepFaceArchitecture)
    dropout: UnderOne = 0.5

    def __post_init__(self) -> None:
        if self.network.pca > self.network.descriptor:
            raise FtganError("Setting 'pca' must be at most 'descriptor'.")


_NARROW = DeepFaceSettings(
    steps=2000,
    learning_rate=0.007,
    sgd_momentum=0.9,
    weight_decay=5e-4,
    clip_norm=5.0,
    balance=0.9,
    val_share=0.2,
    validate_every=500,
    network=DeepFaceArchitecture(first_channels=8, channels=4, descriptor=512),
    dropout=0.3,
)
PRESETS = {
    "default": _NARROW,
    "narrow": _NARROW,
    "paper": DeepFaceSettings(
        epochs=15, batch_size=128, learning_rate=0.01, sgd_momentum=0.9, weight_decay=0.0, clip_norm=5.0, balance=0.0
    ),
    "tiny": DeepFaceSettings(
        steps=6,
        batch_size=2,
        sgd_momentum=0.9,
        val_share=0.0,
        validation_photos=8,
        network=DeepFaceArchitecture(first_channels=2, channels=2, descriptor=32),
    ),
}


class LoadedFaces(NamedTuple):
    canvases: Tensor
    maps: AlignmentMaps
    classes: Tensor
    """(n,): each person's number."""


class NamedFaces(NamedTuple):
    faces: Tensor
    classes: Tensor


class _Faces:
    def __init__(self, settings: DeepFaceSettings, data: Data) -> None:
        self._views, self._alignment = SingleViews(settings, data), settings.network.alignment
        self._face3d = load_model(Face3D).network
        self.people, self._classes = np.unique([photo.person for photo in data.train], return_inverse=True)

    def __call__(self, step: int) -> LoadedFaces:
        crops, photos = self._views(step)
        return LoadedFaces(crops.canvases[:, :3], self.maps(crops), torch.from_numpy(self._classes[photos.numpy()]))

    def maps(self, crops: Crops) -> AlignmentMaps:
        return alignment_maps(Head.fit(self._face3d, crops.placement), self._alignment)


class _WhoIsIt(Objective):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, batch: NamedFaces, step: int) -> Scored:
        return Scored({"person": F.cross_entropy(self.classifier(batch.faces).float(), batch.classes)})


class DeepFaceTask(Task[LoadedFaces, NamedFaces]):
    network: DeepFace
    sample_labels = ("aligned face",)
    load: _Faces

    def __init__(self, settings: DeepFaceSettings, data: Data, start: DeepFace | None) -> None:
        self.settings, self.data = settings, data
        self.load, self.steps = _Faces(settings, data), settings.length(len(data.train), data.processes)
        if not 2 <= len(self.load.people) < len(data.train):
            raise FtganError("Training a recogniser needs at least two people, and several photos of each.")
        self._val = _in_pairs(data.val, settings.validation_photos)
        self.validates = 2 <= len({photo.person for photo in self._val}) < len(self._val)
        if len({photo.person for photo in data.val}) < FEWEST_PEOPLE:
            log.warning(
                f"With under {FEWEST_PEOPLE} val people, this model will need `ftgan calibrate` before it can match."
            )
        self.network = start or DeepFace(settings.network)
        self.objectives = [_WhoIsIt(Classifier(self.network, len(self.load.people), settings.dropout))]
        self.compilable = [self.network]

    def augment(self, loaded: LoadedFaces) -> NamedFaces:
        count = len(loaded.classes)
        boxes = move(PORTRAIT.centre_box().expand(count, 4), uniform(-1, 1, count, 4) * _JITTER.limits())
        faces = aligned_faces(loaded.canvases / 255, loaded.maps, boxes)
        return NamedFaces(degrade(recolour(relight(faces, 0.4), 0.5), 0.2, 3), loaded.classes)

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """How often a pair of strangers is nearer than a pair of one person: 1 − the area under the ROC curve."""
        photos = self._val if self.validates else _in_pairs(self.data.train, self.settings.validation_photos)
        described, samples = self._describe(network, photos)
        same, strangers = described.pairs()
        directions = F.normalize(described.activations, dim=1)
        distances = torch.cdist(directions, directions).cpu()
        nearer = torch.searchsorted(distances[strangers].sort().values, distances[same], right=True)
        return float(nearer.float().mean() / strangers.sum()), samples

    def finish(self, network: nn.Module) -> dict[str, str]:
        assert isinstance(network, DeepFace)
        torch.manual_seed(self.settings.seed)
        train, _ = self._describe(network, _in_pairs(self.data.train, _HEAD_PHOTOS))
        fit_head(network, train)
        level = _in_pairs([photo for photo in self.data.val if not photo.tilt], _HEAD_PHOTOS)
        val = self._describe(network, level)[0] if level else None
        return {"thresholds": json.dumps(fit_thresholds(network, train, val))}

    @torch.no_grad()
    def _describe(self, network: nn.Module, photos: Sequence[Photo]) -> tuple[Described, Tensor]:
        store, face3d, activations, yaws, samples = self.data.store, load_model(Face3D).network, [], [], []
        for rows in np.array_split(store.rows(photos), -(-len(photos) // 16)):
            crops = store.load(rows)
            faces = aligned_faces(crops.canvases[:, :3].to(self.data.device) / 255, self.load.maps(crops))
            activations.append(network(faces))
            yaws += face3d.fit(crops.placement).yaws.tolist()
            samples.append(faces[:2].clone())
        return Described(photos, np.array(yaws), torch.cat(activations)), torch.cat(samples[:24])


def _in_pairs(photos: Sequence[Photo], most: int) -> list[Photo]:
    """At most `most` of the photos, shared evenly between people, of whom each keeps at least four."""
    by_person: dict[str, list[Photo]] = {}
    for photo in photos:
        by_person.setdefault(photo.person, []).append(photo)
    people = spread(list(by_person.values()), max(2, most // 4))
    return [photo for own in people for photo in spread(own, max(2, most // len(people)))]
