"""Giving the new face the photo's own light, sharpness and grain."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.filling import fill_softly
from alignment.geometry.frames import PORTRAIT, Frame

# The light is compared in cells of this many of the SCENE's pixels, and is changed by at most this factor.
_LIGHT_CELL_PX, _MOST_RELIGHTING = 4, 1.8
# For white noise, the median size of a pixel's difference from the mean of its 3×3 block, in standard deviations.
_MEDIAN_OF_NOISE = 0.636
# Grain is measured on pixels this far apart. Any more than this level is taken for detail, and not for grain.
_GRAIN_STEP_PX, _MOST_GRAIN = 3, 0.05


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


class Mix(NamedTuple):
    """A piece of a composed picture, and what its grain depends on. All are (1, c, h, w)."""

    picture: Tensor
    alpha: Tensor
    """1 on the new head."""
    erased: Tensor
    """1 where the background is filled in."""
    photo_detail: Tensor
    head_detail: Tensor
    """What `fine_detail` gives for the photo and for the new head."""


def fine_detail(picture: Tensor) -> Tensor:
    """(1, 1, h, w), for one pixel in `_GRAIN_STEP_PX` each way: how far it is from the mean of its 3×3 block."""
    grey = F.pad(picture.mean(1, keepdim=True), [1] * 4, "replicate")
    return _sparse(grey[..., 1:-1, 1:-1]) - F.avg_pool2d(grey, 3, _GRAIN_STEP_PX)


def with_the_photos_grain(pieces: Sequence[Mix]) -> Iterator[Tensor]:
    """The pieces' pictures, with the noise that makes the new head and the filled background as grainy as the photo.

    The noise is the same each time.
    """
    sparse = ((_sparse(one.alpha), _sparse(one.erased), one.photo_detail, one.head_detail) for one in pieces)
    alpha, erased, photo_detail, head_detail = torch.cat([torch.cat(maps).flatten(1) for maps in sparse], 1)
    on_the_head, beside_the_fill = alpha > 0.9, (erased > 0.01) & (erased < 0.5) & (alpha == 0)
    skin_grain = _grain(photo_detail[on_the_head])
    head_variance = max(0.0, skin_grain**2 - _grain(head_detail[on_the_head]) ** 2)
    # Whatever is finer there than on the skin is detail.
    fill_variance = min(skin_grain, _grain(photo_detail[beside_the_fill])) ** 2
    generator = torch.Generator().manual_seed(0)
    for piece in pieces:
        noise = torch.randn(piece.alpha.shape, generator=generator, device="cpu").to(piece.alpha.device)
        variance = piece.alpha * head_variance + (1 - piece.alpha) * piece.erased * (2 - piece.erased) * fill_variance
        yield (piece.picture + noise * variance.sqrt()).clamp(0, 1)


def _sparse(maps: Tensor) -> Tensor:
    return maps[..., ::_GRAIN_STEP_PX, ::_GRAIN_STEP_PX]


def _grain(detail: Tensor) -> float:
    """The standard deviation of the noise that gives this fine detail."""
    return min(float(detail.abs().median()) / _MEDIAN_OF_NOISE, _MOST_GRAIN) if len(detail) else 0.0
