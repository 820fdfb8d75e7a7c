"""`Refiner`: a few steps along the guide's gradient, towards the person that it sees in the photo."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.boxes import usual_rectangles
from alignment.geometry.frames import PORTRAIT, Frame
from alignment.geometry.maps import constant, grey_like, per_picture, pixel_grid, ramp
from ftgan.models.graphs.recipe import Recipe
from ftgan.models.graphs.runner import Runner, load_graphs
from ftgan.pipeline.stages.refine.fields import Adjustment, Fields
from recognition.interface import Guide

_FIRST_STEP, _STEP_DECAY, _MOMENTUM = 0.48, 0.9, 0.4
# Each step first takes back this share of the change so far. What the guide doesn't ask for again then fades.
_SHRINKAGE = 0.05
# There is a step for each of these. It moves the guide's crop across and down, and scales it, so that no change suits
# one crop alone. Every other crop is also mirrored.
_JITTERS = (
    (0, 0, 0), (1, -0.6, 1), (-1, 0.6, -1), (-0.6, -1, 0.6),
    (0.6, 1, -0.4), (0, -0.4, -0.8), (-0.8, 0, 0.8), (0.8, 0.4, 0),
)  # fmt: skip
# What a jitter of 1 does, in shares of the crop's side.
_JITTER_SHIFT, _JITTER_SCALING = 0.0175, 0.05
# A small turn loses less of the person, so its steps are smaller: by these yaws, from the least share to all.
_STRENGTH_DEGREES, _LEAST_STRENGTH = (15, 50), 0.45


class Refiner:
    def __init__(self, guide: Guide) -> None:
        self.guide, self._fields = guide, Fields(guide.device)
        # A file whose network has no gradient is refused now, and not at the first turned face.
        network = guide.network.eval()
        self._gradient_runner: Callable[[Tensor, Tensor], Tensor] = guide.gradient
        if guide.has_plain_gradient:
            self._gradient_runner = runner = Runner(network, guide.weights_digest, Recipe("gradient"))
            crops = torch.zeros(1, 3, guide.side_px, guide.side_px)
            load_graphs([runner], guide.device, lambda: runner(crops, guide.describe(crops)))

    @torch.no_grad()
    def __call__(self, pictures: Tensor, frame: Frame, fronts: Tensor, identities: Tensor, yaws: Tensor) -> Tensor:
        """RGB or RGBA pictures in any frame. All that changes is a smooth flow and shading of the face.

        `fronts` (n, 68, 2) are the pictures' keypoints in eye-to-mouth units, and `identities` (n, d) the guide's
        embeddings to aim at.
        """
        portraits, keypoints = _as_portraits(pictures[:, :3], frame), PORTRAIT.from_units(fronts)
        crop_transforms = self.guide.crop_transforms(usual_rectangles(keypoints), keypoints)
        strengths = _LEAST_STRENGTH + (1 - _LEAST_STRENGTH) * per_picture(ramp(yaws.abs(), *_STRENGTH_DEGREES))
        unknowns, velocities = self._fields.no_change(pictures), self._fields.no_change(pictures)
        for step in range(len(_JITTERS)):
            # Only the guide's crop is adjusted for a step.
            grids = self._crop_grids(crop_transforms, step)
            crops = Adjustment(portraits, PORTRAIT, self._fields.forward(unknowns), grids)
            gradients = self._fields.backward(crops.backward(self._gradient_runner(crops.result, identities)))
            step_sizes, momentum = _FIRST_STEP * _STEP_DECAY**step * strengths, _MOMENTUM if step else 0
            for i, gradient in enumerate(gradients):
                velocities[i] = momentum * velocities[i] + (1 - momentum) * _direction(gradient)
                unknowns[i] = (1 - _SHRINKAGE) * unknowns[i] + step_sizes * velocities[i]
        pixels = pixel_grid(frame.width_px, frame.height_px, pictures.device).expand(len(pictures), -1, -1, -1)
        adjusted = Adjustment(pictures, frame, self._fields.forward(unknowns), pixels, "bicubic").result
        return torch.cat([grey_like(pictures[:, :3], adjusted[:, :3]), adjusted[:, 3:]], 1).clamp(0, 1)

    def _crop_grids(self, transforms: Tensor, step: int) -> Tensor:
        jitter = constant(_JITTERS[step], transforms.device).expand(len(transforms), 3)
        jittered = self.guide.jittered(transforms, _JITTER_SHIFT * jitter[:, :2], 1 + _JITTER_SCALING * jitter[:, 2])
        grids = self.guide.crop_grids(jittered)
        return grids.flip(2) if step % 2 else grids


def _direction(gradient: Tensor) -> Tensor:
    """Bounded, since the few cells that matter most would otherwise become blotches."""
    spread = gradient.square().mean((1, 2, 3), keepdim=True).sqrt()
    return (gradient / (spread + 1e-12)).tanh()


def _as_portraits(pictures: Tensor, frame: Frame) -> Tensor:
    if frame == PORTRAIT:
        return pictures
    alike = frame.resized(round(frame.width_px * PORTRAIT.unit_px / frame.unit_px))
    reduced = F.interpolate(pictures, alike.size, mode="bicubic", antialias=True)
    return PORTRAIT.crop(reduced, alike.centre_box().to(pictures.device).expand(len(pictures), 4))
