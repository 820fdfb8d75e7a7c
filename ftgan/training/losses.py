"""FT-GAN's objective (its equation 3), and the paired losses that the bundled generator adds."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from alignment.boxes import PORTRAIT, sample, true_box
from alignment.hourglass import Hourglass, ResNetTrunk
from ftgan.networks import Generator, PatchDiscriminator
from ftgan.training.task import Batch, Objective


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

    def apply(self, losses: dict[str, Tensor]) -> dict[str, Tensor]:
        return {name: getattr(self, name) * loss for name, loss in losses.items() if getattr(self, name)}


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
    features = feature_losses(trunk.to(made.device), made, real, face) if trunk else {}
    return {"pixel": pixel_loss(made, real, face), **features}


def keypoint_loss(hourglass: Hourglass, made: Tensor, real: Tensor, real_keypoints: Tensor) -> Tensor:
    """One direction of equation 7: ‖K(made) − K(real)‖, in picture widths. `real_keypoints` only frame K's view."""
    boxes = true_box(real_keypoints)
    with torch.no_grad():
        target = hourglass.points(real, boxes)
    return (hourglass.points(made, boxes) - target).norm(dim=-1).mean() / PORTRAIT.width_px


def _least_squares(scores: Tensor, target: float) -> Tensor:
    return (scores.float() - target).square().mean()


class DiscriminatorObjective(Objective):
    """Both PatchGANs, against the pictures that the generators have just made."""

    betas = (0.5, 0.999)

    def __init__(self, channels: int, warm_steps: int) -> None:
        super().__init__()
        self.warm_steps = warm_steps
        self.networks = nn.ModuleDict({view: PatchDiscriminator(channels) for view in ("frontal", "posed")})
        self.made: dict[str, Tensor] = {}

    def active(self, step: int) -> bool:
        return step >= self.warm_steps

    def fooled(self, view: str, made: Tensor) -> Tensor:
        """The generator's side of the adversarial loss. It leaves no gradient on the discriminator."""
        self.made[view] = made.detach()
        fixed = {name: weight.detach() for name, weight in self.networks[view].named_parameters()}
        return _least_squares(torch.func.functional_call(self.networks[view], fixed, made), 1)

    def forward(self, batch: Batch, step: int) -> dict[str, Tensor]:
        return {
            f"discriminator_{view}": (_least_squares(judge(batch[view]), 1) + _least_squares(judge(self.made[view]), 0))
            / 2
            for view, judge in self.networks.items()
        }


@dataclass(frozen=True)
class Judges:
    """Networks that score the generators. Kept out of the generators' module tree, and so out of their optimiser."""

    discriminators: DiscriminatorObjective
    hourglass: Hourglass | None
    trunk: ResNetTrunk | None


class GeneratorObjective(Objective):
    """G (`to_frontal`) and Ḡ (`to_posed`). During the warm start, only G's paired losses count."""

    def __init__(self, to_frontal: Generator, to_posed: Generator, judges: Judges, weights: LossWeights) -> None:
        super().__init__()
        self.to_frontal, self.to_posed, self.judges, self.weights = to_frontal, to_posed, judges, weights

    def forward(self, batch: Batch, step: int) -> dict[str, Tensor]:
        judges = self.judges
        posed, frontal, yaw = batch["posed"], batch["frontal"], batch["yaw"]
        made_frontal = self.to_frontal(posed, batch["warp"], batch["hidden"], yaw)
        losses = paired_losses(judges.trunk, made_frontal, batch)

        if judges.discriminators.active(step):

            def turn_away(front: Tensor) -> Tensor:
                # Ḡ learns which view is wanted from the warp onto that view's keypoints.
                return self.to_posed(front, sample(front, batch["from_front"]), 0 * batch["hidden"], yaw)

            made_posed = turn_away(frontal)
            losses["pixel"] = losses["pixel"] + F.l1_loss(made_posed, posed)
            fooled = judges.discriminators.fooled
            losses["adversarial"] = fooled("frontal", made_frontal) + fooled("posed", made_posed)
            frontal_again = self.to_frontal(made_posed, sample(made_posed, batch["to_front"]), batch["hidden"], yaw)
            # Doubled, because CycleGAN's weights are for pixels in −1..1.
            losses["cycle"] = 2 * (F.l1_loss(turn_away(made_frontal), posed) + F.l1_loss(frontal_again, frontal))
            if judges.hourglass:
                hourglass = judges.hourglass.to(yaw.device)
                forward = keypoint_loss(hourglass, made_frontal, frontal, batch["frontal_keypoints"])
                losses["keypoint"] = forward + keypoint_loss(hourglass, made_posed, posed, batch["posed_keypoints"])
        return self.weights.apply(losses)
