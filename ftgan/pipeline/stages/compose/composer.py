"""`Composer`: from a painted head and its photo to a portrait, or to the whole photo with the head turned."""

from collections.abc import Sequence
from functools import partial

import torch
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import WIDTH_IN_EYE_MOUTH
from alignment.geometry.canvas import to_picture
from alignment.geometry.maps import sample
from ftgan.errors import FtganError
from ftgan.pipeline.stages.compose import matching
from ftgan.pipeline.stages.compose.bending import bend_the_head
from ftgan.pipeline.stages.compose.mixing import Layout, changed_tiles, mixed_portrait, mixed_tile
from ftgan.pipeline.stages.compose.neighbours import sparing_neighbours
from ftgan.pipeline.stages.compose.plan import background, cut_off_neck, keep_the_head
from ftgan.pipeline.stages.compose.replacing import replace_the_head
from ftgan.pipeline.stages.compose.scene import (
    MOST_BENT_DEGREES,
    SCENE,
    look,
    new_head_box,
)
from ftgan.pipeline.stages.locate.detectors import load_detector
from ftgan.pipeline.stages.locate.located import Located
from ftgan.pipeline.stages.masks import PersonMasks
from ftgan.pipeline.stages.paint import Painted
from ftgan.pipeline.workers import Workers
from ftgan.runtime.devices import choose_device


class Composer:
    """It takes located faces, and what a `Painter` made of them in a frame that shows the whole head."""

    def __init__(self, device: str | torch.device | None = None) -> None:
        self.device = choose_device(device)
        self.masks, self._detector = PersonMasks(self.device), load_detector(self.device)
        self.digest, self.people = self.masks.digest, self.masks.people

    @torch.no_grad()
    def __call__(self, faces: Sequence[Located], painted: Painted) -> Painted:
        """Portraits in the painted frame, centred on the new heads and upright with them."""
        frame = painted.frame
        pictures: list[Tensor] = []
        for number, face in enumerate(faces):
            layout = self._lay_out(face.photo, face, painted, number, fading=True)
            pictures += matching.with_the_photos_grain([mixed_portrait(face.photo, layout, frame)])
        return Painted(torch.cat(pictures), painted.synthesized, frame)

    @torch.no_grad()
    def turn_in_place(self, photo: Image.Image, face: Located, painted: Painted) -> None:
        """Change a copy of one face's photo. Only the pixels around its head are touched."""
        layout = self._lay_out(photo, face, painted, 0, fading=False)
        tiles = changed_tiles(photo, layout)
        workers = Workers.on(self.device)
        mixes = list(workers.map(partial(map, partial(mixed_tile, photo, layout)), tiles, pixels=lambda _: 0))
        for tile, picture in zip(tiles, matching.with_the_photos_grain(mixes) if mixes else (), strict=True):
            photo.paste(to_picture(picture[0]), tile[:2])

    def _lay_out(self, photo: Image.Image, face: Located, painted: Painted, number: int, fading: bool) -> Layout:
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
        maps = torch.cat([plan.flow, plan.erased, plan.shade, plan.head, background(seen), gains], 1)
        return Layout(box, plan, maps, head, frame)
