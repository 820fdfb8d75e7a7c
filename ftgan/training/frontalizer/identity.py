"""The identity loss: whether a recogniser sees the same person in a made front as in a real photo."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.boxes import usual_rectangles
from alignment.geometry.maps import per_picture, sample
from ftgan.training.frontalizer.pairs import View
from recognition.interface import Guide

# The most that each crop is shifted and scaled by, in shares of its side. With one fixed crop, the generator learns to
# print a pattern that suits the recogniser's strides.
_MOST_SHIFT, _MOST_SCALING = 0.02, 0.05


def identity_loss(guide: Guide, made: View, real: View, face: Tensor, jittered: bool) -> Tensor:
    """The mean cosine distance between the embeddings of the two, each on the recogniser's own crop.

    Its gradient reaches only the `face` (n, 1, h, w). The other losses care little for the hair, so a generator would
    learn to print marks there that please the recogniser.
    """
    made = made._replace(
        pictures=torch.lerp(made.pictures.detach(), made.pictures, (face == 1).to(made.pictures.dtype))
    )
    count, device = len(made.pictures), made.pictures.device
    draws = torch.rand(count, 4, device=device) * 2 - 1 if jittered else torch.zeros(count, 4, device=device)
    with torch.no_grad():
        target = guide.network(_crops(guide, real, draws))
    return (1 - F.cosine_similarity(guide.network(_crops(guide, made, draws)).float(), target.float())).mean()


def _crops(guide: Guide, view: View, draws: Tensor) -> Tensor:
    """`draws` (n, 4), from −1 to 1, shift each crop across and down, scale it, and mirror it."""
    transforms = guide.crop_transforms(usual_rectangles(view.keypoints), view.keypoints)
    transforms = guide.jittered(transforms, _MOST_SHIFT * draws[:, :2], 1 + _MOST_SCALING * draws[:, 2])
    crops = sample(view.pictures, guide.crop_grids(transforms))
    return torch.where(per_picture(draws[:, 3] > 0), crops.flip(3), crops)
