"""Training the mask network on portraits that come with masks."""

from dataclasses import dataclass, field
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.detection.aligner import Misalignment
from alignment.geometry.boxes import move
from alignment.geometry.canvas import PADDING, within
from alignment.geometry.frames import CANVAS, Frame
from alignment.geometry.maps import sample
from alignment.keypoints.masks import MaskArchitecture, MaskNetwork
from ftgan.data.layouts import spread
from ftgan.models.storage.imagenet import load_imagenet
from ftgan.runtime.settings import Share
from ftgan.training.engine.task import Data, Objective, Scored, Settings, Task
from ftgan.training.faces import augment
from ftgan.training.single_views import LoadedViews, SingleViews

_JITTER = Misalignment(0.1, 0.12, 15)
_TURNED_SHARE, _CLUTTERED_SHARE, _SAMPLES_SHOWN = 0.3, 0.2, 36


@dataclass(frozen=True)
class MaskSettings(Settings):
    network: MaskArchitecture = field(default_factory=MaskArchitecture)
    imagenet: bool = True
    """Start the encoder from ImageNet's weights, and leave its stem and first layer as they are."""
    tight_share: Share = 0.25
    """The share of the photos that are cropped close."""


PRESETS = {
    "default": MaskSettings(steps=1200, batch_size=8, learning_rate=2e-3, validate_every=400),
    "tiny": MaskSettings(steps=4, batch_size=2, validation_photos=2, imagenet=False, network=MaskArchitecture(64, 2)),
}


class MaskedPictures(NamedTuple):
    pictures: Tensor
    person: Tensor


class _PersonOrNot(Objective):
    def __init__(self, network: MaskNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: MaskedPictures, step: int) -> Scored:
        return Scored({"mask": F.binary_cross_entropy_with_logits(self.network(batch.pictures), batch.person)})


class MaskTask(Task[LoadedViews, MaskedPictures]):
    network: MaskNetwork
    sample_labels = ("cut out",)

    def __init__(self, settings: MaskSettings, data: Data, start: MaskNetwork | None) -> None:
        self.settings, self.data, self.validates = settings, data, bool(data.all_val)
        self.network = start or MaskNetwork(settings.network)
        if settings.imagenet:
            if start is None:
                load_imagenet(self.network.encoder)
            self.network.encoder.freeze_first_layers()
        self.objectives, self.compilable = [_PersonOrNot(self.network)], [self.network]
        self.load = SingleViews(settings, data, turned_share=_TURNED_SHARE)
        self.steps = settings.length(len(data.all_train), data.processes)

    def augment(self, loaded: LoadedViews) -> MaskedPictures:
        crops, side_px = loaded.crops, self.settings.network.size_px
        count = len(crops.canvases)
        boxes = move(CANVAS.centre_box().expand(count, 4), augment.uniform(-1, 1, count, 4) * _JITTER.limits())
        places = Frame(side_px, side_px, CANVAS.span).grid(boxes)
        pictures, backdrop = sample(F.avg_pool2d(crops.canvases / 255, 2), places / 2 - 0.25).split(3, dim=1)
        tight = augment.tight_extents(crops.placement, self.settings.tight_share)
        on_photo = within(crops.extents, places) * within(tight, places)
        cluttered = backdrop * augment.chance(_CLUTTERED_SHARE, count)
        pictures = torch.lerp(pictures, augment.clutter(count, pictures.shape[2:]), cluttered)
        pictures = augment.degrade(augment.recolour(augment.relight(pictures, 0.6), 0.8), 0.2, 2)
        return MaskedPictures(PADDING + (pictures - PADDING) * on_photo, (1 - backdrop) * on_photo)

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """1 − the mean intersection over union."""
        data, errors, samples = self.data, [], []
        for row in data.store.rows(spread(data.all_val or data.all_train, self.settings.validation_photos)):
            picture, backdrop = (data.store.load([row]).canvases.to(data.device) / 255).split(3, dim=1)
            person = network(picture).sigmoid()
            found, true = person > 0.5, backdrop < 0.5
            errors.append(1 - float((found & true).sum() / (found | true).sum()))
            samples.append(F.avg_pool2d(picture * person + (1 - person), 2).cpu())
        return sum(errors) / len(errors), torch.cat(spread(samples, _SAMPLES_SHOWN))
