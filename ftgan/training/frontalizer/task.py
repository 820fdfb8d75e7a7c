"""Training FT-GAN: an optional paired warm start, then the whole objective."""

import logging
from dataclasses import dataclass, replace

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from alignment.geometry.boxes import true_box
from alignment.geometry.frames import Frame
from alignment.head.face3d import Face3D
from alignment.head.far_side import fill_hidden
from alignment.keypoints.network import KeypointNetwork
from alignment.keypoints.resnet import ResNetTrunk
from ftgan.data.layouts import spread
from ftgan.errors import FtganError
from ftgan.matching.recognizers import load_facenet
from ftgan.models.generator import Generator
from ftgan.models.imagenet import load_imagenet
from ftgan.models.weights import channels_last, load_model
from ftgan.runtime.terminal import counted
from ftgan.training.engine.sampling import Sampler
from ftgan.training.engine.task import Data, Task
from ftgan.training.frontalizer.discriminators import DiscriminatorObjective
from ftgan.training.frontalizer.keypoint_sources import load_keypoint_source
from ftgan.training.frontalizer.losses import GeneratorObjective, Judges, paired_losses
from ftgan.training.frontalizer.pair_loading import LoadedPairs, PairLoader, with_a_front
from ftgan.training.frontalizer.pairs import Pairs, make_pairs
from ftgan.training.frontalizer.settings import FrontalizerSettings

log = logging.getLogger(__name__)

_FRONTS_AVERAGED = 200
_SAMPLES_SHOWN = 21


@dataclass(frozen=True)
class _Load:
    sampler: Sampler
    loader: PairLoader
    frame: Frame
    warm_steps: int

    def __call__(self, step: int) -> LoadedPairs:
        return self.loader(self.sampler.draw(step), self.frame, reverse=step >= self.warm_steps)


class FrontalizerTask(Task[LoadedPairs, Pairs]):
    network: Generator

    def __init__(
        self, settings: FrontalizerSettings, data: Data, start: Generator | None, source: KeypointNetwork | None = None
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
        self.network = start or Generator(settings.network)
        frame = self.network.frame
        face3d = load_model(Face3D).network
        loader = PairLoader(data.store, data.train, pairing, face3d, guided)
        self.load = _Load(Sampler(posed, settings, data), loader, frame, warm_steps)

        self.validates = pairing.paired and bool(with_a_front(data.val, True))
        shown = data.val if self.validates else data.train
        self._val_loader = PairLoader(data.store, shown, pairing.plain(), face3d, guided)
        most = settings.validation_photos if self.validates else min(settings.validation_photos, _SAMPLES_SHOWN)
        self._val_indices = spread(range(len(self._val_loader)), most)

        channels = settings.reverse_channels or settings.network.channels
        reverse = Generator(replace(settings.network, channels=channels, kept=0.0), frame)
        self.judges = _judges(settings, data, frame, warm_steps, source)
        generators = GeneratorObjective(self.network, reverse, self.judges, settings.losses, pairing.paired)
        self.objectives = [generators, self.judges.discriminators]
        frozen = filter(None, (self.judges.trunk, self.judges.keypoints))
        self.compilable = [self.network, reverse, *self.judges.discriminators.networks.values(), *frozen]

    def augment(self, loaded: LoadedPairs) -> Pairs:
        return make_pairs(loaded, self.settings.pairing)

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The paired losses without augmentation; the pixel loss if training uses none."""
        errors, samples = [], []
        for number, index in enumerate(self._val_indices):
            loaded = send_to_device(self._val_loader([index], self.network.frame, False), self._device)
            with self._device:
                pair = make_pairs(loaded, self.settings.pairing.plain())
            made = network(*pair.views)
            losses = paired_losses(self.judges.trunk, made, pair)
            errors.append(float(sum(self.settings.losses.apply(losses).values()) or losses["pixel"]))
            if number % -(-len(self._val_indices) // _SAMPLES_SHOWN) == 0:
                warp = [fill_hidden(pair.views.warp, pair.views.hidden)] * self.settings.network.guided
                samples += [pair.posed.pictures, *warp, made, pair.frontal.pictures]
        return sum(errors) / len(errors), torch.cat(samples)


def _judges(
    settings: FrontalizerSettings, data: Data, frame: Frame, warm_steps: int, source: KeypointNetwork | None
) -> Judges:
    weights, trunk, facenet = settings.losses, None, None
    discriminators = DiscriminatorObjective(settings.discriminator_channels, settings.pool_size, warm_steps, frame)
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
    mean_front = _mean_front(source, data, frame) if source and not settings.pairing.paired else None
    return Judges(discriminators, source, trunk, facenet, mean_front)


def _mean_front(source: KeypointNetwork, data: Data, frame: Frame) -> Tensor:
    found = []
    for row in data.store.rows(spread([photo for photo in data.train if photo.frontal], _FRONTS_AVERAGED)):
        crops = data.store.load([row])
        portrait = frame.crop(crops.canvases[:, :3] / 255, true_box(crops.placement), "bicubic")
        found.append(source.points(portrait.to(data.device), frame.centre_box().to(data.device)))
    return torch.cat(found).mean(0)
