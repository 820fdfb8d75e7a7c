"""Training FT-GAN: an optional paired warm start, then the whole objective."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from accelerate.utils import send_to_device
from torch import Tensor, nn

from alignment.backbones.resnet import ResNetTrunk
from alignment.geometry.boxes import true_box
from alignment.geometry.frames import Frame
from alignment.head.face3d import Face3D
from alignment.head.far_side import fill_hidden
from alignment.keypoints.network import KeypointNetwork
from ftgan.data.layouts import FRONT_DEGREES, Photo, spread
from ftgan.errors import FtganError
from ftgan.models.generators.generator import Generator
from ftgan.models.storage.imagenet import VggTrunk, load_imagenet
from ftgan.models.storage.weights import channels_last, load_model
from ftgan.pipeline.people.guides import load_guide
from ftgan.runtime.terminal import counted
from ftgan.training.engine.sampling import MixedSampler
from ftgan.training.engine.task import Data, Task
from ftgan.training.frontalizer.discriminators import DiscriminatorObjective, FeatureDiscriminator
from ftgan.training.frontalizer.keypoint_sources import load_keypoint_source
from ftgan.training.frontalizer.losses import GeneratorObjective, Judges, paired_losses
from ftgan.training.frontalizer.pair_loading import LoadedPairs, Pairing, PairLoader, with_a_front
from ftgan.training.frontalizer.pairs import Pairs, make_pairs
from ftgan.training.frontalizer.portrait_pairs import PortraitPairs
from ftgan.training.frontalizer.settings import FrontalizerSettings
from recognition.interface import Recognizer

log = logging.getLogger(__name__)

_FRONTS_AVERAGED = 200
_SAMPLES_SHOWN = 21
_LEAST_SIDE_DEGREES = 30


@dataclass(frozen=True)
class _Load:
    sampler: MixedSampler
    loader: PairLoader
    frame: Frame
    head_frame: Frame
    whole_head_share: float
    warm_steps: int

    def __call__(self, batch: int) -> LoadedPairs:
        warm = batch < self.warm_steps
        # Every process must choose alike, so this goes by the batch's number.
        whole_head = warm and int((batch + 1) * self.whole_head_share) > int(batch * self.whole_head_share)
        return self.loader(*self.sampler.draw(batch), self.head_frame if whole_head else self.frame, reverse=not warm)


class FrontalizerTask(Task[LoadedPairs, Pairs]):
    network: Generator

    def __init__(
        self, settings: FrontalizerSettings, data: Data, start: Generator | None, source: KeypointNetwork | None = None
    ) -> None:
        """`source` stands in for the settings' keypoint source."""
        self.settings, self._data = settings, data
        pairing, portraits = settings.pairing, _turnable(data.portraits.train)
        if pairing.side_portraits:
            portraits += [photo for photo in data.portraits.train if abs(photo.yaw) >= _LEAST_SIDE_DEGREES]
        posed = with_a_front(data.train, pairing.paired)
        if data.train and not posed:
            raise FtganError("Training needs people with both a frontal photo and a side view, or else --portraits.")
        if data.portraits.train and not portraits:
            raise FtganError(f"Only portraits within {FRONT_DEGREES}° of the front can be turned, and there are none.")
        if unused := sum(not photo.frontal for photo in data.train) - len(posed):
            log.warning(f"Left out: {counted(unused, 'side view')} without a front of the same person and sitting.")
        self.steps = settings.length(len(posed) + len(portraits), data.processes)
        self.warm_steps = warm_steps = round(settings.warm_share * self.steps)
        self.network = start or Generator(settings.network)
        frames = self.network.frame, self.network.head_frame
        sampler, loader = MixedSampler(posed, portraits, settings, data), self._loader(data.train, portraits, pairing)
        self.load = _Load(sampler, loader, *frames, pairing.whole_head_share * settings.network.outlined, warm_steps)
        self._choose_validation()
        self.sample_labels = ["side view", *(["warp"] if settings.network.guided else []), "made front", "real front"]

        channels = settings.reverse_channels or settings.network.channels
        reverse = Generator(replace(settings.network, channels=channels, kept=0.0, outlined=False), frames[0])
        self.judges = judges = _judges(settings, data, frames[0], warm_steps, source)
        generators = GeneratorObjective(self.network, reverse, judges, settings.losses, pairing.paired)
        self.objectives = [generators, judges.discriminators, *filter(None, [judges.realism])]
        frozen = filter(None, (judges.trunk, judges.vgg, judges.keypoints))
        self.compilable = [self.network.body, reverse, *judges.discriminators.networks.values(), *frozen]

    def loss_recognizers(self) -> list[Recognizer]:
        return [self.judges.guide] if self.judges.guide else []

    def augment(self, loaded: LoadedPairs) -> Pairs:
        return make_pairs(loaded, self.settings.pairing, self.settings.network.outlined)

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The paired losses without augmentation; the pixel loss if training uses none."""
        assert isinstance(network, Generator)
        settings, device, errors, samples = self.settings, self._data.device, [], []
        for number, drawn in enumerate(self._val_draws):
            loaded = send_to_device(self._val_loader(*drawn, network.frame, reverse=False), device)
            with device:
                pair = make_pairs(loaded, settings.pairing.plain(), settings.network.outlined)
            losses = paired_losses(network, self.judges, pair, settings.pairing.paired).losses
            errors.append(float(sum(settings.losses.apply(losses).values()) or losses["pixel"]))
            if number % -(-len(self._val_draws) // _SAMPLES_SHOWN) == 0:
                warp = [fill_hidden(pair.views.warp, pair.views.hidden)] if settings.network.guided else []
                samples += [pair.posed.pictures, *warp, network(*pair.views), pair.frontal.pictures]
        return sum(errors) / len(errors), torch.cat(samples)

    def _loader(self, photos: Sequence[Photo], portraits: Sequence[Photo], pairing: Pairing) -> PairLoader:
        store, head, settings = self._data.store, self._data.portraits.head, self.settings
        turned = PortraitPairs(store, portraits, head, settings.turning) if head else None
        return PairLoader(store, photos, pairing, load_model(Face3D).network, settings.network.guided, turned)

    def _choose_validation(self) -> None:
        """As many portraits as side views, if there are both. Without val people, train people fill the samples."""
        data, pairing, most = self._data, self.settings.pairing, self.settings.validation_photos
        photos, portraits = data.val, _turnable(data.portraits.val)
        self.validates = pairing.paired and bool(with_a_front(photos, True) or portraits)
        if not self.validates:
            photos, portraits, most = data.train, _turnable(data.portraits.train), min(most, _SAMPLES_SHOWN)
        self._val_loader = self._loader(photos, portraits, pairing.plain())
        each = -(-most // 2) if portraits and len(self._val_loader) else most
        self._val_draws: list[tuple[list[int], list[int]]] = [
            ([i], []) for i in spread(range(len(self._val_loader)), each)
        ]
        self._val_draws += [([], [i]) for i in spread(range(len(portraits)), each)]


def _turnable(portraits: Sequence[Photo]) -> list[Photo]:
    return [photo for photo in portraits if photo.frontal]


def _judges(
    settings: FrontalizerSettings, data: Data, frame: Frame, warm_steps: int, source: KeypointNetwork | None
) -> Judges:
    weights, trunk, vgg, guide = settings.losses, None, None, None
    discriminators = DiscriminatorObjective(settings.discriminator_channels, settings.pool_size, warm_steps, frame)
    source = (source or load_keypoint_source(settings.keypoint_source)) if weights.keypoint else None
    if weights.feature or weights.texture or weights.realism:
        trunk = ResNetTrunk(settings.feature_layers)
        load_imagenet(trunk)
    if weights.inner_face:
        vgg = VggTrunk()
        load_imagenet(vgg)
    if weights.identity:
        guide = load_guide(settings.identity_recognizer, data.device)
    for network in filter(None, (source, trunk, vgg, guide.network if guide else None)):
        network.to(data.device).eval().requires_grad_(False)
        if settings.channels_last:
            channels_last(network)
    realism = FeatureDiscriminator(settings.feature_layers) if weights.realism else None
    mean_front = _mean_front(source, data, frame) if source and not settings.pairing.paired else None
    return Judges(discriminators, realism, source, trunk, vgg, guide, mean_front)


def _mean_front(source: KeypointNetwork, data: Data, frame: Frame) -> Tensor:
    found = []
    for row in data.store.rows(spread([photo for photo in data.train if photo.frontal], _FRONTS_AVERAGED)):
        crops = data.store.load([row])
        portrait = frame.crop(crops.canvases[:, :3] / 255, true_box(crops.placement), "bicubic")
        found.append(source.points(portrait.to(data.device), frame.centre_box().to(data.device)))
    return torch.cat(found).mean(0)
