"""The cover network learns from things that are put in front of faces on purpose."""

from dataclasses import dataclass, field

import torch
import torch.nn.functional as F
from pydantic import PositiveInt
from torch import Tensor, nn

from alignment.covers import COVER_FRAME, CoverArchitecture, CoverNetwork, cover_masks
from alignment.head.face3d import Face3D
from ftgan.data.layouts import spread
from ftgan.models.storage.imagenet import load_imagenet
from ftgan.models.storage.weights import load_model
from ftgan.training.covers.examples import Examples, make_examples
from ftgan.training.engine.task import Data, Objective, Scored, Settings, Task
from ftgan.training.single_views import SingleViews

_TURNED_SHARE, _SAMPLES_SHOWN = 0.65, 36
# These first layers keep ImageNet's weights, so that they can't learn the marks of made-up pictures.
_FROZEN_LAYERS = 7


@dataclass(frozen=True)
class CoverSettings(Settings):
    network: CoverArchitecture = field(default_factory=CoverArchitecture)
    imagenet: bool = True
    """Start the encoder from ImageNet's weights, and leave its first layers as they are."""
    crops_per_photo: PositiveInt = 3


PRESETS = {
    "default": CoverSettings(steps=1500, batch_size=8, learning_rate=2e-3, validate_every=500, validation_photos=80),
    "tiny": CoverSettings(steps=2, batch_size=2, validation_photos=2, imagenet=False, network=CoverArchitecture(4)),
}


def _loss(logits: Tensor, examples: Examples) -> Tensor:
    return F.binary_cross_entropy_with_logits(logits, examples.masks, examples.weights)


class _CoveredOrNot(Objective):
    def __init__(self, network: CoverNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: Examples, step: int) -> Scored:
        return Scored({"mask": _loss(self.network(batch.crops), batch)})


@dataclass(frozen=True)
class _Load:
    views: SingleViews
    face3d: Face3D
    each: int

    def __call__(self, step: int) -> Examples:
        return make_examples(self.views(step).crops, self.face3d, self.each)


class CoverTask(Task[Examples, Examples]):
    network: CoverNetwork
    sample_labels = ("example", "what is left")

    def __init__(self, settings: CoverSettings, data: Data, start: CoverNetwork | None) -> None:
        self.settings, self.data, self.validates = settings, data, bool(data.all_val)
        self.network, self._face3d = start or CoverNetwork(settings.network), load_model(Face3D).network
        if settings.imagenet:
            if start is None:
                load_imagenet(self.network.encoder)
            self.network.encoder.features[:_FROZEN_LAYERS].requires_grad_(False)
        self.objectives, self.compilable = [_CoveredOrNot(self.network)], [self.network]
        views = SingleViews(settings, data, turned_share=_TURNED_SHARE)
        self.load = _Load(views, self._face3d, settings.crops_per_photo)
        self.steps = settings.length(len(data.all_train), data.processes)

    def augment(self, loaded: Examples) -> Examples:
        return loaded

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The mean loss."""
        data, errors, samples = self.data, [], []
        for row in data.store.rows(spread(data.all_val or data.all_train, self.settings.validation_photos)):
            examples = make_examples(data.store.load([row]), self._face3d, self.settings.crops_per_photo)
            logits = network(examples.crops.to(data.device)).cpu()
            errors.append(float(_loss(logits, examples)))
            masks = F.interpolate(cover_masks(logits[:1]), COVER_FRAME.size, mode="bilinear")
            samples.append(torch.cat([examples.crops[:1], examples.crops[:1] * (1 - masks)]))
        return sum(errors) / len(errors), torch.cat(spread(samples, _SAMPLES_SHOWN))
