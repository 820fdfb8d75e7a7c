"""The frontalizer's settings and presets."""

from dataclasses import astuple, dataclass, field, replace
from typing import Annotated

from pydantic import Field, NonNegativeInt, PositiveInt

from ftgan.errors import FtganError
from ftgan.models.generators.generator import GeneratorArchitecture
from ftgan.pipeline.options import DEFAULT_GUIDE
from ftgan.runtime.settings import Share
from ftgan.training.engine.task import Settings
from ftgan.training.faces.turning import Turning
from ftgan.training.frontalizer.keypoint_sources import SourceName
from ftgan.training.frontalizer.losses import LossWeights
from ftgan.training.frontalizer.pair_loading import Pairing


@dataclass(frozen=True)
class FrontalizerSettings(Settings):
    network: GeneratorArchitecture = field(default_factory=GeneratorArchitecture)
    reverse_channels: NonNegativeInt = 8
    """The width of Ḡ, which is only used in training. 0 makes it as wide as G."""
    discriminator_channels: PositiveInt = 16
    pool_size: NonNegativeInt = 0
    """How many made pictures are kept to show each discriminator again."""
    warm_share: Share = 0.95
    """The share of the steps that trains G on the paired losses alone."""
    losses: LossWeights = field(default_factory=LossWeights)
    identity_recognizer: str = "facenet"
    """The recogniser of the identity loss: any that `--guide` takes. Runs that don't record one had FaceNet."""
    keypoint_source: SourceName = "hourglass"
    """The network of the keypoint loss."""
    feature_layers: Annotated[int, Field(ge=0, le=3)] = 2
    """How many of ResNet-18's layers the feature losses read, up to 3."""
    pairing: Pairing = field(default_factory=Pairing)

    def __post_init__(self) -> None:
        losses = self.losses
        if losses.realism and not self.feature_layers:
            raise FtganError("The realism loss needs feature_layers of at least 1.")
        if not any(astuple(replace(losses, outline=0.0, spike=0.0))):
            raise FtganError("Every loss has a weight of 0.")
        if self.pairing.side_portraits and not (losses.identity and self.network.outlined):
            raise FtganError("pairing.side_portraits needs an outlined generator, and losses.identity above 0.")
        if self.warm_share and not (losses.pixel or losses.feature or losses.texture or losses.inner_face):
            raise FtganError("A warm start needs a paired loss. Set warm_share to 0, or raise losses.pixel.")

    def unpaired(self) -> "FrontalizerSettings":
        """The same, without all that needs two views of one person."""
        return replace(
            self,
            network=replace(self.network, outlined=False),
            warm_share=0.0,
            losses=replace(
                self.losses, pixel=0.0, feature=0.0, texture=0.0, realism=0.0, inner_face=0.0, outline=0.0, spike=0.0
            ),
            pairing=replace(self.pairing, paired=False, morph_share=0.0, blotch_share=0.0, mirror_targets=False),
        )


_PAPER = FrontalizerSettings(
    epochs=50,
    batch_size=8,
    learning_rate=2e-4,
    adam_beta1=0.5,
    adam_beta2=0.999,
    weight_decay=0.0,
    clip_norm=0.0,
    average_share=0.0,
    balance=0.0,
    validate_every=500,
    network=GeneratorArchitecture(channels=64, guided=False),
    reverse_channels=0,
    discriminator_channels=64,
    pool_size=50,
    warm_share=0.0,
    losses=LossWeights(adversarial=1.0, cycle=10.0, keypoint=10.0, pixel=0.0, feature=0.0, texture=0.0, outline=0.0),
    identity_recognizer=DEFAULT_GUIDE,
    keypoint_source="fan",
    pairing=Pairing(register=False).plain(),
)
PRESETS = {
    "default": FrontalizerSettings(
        steps=7000,
        batch_size=4,
        learning_rate=3e-3,
        muon=True,
        balance=0.9,
        validate_every=500,
        validation_photos=96,
        network=GeneratorArchitecture(kept=0.5, outlined=True, own_hair=True),
        losses=LossWeights(pixel=4.0, realism=0.05, spike=0.1),
        turning=Turning(most_shading=0.0),
        identity_recognizer=DEFAULT_GUIDE,
        feature_layers=3,
        pairing=Pairing(
            own_width=0.3,
            tight_share=0.35,
            occluded_share=0.03,
            covered_share=0.15,
            whole_head_share=0.1,
            uneven_light=0.0,
            blurred_share=0.05,
            mirror_targets=True,
        ),
    ),
    "paper": _PAPER,
    "paper-literal": replace(_PAPER, losses=replace(_PAPER.losses, keypoint=0.0, pixel=10.0)),
    "cyclegan": replace(_PAPER, losses=replace(_PAPER.losses, keypoint=0.0)),
    "tiny": FrontalizerSettings(
        steps=4,
        batch_size=1,
        val_share=0.0,
        validation_photos=2,
        network=GeneratorArchitecture(channels=4, kept=0.5, outlined=True, own_hair=True),
        reverse_channels=2,
        discriminator_channels=2,
        pool_size=2,
        warm_share=0.5,
        muon=True,
        losses=LossWeights(feature=0.0, texture=0.0),
        identity_recognizer=DEFAULT_GUIDE,
        pairing=Pairing(own_width=0.3, tight_share=0.35, occluded_share=0.3, covered_share=0.3, whole_head_share=0.5),
    ),
}
