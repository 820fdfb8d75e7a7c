"""FT-GAN's objective (its equation 3), and the paired losses that the bundled generator adds."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.backbones.resnet import ResNetTrunk
from alignment.geometry.boxes import true_box
from alignment.geometry.maps import per_picture
from alignment.head.scalp import scalp
from alignment.keypoints.network import KeypointNetwork
from ftgan.models.generators.generator import Generator, Views
from ftgan.models.generators.outlined import Layers
from ftgan.models.storage.imagenet import VggTrunk
from ftgan.runtime.settings import Amount
from ftgan.training.engine.task import Objective, Scored
from ftgan.training.frontalizer.discriminators import DiscriminatorObjective, FeatureDiscriminator, RealAndMade, Shown
from ftgan.training.frontalizer.identity import identity_loss
from ftgan.training.frontalizer.pairs import Outlines, Pairs, View
from recognition.interface import Guide

_WINDOW_PX = 128
# From brow to lip, and how far that window strays.
_INNER_FACE_PX, _MOST_STRAY_PX = 88, 4
# In eye-to-mouth units. The identity loss leaves the forehead alone, or it would print smudges on the temples.
_ABOVE_THE_BROWS = -0.85
# A normal distribution's is 3.
_MOST_KURTOSIS = 8


@dataclass(frozen=True)
class LossWeights:
    adversarial: Amount = 0.05
    cycle: Amount = 0.5
    keypoint: Amount = 5.0
    pixel: Amount = 5.0
    """Paired: L1 against the real other view."""
    feature: Amount = 1.0
    """Paired: the distance between ImageNet ResNet-18 features of the made face and the real one."""
    texture: Amount = 0.5
    """Paired: the same features, averaged over patches."""
    identity: Amount = 0.0
    """The cosine distance between a recogniser's embeddings of the made front and of the person's real face."""
    symmetry: Amount = 0.0
    """TP-GAN's: L1 between the made face and its mirror image."""

    realism: Amount = 0.0
    """Against a discriminator on the ResNet's features, from the first step."""
    inner_face: Amount = 0.0
    """Paired: the distance between ImageNet VGG-16 features of the eyes, nose and mouth."""
    outline: Amount = 1.0
    """For an outlined generator: the cross-entropy of the front's outline, and of the side view's surroundings."""
    spike: Amount = 0.0
    """Against features that are far larger than the rest, which int8 can't hold."""

    def apply(self, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: getattr(self, name) * loss for name, loss in losses.items() if getattr(self, name)}


@dataclass(frozen=True)
class Judges:
    """Networks that score the generators. Kept out of the generators' module tree, and so out of their optimiser."""

    discriminators: DiscriminatorObjective
    realism: FeatureDiscriminator | None
    keypoints: KeypointNetwork | None
    trunk: ResNetTrunk | None
    vgg: VggTrunk | None
    guide: Guide | None
    mean_front: Tensor | None
    """For unpaired data: what `keypoints` finds on the mean front, (k, 2)."""


def pixel_loss(made: Tensor, real: Tensor, face: Tensor) -> Tensor:
    """L1, mostly on the face: hair and clothes can't be predicted from another view."""
    return ((made - real).abs() * (0.3 + face)).mean()


def _window(side_px: int, most_stray_px: int, *pictures: Tensor) -> list[Tensor]:
    """One square near their middle. It moves from step to step, or a trunk's strides would print a grid on faces."""

    def start(length_px: int) -> int:
        margin = max(0, length_px - side_px) // 2
        stray = min(margin, most_stray_px)
        return margin + int(torch.randint(-stray, stray + 1, ()))

    y, x = map(start, pictures[0].shape[2:])
    return [maps[..., y : y + side_px, x : x + side_px] for maps in pictures]


def read_features(trunk: ResNetTrunk, made: Tensor, pairs: Pairs) -> tuple[list[RealAndMade], Tensor]:
    """The trunk's maps of one window of the real and the made fronts, and the face in that window."""
    made, real, face = _window(_WINDOW_PX, max(made.shape[2:]), made, pairs.frontal.pictures, pairs.face)
    with torch.no_grad():
        targets = trunk(real)
    return list(map(RealAndMade, targets, trunk(made))), face


def feature_losses(features: list[RealAndMade], face: Tensor) -> dict[str, Tensor]:
    """`feature` compares the maps place by place. `texture` compares their averages over patches.

    Where the place of a detail is uncertain, the first is least for a blur, and the second is not.
    """

    def weighted(difference: Tensor) -> Tensor:
        weight = 0.25 + F.adaptive_avg_pool2d(face, difference.shape[2])
        return (difference.abs().mean(1, keepdim=True) * weight).mean()

    differences = [(made - real) / real.mean() for real, made in features]
    return {
        "feature": torch.stack([weighted(maps) for maps in differences]).sum(),
        "texture": torch.stack([weighted(F.avg_pool2d(maps, maps.shape[2] // 8)) for maps in differences]).sum(),
    }


def inner_face_loss(vgg: VggTrunk, made: Tensor, real: Tensor) -> Tensor:
    made, real = _window(_INNER_FACE_PX, _MOST_STRAY_PX, made, real)
    with torch.no_grad():
        targets = vgg(real)
    mean = partial(torch.mean, dtype=torch.float32)
    errors = [mean((own - target).abs()) / mean(target) for own, target in zip(vgg(made), targets, strict=True)]
    return torch.stack(errors).sum()


def outline_loss(layers: Layers, true: Outlines) -> Tensor:
    cross_entropy = F.binary_cross_entropy_with_logits
    return cross_entropy(layers.outline, true.person, true.known) + cross_entropy(layers.behind, true.behind)


@contextmanager
def norm_inputs(network: nn.Module) -> Iterator[list[Tensor]]:
    """What its group norms are given meanwhile."""
    seen: list[Tensor] = []
    with ExitStack() as hooks:
        for norm in (layer for layer in network.modules() if isinstance(layer, nn.GroupNorm)):
            hooks.enter_context(norm.register_forward_pre_hook(lambda _, arguments: seen.append(arguments[0])))
        yield seen


def spike_loss(features: Sequence[Tensor]) -> Tensor:
    """Left to itself, a generator grows a spike in a corner, which sets its norms' scale in place of the picture."""
    # The spike is in every picture, so one of them will do.
    squares = (maps[:1].float().square() for maps in features)
    kurtoses = torch.stack([own.square().mean() / own.mean().square() for own in squares])
    return (kurtoses / _MOST_KURTOSIS).log().relu().mean()


class Judged(NamedTuple):
    made: Tensor
    losses: dict[str, Tensor]
    """Unweighted."""
    features: list[RealAndMade]


def paint_front(generator: Generator, views: Views, pairs: Pairs) -> tuple[Tensor, Layers | None]:
    """An outlined generator's person stands before the same surroundings as the real one."""
    if pairs.outlines is None:
        return generator(*views), None
    painted, outlines = generator.paint_person(views), pairs.outlines
    return painted.composite_over(outlines.surroundings), painted.layers


def where_known(painted: Tensor, pairs: Pairs) -> Tensor:
    """Beyond the edge of the real front's photo, nothing counts as an error."""
    return torch.lerp(pairs.frontal.pictures, painted, pairs.outlines.known) if pairs.outlines else painted


def _who_it_is(pairs: Pairs) -> View:
    """The real fronts, or the side view itself where there is none."""
    if pairs.outlines is None:
        return pairs.frontal
    has_front = pairs.outlines.known.flatten(1).any(1)
    pictures = torch.where(per_picture(has_front), pairs.frontal.pictures, pairs.posed.pictures)
    return View(pictures, torch.where(has_front[:, None, None], pairs.frontal.keypoints, pairs.posed.keypoints))


def paired_losses(generator: Generator, judges: Judges, pairs: Pairs, paired: bool = True) -> Judged:
    """G's pictures, against the same people's real fronts. Unless they are `paired`, the side view says who it is."""
    painted, layers = paint_front(generator, pairs.views, pairs)
    made = where_known(painted, pairs)
    losses, features = {"pixel": pixel_loss(made, pairs.frontal.pictures, pairs.face)}, list[RealAndMade]()
    frame = generator.frame.with_size(*made.shape[2:])
    if layers and pairs.outlines:
        losses["outline"] = outline_loss(layers, pairs.outlines)
    if judges.guide:
        made_view, real = View(painted, pairs.frontal.keypoints), _who_it_is(pairs) if paired else pairs.posed
        features_only = (pairs.face == 1) & (frame.unit_grid(made.device)[..., 1] > _ABOVE_THE_BROWS)
        losses["identity"] = identity_loss(judges.guide, made_view, real, features_only, generator.training)
    if judges.vgg:
        losses["inner_face"] = inner_face_loss(judges.vgg, made, pairs.frontal.pictures)
    if judges.trunk:
        # Strands of hair can't be predicted, and these losses would reward a weave in their place.
        below_the_hair = torch.lerp(made, made.detach(), scalp(frame, made.device).to(made.dtype))
        features, face = read_features(judges.trunk, below_the_hair if generator.architecture.own_hair else made, pairs)
        losses |= feature_losses(features, face)
    return Judged(made, losses, features)


def keypoint_loss(source: KeypointNetwork, made: Tensor, real: View, target: Tensor | None = None) -> Tensor:
    """One direction of equation 7, in picture widths: ‖K(made) − target‖, by default with K(real view) as target."""
    boxes = true_box(real.keypoints)
    if target is None:
        with torch.no_grad():
            target = source.points(real.pictures, boxes)
    return (source.points(made, boxes) - target).norm(dim=-1).mean() / made.shape[3]


def symmetry_loss(made: Tensor, face: Tensor) -> Tensor:
    """TP-GAN's: L1 between a made face and its mirror image."""
    return ((made - made.flip(3)).abs() * face).mean()


class GeneratorObjective(Objective):
    """G (`to_frontal`) and Ḡ (`to_posed`). During the warm start, only G trains, on the paired losses and realism."""

    def __init__(
        self, to_frontal: Generator, to_posed: Generator, judges: Judges, weights: LossWeights, paired: bool
    ) -> None:
        super().__init__()
        self.to_frontal, self.to_posed = to_frontal, to_posed
        self.judges, self.weights, self.paired = judges, weights, paired

    def forward(self, pairs: Pairs, step: int) -> Scored:
        judges, posed, frontal = self.judges, pairs.posed.pictures, pairs.frontal.pictures
        with norm_inputs(self.to_frontal if self.weights.spike else nn.Identity()) as normalised:
            made_frontal, losses, features = paired_losses(self.to_frontal, judges, pairs, self.paired)
        if normalised:
            losses["spike"] = spike_loss(normalised)
        # The stem's features are too near the pixels to need a head.
        layers = features[1:]
        if judges.realism:
            losses["realism"] = judges.realism.fooled([layer.made for layer in layers])
        shown = Shown({}, [RealAndMade(real, made.detach()) for real, made in layers])
        if self.weights.symmetry:
            losses["symmetry"] = symmetry_loss(made_frontal, pairs.face)
        if not judges.discriminators.active(step):
            return Scored(self.weights.apply(losses), shown)

        made_posed = self.to_posed(*pairs.views_of_front(frontal))
        posed_again = self.to_posed(*pairs.views_of_front(made_frontal))
        frontal_again = where_known(paint_front(self.to_frontal, pairs.views_of_side(made_posed), pairs)[0], pairs)
        fooled = judges.discriminators.fooled
        losses["pixel"] = losses["pixel"] + F.l1_loss(made_posed, posed)
        losses["adversarial"] = fooled("frontal", made_frontal) + fooled("posed", made_posed)
        # Doubled, because CycleGAN's weights are for pixels in −1..1.
        losses["cycle"] = 2 * (F.l1_loss(posed_again, posed) + F.l1_loss(frontal_again, frontal))
        if judges.keypoints:
            forward = keypoint_loss(judges.keypoints, made_frontal, pairs.frontal, judges.mean_front)
            losses["keypoint"] = forward + keypoint_loss(judges.keypoints, made_posed, pairs.posed)
        shown.pictures["frontal"] = RealAndMade(frontal, made_frontal.detach())
        shown.pictures["posed"] = RealAndMade(posed, made_posed.detach())
        return Scored(self.weights.apply(losses), shown)
