"""Carrying out what is decided for a face: mixing the bent photo, its background and the new head, pixel by pixel."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from alignment.geometry.canvas import to_tensors
from alignment.geometry.frames import Frame
from alignment.geometry.maps import constant, pixel_grid, ramp, sample
from ftgan.pipeline.stages.compose import matching
from ftgan.pipeline.stages.compose.plan import Plan
from ftgan.pipeline.stages.compose.scene import (
    SCENE,
    Patch,
    depth_in_photo,
    photo_to_units,
    read_photo,
    units_to_photo,
)

# In eye-to-mouth units inside a photo's edge: over this distance, what it cuts off fades into its background.
_FADE_AT_THE_EDGE = 0.45
# The new head's outline is drawn in by these alphas, which drops the fringe of the generator's soft background.
_OUTLINE_ALPHAS = (0.45, 0.95)
# Less than this changes no pixel's level.
_NO_CHANGE = 1e-3
# A large photo is changed a tile at a time, which keeps the work in the CPU's cache.
_TILE_PX = 256

# Left, top, right and bottom.
_Tile = tuple[int, int, int, int]


@dataclass(frozen=True)
class Layout:
    """All that is decided for one face. Maps are over the SCENE."""

    box: Tensor
    plan: Plan
    maps: Tensor
    """The plan's maps, the background and the gains in one tensor, in the order of `_Maps`."""
    head: Tensor
    """(1, 4, h, w): the painted head and its alpha, in `head_frame`."""
    head_frame: Frame


class _Maps(NamedTuple):
    """A layout's maps, read at some places."""

    flow: Tensor
    erased: Tensor
    shade: Tensor
    shown: Tensor
    background: Tensor
    gains: Tensor
    """What gives the new head the photo's light."""

    @staticmethod
    def at(layout: Layout, units: Tensor) -> "_Maps":
        return _Maps(*sample(layout.maps, SCENE.from_units(units)).split([2, 1, 1, 1, 3, 3], 1))


def mixed_portrait(photo: Image.Image, layout: Layout, frame: Frame) -> matching.Mix:
    """What the photo cuts off fades into its background."""
    box, device = layout.box, layout.maps.device
    units = frame.unit_grid(device)[None]
    maps = _Maps.at(layout, units)
    sources = units_to_photo(box, units + maps.flow.permute(0, 2, 3, 1))
    cut_off = ramp(depth_in_photo(photo, box, sources), _FADE_AT_THE_EDGE, 0.03) ** 1.5
    bent = Patch.around(photo, box, frame.unit_px, device).read(sources)
    return _mixed(layout, maps, units, bent, torch.maximum(maps.erased, cut_off))


def mixed_tile(photo: Image.Image, layout: Layout, tile: _Tile) -> matching.Mix:
    (left, top, right, bottom), box, device = tile, layout.box, layout.maps.device
    places = (pixel_grid(right - left, bottom - top, device) + constant([left, top], device))[None]
    units = photo_to_units(box, places)
    maps = _Maps.at(layout, units)
    if maps.flow.any():
        shifts = units_to_photo(box * constant([0, 0, 1, 1], box.device), maps.flow.permute(0, 2, 3, 1))
        bent = read_photo(photo, places + shifts)
    else:
        bent = to_tensors([photo.crop(tile)], device)
    return _mixed(layout, maps, units, bent, maps.erased)


def _mixed(layout: Layout, maps: _Maps, units: Tensor, bent_photo: Tensor, filled: Tensor) -> matching.Mix:
    """The new head over the bent photo, at places (1, h, w, 2) in `units`. The background shows where `filled`."""
    head, alpha = sample(layout.head, layout.head_frame.from_units(units), "bicubic").split(3, dim=1)
    head, alpha = head * maps.gains, ramp(alpha, *_OUTLINE_ALPHAS) * maps.shown
    picture = torch.lerp(torch.lerp(bent_photo, maps.background, filled) * maps.shade, head, alpha)
    return matching.Mix(picture, alpha, maps.erased, matching.fine_detail(bent_photo), matching.fine_detail(head))


def changed_tiles(photo: Image.Image, layout: Layout) -> list[_Tile]:
    """The photo's tiles that a layout may change."""
    plan, units = layout.plan, SCENE.unit_grid(layout.head.device)[None]
    shown = plan.head * ramp(sample(layout.head[:, 3:], layout.head_frame.from_units(units)), *_OUTLINE_ALPHAS)
    changes = torch.cat([plan.flow.abs(), plan.erased, 1 - plan.shade, shown], 1).amax(1, keepdim=True)
    changed = units_to_photo(layout.box, units)[F.max_pool2d(changes, 5, 1, 2)[:, 0] > _NO_CHANGE].cpu()
    if not len(changed):
        return []
    low, high = changed.amin(0).floor().clamp(min=0), (changed.amax(0).ceil() + 1).minimum(torch.tensor(photo.size))
    changed = changed[((low <= changed) & (changed < high)).all(1)]
    corners = low + ((changed - low) / _TILE_PX).floor().unique(dim=0) * _TILE_PX
    return list(map(tuple, torch.cat([corners, (corners + _TILE_PX).minimum(high)], 1).int().tolist()))
