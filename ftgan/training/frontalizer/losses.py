"""FT-GAN's objective (its equation 3), and the paired losses that the bundled generator adds."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.geometry.boxes import true_box
from alignment.keypoints.network import KeypointNetwork
from alignment.keypoints.resnet import ResNetTrunk
from ftgan.models.generator import Generator
from ftgan.runtime.settings import Amount
from ftgan.training.engine.task import Objective, Scored
from ftgan.training.frontalizer.discriminators import DiscriminatorObjective, RealAndMade
from ftgan.training.frontalizer.pairs import Pairs, View

# The feature losses read a window on the face, a little below the picture's middle.
_WINDOW_PX, _WINDOW_SHIFT_PX, _WINDOW_JITTER_PX = 128, (-4, 6), 8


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
    """The distance between FaceNet's embeddings of the made front and of the person's real face."""

    def apply(self, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: getattr(self, name) * loss for name, loss in losses.items() if getattr(self, name)}


@dataclass(frozen=True)
class Judges:
    """Networks that score the generators. Kept out of the generators' module tree, and so out of their optimiser."""

    discriminators: DiscriminatorObjective
    keypoints: KeypointNetwork | None
    trunk: ResNetTrunk | None
    facenet: nn.Module | None
    mean_front: Tensor | None
    """For unpaired data: what `keypoints` finds on the mean front, (k, 2)."""


def pixel_loss(made: Tensor, real: Tensor, face: Tensor) -> Tensor:
    """L1, mostly on the face: hair and clothes can't be predicted from another view."""
    return ((made - real).abs() * (0.3 + face)).mean()


def feature_losses(trunk: ResNetTrunk, made: Tensor, real: Tensor, face: Tensor) -> dict[str, Tensor]:
    """`feature` compares the trunk's maps place by place. `texture` compares their averages over patches.

    Where the place of a detail is uncertain, the first is least for a blur, and the second is not.
    """
    # A window that moves from step to step keeps the trunk's strides from printing a grid on the output.
    corner = (torch.tensor(made.shape[:1:-1]) - _WINDOW_PX) // 2 + torch.tensor(_WINDOW_SHIFT_PX)
    x, y = (corner + torch.randint(_WINDOW_JITTER_PX, (2,))).tolist()
    made, real, face = (maps[..., y : y + _WINDOW_PX, x : x + _WINDOW_PX] for maps in (made, real, face))
    with torch.no_grad():
        targets = trunk(real)

    def weighted(difference: Tensor) -> Tensor:
        weight = 0.25 + F.avg_pool2d(face, face.shape[2] // difference.shape[2])
        return (difference.abs().mean(1, keepdim=True) * weight).mean()

    differences = [(ours - theirs) / theirs.mean() for ours, theirs in zip(trunk(made), targets, strict=True)]
    return {
        "feature": torch.stack([weighted(maps) for maps in differences]).sum(),
        "texture": torch.stack([weighted(F.avg_pool2d(maps, maps.shape[2] // 8)) for maps in differences]).sum(),
    }


def paired_losses(trunk: ResNetTrunk | None, made: Tensor, pairs: Pairs) -> dict[str, Tensor]:
    """Unweighted, against the same person's real front."""
    real, face = pairs.frontal.pictures, pairs.face
    features = feature_losses(trunk, made, real, face) if trunk else {}
    return {"pixel": pixel_loss(made, real, face), **features}


def keypoint_loss(source: KeypointNetwork, made: Tensor, real: View, target: Tensor | None = None) -> Tensor:
    """One direction of equation 7, in picture widths: ‖K(made) − target‖, by default with K(real view) as target."""
    boxes = true_box(real.keypoints)
    if target is None:
        with torch.no_grad():
            target = source.points(real.pictures, boxes)
    return (source.points(made, boxes) - target).norm(dim=-1).mean() / made.shape[3]


def identity_loss(facenet: nn.Module, made: Tensor, real: Tensor) -> Tensor:
    with torch.no_grad():
        target = facenet(2 * real - 1)
    return (1 - F.cosine_similarity(facenet(2 * made - 1).float(), target.float())).mean()


class GeneratorObjective(Objective):
    """G (`to_frontal`) and Ḡ (`to_posed`). During the warm start, only G's paired losses count."""

    def __init__(
        self, to_frontal: Generator, to_posed: Generator, judges: Judges, weights: LossWeights, paired: bool
    ) -> None:
        super().__init__()
        self.to_frontal, self.to_posed = to_frontal, to_posed
        self.judges, self.weights, self.paired = judges, weights, paired

    def forward(self, pairs: Pairs, step: int) -> Scored:
        judges, posed, frontal = self.judges, pairs.posed.pictures, pairs.frontal.pictures
        made_frontal = self.to_frontal(*pairs.views)
        losses = paired_losses(judges.trunk, made_frontal, pairs)
        if judges.facenet:
            losses["identity"] = identity_loss(judges.facenet, made_frontal, frontal if self.paired else posed)
        if not judges.discriminators.active(step):
            return Scored(self.weights.apply(losses))

        made_posed = self.to_posed(*pairs.views_of_front(frontal))
        posed_again = self.to_posed(*pairs.views_of_front(made_frontal))
        frontal_again = self.to_frontal(*pairs.views_of_side(made_posed))
        fooled = judges.discriminators.fooled
        losses["pixel"] = losses["pixel"] + F.l1_loss(made_posed, posed)
        losses["adversarial"] = fooled("frontal", made_frontal) + fooled("posed", made_posed)
        # Doubled, because CycleGAN's weights are for pixels in −1..1.
        losses["cycle"] = 2 * (F.l1_loss(posed_again, posed) + F.l1_loss(frontal_again, frontal))
        if judges.keypoints:
            forward = keypoint_loss(judges.keypoints, made_frontal, pairs.frontal, judges.mean_front)
            losses["keypoint"] = forward + keypoint_loss(judges.keypoints, made_posed, pairs.posed)
        shown = {
            "frontal": RealAndMade(frontal, made_frontal.detach()),
            "posed": RealAndMade(posed, made_posed.detach()),
        }
        return Scored(self.weights.apply(losses), shown)
