"""Cutting the person out of a finished picture."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from alignment.geometry.boxes import WIDTH_IN_EYE_MOUTH
from alignment.geometry.canvas import to_picture
from alignment.geometry.filling import fill_softly, shrink_mask
from alignment.geometry.frames import CANVAS, Frame
from alignment.geometry.maps import constant, per_picture, pixel_grid, ramp, sample
from ftgan.pipeline.options import PLAIN_RGB
from ftgan.pipeline.stages.compose.scene import SCENE, Patch, look, photo_to_units
from ftgan.pipeline.stages.masks import PersonMasks
from ftgan.pipeline.stages.paint import Painted

# In eye-to-mouth units: how far an outline may move to meet an edge, and how deep the old background tints the person.
_EDGE_REACH, _FRINGE = 0.07, 0.025
# Brightness that varies less than this, as a variance, holds no edge.
_FLAT = 2e-3
# In a whole photo, the network sees no further than the SCENE, and the person fades out over this much of it.
_FADE_AT_THE_SCENES_EDGE = 0.5


class Cutter:
    def __init__(self, masks: PersonMasks) -> None:
        self._person_masks, self.digest, self.people = masks, masks.digest, masks.people

    def __call__(self, painted: Painted) -> Tensor:
        """(n, 4, h, w): colours without the old background's fringe, and an alpha that is 1 on the person."""
        pictures, frame = painted.pictures, painted.frame
        alphas = _along_edges(self._masks(pictures, frame), pictures, frame.unit_px)
        if painted.alphas is not None:
            alphas = torch.where(per_picture(painted.synthesized), painted.alphas, alphas)
        return _without_fringe(pictures, alphas, frame.unit_px)

    def in_photo(self, photo: Image.Image, boxes: Sequence[Tensor]) -> Image.Image:
        """An RGBA picture of the photo's size, with the head and shoulders around each box (1, 4)."""
        device, cut_out = self._person_masks.device, Image.new("RGBA", photo.size, (*PLAIN_RGB, 0))
        for box in boxes:
            patch, unit_px = Patch.around(photo, box, float("inf"), device), float(box[0, 2]) / WIDTH_IN_EYE_MOUTH
            pixels = pixel_grid(patch.pixels.shape[3], patch.pixels.shape[2], device) + constant(
                patch.bounds[:2], device
            )
            units = photo_to_units(box, pixels[None])
            masks = sample(look(self._person_masks, photo, box, device).person, SCENE.from_units(units))
            picture = _without_fringe(patch.pixels, _along_edges(masks, patch.pixels, unit_px), unit_px)
            room = SCENE.width_px / 2 / SCENE.unit_px - units.abs().amax(-1)
            picture[:, 3] *= ramp(room, zero=0, one=_FADE_AT_THE_SCENES_EDGE)
            cut_out.alpha_composite(to_picture(picture[0]), patch.bounds[:2])
        return cut_out

    def _masks(self, pictures: Tensor, frame: Frame) -> Tensor:
        """The network reads pictures that show as much as a canvas, so these are extended at their edges."""
        box = frame.centre_box().to(pictures.device).expand(len(pictures), 4)
        places = CANVAS.from_units(frame.unit_grid(pictures.device)).expand(len(box), -1, -1, -1)
        return sample(self._person_masks(CANVAS.crop(pictures, box)), places).sigmoid()


def on_colour(cut_out: Image.Image, colour: tuple[int, ...]) -> Image.Image:
    picture = Image.new("RGB", cut_out.size, colour)
    picture.paste(cut_out, mask=cut_out)
    return picture


def _without_fringe(pictures: Tensor, masks: Tensor, unit_px: float) -> Tensor:
    alphas = ramp(masks, zero=0.3, one=0.85)
    inside = shrink_mask(alphas, max(1, round(_FRINGE * unit_px)))
    colours = torch.lerp(fill_softly(pictures, inside), pictures, alphas**2)
    # A viewer that drops the alpha must not bring the old background back.
    plain = constant(PLAIN_RGB, pictures.device).view(3, 1, 1) / 255
    return torch.cat([torch.where(alphas > 0, colours, plain), alphas], 1)


def _along_edges(masks: Tensor, pictures: Tensor, unit_px: float) -> Tensor:
    """He et al.'s guided filter: near each place, the mask becomes a linear function of the picture's brightness."""
    cell_px = max(1, round(_EDGE_REACH * unit_px / 2))

    def local_mean(maps: Tensor) -> Tensor:
        return F.avg_pool2d(maps, 5, 1, 2, count_include_pad=False)

    grey = pictures.mean(1, keepdim=True)
    moments = F.avg_pool2d(torch.cat([grey, masks, grey * grey, grey * masks], 1), cell_px, ceil_mode=True)
    mean_grey, mean_mask, squares, products = local_mean(moments).split(1, dim=1)
    slope = (products - mean_grey * mean_mask) / (squares - mean_grey**2 + _FLAT)
    line = local_mean(torch.cat([slope, mean_mask - slope * mean_grey], 1))
    slope, offset = F.interpolate(line, pictures.shape[2:], mode="bilinear").split(1, dim=1)
    return slope * grey + offset
