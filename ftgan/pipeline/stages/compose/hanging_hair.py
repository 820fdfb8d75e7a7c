"""What a large turn erases behind the neck: the back of the old head, and hair that would float beside the new one."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.maps import ramp
from ftgan.pipeline.stages.compose.plan import with_stray_hairs
from ftgan.pipeline.stages.compose.scene import SCENE, Seen

# Hair that hangs down behind is kept within a half width that spreads from some height on.
_KEPT_HALF_WIDTH, _SPREADS_FROM, _SPREAD, _KEPT_EDGE = 0.95, 0.3, 0.65, (-0.05, 0.1)
# Below this height, a person's shoulders may begin.
_ABOVE_THE_SHOULDERS = 0.7
# The hair's colour is read within this distance behind the neck's axis, and between these heights.
_BACK_OF_THE_HEAD, _HAIR_HEIGHTS = 2.2, (-1.0, 0.3)
# By the distance from that colour: what counts as hair.
_HAIR_COLOURED = (0.45, 0.3)
# By the distance from the SCENE's edge, beyond which nothing changes.
_INSIDE_THE_SCENE = (0.05, 0.3)


def hair_to_erase(seen: Seen, behind: Tensor, near_the_head: Tensor) -> Tensor:
    """(1, 1, h, w). `behind` (h, w) is each place's distance behind the neck's axis.

    Low down, only what hangs from the head is erased, which spares the shoulders. Unless it is `near_the_head`, it must
    also have the hair's colour.
    """
    heights = SCENE.unit_grid(behind.device)[..., 1]
    inside = ramp(SCENE.width_px / 2 / SCENE.unit_px - torch.maximum(behind, heights), *_INSIDE_THE_SCENE)
    too_far_back = ramp(behind - _KEPT_HALF_WIDTH - _SPREAD * (heights - _SPREADS_FROM).clamp(min=0), *_KEPT_EDGE)
    person = ramp(seen.person, 0.2, 0.5) * (too_far_back > 0)
    back = person * (behind < _BACK_OF_THE_HEAD) * (heights > _HAIR_HEIGHTS[0]) * (heights < _HAIR_HEIGHTS[1])
    hair_colour = (seen.picture * back).sum((2, 3), keepdim=True) / (back.sum() + 1e-6)
    hair_coloured = ramp((seen.picture - hair_colour).norm(dim=1, keepdim=True), *_HAIR_COLOURED)
    hanging = inside * with_stray_hairs(_hanging_from_above(person * torch.maximum(near_the_head, hair_coloured)))
    return too_far_back * torch.maximum(hanging, near_the_head * ramp(heights - _ABOVE_THE_SHOULDERS, 0.2, 0))


def _hanging_from_above(mask: Tensor) -> Tensor:
    """The part of a mask that can be reached from the shoulders' height by going down, straight or aslant."""
    first_row = round(SCENE.height_px / 2 + _ABOVE_THE_SHOULDERS * SCENE.unit_px)
    rows = list(mask.unbind(2))
    for row in range(first_row, len(rows)):
        rows[row] = torch.minimum(rows[row], F.max_pool1d(rows[row - 1], 3, 1, 1))
    return F.pad(torch.stack(rows[first_row:], 2), (0, 0, first_row, 0))
