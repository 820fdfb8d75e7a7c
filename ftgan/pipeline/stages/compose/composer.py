"""`Composer`: from a painted head and its photo to a portrait, or to the whole photo with the head turned."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import WIDTH_IN_EYE_MOUTH
from alignment.geometry.canvas import to_picture
from alignment.geometry.frames import Frame
from alignment.geometry.maps import constant, grey_like, pixel_grid, ramp, sample
from ftgan.errors import FtganError
from ftgan.pipeline.stages.compose import matching
from ftgan.pipeline.stages.compose.bending import bend_the_head
from ftgan.pipeline.stages.compose.neighbours import sparing_neighbours
from ftgan.pipeline.stages.compose.plan import Plan, background, cut_off_neck, keep_the_head
from ftgan.pipeline.stages.compose.replacing import replace_the_head
from ftgan.pipeline.stages.compose.scene import (
    MOST_BENT_DEGREES,
    SCENE,
    Patch,
    depth_in_photo,
    look,
    new_head_box,
    photo_to_units,
    units_to_photo,
)
from ftgan.pipeline.stages.locate.detectors import load_detector
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.masks import PersonMasks
from ftgan.pipeline.stages.paint import Painted
from ftgan.runtime.devices import choose_device

# In eye-to-mouth units inside a photo's edge: over this distance, what it cuts off fades into its background.
_FADE_AT_THE_EDGE = 0.45
# The new head's outline is drawn in by these alphas, which drops the fringe of the generator's soft background.
_OUTLINE_ALPHAS = (0.45, 0.95)
# Less than this changes no pixel's level.
_NO_CHANGE = 1e-3


@dataclass(frozen=True)
class _Layout:
    """All that is decided for one face. Maps are over the SCENE."""

    box: Tensor
    plan: Plan
    background: Tensor
    gains: Tensor
    """What gives the new head the photo's light."""
    head: Tensor
    """(1, 4, h, w): the painted head and its alpha, in `head_frame`."""
    head_frame: Frame


class Composer:
    """It takes located faces, and what a `Painter` made of them in a frame that shows the whole head."""

    def __init__(self, device: str | torch.device | None = None) -> None:
        self.device = choose_device(device)
        self.masks, self._detector = PersonMasks(self.device), load_detector(self.device)
        self.digest, self.people = self.masks.digest, self.masks.people

    @torch.no_grad()
    def __call__(self, faces: Sequence[Located], painted: Painted) -> Painted:
        """Portraits in the painted frame, centred on the new heads and upright with them."""
        frame, pictures = painted.frame, []
        units = frame.unit_grid(self.device)[None]
        for number, face in enumerate(faces):
            layout = self._lay_out(face.photo, face, painted, number, fading=True)
            patch = Patch.around(face.photo, layout.box, frame.unit_px, self.device)
            pictures.append(_composed(layout, patch, units, units_to_photo(layout.box, units), fading=face.photo))
        return Painted(torch.cat(pictures), painted.synthesized, frame)

    @torch.no_grad()
    def turn_in_place(self, photo: Image.Image, face: Located, painted: Painted) -> None:
        """Change a copy of one face's photo. Only the pixels around its head are touched."""
        layout = self._lay_out(photo, face, painted, 0, fading=False)
        left, top, right, bottom = _changed_part(photo, layout)
        if right > left and bottom > top:
            places = (pixel_grid(right - left, bottom - top, self.device) + constant([left, top], self.device))[None]
            patch = Patch.around(photo, layout.box, float("inf"), self.device)
            photo.paste(
                to_picture(_composed(layout, patch, photo_to_units(layout.box, places), places)[0]), (left, top)
            )

    def _lay_out(self, photo: Image.Image, face: Located, painted: Painted, number: int, fading: bool) -> _Layout:
        if painted.alphas is None:
            raise FtganError("Composing needs the pictures of a generator that gives an outline.")
        turned = bool(painted.synthesized[number])
        box, units = new_head_box(face, turned), SCENE.unit_grid(self.device)[None]
        seen = look(self.masks, photo, box, self.device)
        turn_the_head = bend_the_head if abs(face.yaw) < MOST_BENT_DEGREES else replace_the_head
        if turned:
            plan = sparing_neighbours(turn_the_head(face, box, seen), self._detector, photo, face, box)
        else:
            plan = keep_the_head(seen)
        if turned and fading:
            plan = plan._replace(head=torch.maximum(plan.head, cut_off_neck(units[0], seen.depth)))
        head = torch.cat([painted.pictures[number, None], painted.alphas[number, None]], 1)
        head, frame = matching.no_sharper_than(head, painted.frame, float(box[0, 2]) / WIDTH_IN_EYE_MOUTH)
        bent = sample(seen.picture, SCENE.from_units(units + plan.flow.permute(0, 2, 3, 1)))
        gains = matching.light_gains(bent, sample(head[:, :3], frame.from_units(units)), plan.same_skin)
        return _Layout(box, plan, background(seen), gains, head, frame)


def _composed(
    layout: _Layout, patch: Patch, units: Tensor, places: Tensor, fading: Image.Image | None = None
) -> Tensor:
    """The picture at some places (1, h, w, 2), given in units and in the photo's pixels.

    Given the photo as `fading`, what that cuts off fades into its background.
    """
    plan, box = layout.plan, layout.box
    maps = torch.cat([plan.flow, plan.erased, plan.shade, plan.head, layout.background, layout.gains], 1)
    flow, erased, shade, shown, behind, gains = sample(maps, SCENE.from_units(units)).split([2, 1, 1, 1, 3, 3], 1)
    sources = places + units_to_photo(box * constant([0, 0, 1, 1], box.device), flow.permute(0, 2, 3, 1))
    photo = patch.read(sources)
    head, alpha = sample(layout.head, layout.head_frame.from_units(units), "bicubic").split(3, dim=1)
    head, alpha = head * gains, ramp(alpha, *_OUTLINE_ALPHAS) * shown
    grain = matching.missing_grain(photo, head, alpha, erased)
    if fading:
        erased = torch.maximum(erased, ramp(depth_in_photo(fading, box, sources), _FADE_AT_THE_EDGE, 0.03) ** 1.5)
    picture = torch.lerp(torch.lerp(photo, behind, erased) * shade, head, alpha) + grain
    return grey_like(photo, picture).clamp(0, 1)


def _changed_part(photo: Image.Image, layout: _Layout) -> tuple[int, int, int, int]:
    """The left, top, right and bottom of the pixels that a layout may change."""
    plan, units = layout.plan, SCENE.unit_grid(layout.head.device)[None]
    shown = plan.head * ramp(sample(layout.head[:, 3:], layout.head_frame.from_units(units)), *_OUTLINE_ALPHAS)
    changes = torch.cat([plan.flow.abs(), plan.erased, 1 - plan.shade, shown], 1).amax(1, keepdim=True)
    changed = units_to_photo(layout.box, units)[F.max_pool2d(changes, 3, 1, 1)[:, 0] > _NO_CHANGE]
    if not len(changed):
        return 0, 0, 0, 0
    left, top = changed.amin(0).floor().clamp(min=0).int().tolist()
    right, bottom = map(min, (changed.amax(0).ceil() + 1).int().tolist(), photo.size)
    return left, top, right, bottom
