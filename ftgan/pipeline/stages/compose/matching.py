"""Giving the new face the photo's own light, sharpness and grain."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.filling import fill_softly
from alignment.geometry.frames import PORTRAIT, Frame

# The light is compared in cells of this many of the SCENE's pixels, and is changed by at most this factor.
_LIGHT_CELL_PX, _MOST_RELIGHTING = 4, 1.8
# For white noise, the median size of a pixel's difference from the mean of its 3×3 block, in standard deviations.
_MEDIAN_OF_NOISE = 0.636
# Grain is measured on about this many pixels. Any more than this level is taken for detail, and not for grain.
_GRAIN_SAMPLES, _MOST_GRAIN = 40_000, 0.05


def light_gains(photo: Tensor, head: Tensor, same_skin: Tensor) -> Tensor:
    """(1, 3, h, w): smooth factors that give the head the photo's broad light and colour where both show one skin."""

    def broad(maps: Tensor) -> Tensor:
        return F.avg_pool2d(F.avg_pool2d(F.avg_pool2d(maps, _LIGHT_CELL_PX), 3, 1, 1), 3, 1, 1)

    wanted, given = (broad((picture + 0.02) * same_skin) + 1e-6 for picture in (photo, head))
    gains = (wanted / given).clamp(1 / _MOST_RELIGHTING, _MOST_RELIGHTING)
    known = (4 * broad(same_skin)).clamp(max=1)
    return F.interpolate(fill_softly(gains, known), photo.shape[2:], mode="bicubic")


def no_sharper_than(head: Tensor, frame: Frame, photo_unit_px: float) -> tuple[Tensor, Frame]:
    """A head (1, c, h, w) and its frame, reduced if its paint would be finer than the photo around it."""
    if photo_unit_px >= PORTRAIT.unit_px:
        return head, frame
    coarser = frame.resized(max(16, round(frame.width_px * photo_unit_px / frame.unit_px)))
    return F.interpolate(head, coarser.size, mode="bicubic", antialias=True), coarser


def missing_grain(photo: Tensor, head: Tensor, alpha: Tensor, erased: Tensor) -> Tensor:
    """(1, 1, h, w): the noise that makes the new head and the filled background as grainy as the photo.

    It is the same each time.
    """
    on_the_head, beside_the_fill = alpha > 0.9, (erased > 0.01) & (erased < 0.5) & (alpha == 0)
    skin_grain = _grain(photo, on_the_head)
    head_variance = max(0.0, skin_grain**2 - _grain(head, on_the_head) ** 2)
    # Whatever is finer there than on the skin is detail.
    fill_variance = min(skin_grain, _grain(photo, beside_the_fill)) ** 2 * erased * (2 - erased)
    noise = torch.randn(alpha.shape, generator=torch.Generator().manual_seed(0), device="cpu").to(alpha.device)
    return noise * (alpha * head_variance + (1 - alpha) * fill_variance).sqrt()


def _grain(picture: Tensor, where: Tensor) -> float:
    """The standard deviation of the finest detail of a picture (1, 3, h, w), where a mask (1, 1, h, w) is true."""
    if min(picture.shape[2:]) < 3:
        return 0.0
    step = max(1, round((where.numel() / _GRAIN_SAMPLES) ** 0.5))
    block_means, middles = F.avg_pool2d(picture, 3, step), picture[..., 1:-1:step, 1:-1:step]
    detail = (middles - block_means).mean(1, keepdim=True)[where[..., 1:-1:step, 1:-1:step]]
    return min(float(detail.abs().median()) / _MEDIAN_OF_NOISE, _MOST_GRAIN) if len(detail) else 0.0
