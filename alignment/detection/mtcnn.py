"""MTCNN's three networks (Zhang et al., 2016), run on a batch of pictures at once.

Boxes are rows of (picture's number, left, top, right, bottom), counted from the picture's corner.
"""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from facenet_pytorch import ONet, PNet, RNet
from torch import Tensor, nn
from torchvision.ops import nms, roi_align

from alignment.geometry.maps import constant

_WINDOW_PX, _WINDOW_STRIDE_PX = 12, 2
_PYRAMID_STEP = 0.709
# What a box must score to pass each network. MTCNN's last is 0.7, but below 0.8 patterns outnumber faces.
USUAL_THRESHOLDS = (0.6, 0.7, 0.8)
# The two small networks doubt a profile before a busy background. These leave the verdict to the last,
# which must then be surer than a cat's face makes it.
PATIENT_THRESHOLDS = (0.3, 0.2, 0.99)
# A box is dropped if it overlaps a surer one by more than this. Windows two steps apart overlap by exactly half.
_MOST_WINDOW_OVERLAP, _MOST_BOX_OVERLAP = 0.51, 0.7


class _FlattenByColumns(nn.Module):
    def forward(self, maps: Tensor) -> Tensor:
        return maps.permute(0, 3, 2, 1).flatten(1)


class MtcnnNetwork(nn.Module):
    """Gives five channels: how to move a box's four edges, in box sizes, and the log-odds that it holds a face."""

    def __init__(self, published: nn.Module) -> None:
        super().__init__()
        # Its layers come in order: the trunk, the two classes, their softmax, and the edges.
        layers = list(published.children())
        softmax = next(place for place, layer in enumerate(layers) if isinstance(layer, nn.Softmax))
        self.trunk, self.classes, self.edges = nn.Sequential(), layers[softmax - 1], layers[softmax + 1]
        for layer in layers[: softmax - 1]:
            self.trunk.extend([_FlattenByColumns(), layer] if isinstance(layer, nn.Linear) else [layer])
        # Max-pooling is several times as slow otherwise.
        self.eval().requires_grad_(False).to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        features = self.trunk(pictures)
        no_face, face = self.classes(features).split(1, dim=1)
        # Probabilities round to 1, and chance would then pick the surest of a face's boxes.
        return torch.cat([self.edges(features), face - no_face], 1)


def published_networks() -> list[MtcnnNetwork]:
    """P-Net, R-Net and O-Net, with the weights that come with facenet-pytorch."""
    return [MtcnnNetwork(network()) for network in (PNet, RNet, ONet)]


@dataclass(frozen=True)
class Cascade:
    """It is given what runs each of the `published_networks`."""

    propose: Callable[[Tensor], Tensor]
    refine: Callable[[Tensor], Tensor]
    confirm: Callable[[Tensor], Tensor]

    def __call__(self, pictures: Tensor, smallest_px: float, thresholds: Tensor) -> Tensor:
        """The boxes in pictures (n, 3, h, w) of 0..255, surest first, each followed by its confidence: (k, 6).

        A box must pass all three networks, by its picture's row of `thresholds` (n, 3). One face may have several.
        """
        pictures = pictures.contiguous().to(torch.float32, copy=True).sub_(127.5).div_(128)
        boxes = self._proposals(pictures, smallest_px, thresholds[:, :1])
        for network, side_px, own in ((self.refine, 24, thresholds[:, 1]), (self.confirm, 48, thresholds[:, 2])):
            boxes = _squared(boxes[:, :5])
            answers = network(roi_align(pictures, boxes, side_px, 1, 2, aligned=True))
            passed = (answers[:, 4].sigmoid() > _rows(own, boxes[:, 0].long())).nonzero()[:, 0]
            boxes = _best(_rows(boxes, passed), _rows(answers, passed))
        return boxes

    def _proposals(self, pictures: Tensor, smallest_px: float, thresholds: Tensor) -> Tensor:
        """The windows of every scale are judged in one list, so that a GPU is waited for once."""
        (height, width), scale = pictures.shape[2:], _WINDOW_PX / smallest_px
        level, answers, layouts, first = pictures, [], [], 0
        while min(height, width) * scale >= _WINDOW_PX:
            level = F.interpolate(
                level, [int(height * scale + 1), int(width * scale + 1)], mode="bilinear", antialias=True
            )
            maps = self.propose(level)
            answers.append(maps.flatten(2))
            layouts.append([first, maps.shape[3], width / level.shape[3], height / level.shape[2]])
            first, scale = first + answers[-1].shape[2], scale * _PYRAMID_STEP
        if not answers:
            return pictures.new_empty(0, 6)
        all_answers = torch.cat(answers, 2)
        number, window = (all_answers[:, 4].sigmoid() > thresholds).nonzero().unbind(1)
        passed, (corners, levels) = all_answers[number, :, window], _windows(window, constant(layouts, window.device))
        kept = _suppress(corners, passed[:, 4], number * len(answers) + levels, _MOST_WINDOW_OVERLAP)
        return _best(_rows(torch.cat([number[:, None], corners], 1), kept), _rows(passed, kept))


def _windows(places: Tensor, layouts: Tensor) -> tuple[Tensor, Tensor]:
    """The corners (k, 4) and the levels (k,) of the windows at these places of the one list.

    `layouts` has a row for each level: its first place, its number of columns, and its stretch across and down.
    """
    levels = (places[:, None] >= layouts[:, 0]).sum(1) - 1
    firsts, columns, stretch = _rows(layouts, levels).split([1, 1, 2], 1)
    cell = places[:, None] - firsts
    row = ((cell + 0.5) / columns).floor()
    corner = torch.cat([cell - row * columns, row], 1) * _WINDOW_STRIDE_PX
    return torch.cat([corner * stretch, (corner + _WINDOW_PX) * stretch], 1), levels


def _suppress(corners: Tensor, scores: Tensor, groups: Tensor, most_overlap: float) -> Tensor:
    """Non-maximum suppression within each group: the places of the boxes (k, 4) that are kept, surest first."""
    # The groups are moved apart, so that their boxes can't overlap.
    extent = 2 * F.pad(corners.abs().flatten(), (0, 1)).amax(0) + 1
    return nms(corners + (groups * extent)[:, None], scores, most_overlap)


def _best(boxes: Tensor, answers: Tensor) -> Tensor:
    """Drop near copies of surer boxes, and move the others' edges as a network's answers (k, 5) say.

    Each row gains its confidence.
    """
    kept = _suppress(boxes[:, 1:], answers[:, 4], boxes[:, 0], _MOST_BOX_OVERLAP)
    numbers, corners = _rows(boxes, kept).split([1, 4], dim=1)
    shifts, scores = _rows(answers, kept).split(4, dim=1)
    sizes = corners[:, 2:] - corners[:, :2]
    return torch.cat([numbers, corners + shifts * torch.cat([sizes, sizes], 1), scores.sigmoid()], 1)


def _rows(values: Tensor, places: Tensor) -> Tensor:
    """`values[places]`, which is exported as ten operators where this is one."""
    return values.index_select(0, places)


def _squared(boxes: Tensor) -> Tensor:
    centre, sizes = (boxes[:, 1:3] + boxes[:, 3:]) / 2, boxes[:, 3:] - boxes[:, 1:3]
    half = torch.maximum(sizes[:, :1], sizes[:, 1:]) / 2
    return torch.cat([boxes[:, :1], centre - half, centre + half], 1)
