"""Training FT-GAN: a paired warm start, then the whole objective."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor, nn

from alignment.face3d import Face3D
from alignment.hourglass import Hourglass, ResNetTrunk
from alignment.warp import fill_hidden
from ftgan.data.layouts import Photo, spread
from ftgan.errors import FtganError
from ftgan.model_files import channels_last, load_model
from ftgan.networks import Generator, GeneratorArchitecture
from ftgan.training.crops import Sampler
from ftgan.training.imagenet import load_imagenet
from ftgan.training.losses import (
    DiscriminatorObjective,
    GeneratorObjective,
    Judges,
    LossWeights,
    paired_losses,
)
from ftgan.training.pairs import Pairing, make_pairs
from ftgan.training.task import Batch, Data, Settings, Task


@dataclass(frozen=True)
class FrontalizerSettings(Settings):
    network: GeneratorArchitecture = field(default_factory=GeneratorArchitecture)
    reverse_channels: int = 6
    """The width of Ḡ, which is only used in training."""
    discriminator_channels: int = 16
    warm_share: float = 0.92
    """The share of the steps that trains G on the paired losses alone."""
    losses: LossWeights = field(default_factory=LossWeights)
    feature_layers: int = 2
    """How many of ResNet-18's layers the feature losses read, up to 3."""
    pairing: Pairing = field(default_factory=Pairing)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.warm_share > 1:
            raise FtganError("Setting 'warm_share' must be at most 1.")
        if self.feature_layers > 3:
            raise FtganError("Setting 'feature_layers' must be at most 3.")
        if min(self.network.channels, self.reverse_channels, self.discriminator_channels) < 1:
            raise FtganError("Every network's channels must be at least 1.")
        if self.warm_share and not (self.losses.pixel or self.losses.feature or self.losses.texture):
            raise FtganError("A warm start needs a paired loss. Set warm_share to 0, or raise losses.pixel.")


PRESETS = {
    "default": FrontalizerSettings(
        steps=2800, batch_size=4, learning_rate=3e-3, muon=True, balance=0.9, validate_every=400, validation_photos=96
    ),
    "tiny": FrontalizerSettings(
        steps=4,
        batch_size=1,
        validation_photos=2,
        network=GeneratorArchitecture(channels=4),
        reverse_channels=2,
        discriminator_channels=2,
        warm_share=0.5,
        muon=True,
        losses=LossWeights(feature=0.0, texture=0.0),
    ),
}


class _Fronts:
    """Finds, for each side view, the fronts of the same person and sitting."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self._fronts = defaultdict(list)
        for photo in photos:
            if photo.frontal:
                self._fronts[photo.person, photo.sitting].append(photo)
        self.posed = [photo for photo in photos if not photo.frontal and self._fronts[photo.person, photo.sitting]]

    def pick(self, photo: Photo) -> Photo:
        fronts = self._fronts[photo.person, photo.sitting]
        return fronts[int(torch.randint(len(fronts), ()))]


class FrontalizerTask(Task):
    network: Generator

    def __init__(self, settings: FrontalizerSettings, data: Data, start: Generator | None) -> None:
        self.settings, self.store = settings, data.store
        self.train, self.val = _Fronts(data.train), _Fronts(data.val)
        if not self.train.posed:
            raise FtganError("Training needs people with both a frontal photo and a side view.")
        self.validates = bool(self.val.posed)
        self.sampler = Sampler(self.train.posed, settings.balance)
        self.face3d = load_model(Face3D).network
        self.network = start or Generator(settings.network)
        reverse = Generator(replace(settings.network, channels=settings.reverse_channels))
        self.judges = Judges(
            DiscriminatorObjective(settings.discriminator_channels, round(settings.warm_share * settings.steps)),
            load_model(Hourglass).network if settings.losses.keypoint else None,
            _imagenet_trunk(settings.feature_layers) if settings.losses.feature or settings.losses.texture else None,
        )
        generators = GeneratorObjective(self.network, reverse, self.judges, settings.losses)
        self.objectives = [generators, self.judges.discriminators]

    def batch(self, step: int) -> Batch:
        photos = self.sampler.draw(self.settings.batch_size)
        # A guided generator is mirror-symmetric by construction, so flipping would show it nothing new.
        flipped = (torch.rand(len(photos)) < 0.5) & (not self.settings.network.guided)
        posed, frontal = (
            self.store.load(views).mirrored(flipped) for views in (photos, [*map(self.train.pick, photos)])
        )
        return make_pairs(posed, frontal, self.face3d, self.settings.pairing, self.judges.discriminators.active(step))

    def validate(self, network: nn.Module) -> tuple[float, Tensor]:
        """The paired losses, without augmentation."""
        plain = replace(self.settings.pairing, augment=False, shape_noise_px=0.0)
        errors, samples = [], []
        for photo in spread(self.val.posed, self.settings.validation_photos):
            pair = make_pairs(
                self.store.load([photo]), self.store.load([self.val.pick(photo)]), self.face3d, plain, False
            )
            made = network(pair["posed"], pair["warp"], pair["hidden"], pair["yaw"])
            errors.append(
                sum(map(float, self.settings.losses.apply(paired_losses(self.judges.trunk, made, pair)).values()))
            )
            samples.append(torch.cat([pair["posed"], fill_hidden(pair["warp"], pair["hidden"]), made, pair["frontal"]]))
        return sum(errors) / len(errors), torch.cat(samples[:: -(-len(samples) // 21)])


def _imagenet_trunk(layers: int) -> ResNetTrunk:
    trunk = ResNetTrunk(layers)
    load_imagenet(trunk)
    return channels_last(trunk).eval().requires_grad_(False)
