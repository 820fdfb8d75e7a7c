"""The quality network learns from faces that are spoilt on purpose, so its labels need nobody's judgement."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator as Random
from PIL import Image
from pydantic import PositiveInt
from torch import Tensor, nn

from alignment.geometry.boxes import move, true_box
from alignment.geometry.canvas import PADDING, to_picture, to_tensor, within
from alignment.geometry.layouts import EYES, MOUTH
from alignment.geometry.maps import sample
from alignment.quality import FINE_FRAME, Findings, QualityArchitecture, QualityNetwork
from ftgan.data.layouts import spread
from ftgan.models.storage.imagenet import load_imagenet
from ftgan.training.engine.task import Data, Objective, Scored, Settings, Task
from ftgan.training.faces import augment
from ftgan.training.faces.crops import Crops
from ftgan.training.quality import non_faces, spoiling
from ftgan.training.single_views import SingleViews

# How often each thing is shown.
_SUBJECTS = {"face": 0.6, "turned over": 0.13, "elsewhere": 0.11, "animal": 0.06, "smiley": 0.08, "texture": 0.02}
_BLURRED_SHARE, _NOISY_SHARE, _COVERED_SHARE, _MISPLACED_SHARE, _TIGHT_SHARE = 0.5, 0.22, 0.13, 0.15, 0.35
# The spread of a good box's errors: its shifts in widths, the log of its scale, and its roll in radians.
_BOX_ERROR = np.array([0.022, 0.022, 0.05, 0.06])
# By the length of a box's error in those spreads: where it starts to be misplaced, and where it wholly is.
_MISPLACED = (4, 9)
# Places below the eyes, as shares of the way to the mouth; and the first's brightness against the second's.
_ON_LENSES, _ON_CHEEKS = (-0.03, 0.05, 0.12, 0.18), (0.5, 0.6, 0.7)
_DARK_LENSES, _BARE_EYES = 0.47, 0.66
_TURNED_SHARE, _SAMPLES_SHOWN = 0.25, 72


@dataclass(frozen=True)
class QualitySettings(Settings):
    network: QualityArchitecture = field(default_factory=QualityArchitecture)
    imagenet: bool = True
    """Start the encoder from ImageNet's weights, and leave its stem and first layer as they are."""
    crops_per_photo: PositiveInt = 4


PRESETS = {
    "default": QualitySettings(steps=1500, batch_size=8, learning_rate=7e-4, validate_every=500),
    "tiny": QualitySettings(steps=4, batch_size=2, validation_photos=2, imagenet=False, network=QualityArchitecture(4)),
}


class Examples(NamedTuple):
    crops: Tensor
    """(n, 3, 96, 96)."""
    findings: Tensor
    """(n, 6)."""


def make_examples(crops: Crops, each: int) -> Examples:
    """Several from each canvas."""
    random = np.random.default_rng(int(torch.randint(2**62, ())))
    made = [
        _example(random, canvas, keypoints)
        for canvas, keypoints in zip((crops.canvases[:, :3] / 255).split(1), crops.placement.split(1), strict=True)
        for _ in range(each)
    ]
    pictures = torch.stack([to_tensor(picture.reduce(2)) for picture, _ in made])
    return Examples(pictures, torch.tensor([findings for _, findings in made], dtype=torch.float32))


def _example(random: Random, canvas: Tensor, keypoints: Tensor) -> tuple[Image.Image, Findings]:
    subject = random.choice(list(_SUBJECTS), p=list(_SUBJECTS.values()))
    error = random.normal(size=4) * (random.uniform(1.5, 5) if random.random() < _MISPLACED_SHARE else 1)
    box = move(true_box(keypoints), torch.tensor(error * _BOX_ERROR + _off_the_face(random, subject)).float()[None])
    places = FINE_FRAME.grid(box)
    on_photo = within(augment.tight_extents(keypoints, _TIGHT_SHARE), places)
    crop, points = to_picture(FINE_FRAME.crop(canvas, box)[0]), FINE_FRAME.from_source(keypoints, box)[0].numpy()
    if subject == "animal":
        crop = non_faces.animal(random, crop, points)
    elif subject in ("smiley", "texture"):
        crop = non_faces.smiley(random) if subject == "smiley" else non_faces.skin_texture(random)
    if subject in ("animal", "smiley"):
        crop = non_faces.shifted(random, crop)

    eyes, mouth, other = random.random(3) < _COVERED_SHARE * (subject == "face")
    covers = spoiling.cover_nothing_that_matters, spoiling.cover_mouth, spoiling.cover_eyes
    for chosen, cover in zip((other, mouth, eyes), covers, strict=True):
        if chosen:
            cover(random, crop, points)
    blur = 1.3 * random.random() ** 1.4 * (random.random() < _BLURRED_SHARE)
    noise = random.random() ** 1.5 * (random.random() < _NOISY_SHARE)
    crop = spoiling.blur(random, crop, blur) if blur else crop
    crop = spoiling.add_noise(random, crop, noise) if noise else crop
    crop = to_picture(PADDING + (_in_any_light(random, to_tensor(crop)[None]) - PADDING)[0] * on_photo[0])
    misplaced = np.interp(np.linalg.norm(error), _MISPLACED, (0, 1))
    eyes = eyes or _wears_sunglasses(canvas, keypoints[0])
    return crop, Findings(*map(float, (subject == "face", min(blur, 1), noise, eyes, mouth, misplaced)))


def _wears_sunglasses(canvas: Tensor, keypoints: Tensor) -> float:
    """By how dark the eyes are against the cheeks: 1, 0, or NaN where that doesn't tell."""
    eyes, down = keypoints[EYES], keypoints[MOUTH].mean(0) - keypoints[EYES].mean(0)
    lenses, cheeks = (
        sample(canvas, torch.stack([eyes + share * down for share in shares])[None]).mean(1)
        for shares in (_ON_LENSES, _ON_CHEEKS)
    )
    brightness = lenses.quantile(0.7) / cheeks.median()
    return 1.0 if brightness < _DARK_LENSES else 0.0 if brightness > _BARE_EYES else math.nan


def _off_the_face(random: Random, subject: str) -> np.ndarray:
    """An offset of the true box."""
    if subject == "turned over":
        return np.array([*random.normal(0, (0.1, 0.1, 0.2)), math.radians(random.uniform(70, 290))])
    if subject == "elsewhere":
        angle, away = random.uniform(0, math.tau), random.uniform(0.6, 1)
        return np.array([away * math.cos(angle), away * math.sin(angle), random.uniform(-2, -0.5), random.normal()])
    return np.zeros(4)


def _in_any_light(random: Random, crop: Tensor) -> Tensor:
    """Very dark and very bright ones too, since the network must still know a face there."""
    exposure = random.choice([1, random.uniform(0.06, 0.4), random.uniform(1.3, 2.5)], p=[0.82, 0.12, 0.06])
    return (crop * float(exposure)).clamp(max=1)


def _losses(logits: Tensor, true: Tensor) -> dict[str, Tensor]:
    """Only a face has faults."""
    errors = F.binary_cross_entropy_with_logits(logits, true.nan_to_num(), reduction="none") * true.isfinite()
    faults = (errors[:, 1:] * true[:, :1]).mean(0)
    return {"face": errors[:, 0].mean(), "blur": 3 * faults[0], "other faults": faults[1:].sum()}


class _Judging(Objective):
    def __init__(self, network: QualityNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Examples, step: int) -> Scored:
        return Scored(_losses(self.network(batch.crops), batch.findings))


@dataclass(frozen=True)
class _Load:
    views: SingleViews
    each: int

    def __call__(self, step: int) -> Examples:
        return make_examples(self.views(step).crops, self.each)


class QualityTask(Task[Examples, Examples]):
    network: QualityNetwork
    sample_labels = ("example",)

    def __init__(self, settings: QualitySettings, data: Data, start: QualityNetwork | None) -> None:
        self.settings, self.data, self.validates = settings, data, bool(data.all_val)
        self.network = start or QualityNetwork(settings.network)
        if settings.imagenet:
            if start is None:
                load_imagenet(self.network.encoder)
            self.network.encoder.freeze_first_layers()
        self.objectives, self.compilable = [_Judging(self.network)], [self.network]
        self.load = _Load(SingleViews(settings, data, turned_share=_TURNED_SHARE), settings.crops_per_photo)
        self.steps = settings.length(len(data.all_train), data.processes)

    def augment(self, loaded: Examples) -> Examples:
        return loaded._replace(crops=augment.recolour(augment.relight(loaded.crops, 0.7), 0.7))

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The mean loss."""
        data, errors, samples = self.data, [], []
        for row in data.store.rows(spread(data.all_val or data.all_train, self.settings.validation_photos)):
            crops, findings = make_examples(data.store.load([row]), self.settings.crops_per_photo)
            errors.append(float(sum(_losses(network(crops.to(data.device)).cpu(), findings).values())))
            samples.append(crops[:1])
        return sum(errors) / len(errors), torch.cat(spread(samples, _SAMPLES_SHOWN))
