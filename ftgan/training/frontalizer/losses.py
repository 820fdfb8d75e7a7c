"""FT-GAN's objective (its equation 3), and the paired losses that the bundled generator adds."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.geometry.boxes import PORTRAIT, sample, true_box
from alignment.keypoints.hourglass import ResNetTrunk
from ftgan.models.generator import Generator
from ftgan.training.engine.task import Batch, Objective
from ftgan.training.frontalizer.discriminators import DiscriminatorObjective
from ftgan.training.frontalizer.keypoint_sources import KeypointSource


@dataclass(frozen=True)
class LossWeights:
    adversarial: float = 0.05
    cycle: float = 0.5
    keypoint: float = 5.0
    pixel: float = 5.0
    """Paired: L1 against the real other view."""
    feature: float = 1.0
    """Paired: the distance between ImageNet ResNet-18 features of the made face and the real one."""
    texture: float = 0.5
    """Paired: the same features, averaged over patches."""
    identity: float = 0.0
    """The distance between FaceNet's embeddings of the made front and of the person's real face."""

    def apply(self, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: getattr(self, name) * loss for name, loss in losses.items() if getattr(self, name)}


@dataclass(frozen=True)
class Judges:
    """Networks that score the generators. Kept out of the generators' module tree, and so out of their optimiser."""

    discriminators: DiscriminatorObjective
    keypoints: KeypointSource | None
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
    x, y = (torch.randint(8, (2,)) + torch.tensor([12, 22])).tolist()
    made, real, face = (maps[..., y : y + 128, x : x + 128] for maps in (made, real, face))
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


def paired_losses(trunk: ResNetTrunk | None, made: Tensor, batch: Batch) -> dict[str, Tensor]:
    """Unweighted, against the same person's real front."""
    real, face = batch["frontal"], batch["face"]
    features = feature_losses(trunk, made, real, face) if trunk else {}
    return {"pixel": pixel_loss(made, real, face), **features}


def keypoint_loss(source: KeypointSource, made: Tensor, batch: Batch, view: str, target: Tensor | None) -> Tensor:
    """One direction of equation 7, in picture widths: ‖K(made) − target‖, by default with K(real view) as target."""
    boxes = true_box(batch[f"{view}_keypoints"])
    if target is None:
        with torch.no_grad():
            target = source(batch[view], boxes)
    return (source(made, boxes) - target).norm(dim=-1).mean() / PORTRAIT.width_px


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

    def forward(self, batch: Batch, step: int) -> dict[str, Tensor]:
        judges = self.judges
        posed, frontal, hidden, yaw = batch["posed"], batch["frontal"], batch["hidden"], batch["yaw"]
        made_frontal = self.to_frontal(posed, batch["warp"], hidden, yaw)
        losses = paired_losses(judges.trunk, made_frontal, batch)
        if judges.facenet:
            losses["identity"] = identity_loss(judges.facenet, made_frontal, frontal if self.paired else posed)
        if not judges.discriminators.active(step):
            return self.weights.apply(losses)

        def turn(generator: Generator, picture: Tensor, way: str, unseen: Tensor) -> Tensor:
            # A guided Ḡ learns which view is wanted from the warp onto that view's keypoints.
            return generator(picture, sample(picture, batch[way]) if way in batch else picture, unseen, yaw)

        made_posed = turn(self.to_posed, frontal, "from_front", 0 * hidden)
        posed_again = turn(self.to_posed, made_frontal, "from_front", 0 * hidden)
        frontal_again = turn(self.to_frontal, made_posed, "to_front", hidden)
        fooled = judges.discriminators.fooled
        losses["pixel"] = losses["pixel"] + F.l1_loss(made_posed, posed)
        losses["adversarial"] = fooled("frontal", made_frontal) + fooled("posed", made_posed)
        # Doubled, because CycleGAN's weights are for pixels in −1..1.
        losses["cycle"] = 2 * (F.l1_loss(posed_again, posed) + F.l1_loss(frontal_again, frontal))
        if judges.keypoints:
            forward = keypoint_loss(judges.keypoints, made_frontal, batch, "frontal", judges.mean_front)
            losses["keypoint"] = forward + keypoint_loss(judges.keypoints, made_posed, batch, "posed", None)
        return self.weights.apply(losses)
