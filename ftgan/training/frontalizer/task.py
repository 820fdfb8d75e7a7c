"""Training FT-GAN: an optional paired warm start, then the whole objective."""

import logging
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from alignment.geometry.boxes import PORTRAIT, true_box
from alignment.head.face3d import Face3D
from alignment.head.mesh import fill_hidden
from alignment.keypoints.hourglass import ResNetTrunk
from ftgan.data.layouts import spread
from ftgan.errors import FtganError
from ftgan.matching.recognizers import load_facenet
from ftgan.models.generator import Generator
from ftgan.models.imagenet import load_imagenet
from ftgan.models.weights import channels_last, load_model
from ftgan.runtime.terminal import counted
from ftgan.training.engine.sampling import Sampler
from ftgan.training.engine.task import Batch, Data, Task
from ftgan.training.frontalizer.discriminators import DiscriminatorObjective
from ftgan.training.frontalizer.keypoint_sources import KeypointSource, load_keypoint_source
from ftgan.training.frontalizer.losses import GeneratorObjective, Judges, paired_losses
from ftgan.training.frontalizer.pair_loading import PairLoader, with_a_front
from ftgan.training.frontalizer.pairs import make_pairs
from ftgan.training.frontalizer.settings import FrontalizerSettings

log = logging.getLogger(__name__)

_FRONTS_AVERAGED = 200
_SAMPLES_SHOWN = 21


@dataclass(frozen=True)
class _Load:
    sampler: Sampler
    loader: PairLoader
    warm_steps: int

    def __call__(self, step: int) -> Batch:
        return self.loader(self.sampler.draw(step), reverse=step >= self.warm_steps)


class FrontalizerTask(Task):
    network: Generator

    def __init__(
        self, settings: FrontalizerSettings, data: Data, start: Generator | None, source: KeypointSource | None = None
    ) -> None:
        """`source` stands in for the settings' keypoint source."""
        self.settings, self._device = settings, data.device
        pairing, guided = settings.pairing, settings.network.guided
        posed = with_a_front(data.train, pairing.paired)
        if not posed:
            raise FtganError("Training needs people with both a frontal photo and a side view.")
        if unused := sum(not photo.frontal for photo in data.train) - len(posed):
            log.warning(f"Left out: {counted(unused, 'side view')} without a front of the same person and sitting.")
        self.steps = settings.length(len(posed), data.processes)
        self.warm_steps = warm_steps = round(settings.warm_share * self.steps)
        face3d = load_model(Face3D).network
        loader = PairLoader(data.store, data.train, pairing, face3d, guided)
        self.load = _Load(Sampler(posed, settings, data), loader, warm_steps)

        self.validates = pairing.paired and bool(with_a_front(data.val, True))
        shown = data.val if self.validates else data.train
        self._val_loader = PairLoader(data.store, shown, pairing.plain(), face3d, guided)
        most = settings.validation_photos if self.validates else min(settings.validation_photos, _SAMPLES_SHOWN)
        self._val_indices = spread(range(len(self._val_loader)), most)

        self.network = start or Generator(settings.network)
        channels = settings.reverse_channels or settings.network.channels
        reverse = Generator(replace(settings.network, channels=channels, kept=0.0))
        self.judges = _judges(settings, data, warm_steps, source)
        generators = GeneratorObjective(self.network, reverse, self.judges, settings.losses, pairing.paired)
        self.objectives = [generators, self.judges.discriminators]
        frozen = filter(None, (self.judges.trunk, self.judges.keypoints))
        self.compilable = [self.network, reverse, *self.judges.discriminators.networks.values(), *frozen]

    def augment(self, loaded: Batch) -> Batch:
        return make_pairs(loaded, self.settings.pairing)

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The paired losses without augmentation; the pixel loss if training uses none."""
        errors, samples = [], []
        for number, index in enumerate(self._val_indices):
            loaded = {name: value.to(self._device) for name, value in self._val_loader([index], False).items()}
            with self._device:
                pair = make_pairs(loaded, self.settings.pairing.plain())
            made = network(pair["posed"], pair["warp"], pair["hidden"], pair["yaw"])
            losses = paired_losses(self.judges.trunk, made, pair)
            errors.append(float(sum(self.settings.losses.apply(losses).values()) or losses["pixel"]))
            if number % -(-len(self._val_indices) // _SAMPLES_SHOWN) == 0:
                warp = [fill_hidden(pair["warp"], pair["hidden"])] * self.settings.network.guided
                samples += [pair["posed"], *warp, made, pair["frontal"]]
        return sum(errors) / len(errors), torch.cat(samples)


def _judges(settings: FrontalizerSettings, data: Data, warm_steps: int, source: KeypointSource | None) -> Judges:
    weights, trunk, facenet = settings.losses, None, None
    discriminators = DiscriminatorObjective(settings.discriminator_channels, settings.pool_size, warm_steps)
    source = (source or load_keypoint_source(settings.keypoint_source)) if weights.keypoint else None
    if weights.feature or weights.texture:
        trunk = ResNetTrunk(settings.feature_layers)
        load_imagenet(trunk)
    if weights.identity:
        facenet = load_facenet("facenet", data.device).network
    for network in filter(None, (source, trunk, facenet)):
        network.to(data.device).eval().requires_grad_(False)
        if settings.channels_last:
            channels_last(network)
    mean_front = _mean_front(source, data) if source and not settings.pairing.paired else None
    return Judges(discriminators, source, trunk, facenet, mean_front)


def _mean_front(source: KeypointSource, data: Data) -> Tensor:
    found = []
    for row in data.store.rows(spread([photo for photo in data.train if photo.frontal], _FRONTS_AVERAGED)):
        crops = data.store.load([row])
        portrait = PORTRAIT.crop(crops.canvases[:, :3] / 255, true_box(crops.keypoints), "bicubic")
        found.append(source(portrait.to(data.device), PORTRAIT.centre_box().to(data.device)))
    return torch.cat(found).mean(0)
