"""Cutting the person out of a finished picture."""

import torch
import torch.nn.functional as F
from torch import Tensor

from alignment.geometry.canvas import to_tensors
from alignment.geometry.filling import fill_softly, shrink_mask
from alignment.geometry.frames import CANVAS, Frame
from alignment.geometry.maps import per_picture, ramp, sample
from alignment.keypoints.masks import MaskNetwork
from ftgan.models.graphs import resnet_part, run_as_graphs
from ftgan.models.rehearsal import rehearsal_photos
from ftgan.models.weights import Model, load_model
from ftgan.pipeline.paint import Painted

PLAIN_RGB = (0.93, 0.93, 0.93)
# In eye-to-mouth units: how far an outline may move to meet an edge, and how deep the old background tints the person.
_EDGE_REACH, _FRINGE = 0.07, 0.025
# Brightness that varies less than this, as a variance, holds no edge.
_FLAT = 2e-3


def load_masks(device: torch.device) -> Model[MaskNetwork]:
    model = load_model(MaskNetwork)
    network = model.network.to(device)
    if device.type == "cpu":
        run_as_graphs(
            [resnet_part(network, "at_own_size", model.digest)], lambda: network(to_tensors(rehearsal_photos()))
        )
    return model


class Cutter:
    def __init__(self, device: torch.device) -> None:
        loaded = load_masks(device)
        self._network, self.digest, self.people = loaded.network, loaded.digest, loaded.people

    def __call__(self, painted: Painted, frame: Frame) -> Tensor:
        """(n, 4, h, w): colours without the old background's fringe, and an alpha that is 1 on the person."""
        alphas = _along_edges(self._masks(painted.pictures, frame), painted.pictures, frame)
        if painted.alphas is not None:
            alphas = torch.where(per_picture(painted.synthesized), painted.alphas, alphas)
        alphas = ramp(alphas, zero=0.3, one=0.85)
        inside = shrink_mask(alphas, max(1, round(_FRINGE * frame.unit_px)))
        colours = torch.lerp(fill_softly(painted.pictures, inside), painted.pictures, alphas**2)
        # A viewer that drops the alpha must not bring the old background back.
        return torch.cat([torch.where(alphas > 0, colours, _plain(colours)), alphas], 1)

    def _masks(self, pictures: Tensor, frame: Frame) -> Tensor:
        """The network reads pictures that show as much as a canvas, so these are extended at their edges."""
        box = frame.centre_box().to(pictures.device).expand(len(pictures), 4)
        places = CANVAS.from_units(frame.unit_grid(pictures.device)).expand(len(box), -1, -1, -1)
        return sample(self._network(CANVAS.crop(pictures, box)), places).sigmoid()


def on_plain(cutouts: Tensor) -> Tensor:
    colours, alphas = cutouts.split(3, dim=1)
    return torch.lerp(_plain(colours), colours, alphas)


def _plain(like: Tensor) -> Tensor:
    return like.new_tensor(PLAIN_RGB).view(3, 1, 1)


def _along_edges(masks: Tensor, pictures: Tensor, frame: Frame) -> Tensor:
    """He et al.'s guided filter: near each place, the mask becomes a linear function of the picture's brightness."""
    cell_px = max(1, round(_EDGE_REACH * frame.unit_px / 2))

    def local_mean(maps: Tensor) -> Tensor:
        return F.avg_pool2d(maps, 5, 1, 2, count_include_pad=False)

    grey = pictures.mean(1, keepdim=True)
    moments = F.avg_pool2d(torch.cat([grey, masks, grey * grey, grey * masks], 1), cell_px, ceil_mode=True)
    mean_grey, mean_mask, squares, products = local_mean(moments).split(1, dim=1)
    slope = (products - mean_grey * mean_mask) / (squares - mean_grey**2 + _FLAT)
    line = local_mean(torch.cat([slope, mean_mask - slope * mean_grey], 1))
    slope, offset = F.interpolate(line, frame.size, mode="bilinear").split(1, dim=1)
    return slope * grey + offset
